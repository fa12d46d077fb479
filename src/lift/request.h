// What is to be specialized in a module, however it was asked for.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/linkage.h"

namespace stagecraft::lift {

struct Argument {
  enum class Kind : std::uint8_t {
    Dynamic,
    Number,  ///< `bits`. It may be the address of constant memory.
    Buffer,  ///< An address that is known only at run time, and holds `bytes`.
  };

  Kind kind = Kind::Dynamic;
  Bits bits = 0;
  Bytes bytes{};
};

struct FunctionRequest {
  std::uint32_t function = 0;
  std::string name{};                 ///< Of the new function. Unique.
  std::vector<Argument> arguments{};  ///< One for each parameter.
  std::vector<Argument> globals{};    ///< weval's specialization globals.
  /// If so, the new function takes every parameter. If not, it leaves out the numbers.
  bool keeps_signature = true;
};

struct Requests {
  std::vector<FunctionRequest> functions{};
  std::vector<ConstantMemory> constants{};  ///< Increasing, and they do not overlap.
  /// The functions in table 0, as far as nothing can change them.
  std::vector<std::optional<std::uint32_t>> table{};
};

}  // namespace stagecraft::lift
