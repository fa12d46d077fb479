#include "corevm/machine.h"

#include <fmt/core.h>

#include "core/value_check.h"
#include "corevm/image.h"

namespace stagecraft::corevm {
namespace {

void check_vm_arguments(const Bytecode& bytecode, const std::vector<Value>& arguments) {
  if (arguments.size() != bytecode.arguments.size()) {
    refuse("InvalidArguments", fmt::format("the program takes {} arguments, but is given {}",
                                           bytecode.arguments.size(), arguments.size()));
  }
  TypeTable types;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const VmType type = bytecode.arguments[i];
    if (has_type(arguments[i], types, core_type(types, type))) continue;
    refuse("InvalidArguments", fmt::format("argument {} is not of type {}", i, type_name(type)));
  }
}

class Machine {
 public:
  Machine(const Bytecode& bytecode, const std::vector<Value>& arguments)
      : bytecode_(bytecode), arguments_(arguments), locals_(bytecode.locals.size()) {}

  /// Runs one instruction, and gives the outcome if it ends the run.
  std::optional<Outcome> step() {
    const auto [opcode, immediate] = bytecode_.instructions[pc_];
    std::uint64_t next = pc_ + 1;
    switch (opcode) {
      case Opcode::ConstI64: stack_.emplace_back(kI64, immediate); break;
      case Opcode::ConstF64: stack_.emplace_back(kF64, immediate); break;
      case Opcode::LoadArg: stack_.push_back(arguments_[immediate]); break;
      case Opcode::LoadLocal: stack_.push_back(locals_[immediate]); break;
      case Opcode::StoreLocal: locals_[immediate] = pop(); break;
      case Opcode::ArrayLenF64: stack_.emplace_back(kI64, pop().length()); break;
      case Opcode::ArrayGetF64:
        if (!read_element())
          return Outcome{.kind = Outcome::Kind::Raised, .error = ErrorTag::Bounds};
        break;
      case Opcode::Jump: next = immediate; break;
      case Opcode::JumpIfFalse:
        if (pop().bits() == 0) next = immediate;
        break;
      case Opcode::ReturnF64: return Outcome{.value = pop()};
      default: compute(*info(opcode).primitive);
    }
    pc_ = static_cast<std::uint32_t>(next);
    return std::nullopt;
  }

 private:
  Value pop() {
    Value top = std::move(stack_.back());
    stack_.pop_back();
    return top;
  }

  bool read_element() {
    // As unsigned bits, a negative index is above every length.
    const Bits index = pop().bits();
    const Value array = pop();
    if (index >= array.length()) return false;
    stack_.push_back(array.element(index));
    return true;
  }

  void compute(Op op) {
    const Value right = pop();
    const Value left = pop();
    const TypeId result = is_comparison(op) ? kBool : left.type();
    stack_.emplace_back(
        result,
        apply_scalar(op, Mode::Wrapping, left.type(), result, left.bits(), right.bits()).bits);
  }

  const Bytecode& bytecode_;
  const std::vector<Value>& arguments_;
  std::vector<Value> locals_;
  std::vector<Value> stack_;
  std::uint32_t pc_ = 0;
};

}  // namespace

Outcome execute(const Bytecode& bytecode, const std::vector<Value>& arguments,
                std::uint64_t step_limit) {
  check_vm_arguments(bytecode, arguments);
  Machine machine(bytecode, arguments);
  for (std::uint64_t steps = 0; steps < step_limit; ++steps) {
    if (std::optional<Outcome> outcome = machine.step()) {
      outcome->steps = steps + 1;
      return std::move(*outcome);
    }
  }
  Outcome exhausted{.kind = Outcome::Kind::Exhausted, .exhausted = "steps"};
  exhausted.steps = step_limit;
  return exhausted;
}

}  // namespace stagecraft::corevm
