#include "prove/wasm_code.h"

#include <utility>

#include "prove/terms.h"

namespace stagecraft::prove {

using lift::Opcode;

WasmCode::WasmCode(const lift::Module& module, std::uint32_t function)
    : locals(module.type_of(function).parameters) {
  const lift::WasmFunction& body = module.functions[function];
  locals.insert(locals.end(), body.locals.begin(), body.locals.end());
  std::vector<std::uint32_t> open{kBody};
  for (lift::Cursor code = lift::code_of(body); !code.at_end();) {
    const auto position = static_cast<std::uint32_t>(operations.size());
    Operation& next = operations.emplace_back(Operation{lift::read_instruction(code), open.back()});
    const lift::WasmInstruction& instruction = next.instruction;
    const auto lead_to = [&](std::uint32_t depth) {
      next.labels.push_back(open[open.size() - 1 - depth]);
    };
    for (const std::uint32_t depth : instruction.labels) lead_to(depth);
    for (const lift::CatchClause& clause : instruction.catches) lead_to(clause.label);
    const Opcode opcode = instruction.opcode;
    if (opcode == Opcode::Br || opcode == Opcode::BrIf) lead_to(instruction.index);
    if (opcode == Opcode::Else) {
      lead_to(0);
      operations[open.back()].otherwise = position + 1;
    }
    if ((opcode >= Opcode::Block && opcode <= Opcode::If) || opcode == Opcode::Try ||
        opcode == Opcode::TryTable) {
      const lift::FunctionType type = instruction.block.in(module);
      next.takes = static_cast<std::uint32_t>(type.parameters.size());
      next.carries =
          opcode == Opcode::Loop ? next.takes : static_cast<std::uint32_t>(type.results.size());
      next.landing = position + 1;
      open.push_back(position);
    }
    if ((opcode != Opcode::End && opcode != Opcode::Delegate) || open.size() == 1) continue;
    Operation& opener = operations[open.back()];
    open.pop_back();
    if (opener.otherwise == 0) opener.otherwise = position;
    if (opener.instruction.opcode == Opcode::Loop) {
      operations[opener.landing].is_loop_head = true;
    } else {
      opener.landing = position;
    }
  }
  find_live_locals();
}

std::vector<std::uint32_t> WasmCode::successors(std::uint32_t position) const {
  const Operation& operation = operations[position];
  const Opcode opcode = operation.instruction.opcode;
  std::vector<std::uint32_t> found;
  const auto add_labels = [&](const Operation& branch) {
    for (const std::uint32_t label : branch.labels) {
      if (label != kBody) found.push_back(operations[label].landing);
    }
  };
  if (opcode != Opcode::TryTable) add_labels(operation);
  if (opcode == Opcode::If) found.push_back(operation.otherwise);
  const bool throws = opcode == Opcode::Throw || opcode == Opcode::ThrowRef;
  if (throws || opcode == Opcode::Call || opcode == Opcode::CallIndirect) {
    for (std::uint32_t at = operation.parent; at != kBody; at = operations[at].parent)
      add_labels(operations[at]);
  }
  const bool leaves = throws || opcode == Opcode::Br || opcode == Opcode::BrTable ||
                      opcode == Opcode::Else || opcode == Opcode::Return ||
                      opcode == Opcode::Unreachable;
  if (!leaves && position + 1 < operations.size()) found.push_back(position + 1);
  return found;
}

void WasmCode::find_live_locals() {
  words_ = locals.size() / 64 + 1;
  if (words_ * operations.size() > std::size_t{1} << 26) throw Undecided("a function is too large");
  live_.resize(words_ * operations.size());
  std::vector<std::vector<std::uint32_t>> next;
  operations[0].ways_in = 1;
  for (std::uint32_t position = 0; position < operations.size(); ++position) {
    next.push_back(successors(position));
    if (operations[position].ways_in == 0) continue;
    for (const std::uint32_t target : next.back()) ++operations[target].ways_in;
  }
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (std::size_t position = operations.size(); position-- > 0;) {
      const lift::WasmInstruction& instruction = operations[position].instruction;
      const bool is_on_local =
          instruction.opcode >= Opcode::LocalGet && instruction.opcode <= Opcode::LocalTee;
      for (std::size_t word = 0; word < words_; ++word) {
        Bits live = 0;
        for (const std::uint32_t target : next[position]) live |= live_[target * words_ + word];
        const Bits own =
            is_on_local && instruction.index / 64 == word ? Bits{1} << instruction.index % 64 : 0;
        live = instruction.opcode == Opcode::LocalGet ? live | own : live & ~own;
        has_changed |= std::exchange(live_[position * words_ + word], live) != live;
      }
    }
  }
}

}  // namespace stagecraft::prove
