#pragma once

#include <set>

#include "native/plan.h"
#include "wasm/locals.h"

namespace stagecraft::native {

/// Spells the expression trees of one function. Each has its `variable_type`, so that no operation
/// is on a signed integer that could overflow.
class Expressions {
 public:
  Expressions(const Plan& plan, FunctionId id, const wasm::Trees& trees, const wasm::Locals& locals)
      : plan_(plan),
        id_(id),
        function_(plan.module.functions[id]),
        trees_(trees),
        locals_(locals) {}

  /// Safe beside any operator.
  std::string operand(flow::ValueId value);
  /// Safe on its own.
  std::string whole(flow::ValueId value);
  std::string condition(flow::ValueId value, bool wanted);
  /// Any instruction but a Check, a call or a call's output.
  std::string compute(const flow::Instruction& instruction);
  /// A pointer to an array that may be empty.
  std::string array(flow::ValueId address, flow::ValueId length);
  /// The statement that follows whatever may have moved memory.
  std::string reload_memory();

  /// The variables that the accesses so far have used.
  std::string pointer_declarations() const;

 private:
  TypeId type_of(flow::ValueId value) const { return function_.values[value].type; }
  std::optional<Bits> constant_of(flow::ValueId value) const;
  const flow::Instruction* inlined(flow::ValueId value) const;

  std::string pointer(flow::ValueId base, flow::ValueId position = kNo<flow::ValueId>,
                      Bits offset = 0);
  std::string load(const flow::Instruction& instruction);
  std::string store(const flow::Instruction& instruction);
  std::string compare(Op op, const flow::Instruction& instruction);
  std::string on_floats(const flow::Instruction& instruction);
  std::string on_integers(const flow::Instruction& instruction);
  std::string convert(const flow::Instruction& instruction);

  const Plan& plan_;
  FunctionId id_;
  const flow::Function& function_;
  const wasm::Trees& trees_;
  const wasm::Locals& locals_;
  std::set<Lender> lenders_;
};

std::string literal(TypeId type, Bits bits);

}  // namespace stagecraft::native
