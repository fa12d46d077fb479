// A builder that makes pure instructions in their simplest form.
//
// In that form a constant operand of a commutative operation is on the right, a constant term is
// the outermost part of a sum, and no comparison is Gt or Ge.
#pragma once

#include <optional>

#include "optimizer/cfg.h"
#include "optimizer/forms.h"

namespace stagecraft::optimizer {

class Algebra : public flow::Builder {
 public:
  using Builder::Builder;

  std::optional<ValueId> fold(const Instruction& instruction) final;
  /// Moves there.
  Algebra& in(BlockId block) {
    move_to(block);
    return *this;
  }
  ValueId test(const RangeTest& test);

 private:
  using Folded = std::optional<ValueId>;

  Folded fold_scalar(const Instruction& instruction);
  Folded fold_cast(TypeId to, ValueId value);
  Folded fold_not(ValueId value);
  Folded fold_sum(Op op, ValueId left, ValueId right);
  Folded fold_with_constant(Op op, ValueId left, Bits right);
  Folded fold_right_shift(ValueId value, Bits count);
  Folded fold_rotation(ValueId high, ValueId low);
  Folded fold_with_itself(Op op, ValueId value);
  Folded fold_order(Op op, ValueId left, ValueId right);
  Folded fold_equality(Op op, ValueId left, Bits right);
  Folded fold_select(ValueId condition, ValueId if_true, ValueId if_false);

  int depth_ = 0;
};

constexpr bool is_commutative(Op op) {
  return op == Op::Add || op == Op::Mul || op == Op::Min || op == Op::Max || op == Op::And ||
         op == Op::Or || op == Op::Xor || op == Op::Eq || op == Op::Ne;
}

}  // namespace stagecraft::optimizer
