// Makes pure instructions in their simplest form.
//
// In that form a constant operand of a commutative operation is on the right, a constant term is
// the outermost part of a sum, and no comparison is Gt or Ge.
#pragma once

#include <optional>
#include <vector>

#include "optimizer/cfg.h"
#include "optimizer/forms.h"

namespace stagecraft::optimizer {

class Builder {
 public:
  explicit Builder(Function& function) : function_(function) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  virtual ~Builder() = default;

  /// New instructions go to the end of this block.
  Builder& at(BlockId block) {
    block_ = block;
    return *this;
  }

  virtual ValueId constant(TypeId type, Bits bits);
  ValueId cast(TypeId type, ValueId value);
  ValueId unary(Op op, ValueId value);
  ValueId binary(Op op, ValueId left, ValueId right);
  ValueId binary(Op op, ValueId left, Bits right);
  ValueId select(ValueId condition, ValueId if_true, ValueId if_false);
  ValueId test(const RangeTest& test);
  ValueId make(const Instruction& instruction);

  /// A simpler value that equals the instruction, if there is one.
  std::optional<ValueId> fold(const Instruction& instruction);

 protected:
  /// Adds an instruction that does not fold.
  virtual ValueId place(const Instruction& instruction);

  Function& function() const { return function_; }
  BlockId block() const { return block_; }

 private:
  using Folded = std::optional<ValueId>;

  Folded fold_scalar(const Instruction& instruction);
  Folded fold_cast(TypeId type, ValueId value);
  Folded fold_not(ValueId value);
  Folded fold_sum(Op op, ValueId left, ValueId right);
  Folded fold_with_constant(Op op, ValueId left, Bits right);
  Folded fold_with_itself(Op op, ValueId value);
  Folded fold_order(Op op, ValueId left, ValueId right);
  Folded fold_equality(Op op, ValueId left, Bits right);
  Folded fold_select(ValueId condition, ValueId if_true, ValueId if_false);

  TypeId type_of(ValueId value) const { return function_.values[value].type; }
  std::optional<Bits> known(ValueId value) const { return constant_of(function_, value); }

  Function& function_;
  BlockId block_ = kNoBlock;
  int depth_ = 0;
};

constexpr bool is_commutative(Op op) {
  return op == Op::Add || op == Op::Mul || (op >= Op::Min && op <= Op::Xor) || op == Op::Eq ||
         op == Op::Ne;
}

}  // namespace stagecraft::optimizer
