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

Value compute(Op op, const Value& left, const Value& right) {
  const TypeId result = is_comparison(op) ? kBool : left.type();
  return {result,
          apply_scalar(op, Mode::Wrapping, left.type(), result, left.bits(), right.bits()).bits};
}

}  // namespace

Outcome execute(const Bytecode& bytecode, const std::vector<Value>& arguments,
                std::uint64_t step_limit) {
  check_vm_arguments(bytecode, arguments);
  std::vector<Value> locals(bytecode.locals.size());
  std::vector<Value> stack;
  const auto pop = [&] {
    Value top = std::move(stack.back());
    stack.pop_back();
    return top;
  };
  for (std::uint64_t pc = 0, steps = 0; steps++ < step_limit;) {
    const auto [opcode, immediate] = bytecode.instructions[pc++];
    switch (opcode) {
      case Opcode::ConstI64: stack.emplace_back(kI64, immediate); break;
      case Opcode::ConstF64: stack.emplace_back(kF64, immediate); break;
      case Opcode::LoadArg: stack.push_back(arguments[immediate]); break;
      case Opcode::LoadLocal: stack.push_back(locals[immediate]); break;
      case Opcode::StoreLocal: locals[immediate] = pop(); break;
      case Opcode::ArrayLenF64: stack.emplace_back(kI64, pop().length()); break;
      case Opcode::ArrayGetF64: {
        const Bits index = pop().bits();  // As unsigned bits, a negative one is above every length.
        const Value array = pop();
        if (index >= array.length())
          return {.kind = Outcome::Kind::Raised, .error = ErrorTag::Bounds, .steps = steps};
        stack.push_back(array.element(index));
        break;
      }
      case Opcode::Jump: pc = immediate; break;
      case Opcode::JumpIfFalse:
        if (pop().bits() == 0) pc = immediate;
        break;
      case Opcode::ReturnF64: return {.value = pop(), .steps = steps};
      default: {
        const Value right = pop();
        stack.push_back(compute(*info(opcode).primitive, pop(), right));
      }
    }
  }
  return {.kind = Outcome::Kind::Exhausted, .exhausted = "steps", .steps = step_limit};
}

}  // namespace stagecraft::corevm
