// One walk down the dominator tree that folds constants and algebra, numbers values, uses what
// branches and checks have shown, and skips the blocks that this makes unreachable.
#include <bit>
#include <utility>

#include "optimizer/algebra.h"
#include "optimizer/editing.h"
#include "optimizer/passes.h"

namespace stagecraft::optimizer {
namespace {

/// The latest value of each pure instruction. Every pass is followed by a walk that fills one of
/// these, so it is made for that: open addressing, with room for all from the start.
class ValueTable {
 public:
  struct Entry {
    ValueId value = kNoValue;
    BlockId block = kNoBlock;  ///< Absent for a constant.
  };

  explicit ValueTable(const Function& function)
      : function_(function), entries_(std::bit_ceil(2 * function.values.size() + 16)) {}

  /// The entry of the instruction, or an empty one that the caller may fill in.
  Entry& slot(const Instruction& instruction) {
    if (4 * function_.values.size() > 3 * entries_.size()) grow();
    const auto [first, second] = ordered_inputs(instruction);
    const Bits shape =
        Bits{instruction.index} << 32 | index_of(instruction.op) << 16 | index_of(instruction.type);
    for (Bits at =
             stir(stir(Bits{index_of(first)} << 32 | index_of(second), shape), instruction.bits);
         ; ++at) {
      Entry& entry = entries_[at & (entries_.size() - 1)];
      if (entry.value == kNoValue || is_same(function_.values[entry.value], instruction))
        return entry;
    }
  }

 private:
  static Bits stir(Bits first, Bits second) {
    __extension__ using Product = unsigned __int128;
    const Product product = Product{first ^ 0x9e3779b97f4a7c15} * (second ^ 0xc2b2ae3d27d4eb4f);
    return static_cast<Bits>(product) ^ static_cast<Bits>(product >> 64);
  }

  static std::pair<ValueId, ValueId> ordered_inputs(const Instruction& instruction) {
    const ValueId first = instruction.count > 0 ? instruction.inputs[0] : kNoValue;
    const ValueId second = instruction.count > 1 ? instruction.inputs[1] : kNoValue;
    const bool swaps =
        instruction.kind == Kind::Scalar && is_commutative(instruction.op) && first > second;
    return swaps ? std::pair(second, first) : std::pair(first, second);
  }

  static bool is_same(const Instruction& one, const Instruction& other) {
    return one.kind == other.kind && one.op == other.op && one.type == other.type &&
           one.bits == other.bits && one.index == other.index &&
           ordered_inputs(one) == ordered_inputs(other) &&
           (one.count < 3 || one.inputs[2] == other.inputs[2]);
  }

  void grow() {
    for (const Entry& entry : std::exchange(entries_, std::vector<Entry>(4 * entries_.size()))) {
      if (entry.value != kNoValue) slot(function_.values[entry.value]) = entry;
    }
  }

  const Function& function_;
  std::vector<Entry> entries_;
};

class Simplifier final : public Algebra {
 public:
  Simplifier(Function& simplified, const Context& context)
      : Algebra(simplified),
        module_(context.module),
        cfg_(context.cfg(simplified)),
        table_(simplified),
        is_reached_(simplified.blocks.size()),
        equalities_(simplified.values.size()) {}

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
    if (!equalities_.contains(value)) equalities_.resize(function().values.size() + 64);
    equalities_[value] = {other, scope};
  }

  /// It adds no value.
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
    ValueTable::Entry& entry = table_.slot(instruction);
    const ValueId shared = entry.value = entry.value == kNoValue ? value : entry.value;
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
    listed_ = function().blocks[block()].instructions;
    function().blocks[block()].instructions.clear();
    for (const ValueId value : listed_) {
      for (ValueId& operand : function().operands(value)) operand = resolve(operand);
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
    const ValueTable::Entry entry = table_.slot(inverse_of(comparison));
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
  std::vector<ValueId> listed_;
  bool changed_ = false;
};

}  // namespace

bool simplify(Function& function, const Context& context) {
  return Simplifier(function, context).run();
}

}  // namespace stagecraft::optimizer
