#pragma once

#include "core/program.h"

namespace stagecraft::widening {

/// How closely a value decides where control goes.
enum class Steering : std::uint8_t {
  None,
  Branch,  ///< Some branch, callee or caller may depend on it.
  Table,   ///< It selects from a table what a Switch takes, as with computed gotos.
  Switch,
};

IdVector<LocalId, Steering> find_steering(const Function& function);

}  // namespace stagecraft::widening
