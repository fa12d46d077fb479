// A baseline compiler gives a slot to each local and to each operand on the stack. An optimizing
// one ignores locals, and may keep any value that it has computed, to reuse it or because it moved
// the user. What is alive at one point is computed on the way there, or hoisted out of a loop.
#include "wasm/frame_weight.h"

#include <algorithm>
#include <set>

#include "flow/analysis.h"
#include "wasm/locals.h"

namespace stagecraft::wasm {
namespace {

using flow::ValueId;

/// The return address, the frame pointer, the instance and the budget.
constexpr std::uint32_t kFrameOverhead = 32;
constexpr std::uint32_t kSlotBytes = 8;
/// No register survives a protected call in Cranelift, so it saves all that belong to the caller.
constexpr std::uint32_t kHandlerOverhead = 48;
/// A longer row of arguments or results does not fit in registers.
constexpr std::size_t kShortRow = 8;

/// Cranelift spills a float as the whole vector register.
std::uint32_t slot_bytes(ValueType type) {
  return type == ValueType::F64 || type == ValueType::F32 || type == ValueType::V128
             ? 2 * kSlotBytes
             : kSlotBytes;
}

class ComputedValues {
 public:
  ComputedValues(const flow::Module& module, const flow::Function& function, const Layout& layout,
                 const Trees& trees)
      : module_(module),
        function_(function),
        trees_(trees),
        own_bytes_(function.blocks.size()),
        earliest_step_(function.values.size()) {
    std::vector<std::uint32_t> loops;
    for (std::uint32_t index = 0; index < layout.steps.size(); ++index) {
      while (!loops.empty() && layout.steps[loops.back()].loop_end == index) loops.pop_back();
      if (layout.steps[index].is_head()) {
        loops.push_back(index);
      } else {
        weigh(layout.steps[index].block, index, loops.empty() ? 0 : loops.back());
      }
    }
  }

  /// Along the heaviest path down the dominator tree.
  std::uint64_t most_bytes() const {
    const DominatorTree dominators(flow::block_graph(function_));
    std::vector<std::uint64_t> on_path(own_bytes_.size());
    for (const std::uint32_t block : dominators.preorder()) {
      const std::uint32_t parent = dominators.parent(block);
      on_path[block] = own_bytes_[block] + (parent == kNoNode ? 0 : on_path[parent]);
    }
    return hoisted_bytes_ + kSlotBytes * (wide_constants_.size() + 2 * imports_.size()) +
           std::ranges::max(on_path);
  }

  /// What calls and jumps take besides.
  std::size_t call_bytes() const { return most_passed_ + (has_handler_ ? kHandlerOverhead : 0); }

 private:
  void weigh(BlockId id, std::uint32_t step, std::uint32_t loop_head) {
    const flow::Block& block = function_.blocks[id];
    const auto add = [&](ValueId value, std::uint32_t earliest) {
      earliest_step_[value] = earliest;
      const Placement placement = trees_.placements[value];
      if (placement != Placement::Inline && placement != Placement::Local) return;
      (earliest < loop_head ? hoisted_bytes_ : own_bytes_[index_of(id)]) +=
          slot_bytes(value_type(function_.values[value]));
    };
    for (const ValueId parameter : block.parameters) add(parameter, step);
    for (const ValueId value : block.instructions) {
      const flow::Instruction& instruction = function_.values[value];
      std::uint32_t earliest = flow::effects_of(function_, instruction).is_speculable() ? 0 : step;
      for (const ValueId operand : function_.operands(value)) {
        earliest = std::max(earliest, earliest_step_[operand]);
        note_constant(operand);
      }
      add(value, earliest);
      if (instruction.is_call()) pass(function_.operands(value));
      if (instruction.is_call_output()) pass_bytes(kSlotBytes * (instruction.index + 1));
      if (instruction.kind == flow::Kind::HostCall) imports_.insert(instruction.index);
      if (instruction.kind != flow::Kind::Call) continue;
      // Each result gets a place, and a slot even if it is dropped.
      const std::size_t results =
          module_.functions[id_at<FunctionId>(instruction.index)].results.size();
      if (results > kShortRow) pass_bytes(2 * kSlotBytes * results);
    }
    has_handler_ |= block.terminator.kind == flow::Exit::Try;
    flow::for_each_use(block.terminator, [&](ValueId used) { note_constant(used); });
    pass(block.terminator.operands);
    for (const flow::Edge& edge : block.terminator.edges)
      pass_bytes(kSlotBytes * edge.arguments.size());
  }

  /// JavaScriptCore makes a constant that no instruction can hold only once, and keeps it.
  void note_constant(ValueId value) {
    const flow::Instruction& constant = function_.values[value];
    if (constant.kind == flow::Kind::Constant && byte_width(constant.type) == 8 &&
        constant.bits != normalize(kI32, constant.bits)) {
      wide_constants_.insert(constant.bits);
    }
  }

  void pass(std::span<const ValueId> row) {
    std::size_t bytes = kSlotBytes * row.size();
    for (const ValueId value : row) {
      const flow::Instruction& passed = function_.values[value];
      if (row.size() > kShortRow && passed.kind == flow::Kind::Constant)
        bytes += slot_bytes(abi::wasm_type(passed.type));
    }
    pass_bytes(bytes);
  }

  void pass_bytes(std::size_t bytes) { most_passed_ = std::max(most_passed_, bytes); }

  const flow::Module& module_;
  const flow::Function& function_;
  const Trees& trees_;
  std::vector<std::uint64_t> own_bytes_;
  IdVector<ValueId, std::uint32_t> earliest_step_;
  std::uint64_t hoisted_bytes_ = 0;
  std::size_t most_passed_ = 0;
  std::set<Bits> wide_constants_;
  std::set<std::uint32_t> imports_;  ///< Cranelift loads the address and context of each once.
  bool has_handler_ = false;
};

}  // namespace

std::uint32_t frame_weight(const flow::Module& module, FunctionId id, std::uint32_t max_computed) {
  const flow::Function& function = module.functions[id];
  const Layout layout = lay_out(function);
  const Trees trees = form_trees(function, layout);
  std::uint64_t in_locals = 0;
  for (const ValueType type : assign_locals(function, layout, trees).types) {
    in_locals += slot_bytes(type);
  }
  const ComputedValues computed(module, function, layout, trees);
  const std::uint64_t kept =
      std::max(in_locals, std::min<std::uint64_t>(computed.most_bytes(), max_computed));
  return static_cast<std::uint32_t>(kFrameOverhead + kept + computed.call_bytes());
}

}  // namespace stagecraft::wasm
