// One walk down the dominator tree that folds constants and algebra, numbers values, uses what
// branches and checks have shown, and skips the blocks that this makes unreachable.
#include <array>
#include <utility>

#include "hashing/hash_index.h"
#include "optimizer/algebra.h"
#include "optimizer/editing.h"
#include "optimizer/passes.h"

namespace stagecraft::optimizer {
namespace {

/// The latest value of each pure instruction.
class ValueTable {
 public:
  struct Entry {
    ValueId value = kNoValue;
    BlockId block = kNoBlock;  ///< Absent for a constant.
  };

  explicit ValueTable(const Function& function) : function_(function) {}

  /// The entry of the instruction, or a new one that the caller fills in.
  Entry& slot(const Instruction& instruction) {
    const std::uint32_t found = look_up(instruction, static_cast<std::uint32_t>(entries_.size()));
    return found == entries_.size() ? entries_.emplace_back() : entries_[found];
  }

  Entry find(const Instruction& instruction) {
    const std::uint32_t found = look_up(instruction, HashIndex::kNone);
    return found == HashIndex::kNone ? Entry{} : entries_[found];
  }

 private:
  using Key = std::array<std::uint64_t, 4>;

  static Key key_of(const Instruction& instruction) {
    const auto input = [&](unsigned i) -> std::uint64_t {
      return i < instruction.count ? index_of(instruction.inputs[i]) : 0;
    };
    const bool swaps =
        instruction.kind == Kind::Scalar && is_commutative(instruction.op) && input(0) > input(1);
    const std::uint64_t shape = static_cast<unsigned>(instruction.kind) << 16 |
                                static_cast<unsigned>(instruction.op) << 8 |
                                index_of(instruction.type);
    return {shape << 32 | instruction.index, input(swaps ? 1 : 0) << 32 | input(swaps ? 0 : 1),
            input(2), instruction.bits};
  }

  std::uint32_t look_up(const Instruction& instruction, std::uint32_t fresh) {
    const Key key = key_of(instruction);
    const Hash hash = table_hash({reinterpret_cast<const std::uint8_t*>(key.data()), sizeof key});
    return index_.find_or_add(hash, fresh, [&](std::uint32_t other) {
      return key_of(function_.values[entries_[other].value]) == key;
    });
  }

  const Function& function_;
  std::vector<Entry> entries_;
  HashIndex index_;
};

class Simplifier final : public Algebra {
 public:
  Simplifier(Function& simplified, const Context& context)
      : Algebra(simplified),
        module_(context.module),
        cfg_(context.cfg(simplified)),
        table_(simplified),
        is_reached_(simplified.blocks.size()) {}

  bool run() {
    for (const BlockId id : cfg_.order()) {
      move_to(id);
      if (!enter()) continue;
      is_reached_[id] = true;
      if (visit_instructions()) visit_terminator();
    }
    return changed_;
  }

  ValueId constant(TypeId of, Bits bits) override {
    const Instruction instruction{.type = of, .bits = normalize(of, bits)};
    ValueTable::Entry& entry = table_.slot(instruction);
    if (entry.value == kNoValue) entry.value = function().values.add(instruction);
    return entry.value;
  }

 private:
  /// The value equals `other` in the blocks that `scope` dominates, or everywhere if it is absent.
  struct Equality {
    ValueId other = kNoValue;
    BlockId scope = kNoBlock;
  };

  bool is_in_scope(BlockId scope) const {
    return scope == kNoBlock || cfg_.dominates(scope, block());
  }

  void equate(ValueId value, ValueId other, BlockId scope = kNoBlock) {
    if (!equalities_.contains(value)) equalities_.resize(function().values.size());
    equalities_[value] = {other, scope};
  }

  ValueId resolve(ValueId value) {
    while (equalities_.contains(value)) {
      const Equality equality = equalities_[value];
      if (equality.other == kNoValue || !is_in_scope(equality.scope)) break;
      if (equality.other == value) return value;
      changed_ |= equality.scope != kNoBlock;
      value = equality.other;
    }
    const Instruction& instruction = function().values[value];
    if (instruction.kind != Kind::Constant) return value;
    const ValueId shared = constant(instruction.type, instruction.bits);
    equate(shared, shared);
    equate(value, shared);
    return shared;
  }

  /// Records the value of an integer or Bool for the rest of the block and those it dominates.
  void learn(ValueId value, Bits bits, int depth = 3) {
    value = resolve(value);
    const Instruction instruction = function().values[value];
    if (instruction.kind == Kind::Constant) return;
    equate(value, constant(instruction.type, bits), block());
    if (instruction.kind != Kind::Scalar || instruction.type != kBool || depth == 0) return;
    const ValueId left = instruction.inputs[0];
    const ValueId right = instruction.inputs[1];
    if (instruction.op == Op::Not) {
      learn(left, bits ^ 1, depth - 1);
    } else if (instruction.op == (bits != 0 ? Op::And : Op::Or)) {
      learn(left, bits, depth - 1);
      learn(right, bits, depth - 1);
    } else if (instruction.op == (bits != 0 ? Op::Eq : Op::Ne) &&
               is_integral_comparison(function(), instruction)) {
      if (const auto bound = constant_of(function(), right)) learn(left, *bound, depth - 1);
    }
  }

  /// Whether the block may still be reached. Takes in what the live edges to it agree on.
  bool enter() {
    if (block() == kEntry) return true;
    if (!is_reached_[cfg_.dominator(block())]) return false;
    incoming_.clear();
    bool has_side_entry = false;
    for (const EdgeRef edge : cfg_.predecessors(block())) {
      if (cfg_.leads_back(edge.from, block())) {
        has_side_entry |= !cfg_.dominates(block(), edge.from);
      } else if (const Edge* live = live_edge(edge)) {
        incoming_.emplace_back(edge, live);
      }
    }
    if (incoming_.empty()) return has_side_entry;
    if (cfg_.starts_cycle(block())) return true;
    take_common_arguments();
    if (incoming_.size() == 1) learn_from(incoming_[0].first);
    return true;
  }

  /// A terminator that became a jump has its one edge at another index than the snapshot says.
  const Edge* live_edge(EdgeRef edge) const {
    const Terminator& terminator = function().blocks[edge.from].terminator;
    if (!is_reached_[edge.from] || terminator.edges.empty()) return nullptr;
    const Edge& live = terminator.edges[terminator.kind == Exit::Jump ? 0 : edge.index];
    return live.target == block() ? &live : nullptr;
  }

  void take_common_arguments() {
    const std::vector<ValueId>& parameters = function().blocks[block()].parameters;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      const ValueId first = incoming_[0].second->arguments[i];
      bool is_common = true;
      for (const auto& entry : incoming_) is_common &= entry.second->arguments[i] == first;
      if (is_common) equate(parameters[i], first);
      changed_ |= is_common;
    }
  }

  void learn_from(EdgeRef edge) {
    const Terminator& terminator = function().blocks[edge.from].terminator;
    if (terminator.kind == Exit::Branch) {
      learn(terminator.operands[0], edge.index == 0 ? 1 : 0);
    } else if (terminator.kind == Exit::Switch && edge.index < terminator.cases.size()) {
      learn(terminator.operands[0], terminator.cases[edge.index]);
    }
  }

  /// False if a Check always fails, and so ends the block.
  bool visit_instructions() {
    for (const ValueId value : std::exchange(function().blocks[block()].instructions, {})) {
      for (unsigned i = 0; i < function().operands(value).size(); ++i) {
        const ValueId operand = resolve(function().operands(value)[i]);
        function().operands(value)[i] = operand;
      }
      const Instruction instruction = function().values[value];
      if (instruction.kind == Kind::Check) {
        if (!visit_check(value, instruction)) return false;
      } else if (instruction.is_call_output() || !effects_of(function(), instruction).is_pure()) {
        function().blocks[block()].instructions.push_back(value);
      } else {
        visit_pure(value, instruction);
      }
    }
    return true;
  }

  bool visit_check(ValueId value, const Instruction& check) {
    const std::optional<Bits> passes = constant_of(function(), check.inputs[0]);
    changed_ |= passes.has_value();
    if (passes == Bits{0}) {
      function().blocks[block()].terminator = {.kind = Exit::Raise,
                                               .error = static_cast<ErrorTag>(check.index)};
      return false;
    }
    if (!passes) {
      function().blocks[block()].instructions.push_back(value);
      learn(check.inputs[0], 1);
    }
    return true;
  }

  void visit_pure(ValueId value, const Instruction& instruction) {
    std::optional<ValueId> simpler =
        instruction.kind == Kind::Load ? fold_load(instruction) : fold(instruction);
    if (!simpler) simpler = number(instruction, value);
    if (*simpler == value) return;
    equate(value, *simpler);
    changed_ = true;
  }

  std::optional<ValueId> fold_load(const Instruction& load) {
    const Location location = location_of(function(), load);
    const std::size_t address = location.position.offset;
    const bool is_fixed = location.base == kNoValue && location.position.root == kNoValue;
    if (!is_fixed || address + byte_width(load.type) > module_.constant_bytes())
      return std::nullopt;
    return constant(load.type, load_scalar(load.type, &module_.data[address], false));
  }

  ValueId append(const Instruction& instruction) override { return number(instruction, kNoValue); }

  /// An equal value that is in scope, or else `value`, which is made if it is absent.
  ValueId number(const Instruction& instruction, ValueId value) {
    if (is_integral_comparison(function(), instruction)) {
      if (const auto opposite = known_inverse(instruction)) return constant(kBool, *opposite ^ 1);
    }
    ValueTable::Entry& entry = table_.slot(instruction);
    if (entry.value != kNoValue && is_in_scope(entry.block)) return resolve(entry.value);
    if (value == kNoValue) value = function().values.add(instruction);
    entry.value = value;
    entry.block = block();
    function().blocks[block()].instructions.push_back(value);
    return value;
  }

  std::optional<Bits> known_inverse(const Instruction& comparison) {
    const ValueTable::Entry entry = table_.find(inverse_of(comparison));
    if (entry.value == kNoValue || !is_in_scope(entry.block)) return std::nullopt;
    return constant_of(function(), resolve(entry.value));
  }

  void visit_terminator() {
    Block& current = function().blocks[block()];
    Terminator& terminator = current.terminator;
    flow::for_each_use(terminator, [&](ValueId& value) { value = resolve(value); });
    if (terminator.kind != Exit::Branch && terminator.kind != Exit::Switch) return;
    if (const auto operand = constant_of(function(), terminator.operands[0])) {
      take_edge(current, edge_taken(terminator, *operand));
      changed_ = true;
    }
  }

  const Module& module_;
  const Cfg& cfg_;
  ValueTable table_;
  IdVector<BlockId, bool> is_reached_;
  IdVector<ValueId, Equality> equalities_;
  std::vector<std::pair<EdgeRef, const Edge*>> incoming_;
  bool changed_ = false;
};

}  // namespace

bool simplify(Function& function, const Context& context) {
  return Simplifier(function, context).run();
}

}  // namespace stagecraft::optimizer
