// The functions and constants that every program has.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/ops.h"

namespace stagecraft::lang {

/// Each one is a Core operation.
struct Builtin {
  /// What a parameter takes. The first one decides the type that others share.
  enum class Takes : std::uint8_t {
    Number,
    Integer,
    Any,
    NoTree,
    Enum,
    Cases,  ///< A range or an array of that one type.
    Count,  ///< Any integer, which is converted to that type.
    Array,
    Bytes,
    InoutBytes,
    Index,
    I64,
    U64,
    F64,
    Cell,
    Stored,  ///< The type in a store's name.
  };

  Op op = Op::Use;
  std::vector<Takes> parameters{};
  std::optional<TypeId> result{};  ///< If absent, that of the first argument.
  Mode mode = Mode::Wrapping;
  TypeId stored = kUnit;
};

std::optional<Builtin> find_builtin(std::string_view name);

/// Such as `u8::MAX`.
std::optional<Bits> find_scalar_constant(TypeId type, std::string_view name);

}  // namespace stagecraft::lang
