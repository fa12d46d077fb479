// The functions and constants that every program has.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/ops.h"

namespace stagecraft::lang {

/// Most are one Core operation.
struct Builtin {
  enum class Composite : std::uint8_t { None, Push, Pop, Truncate, Extend, Replace };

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
    FlatArray,  ///< An `inout` array. What others share is the type of its elements.
    Vector,     ///< Likewise.
    Place,      ///< An `inout` place of any type.
    Same,
    Source,  ///< An array or a vector of that type.
    Index,
    I64,
    U64,
    F64,
    Float,
    Cell,
    Stored,  ///< The type in a store's name.
  };

  Op op = Op::Use;
  std::vector<Takes> parameters{};
  std::optional<TypeId> result{};  ///< If absent, that of the first argument.
  Mode mode = Mode::Wrapping;
  TypeId stored = kUnit;
  Composite composite = Composite::None;

  bool writes_first() const {
    return !parameters.empty() && parameters[0] >= Takes::InoutBytes &&
           parameters[0] <= Takes::Place;
  }
};

std::optional<Builtin> find_builtin(std::string_view name);

/// Such as `u8::MAX`.
std::optional<Bits> find_scalar_constant(TypeId type, std::string_view name);

}  // namespace stagecraft::lang
