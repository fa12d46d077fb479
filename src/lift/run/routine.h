// A function in the form that the interpreter runs: flat, with every label resolved.
#pragma once

#include "lift/run/numerics.h"

namespace stagecraft::lift {

/// A branch keeps the top `arity` values, and moves them down to `height` slots above the frame.
struct Landing {
  std::uint32_t step = 0;
  std::uint32_t height = 0;
  std::uint32_t arity = 0;
};

struct Handler {
  std::optional<std::uint32_t> tag{};
  bool gives_reference = false;
  std::uint32_t landing = 0;
  std::optional<std::uint32_t> saved_in{};  ///< The local from which a rethrow takes it.
};

/// The body of a try. Region 0 is the function, which catches nothing.
struct Region {
  std::uint32_t parent = 0;
  std::vector<Handler> handlers{};
};

struct RoutineStep {
  enum class Kind : std::uint8_t { ByOpcode, Constant, Unary, Binary, Load, Store, Vector };

  Kind kind = Kind::ByOpcode;
  std::uint8_t width = 0;
  Opcode opcode = Opcode::Nop;
  /// As in the instruction, except that a label is a landing, and that br_table has `second` of
  /// them in `Routine::switches`.
  std::uint32_t index = 0;
  std::uint32_t second = 0;
  std::uint32_t region = 0;
  std::uint32_t offset = 0;
  ScalarOperation scalar = nullptr;
  Slot immediate{};
};

struct Routine {
  std::uint32_t parameters = 0;
  std::uint32_t results = 0;
  std::uint32_t locals = 0;  ///< With the parameters.
  std::uint32_t frame_size = 0;
  std::vector<RoutineStep> steps{};
  std::vector<Landing> landings{};
  std::vector<std::uint32_t> switches{};
  std::vector<Region> regions{Region{}};
};

Routine translate_function(const Module& module, const WasmFunction& function);
/// For code without labels, which may take its parameters from the stack or read them as locals.
Routine translate_straight(std::span<const WasmInstruction> code, const FunctionType& type);

}  // namespace stagecraft::lift
