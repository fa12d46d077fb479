#include <fmt/format.h>

#include "core/codec/common.h"
#include "core/codec/p1v0_format.h"
#include "core/p1v0.h"

namespace stagecraft::p1v0 {
namespace {

class ProgramEncoder {
 public:
  explicit ProgramEncoder(const Program& program) : program_(program), speller_(program.types) {}

  Bytes encode() {
    out_.str(kSchemaName).version(kSchemaVersion).u8(0);
    write_callee(index_of(program_.entry));
    out_.count(program_.functions.size());
    for (const Function& function : program_.functions) {
      function_ = &function;
      write_signature();
      write_body();
    }
    return out_.take();
  }

 private:
  [[noreturn]] static void refuse_form(std::string_view form) {
    refuse("UnsupportedProfileFeature", fmt::format("P1V0 has no encoding for {}", form));
  }

  void write_signature() {
    out_.u32(function_->wire_id).count(function_->regions.size());
    for (const std::uint32_t region : function_->regions) out_.u32(region);
    out_.count(function_->parameters().size());
    for (const LocalId parameter : function_->parameters()) write_binder(parameter);
    out_.count(function_->effects.size());
    for (const ErrorTag error : function_->effects) {
      if (error > ErrorTag::Bounds) refuse_form("the error " + error_name(program_, error));
      out_.u8(kErrorEffect).u8(static_cast<std::uint8_t>(error));
    }
    write_spelled(speller_.type(function_->result));
  }

  void write_body() {
    struct Subterm {
      BlockId block;
      std::optional<std::uint32_t> arm{};
    };
    std::vector<Subterm> pending{{kEntryBlock}};
    while (!pending.empty()) {
      const Subterm term = pending.back();
      pending.pop_back();
      const Block& block = function_->blocks[term.block];
      codec::check_room(out_, 0);
      if (term.arm) {
        out_.u32(*term.arm).count(block.parameters.size());
        for (const LocalId binding : block.parameters) out_.u32(function_->locals[binding].wire_id);
      }
      for (const Instruction& instruction : block.instructions) write_let(instruction);
      const Terminator& exit = block.terminator;
      write_exit(exit);
      for (auto index = static_cast<std::uint32_t>(exit.targets.size()); index-- > 0;) {
        pending.push_back({exit.targets[index]});
        if (exit.kind == Exit::Case) pending.back().arm = index;
      }
    }
  }

  void write_let(const Instruction& instruction) {
    out_.u8(LetTerm);
    write_binder(instruction.result);
    const Op op = instruction.op;
    out_.u8(rvalue_tag(op));
    if (op == Op::Use || op == Op::Project) {
      write_operand(instruction.operands[0]);
      if (op == Op::Project) out_.u32(instruction.index);
      return;
    }
    if (op == Op::Construct) {
      write_spelled(speller_.sum(function_->locals[instruction.result].type));
      out_.u32(instruction.index);
    }
    if (op == Op::Call) write_callee(instruction.index);
    if (!is_structural(op)) write_primitive(instruction);
    write_operands(instruction.operands);
  }

  void write_primitive(const Instruction& instruction) {
    const TypeId operand = instruction.operands.empty()
                               ? function_->locals[instruction.result].type
                               : type_of(program_, *function_, instruction.operands[0]);
    const std::optional<std::uint8_t> tag = primitive_tag(instruction.op, operand);
    if (!tag) refuse_form(fmt::format("this use of `{}`", spelling(instruction.op)));
    out_.u8(*tag);
    if (kPrimitives[*tag].has_mode()) out_.u8(static_cast<std::uint8_t>(instruction.mode));
  }

  void write_exit(const Terminator& exit) {
    switch (exit.kind) {
      case Exit::If: out_.u8(IfTerm); return write_operand(exit.operands[0]);
      case Exit::Return: out_.u8(ReturnTerm); return write_operand(exit.operands[0]);
      case Exit::Case:
        out_.u8(CaseTerm);
        write_operand(exit.operands[0]);
        out_.count(exit.targets.size());
        return;
      case Exit::TailCall:
        out_.u8(TailCallTerm);
        write_callee(exit.index);
        return write_operands(exit.operands);
      default: refuse_form("jumps, switches, handlers or raised errors");
    }
  }

  void write_operand(const Operand& operand) {
    if (operand.kind == Operand::Kind::Constant) refuse_form("aggregate constants");
    if (!operand.is_local()) return write_scalar(out_, operand.type, operand.bits);
    out_.u8(kLocalOperand).u32(function_->locals[operand.local_id()].wire_id);
  }

  void write_operands(const std::vector<Operand>& operands) {
    out_.count(operands.size());
    for (const Operand& operand : operands) write_operand(operand);
  }

  void write_binder(LocalId local) {
    out_.u32(function_->locals[local].wire_id);
    write_spelled(speller_.type(function_->locals[local].type));
  }

  void write_callee(std::uint32_t index) {
    if (index >= program_.functions.size()) refuse_form("a function that does not exist");
    out_.u32(program_.functions[id_at<FunctionId>(index)].wire_id);
  }

  void write_spelled(ByteSpan type) {
    codec::check_room(out_, type.size());
    out_.raw(type);
  }

  const Program& program_;
  const Function* function_ = nullptr;
  TypeSpeller speller_;
  Writer out_{kProgramDomain};
};

}  // namespace

Bytes encode_program(const Program& program) { return ProgramEncoder(program).encode(); }

}  // namespace stagecraft::p1v0
