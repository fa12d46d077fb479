// `state`, which in Core is one variable for each field that is no tuple or struct.
#pragma once

#include "lang/module.h"

namespace stagecraft::lang {

/// An `inout` argument is written back only on return, but state must keep every write. So a call
/// that lends state goes to a copy of its callee, added here, whose parameter is that very place.
void lend_state_in_place(Syntax& syntax, Semantics& semantics);

/// Adds to Module::state the variables that hold this value, of the owned type `type`.
StatePart add_state(Module& module, const std::string& name, TypeId type, const Value& initial);

}  // namespace stagecraft::lang
