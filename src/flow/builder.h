#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <utility>
#include <vector>

#include "flow/ir.h"

namespace stagecraft::flow {

using Values = std::vector<ValueId>;

/// Where a Load or Store goes.
struct Address {
  ValueId base{};
  ValueId position{};
  std::uint32_t offset = 0;
  std::uint32_t alias = 0;
};

inline Instruction scalar(Op op, TypeId type, ValueId operand) {
  return {.kind = Kind::Scalar, .op = op, .count = 1, .type = type, .inputs = {operand}};
}
inline Instruction scalar(Op op, TypeId type, ValueId left, ValueId right) {
  return {.kind = Kind::Scalar, .op = op, .count = 2, .type = type, .inputs = {left, right}};
}

ValueId add_constant(Function& function, TypeId type, Bits bits);
ValueId add_parameter(Function& function, BlockId block, TypeId type);
ValueId append(Function& function, BlockId block, const Instruction& instruction);
Terminator jump_along(Edge edge);
Terminator branch_on(ValueId condition, Edge if_true, Edge if_false);

/// Appends to one block of a function at a time, and folds operations on constants.
class Builder {
 public:
  /// Gives the edge along which an error is caught.
  using Handler = std::function<Edge(ErrorTag)>;

  /// Starts in the entry block, which it adds if there is none.
  explicit Builder(Function& function);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  virtual ~Builder() = default;

  Function& function() const { return function_; }
  BlockId block() const { return block_; }
  Builder& move_to(BlockId block) {
    block_ = block;
    return *this;
  }
  BlockId add_block() { return function_.blocks.add({}); }
  ValueId add_parameter(BlockId block, TypeId type) {
    return flow::add_parameter(function_, block, type);
  }
  virtual ValueId append(const Instruction& instruction) {
    return flow::append(function_, block_, instruction);
  }
  /// A simpler value that equals a Scalar or a Select, if there is one.
  virtual std::optional<ValueId> fold(const Instruction& instruction);
  /// Appends the instruction unless it folds.
  ValueId make(const Instruction& instruction);

  TypeId type(ValueId value) const { return function_.values[value].type; }
  std::optional<Bits> known(ValueId value) const {
    const Instruction& instruction = function_.values[value];
    return instruction.kind == Kind::Constant ? std::optional(instruction.bits) : std::nullopt;
  }
  virtual ValueId constant(TypeId type, Bits bits);

  ValueId unary(Op op, ValueId operand) { return convert(op, type(operand), operand); }
  ValueId cast(TypeId to, ValueId operand) { return convert(Op::Cast, to, operand); }
  ValueId convert(Op op, TypeId to, ValueId operand) { return make(scalar(op, to, operand)); }
  ValueId binary(Op op, ValueId left, ValueId right);
  /// With a constant of the left operand's type.
  ValueId binary(Op op, ValueId left, Bits right);
  ValueId select(ValueId condition, ValueId if_true, ValueId if_false);

  ValueId load(TypeId type, const Address& address);
  void store(const Address& address, ValueId value);
  /// A Fill, or a Copy within one class.
  void bulk(Kind kind, ValueId destination, ValueId source, ValueId size, std::uint32_t alias);
  ValueId get_global(TypeId type, std::uint32_t global);
  void set_global(std::uint32_t global, ValueId value);
  ValueId call(Kind kind, std::uint32_t callee, Values arguments);
  Values results(ValueId call, const std::vector<TypeId>& types);

  /// Raises the error unless the condition holds: to the handler if there is one, or else out of
  /// the function.
  void require(ValueId condition, ErrorTag error);
  void set_handler(Handler handler) { handler_ = std::move(handler); }

  void finish(Terminator terminator);
  void jump(Edge edge) { finish(jump_along(std::move(edge))); }
  void branch(ValueId condition, Edge if_true, Edge if_false) {
    finish(branch_on(condition, std::move(if_true), std::move(if_false)));
  }
  void give_back(Values results);

  /// Runs what `body` builds only if the condition holds.
  void when(ValueId condition, const std::function<void()>& body);
  /// Runs what `body` builds for each multiple of `step` below the U32 `end`, which is one too.
  void for_each_step(ValueId end, std::uint32_t step, const std::function<void(ValueId)>& body);

 private:
  ValueId append(Kind kind, TypeId type, std::initializer_list<ValueId> inputs,
                 std::uint32_t index = 0, Bits bits = 0);

  Function& function_;
  BlockId block_ = kEntry;
  std::map<std::pair<TypeId, Bits>, ValueId> constants_;
  Handler handler_;
};

}  // namespace stagecraft::flow
