#include "wasm/trees.h"

#include "core/abi.h"
#include "flow/analysis.h"

namespace stagecraft::wasm {
namespace {

using flow::Kind;
using flow::ValueId;

/// Bytes and 16-bit integers are kept extended to 32 bits, so many casts have nothing to do.
bool is_free_cast(TypeId from, TypeId to) {
  if (abi::wasm_type(from) != abi::wasm_type(to)) return false;
  if (from == to || from == kBool || byte_width(to) >= 4) return true;
  return byte_width(from) < byte_width(to) && (is_signed(to) || !is_signed(from));
}

/// Wasm has no instruction for these, and what stands in for one reads its operands twice.
bool repeats_operands(const flow::Function& function, const flow::Instruction& instruction) {
  if (instruction.kind != Kind::Scalar) return false;
  switch (instruction.op) {
    case Op::Min:
    case Op::Max:
    case Op::Abs: return !is_float(instruction.type);
    case Op::Bitcast: return is_integer(instruction.type);
    default: return may_overflow_division(function, instruction);
  }
}

/// Goes backwards, so that all uses of a value are known when it is reached.
class TreeBuilder {
 public:
  explicit TreeBuilder(const flow::Function& function)
      : function_(function), uses_(function.values.size()) {
    trees_.placements.resize(function.values.size());
    for (const ValueId value : function.values.ids()) trees_.sources.push_back(value);
  }

  Trees build(const Layout& layout) {
    for (const Step& step : layout.steps) {
      if (!step.is_head()) resolve_casts(function_.blocks[step.block]);
    }
    for (auto step = layout.steps.rbegin(); step != layout.steps.rend(); ++step) {
      if (!step->is_head()) place_block(step->block);
    }
    return std::move(trees_);
  }

 private:
  struct Use {
    BlockId block = kNo<BlockId>;  ///< Absent if there is no use.
    std::uint32_t root = 0;        ///< The position in the block at which the tree is computed.
    std::uint8_t depth = 0;
    bool needs_local = false;
  };

  void resolve_casts(const flow::Block& block) {
    for (const ValueId id : block.instructions) {
      const flow::Instruction& value = function_.values[id];
      if (!value.is_scalar(Op::Cast)) continue;
      if (!is_free_cast(function_.values[value.inputs[0]].type, value.type)) continue;
      trees_.sources[id] = trees_.sources[value.inputs[0]];
    }
  }

  void record(ValueId operand, Use use) {
    Use& known = uses_[trees_.sources[operand]];
    use.needs_local = use.needs_local || known.block != kNo<BlockId>;
    known = use;
  }

  void record_exit(BlockId id, const flow::Terminator& exit, std::uint32_t position) {
    if (exit.kind != flow::Exit::Try) {
      for (const ValueId operand : exit.operands) {
        record(operand, {id, position, 0, exit.kind == flow::Exit::Switch});
      }
    }
    // In a local, an argument can share its parameter's, and then the edge is a bare branch.
    for (const flow::Edge& edge : exit.edges) {
      for (const ValueId argument : edge.arguments) {
        record(argument, {id, position, 0, exit.kind != flow::Exit::Jump});
      }
    }
  }

  void place_block(BlockId id) {
    const flow::Block& block = function_.blocks[id];
    auto position = static_cast<std::uint32_t>(block.instructions.size());
    record_exit(id, block.terminator, position);
    std::uint32_t next_write = position;
    std::uint32_t next_call = position;
    while (position-- > 0) {
      const ValueId value = block.instructions[position];
      const flow::Instruction& instruction = function_.values[value];
      const flow::Effects effects = flow::effects_of(function_, instruction);
      // Nothing sinks past a call, since its operands would then have to outlive the call.
      place(value, effects, {id, position}, effects.reads ? next_write : next_call);
      if (effects.writes) next_write = position;
      if (instruction.is_call()) next_call = position;
    }
    for (const ValueId parameter : block.parameters) {
      if (uses_[parameter].block != kNo<BlockId>) trees_.placements[parameter] = Placement::Local;
    }
  }

  void place(ValueId value, flow::Effects effects, Use here, std::uint32_t latest) {
    const flow::Instruction& instruction = function_.values[value];
    const Use use = uses_[value];
    const bool is_used = use.block != kNo<BlockId>;
    if (!is_used && effects.is_removable()) return;
    trees_.placements[value] = is_used ? Placement::Local : Placement::Statement;
    if (instruction.is_call_output()) return;
    if (use.block == here.block && !use.needs_local && effects.is_removable() &&
        use.root <= latest && use.depth < kMaxTreeDepth) {
      trees_.placements[value] = Placement::Inline;
      here.root = use.root;
      here.depth = static_cast<std::uint8_t>(use.depth + 1);
    }
    here.needs_local = repeats_operands(function_, instruction);
    for (const ValueId operand : function_.operands(value)) record(operand, here);
  }

  const flow::Function& function_;
  IdVector<ValueId, Use> uses_;
  Trees trees_;
};

}  // namespace

bool may_overflow_division(const flow::Function& function, const flow::Instruction& instruction) {
  if (!instruction.is_scalar(Op::Div) || (instruction.type != kI32 && instruction.type != kI64)) {
    return false;
  }
  const flow::Instruction& divisor = function.values[instruction.inputs[1]];
  return divisor.kind != Kind::Constant || divisor.bits == ~Bits{0};
}

Trees form_trees(const flow::Function& function, const Layout& layout) {
  return TreeBuilder(function).build(layout);
}

}  // namespace stagecraft::wasm
