#include "lang/cleanup.h"

#include <map>
#include <utility>

#include "core/analysis.h"
#include "core/effects.h"

namespace stagecraft::lang {
namespace {

using Tags = std::set<ErrorTag>;

/// Follows errors through one function. They never flow round a loop, so one pass in reverse
/// postorder sees all the sources of each.
class ErrorFlow {
 public:
  ErrorFlow(const Program& program, const Function& function, Tags& row)
      : program_(program), function_(function), row_(row), reached_(function.blocks.size()) {
    reached_[kEntryBlock] = true;
    for (const BlockId id : blocks_in_order(function)) {
      if (reached_[id]) visit(function.blocks[id]);
    }
  }

  bool reaches(BlockId block) const { return reached_[block]; }

 private:
  void visit(const Block& block) {
    const Terminator& exit = block.terminator;
    for (const Instruction& instruction : block.instructions) {
      Tags& raised = block.protects(instruction)
                         ? tags_[function_.blocks[exit.targets[1]].parameters[0]]
                         : row_;
      for (const ErrorTag tag : effects_of(program_, function_, instruction)) raised.insert(tag);
      if (instruction.op == Op::Call) raised.insert(ErrorTag::StackExhausted);
      if (function_.locals[instruction.result].type == program_.error_type) {
        tags_[instruction.result] = {ErrorTag{instruction.index}};
      }
    }
    visit(exit);
  }

  void visit(const Terminator& exit) {
    if (exit.kind == Exit::Raise) row_.insert(ErrorTag{exit.index});
    if (exit.kind == Exit::TailCall) {
      const std::vector<ErrorTag>& callee = program_.functions[FunctionId{exit.index}].effects;
      row_.insert(callee.begin(), callee.end());
    }
    for (std::size_t i = 0; exit.kind == Exit::Jump && i < exit.operands.size(); ++i) {
      if (!is_error(exit.operands[i])) continue;
      const Tags& passed = tags_[exit.operands[i].local_id()];
      tags_[function_.blocks[exit.targets[0]].parameters[i]].insert(passed.begin(), passed.end());
    }
    const bool tests_error = exit.kind == Exit::Case && is_error(exit.operands[0]);
    for (std::uint32_t i = 0; i < exit.targets.size(); ++i) {
      if (tests_error && !tags_[exit.operands[0].local_id()].contains(ErrorTag{i})) continue;
      reached_[exit.targets[i]] = true;
    }
  }

  bool is_error(const Operand& operand) const {
    return type_of(program_, function_, operand) == program_.error_type;
  }

  const Program& program_;
  const Function& function_;
  Tags& row_;
  IdVector<BlockId, bool> reached_;
  std::map<LocalId, Tags> tags_;
};

bool only_repackages(Op op) {
  return op == Op::Tuple || op == Op::Project || op == Op::Construct || op == Op::ArrayView ||
         op == Op::ArrayOwn || op == Op::Use || op == Op::StateGet;
}

/// Every use comes after its definition in reverse postorder, so one pass backwards is enough.
void drop_unread(Draft& draft) {
  Function& function = draft.function;
  IdVector<LocalId, bool> is_read(function.locals.size());
  const auto read = [&](const std::vector<Operand>& operands) {
    for (const Operand& operand : operands) {
      if (operand.is_local()) is_read[operand.local_id()] = true;
    }
  };
  const auto is_needed = [&](const Instruction& instruction) -> bool {
    if (instruction.op == Op::ArenaRelease) {
      return draft.needed_marks.contains(instruction.operands[0].local_id());
    }
    return is_read[instruction.result] ||
           (instruction.op != Op::ArenaMark && !only_repackages(instruction.op));
  };
  const std::vector<BlockId> order = blocks_in_order(function);
  for (auto index = order.rbegin(); index != order.rend(); ++index) {
    Block& block = function.blocks[*index];
    read(block.terminator.operands);
    for (auto each = block.instructions.rbegin(); each != block.instructions.rend(); ++each) {
      if (is_needed(*each)) read(each->operands);
    }
    std::erase_if(block.instructions, [&](const Instruction& each) { return !is_needed(each); });
  }
}

void make_tail_call(const Draft& draft, Block& block) {
  const Function& function = draft.function;
  if (block.terminator.kind != Exit::Return || block.instructions.empty()) return;
  Instruction& last = block.instructions.back();
  const bool gives_result =
      block.terminator.operands[0] == Operand::local(last.result) ||
      (function.result == kUnit && function.locals[last.result].type == kUnit);
  if (last.op != Op::Call || last.is_static || !gives_result) return;
  // A tail call is a jump, which unfolds its callee. Only within the callee is that harmless.
  if (last.is_kept && last.index != index_of(draft.kept)) return;
  block.terminator = {Exit::TailCall, last.index, std::move(last.operands), {}, last.origin};
  block.instructions.pop_back();
}

}  // namespace

void prune_impossible_errors(Program& program, const std::vector<FunctionId>& component) {
  Tags row;
  std::size_t known = 0;
  do {
    known = row.size();
    for (const FunctionId id : component) ErrorFlow(program, program.functions[id], row);
    for (const FunctionId id : component)
      program.functions[id].effects.assign(row.begin(), row.end());
  } while (row.size() != known);

  for (const FunctionId id : component) {
    Function& function = program.functions[id];
    const ErrorFlow flow(program, function, row);
    for (const BlockId block : function.blocks.ids()) {
      if (!flow.reaches(block)) function.blocks[block] = {function.blocks[block].parameters};
    }
  }
}

void drop_scaffolding(Draft& draft) {
  drop_unread(draft);
  for (Block& block : draft.function.blocks) make_tail_call(draft, block);
}

std::vector<LocalId> compact(Function& function, const std::set<LocalId>& pinned) {
  const std::vector<BlockId> order = blocks_in_order(function);
  IdVector<BlockId, BlockId> block_numbers(function.blocks.size());
  for (std::size_t i = 0; i < order.size(); ++i) block_numbers[order[i]] = id_at<BlockId>(i);

  const IdVector<LocalId, Local> locals = std::exchange(function.locals, {});
  IdVector<BlockId, Block> blocks = std::exchange(function.blocks, {});
  IdVector<LocalId, LocalId> numbers(locals.size());
  std::vector<LocalId> pins;
  const auto define = [&](LocalId& local) {
    numbers[local] =
        function.add_local(locals[local].type, locals[local].name, locals[local].origin);
    if (pinned.contains(local)) pins.push_back(numbers[local]);
    local = numbers[local];
  };
  for (const BlockId id : order) {
    Block& block = blocks[id];
    for_each_binder(block, define);
    for_each_read(block, [&](Operand& operand) {
      if (operand.is_local()) operand = Operand::local(numbers[operand.local_id()]);
    });
    for (BlockId& target : block.terminator.targets) target = block_numbers[target];
    function.blocks.add(std::move(block));
  }
  return pins;
}

}  // namespace stagecraft::lang
