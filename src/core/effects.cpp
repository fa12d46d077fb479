#include "core/effects.h"

#include <algorithm>

#include "core/graph.h"
#include "core/signature.h"

namespace stagecraft {
namespace {

bool cast_may_overflow(TypeId from, TypeId to) {
  if (is_float(to) || from == kBool) return false;
  if (is_float(from)) return true;
  if (is_signed(from) == is_signed(to)) return byte_width(from) > byte_width(to);
  return is_signed(from) || byte_width(from) >= byte_width(to);
}

bool may_overflow(Op op, TypeId operand, TypeId result) {
  if (op == Op::Cast) return cast_may_overflow(operand, result);
  return has_trait(op, OpTrait::Overflow) ? is_integer(result) : is_signed(result);
}

void add_to_row(std::vector<ErrorTag>& row, const std::vector<ErrorTag>& effects) {
  for (const ErrorTag effect : effects) {
    const auto position = std::ranges::lower_bound(row, effect);
    if (position == row.end() || *position != effect) row.insert(position, effect);
  }
}

/// The errors that a function raises itself. Calls whose errors leave it are added to `calls`.
std::vector<ErrorTag> own_effects(const Program& program, FunctionId id,
                                  std::vector<Digraph::Edge>& calls) {
  const Function& function = program.functions[id];
  std::vector<ErrorTag> row;
  for (const Block& block : function.blocks) {
    const Terminator& exit = block.terminator;
    for (const Instruction& instruction : block.instructions) {
      if (block.protects(instruction)) break;
      if (instruction.op == Op::Call) {
        calls.emplace_back(index_of(id), instruction.index);
      } else {
        add_to_row(row, effects_of(program, function, instruction));
      }
    }
    if (exit.kind == Exit::TailCall) calls.emplace_back(index_of(id), exit.index);
    if (exit.kind == Exit::Raise && exit.index != index_of(ErrorTag::StackExhausted)) {
      add_to_row(row, {id_at<ErrorTag>(exit.index)});
    }
  }
  return row;
}

}  // namespace

std::vector<ErrorTag> effects_of(const Program& program, const Function& function,
                                 const Instruction& instruction) {
  const Op op = instruction.op;
  if (op == Op::Call) return program.functions[id_at<FunctionId>(instruction.index)].effects;
  const TypeId result = function.locals[instruction.result].type;
  std::vector<ErrorTag> effects;
  if (instruction.mode == Mode::Checked && has_modes(op) &&
      may_overflow(op, type_of(program, function, instruction.operands[0]), result)) {
    effects.push_back(ErrorTag::Overflow);
  }
  if (has_trait(op, OpTrait::Bounds)) effects.push_back(ErrorTag::Bounds);
  if (has_trait(op, OpTrait::Divides) && is_integer(result))
    effects.push_back(ErrorTag::DivisionByZero);
  if (has_trait(op, OpTrait::Cells)) effects.push_back(ErrorTag::StaleCell);
  if (has_trait(op, OpTrait::Host) ||
      (op == Op::Foreign && program.linkage->foreigns[instruction.index].is_call())) {
    effects.push_back(ErrorTag::Host);
  }
  return effects;
}

bool is_removable(const Program& program, const Function& function,
                  const Instruction& instruction) {
  const Op op = instruction.op;
  if (op == Op::Foreign)
    return program.linkage->foreigns[instruction.index].effect <= Foreign::Effect::Matches;
  if (op == Op::StateSet) return false;
  if (op == Op::Peek) return instruction.mode != Mode::Checked;
  return !has_trait(op, OpTrait::Calls | OpTrait::Writes | OpTrait::Frees | OpTrait::Stores) &&
         effects_of(program, function, instruction).empty();
}

void infer_effects(Program& program) {
  std::vector<Digraph::Edge> calls;
  for (const FunctionId id : program.functions.ids()) {
    program.functions[id].effects = own_effects(program, id, calls);
  }
  const Components components = strong_components(Digraph(program.functions.size(), calls));
  const std::vector<std::uint32_t>& component_of = components.of_node;

  std::vector<std::vector<ErrorTag>> rows(components.is_cyclic.size());
  for (const FunctionId id : program.functions.ids()) {
    add_to_row(rows[component_of[index_of(id)]], program.functions[id].effects);
  }
  // Callees come first, so each row is complete before a caller takes it.
  std::ranges::sort(calls, {}, [&](const Digraph::Edge& call) { return component_of[call.first]; });
  for (const auto& [caller, callee] : calls) {
    if (component_of[caller] == component_of[callee]) continue;
    add_to_row(rows[component_of[caller]], rows[component_of[callee]]);
  }
  for (const FunctionId id : program.functions.ids()) {
    program.functions[id].effects = rows[component_of[index_of(id)]];
  }
}

}  // namespace stagecraft
