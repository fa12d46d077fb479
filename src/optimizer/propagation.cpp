// Sparse conditional constant propagation (Wegman and Zadeck) over the whole module. It supposes
// that nothing runs until shown otherwise, so a fact that a recursion only hands on survives.
//
// It also follows which values equal a parameter of their function plus a constant. A result that
// equals a parameter is, at each call, that call's own argument.
#include <optional>
#include <utility>

#include "optimizer/editing.h"
#include "optimizer/module_values.h"
#include "optimizer/passes.h"

namespace stagecraft::optimizer {
namespace {

/// What holds each time that a value is computed. It can only weaken, and at most three times.
struct Fact {
  bool is_computed = false;
  std::uint32_t parameter = kNoNode;  ///< The value is this one plus `offset`.
  Bits offset = 0;
  std::optional<Bits> constant{};

  bool operator==(const Fact&) const = default;

  bool is_parameter() const { return parameter != kNoNode && offset == 0; }

  Fact meet(Fact other) const {
    if (!is_computed || !other.is_computed) return is_computed ? *this : other;
    if (constant != other.constant) other.constant.reset();
    if (parameter == other.parameter && offset == other.offset) return other;
    return {.is_computed = true, .constant = other.constant};
  }
};

constexpr Fact kAnyValue{.is_computed = true};

class Propagator {
 public:
  explicit Propagator(Module& module)
      : module_(module),
        numbers_(module),
        facts_(numbers_.size()),
        first_watchers_(numbers_.size(), kNoNode),
        watches_argument_(numbers_.size()) {
    for (const FunctionId id : module.functions.ids()) {
      const Function& function = module.functions[id];
      is_reached_.emplace_back(function.blocks.size());
      for (const ValueId value : function.values.ids()) {
        if (function.values[value].kind != Kind::Constant) continue;
        facts_[numbers_.of(id, value)] = {.is_computed = true,
                                          .constant = function.values[value].bits};
      }
    }
  }

  bool run() {
    for (const flow::Export& exported : module_.exports) {
      reach(exported.function, kEntry);
      const std::size_t count = module_.functions[exported.function].parameters().size();
      for (std::uint32_t i = 0; i < count; ++i) pass(exported.function, i, kAnyValue);
    }
    solve();
    bool changed = false;
    for (const FunctionId id : module_.functions.ids()) changed |= rewrite(id);
    return changed;
  }

 private:
  /// What to do again when a fact weakens, and so what a watcher's `target` is.
  enum class Duty : std::uint8_t {
    Copy,      ///< The number of a block's parameter or a function's result.
    Pass,      ///< The position of a parameter of the function.
    Evaluate,  ///< An instruction of the function.
    Decide,    ///< A block of the function.
  };

  struct Watcher {
    Duty duty;
    FunctionId function;
    std::uint32_t target;
    std::uint32_t next = kNoNode;
  };

  void solve() {
    while (!new_blocks_.empty() || !weakened_.empty()) {
      if (weakened_.empty()) {
        const auto [function, block] = new_blocks_.back();
        new_blocks_.pop_back();
        visit(function, block);
        continue;
      }
      const std::uint32_t source = weakened_.back();
      weakened_.pop_back();
      for (std::uint32_t at = first_watchers_[source]; at != kNoNode; at = watchers_[at].next) {
        notify(source, watchers_[at]);
      }
    }
  }

  const Fact& fact_of(FunctionId id, ValueId value) const { return facts_[numbers_.of(id, value)]; }

  void weaken(std::uint32_t number, const Fact& fact) {
    const Fact met = facts_[number].meet(fact);
    if (std::exchange(facts_[number], met) != met) weakened_.push_back(number);
  }

  void reach(FunctionId id, BlockId block) {
    if (!is_reached_[id][block]) new_blocks_.emplace_back(id, block);
    is_reached_[id][block] = true;
  }

  void pass(FunctionId callee, std::uint32_t position, const Fact& argument) {
    weaken(numbers_.of(callee, module_.functions[callee].parameters()[position]),
           {argument.is_computed, position, 0, argument.constant});
  }

  void enlist(std::uint32_t source, Watcher watcher) {
    watcher.next =
        std::exchange(first_watchers_[source], static_cast<std::uint32_t>(watchers_.size()));
    watchers_.push_back(watcher);
  }

  void watch(std::uint32_t source, Watcher watcher) {
    if (facts_[source] != kAnyValue) enlist(source, watcher);
    notify(source, watcher);
  }

  void notify(std::uint32_t source, Watcher watcher) {
    const Fact fact = facts_[source];
    if (!fact.is_computed) return;
    const FunctionId id = watcher.function;
    switch (watcher.duty) {
      case Duty::Copy: return weaken(watcher.target, fact);
      case Duty::Pass: return pass(id, watcher.target, fact);
      case Duty::Decide: return follow(id, id_at<BlockId>(watcher.target), fact.constant);
      case Duty::Evaluate: {
        const auto value = id_at<ValueId>(watcher.target);
        return weaken(numbers_.of(id, value), evaluate(id, value));
      }
    }
  }

  void visit(FunctionId id, BlockId block) {
    const Function& function = module_.functions[id];
    for (const ValueId value : function.blocks[block].instructions) {
      const Instruction& instruction = function.values[value];
      const std::span<const ValueId> operands = function.operands(value);
      const Watcher evaluation{Duty::Evaluate, id, index_of(value)};
      if (instruction.kind == Kind::Call) {
        reach(callee_of(instruction), kEntry);
        for (std::uint32_t i = 0; i < operands.size(); ++i) {
          watch(numbers_.of(id, operands[i]), {Duty::Pass, callee_of(instruction), i});
        }
      } else if (instruction.kind == Kind::Scalar || instruction.kind == Kind::Select) {
        for (const ValueId operand : operands) watch(numbers_.of(id, operand), evaluation);
      } else if (const FunctionId giver = giver_of(function, instruction);
                 giver != kNo<FunctionId>) {
        watch(numbers_.of_result(giver, instruction.index), evaluation);
      } else {
        weaken(numbers_.of(id, value), kAnyValue);
      }
    }
    const Terminator& exit = function.blocks[block].terminator;
    if (exit.kind == Exit::Branch || exit.kind == Exit::Switch) {
      watch(numbers_.of(id, exit.operands[0]), {Duty::Decide, id, index_of(block)});
    } else if (exit.kind == Exit::Return) {
      for (std::size_t i = 0; i < exit.operands.size(); ++i) {
        watch(numbers_.of(id, exit.operands[i]), {Duty::Copy, id, numbers_.of_result(id, i)});
      }
    } else {
      follow(id, block, std::nullopt);
    }
  }

  /// Takes the edge that a known operand chooses, or else all.
  void follow(FunctionId id, BlockId block, std::optional<Bits> operand) {
    const Function& function = module_.functions[id];
    const Terminator& exit = function.blocks[block].terminator;
    std::span<const Edge> edges = exit.edges;
    if (operand) edges = edges.subspan(edge_taken(exit, *operand), 1);
    for (const Edge& edge : edges) {
      reach(id, edge.target);
      for (std::size_t i = 0; i < edge.arguments.size(); ++i) {
        const ValueId parameter = function.blocks[edge.target].parameters[i];
        watch(numbers_.of(id, edge.arguments[i]), {Duty::Copy, id, numbers_.of(id, parameter)});
      }
    }
  }

  Fact evaluate(FunctionId id, ValueId value) {
    const Instruction& instruction = module_.functions[id].values[value];
    if (instruction.kind == Kind::Result) return evaluate_result(id, value);
    const Fact& first = fact_of(id, instruction.inputs[0]);
    const Fact& last = fact_of(id, instruction.inputs[instruction.count - 1]);
    if (!first.is_computed || !last.is_computed) return {};
    if (instruction.kind == Kind::Select) {
      const Fact& if_true = fact_of(id, instruction.inputs[1]);
      if (!first.constant) return if_true.meet(last);
      return *first.constant != 0 ? if_true : last;
    }
    Fact fact = kAnyValue;
    if (is_integer(instruction.type) && (instruction.op == Op::Add || instruction.op == Op::Sub)) {
      if (last.constant && first.parameter != kNoNode) {
        const Bits step = instruction.op == Op::Add ? *last.constant : 0 - *last.constant;
        fact = {true, first.parameter, normalize(instruction.type, first.offset + step)};
      }
    }
    if (first.constant && last.constant) {
      const TypeId type = module_.functions[id].values[instruction.inputs[0]].type;
      const ScalarResult result = apply_scalar(instruction.op, Mode::Wrapping, type,
                                               instruction.type, *first.constant, *last.constant);
      if (!result.error && !is_nan(instruction.type, result.bits)) fact.constant = result.bits;
    }
    return fact;
  }

  /// The argument that comes back as this value, if it is such a result.
  ValueId argument_returned(FunctionId id, ValueId value) const {
    const Function& function = module_.functions[id];
    const Instruction& result = function.values[value];
    const FunctionId giver = giver_of(function, result);
    if (giver == kNo<FunctionId>) return kNoValue;
    const Fact& given = facts_[numbers_.of_result(giver, result.index)];
    return given.is_parameter() ? function.operands(result.inputs[0])[given.parameter] : kNoValue;
  }

  Fact evaluate_result(FunctionId id, ValueId value) {
    const ValueId argument = argument_returned(id, value);
    if (argument == kNoValue) {
      const Function& function = module_.functions[id];
      const Instruction& result = function.values[value];
      const Fact& given = facts_[numbers_.of_result(giver_of(function, result), result.index)];
      return {.is_computed = given.is_computed, .constant = given.constant};
    }
    if (!watches_argument_[numbers_.of(id, value)]) {
      enlist(numbers_.of(id, argument), {Duty::Evaluate, id, index_of(value)});
      watches_argument_[numbers_.of(id, value)] = true;
    }
    return fact_of(id, argument);
  }

  bool rewrite(FunctionId id) {
    Function& function = module_.functions[id];
    Replacements replacements;
    for (const ValueId value : function.values.ids()) {
      const Fact& fact = fact_of(id, value);
      if (!fact.is_computed || function.values[value].kind == Kind::Constant) continue;
      if (fact.constant) {
        replacements.set(value,
                         add_constant(function, function.values[value].type, *fact.constant));
      } else if (const ValueId argument = argument_returned(id, value); argument != kNoValue) {
        replacements.set(value, argument);
      }
    }
    bool changed = false;
    for (const BlockId block : function.blocks.ids()) {
      if (!is_reached_[id][block]) continue;
      changed |= settle_exit(id, function.blocks[block]);
      for_each_use(function, block, [&](ValueId& value) {
        const ValueId old = std::exchange(value, replacements(value));
        changed |= value != old;
      });
    }
    return changed;
  }

  bool settle_exit(FunctionId id, Block& block) const {
    const Terminator& exit = block.terminator;
    if (exit.kind != Exit::Branch && exit.kind != Exit::Switch) return false;
    const Fact& operand = fact_of(id, exit.operands[0]);
    if (operand.constant) take_edge(block, edge_taken(exit, *operand.constant));
    // It waits for the result of a call that never returns.
    if (!operand.is_computed) block.terminator = {};
    return operand.constant || !operand.is_computed;
  }

  Module& module_;
  ModuleValues numbers_;
  std::vector<Fact> facts_;
  std::vector<std::uint32_t> first_watchers_;
  std::vector<Watcher> watchers_;
  std::vector<bool> watches_argument_;
  IdVector<FunctionId, IdVector<BlockId, bool>> is_reached_;
  std::vector<std::pair<FunctionId, BlockId>> new_blocks_;
  std::vector<std::uint32_t> weakened_;
};

}  // namespace

bool propagate_through_calls(Module& module) { return Propagator(module).run(); }

}  // namespace stagecraft::optimizer
