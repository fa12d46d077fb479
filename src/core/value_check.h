#pragma once

#include "core/value.h"

namespace stagecraft {

/// Whether `bits` is a value of the leaf type, extended as Bits requires.
bool are_valid_bits(TypeId type, Bits bits);

/// Whether the value, through all its parts, has the shape of `type`. As in `same_value`, the ids
/// of aggregate types are not compared.
bool has_type(const Value& value, const TypeTable& types, TypeId type);

}  // namespace stagecraft
