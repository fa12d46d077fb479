#pragma once

#include "core/program.h"
#include "lang/compile.h"
#include "policy/policy.h"
#include "specializer/specializer.h"

namespace stagecraft::testing {

/// The value of the entry's parameter at `position`, which is of type `bytes`.
inline Value bytes_for(const Program& program, std::size_t position, const Bytes& bytes) {
  const Function& entry = program.functions[program.entry];
  return Value::packed_array(program.types, entry.locals[entry.parameters()[position]].type, bytes);
}

/// The residual of an interpreter whose first parameter is the guest's bytes.
inline Program residual_for(const Unit& unit, const Bytes& guest, std::string_view name = "r1-s5") {
  const Policy& policy = policy_named(name);
  Request request{.pins = unit.pins, .budgets = policy.defaults};
  request.slots.resize(unit.program.functions[unit.program.entry].parameters().size());
  request.slots[0] = bytes_for(unit.program, 0, guest);
  return specialize_program(unit.program, policy, request).residual;
}

}  // namespace stagecraft::testing
