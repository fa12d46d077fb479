#include <fmt/format.h>

#include "core/value_check.h"
#include "core/verify/checks.h"

namespace stagecraft::verification {
namespace {

bool has_lists_of_its_kind(const Terminator& exit) {
  const std::size_t operands = exit.operands.size();
  const std::size_t targets = exit.targets.size();
  switch (exit.kind) {
    case Exit::Return: return operands == 1 && targets == 0;
    case Exit::TailCall:
    case Exit::Raise: return targets == 0;
    case Exit::If: return operands == 1 && targets == 2;
    case Exit::Case: return operands == 1;
    case Exit::Jump: return targets == 1;
    case Exit::Switch: return operands > 0 && targets == operands;
    case Exit::Try: return operands == 0 && targets == 2;
    case Exit::Unreachable: break;
  }
  return operands == 0 && targets == 0;
}

class ReferenceCheck {
 public:
  ReferenceCheck(const Program& program, Findings& findings)
      : program_(program), findings_(findings) {}

  void run() {
    if (!program_.functions.contains(program_.entry))
      findings_.add("MissingEntry", "the entry function does not exist");
    for (const Export& entry : program_.exports) check_callee(index_of(entry.function));
    for (const StateVariable& variable : program_.state) check_type(variable.initial.type());
    check_type(program_.error_type);
    for (const Value& constant : program_.constants) check_type(constant.type());
    for (const FunctionId id : program_.functions.ids()) check_function(id);
  }

 private:
  void check_function(FunctionId id) {
    function_ = &program_.functions[id];
    findings_.visit(id, kNo<BlockId>, function_->origin);
    if (function_->blocks.empty()) findings_.add("InvalidBlock", "the function has no body");
    check_type(function_->result);
    for (const Local& local : function_->locals) check_type(local.type);
    for (const BlockId block : function_->blocks.ids()) {
      findings_.visit(id, block);
      check_block(function_->blocks[block]);
    }
  }

  void check_block(const Block& block) {
    for (const LocalId parameter : block.parameters) check_local(index_of(parameter));
    for (const Instruction& instruction : block.instructions) {
      check_local(index_of(instruction.result));
      check_operands(instruction.operands);
      if (instruction.op == Op::Call) check_callee(instruction.index);
      if (op_info(instruction.op).feature == Feature::State &&
          instruction.index >= program_.state.size()) {
        findings_.add("UnboundLocal", fmt::format("state {} does not exist", instruction.index));
      }
      if (instruction.op == Op::HostCall && instruction.index >= program_.imports.size()) {
        findings_.add("InvalidCall", fmt::format("import {} does not exist", instruction.index));
      }
      if (op_info(instruction.op).feature == Feature::LinearMemory &&
          (!program_.linkage || (instruction.op == Op::Foreign &&
                                 instruction.index >= program_.linkage->foreigns.size()))) {
        findings_.add("InvalidCall", "an instruction needs a module that the program lacks");
      }
    }
    const Terminator& exit = block.terminator;
    check_operands(exit.operands);
    if (exit.kind == Exit::TailCall) check_callee(exit.index);
    if (!has_lists_of_its_kind(exit)) {
      findings_.add("InvalidBlock",
                    fmt::format("this terminator cannot have {} operands and {} targets",
                                exit.operands.size(), exit.targets.size()));
    }
    if (exit.kind == Exit::Try && block.instructions.empty()) {
      findings_.add("InvalidBlock", "a try has no instruction to protect");
    }
    for (const BlockId target : exit.targets) {
      if (function_->blocks.contains(target)) continue;
      findings_.add("InvalidBlock", fmt::format("block b{} does not exist", index_of(target)));
    }
  }

  void check_operands(const std::vector<Operand>& operands) {
    for (const Operand& operand : operands) {
      if (operand.is_local()) {
        check_local(operand.bits);
      } else if (operand.kind == Operand::Kind::Constant) {
        if (operand.bits < program_.constants.size()) continue;
        findings_.add("UnboundLocal", fmt::format("constant @{} does not exist", operand.bits));
      } else if (!is_scalar(operand.type) || !are_valid_bits(operand.type, operand.bits)) {
        findings_.add("TypeMismatch",
                      fmt::format("the literal {:#x} is not a scalar of its type", operand.bits));
      }
    }
  }

  void check_local(std::uint64_t index) {
    if (index >= function_->locals.size())
      findings_.add("UnboundLocal", fmt::format("local {} does not exist", index));
  }

  void check_callee(std::uint32_t index) {
    if (index >= program_.functions.size())
      findings_.add("InvalidCall", fmt::format("function {} does not exist", index));
  }

  void check_type(TypeId type) {
    if (index_of(type) >= program_.types.size())
      findings_.add("InvalidType", fmt::format("type {} does not exist", index_of(type)));
  }

  const Program& program_;
  Findings& findings_;
  const Function* function_ = nullptr;
};

}  // namespace

void check_references(const Program& program, Findings& findings) {
  ReferenceCheck(program, findings).run();
}

}  // namespace stagecraft::verification
