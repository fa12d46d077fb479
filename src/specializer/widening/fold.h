// Instructions that can be carried out at specialization time.
#pragma once

#include <optional>
#include <span>

#include "specializer/widening/attempt.h"

namespace stagecraft::widening {

struct Folded {
  enum class Kind : std::uint8_t { Done, Raised, Residual };

  Kind kind = Kind::Residual;
  ErrorTag error{};
  Partial value{};

  static Folded done(const Partial& result = {}) { return {Kind::Done, {}, result}; }
  static Folded raised(ErrorTag tag) { return {Kind::Raised, tag}; }
};

/// An instruction on a path, with the values of its operands.
struct Step {
  Attempt& attempt;
  const Frame& frame;
  Path& path;
  const Instruction& instruction;
  /// Folding may leave the instruction residual, on other operands.
  std::span<Partial> operands;

  TypeId result_type() const { return frame.plan.function.locals[instruction.result].type; }
};

/// Any instruction but a Call, or a split that makes cases.
Folded fold(const Step& step);
Folded fold_array_op(const Step& step);
/// Leaves a read of the array at `position` to the residual.
Folded read_at_run_time(const Step& step, std::size_t position, std::string_view reason);
Folded take_mark(const Step& step);
Folded release(const Step& step);
Folded fold_cell_op(const Step& step);

/// The cell heap at the start of a run.
Elements no_cells(std::uint64_t room);

/// `value` as the argument of a residual call: arrays that the callee only reads become constants.
Partial freeze_argument(Attempt& attempt, const Heap& heap, const Partial& value,
                        FunctionId callee);

}  // namespace stagecraft::widening
