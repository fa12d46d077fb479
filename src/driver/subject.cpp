#include "driver/subject.h"

#include <algorithm>

#include "driver/request.h"
#include "driver/wasm_input.h"
#include "policy/admission.h"

namespace stagecraft {
namespace {

/// Appends to `block` what it takes to pass `value` as an argument.
Operand constant_operand(Program& program, Function& function, Block& block, const Value& value) {
  if (is_scalar(value.type())) return Operand::literal(value.type(), value.bits());
  const Operand constant = Operand::constant(program.constants.size());
  const Type& type = program.types[value.type()];
  if (type.kind != TypeKind::Array || type.mutability == Mutability::Read) {
    program.constants.push_back(value);
    return constant;
  }
  program.constants.push_back(value.viewed_as(program.types.array(type.element)));
  const LocalId copy = function.add_local(value.type());
  block.instructions.push_back({.op = Op::ArrayCopy, .result = copy, .operands = {constant}});
  return Operand::local(copy);
}

/// A function that passes the slots' values and its own parameters on.
FunctionId apply_to(Program& program, FunctionId id, std::span<const std::optional<Value>> slots) {
  const Function& inner = program.functions[id];
  Function outer{.wire_id = program.functions.back().wire_id + 1,
                 .effects = inner.effects,
                 .result = inner.result};
  Block block{.terminator = {.kind = Exit::TailCall, .index = index_of(id)}};
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (slots[i]) {
      block.terminator.operands.push_back(constant_operand(program, outer, block, *slots[i]));
      continue;
    }
    const Local& parameter = inner.locals[inner.parameters()[i]];
    block.parameters.push_back(outer.add_local(parameter.type, parameter.name, parameter.origin));
    block.terminator.operands.push_back(Operand::local(block.parameters.back()));
  }
  outer.blocks.add(std::move(block));
  return program.functions.add(std::move(outer));
}

}  // namespace

Program apply_slots(Program program, const Slots& slots) {
  if (std::ranges::none_of(slots, &std::optional<Value>::has_value)) return program;
  check_request(program, {slots});
  std::vector<Export> entries = entries_of(program);
  std::span rest(slots);
  for (Export& entry : entries) {
    const auto own = rest.first(program.functions[entry.function].parameters().size());
    entry = without_slots(entry, own, apply_to(program, entry.function, own));
    rest = rest.subspan(own.size());
  }
  program.profile = Profile::Wide;
  program.entry = entries.front().function;
  if (!program.exports.empty()) program.exports = std::move(entries);
  return program;
}

Subject Subject::unspecialized(Input input, const Settings& settings) {
  check_unused_settings(input, settings);
  const Slots slots = bind_statics(input, settings.statics);
  Unit& unit = input.package ? input.package->interpreter : input.core;
  const bool is_residual = !input.stages.empty() && settings.statics.empty();
  return {apply_slots(std::move(unit.program), slots),
          is_residual ? input.stages.back().options.provenance : std::nullopt, input.wasm};
}

Subject Subject::specialized(const Input& input, const Settings& settings, bool debug) {
  Specialization result = derive(input, make_request(input, settings), {.debug = debug}).result;
  return {std::move(result.residual), provenance_of(result.identity, result.residual_hash),
          input.wasm};
}

Bytes Subject::emit(const EmitOptions& options) const {
  return emit_program(program, wasm.get(), marked(options));
}

EmitOptions Subject::marked(EmitOptions options) const {
  options.provenance = provenance;
  return options;
}

}  // namespace stagecraft
