#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <initializer_list>
#include <span>

#include "core/effects.h"
#include "core/printer.h"
#include "core/signature.h"
#include "core/text.h"
#include "core/verify/checks.h"

namespace stagecraft::verification {
namespace {

class TypingCheck {
 public:
  TypingCheck(const Program& program, FunctionId id, Findings& findings)
      : program_(program),
        types_(program.types),
        id_(id),
        function_(program.functions[id]),
        findings_(findings) {}

  void run() {
    for (const BlockId id : function_.blocks.ids()) {
      const Block& block = function_.blocks[id];
      for (const Instruction& instruction : block.instructions) {
        findings_.visit(id_, id, instruction.origin);
        start(spelling(instruction.op), instruction.operands);
        const std::size_t before = findings_.count();
        check_instruction(instruction);
        if (findings_.count() == before && !block.protects(instruction))
          require_effects(effects_of(program_, function_, instruction));
      }
      findings_.visit(id_, id, block.terminator.origin);
      check_terminator(block.terminator);
    }
  }

 private:
  // The form being checked.

  void start(std::string_view form, const std::vector<Operand>& operands) {
    form_ = form;
    operands_ = operands;
  }

  /// A missing operand counts as Unit, and fails the check of the count.
  TypeId operand(std::size_t index) const {
    return index < operands_.size() ? type_of(program_, function_, operands_[index]) : kUnit;
  }

  void report(const char* code, std::string_view fault) {
    findings_.add(code, fmt::format("`{}` {}", form_, fault));
  }

  bool require(bool holds, std::string_view wanted, TypeId found) {
    if (!holds)
      report("TypeMismatch", fmt::format("needs {}, found {}", wanted, print_type(types_, found)));
    return holds;
  }

  void require_same(std::string_view role, TypeId expected, TypeId found) {
    if (expected != found)
      require(false, fmt::format("{} of type {}", role, print_type(types_, expected)), found);
  }

  template <class Items, class TypeOf>
  void require_operands(const Items& items, TypeOf type_of_item,
                        const char* count_code = "InvalidCall") {
    if (items.size() != operands_.size()) {
      return report(count_code,
                    fmt::format("takes {} operands, found {}", items.size(), operands_.size()));
    }
    std::size_t index = 0;
    for (const auto& item : items)
      require_same("an operand", std::invoke(type_of_item, item), operand(index++));
  }

  void require_arguments(const Function& owner, const std::vector<LocalId>& parameters) {
    require_operands(parameters, [&](LocalId parameter) { return owner.locals[parameter].type; });
  }

  void require_signature(std::initializer_list<TypeId> operands, TypeId result) {
    require_operands(operands, std::identity());
    require_same("a result", result, result_);
  }

  void require_effects(const std::vector<ErrorTag>& effects) {
    const std::vector<ErrorTag>& row = function_.effects;
    for (const ErrorTag error : effects) {
      // An unsorted row is reported once, as such.
      if (std::ranges::binary_search(row, error) || std::ranges::count(row, error) != 0) continue;
      report("MissingEffect", fmt::format("may raise {}, which the function does not declare",
                                          printable_name(error_name(program_, error))));
    }
  }

  // Instructions.

  void check_instruction(const Instruction& instruction) {
    result_ = function_.locals[instruction.result].type;
    if (instruction.mode != Mode::Wrapping && !takes_mode(instruction.op, result_)) {
      report("InvalidMode", "takes no mode on " + print_type(types_, result_));
    }
    if ((instruction.is_static || instruction.is_kept) && instruction.op != Op::Call)
      report("InvalidMode", "is not a call, so it cannot be static or kept");
    switch (instruction.op) {
      case STAGECRAFT_ANY(SCALAR):
      case STAGECRAFT_ANY(ARENA):
      case STAGECRAFT_ANY(CELL):
      case Op::Use:
      case Op::AssertStatic:
      case Op::Dynamic:
      case Op::Region:
      case Op::Forget:
      case Op::Context:
      case Op::Split: return check_by_table(instruction.op);
      case STAGECRAFT_ANY(ARRAY): return check_array_op(instruction.op);
      case Op::Variant:
        require(types_[result_].kind == TypeKind::Sum || types_.holds_array(result_),
                "a sum or a value with arrays", result_);
        return check_by_table(instruction.op);
      case Op::Among:
        require(is_integer(operand(0)), "an integer", operand(0));
        require(
            types_[operand(1)].kind == TypeKind::Array && types_[operand(1)].element == operand(0),
            "an array of its first operand's type", operand(1));
        return require_signature({operand(0), operand(1)}, kI64);
      case Op::Peek:
        require(is_number(result_), "a number as its result", result_);
        return require_signature({kU32}, result_);
      case Op::Poke:
        require(is_number(operand(1)), "a number", operand(1));
        return require_signature({kU32, operand(1)}, kUnit);
      case Op::Buffer:
        require(types_[operand(1)].element == kU8, "bytes", operand(1));
        return require_signature({kU32, operand(1)}, kU32);
      case Op::Foreign: return check_foreign(program_.linkage->foreigns[instruction.index]);
      case Op::Tuple:
        if (!require(types_[result_].kind == TypeKind::Tuple, "a tuple result", result_)) return;
        return require_operands(types_[result_].fields, &Field::type, "TypeMismatch");
      case Op::Project: return check_projection(instruction.index);
      case Op::Construct:
        if (!require(types_[result_].kind == TypeKind::Sum, "a sum result", result_)) return;
        return check_construction(result_, instruction.index);
      case Op::Call: return check_call(instruction.index, result_);
      case Op::StateGet:
        return require_signature({}, program_.state[instruction.index].initial.type());
      case Op::StateSet:
        require(!types_.holds_array(operand(0)), "a value that is no array", operand(0));
        return require_signature({program_.state[instruction.index].initial.type()}, kUnit);
      case Op::HostCall:
        require_operands(program_.imports[instruction.index].parameters, std::identity());
        return require_same("a result", program_.imports[instruction.index].result, result_);
    }
  }

  void check_by_table(Op op) {
    const TypeId first = operand(0);
    std::array<TypeId, 3> wanted{};
    std::size_t count = 0;
    for (const Sort sort : op_info(op).operands) {
      if (sort != Sort::Absent) wanted[count++] = type_of_sort(sort, first);
    }
    if (count != 0 && !operands_.empty() && !accepts_operand(op, first)) {
      return report("TypeMismatch", "is not defined on " + print_type(types_, first));
    }
    require_operands(std::span(wanted).first(count), std::identity());
    if (op == Op::Cast) {
      require(is_number(result_), "a number as its result", result_);
    } else if (count == operands_.size()) {
      require_same("a result", scalar_result(op, first), result_);
    }
  }

  void check_foreign(const Foreign& foreign) {
    require_operands(leaves_of(foreign.takes), std::identity());
    const std::vector<TypeId> given = leaves_of(foreign.gives);
    if (given.size() < 2)
      return require_same("a result", given.empty() ? kUnit : given[0], result_);
    require(std::ranges::equal(types_[result_].fields, given, {}, &Field::type),
            "a tuple of its results", result_);
  }

  void check_projection(std::uint32_t index) {
    const Type& tuple = types_[operand(0)];
    if (!require(tuple.kind == TypeKind::Tuple, "a tuple", operand(0))) return;
    if (index >= tuple.fields.size()) {
      return report("InvalidType",
                    fmt::format("finds no field {} in {}", index, print_type(types_, operand(0))));
    }
    require_signature({operand(0)}, tuple.fields[index].type);
  }

  void check_construction(TypeId sum, std::uint32_t index) {
    if (index >= types_[sum].constructors.size()) {
      return report("InvalidType",
                    fmt::format("finds no constructor {} in {}", index, print_type(types_, sum)));
    }
    require_operands(types_.fields(sum, index), &Field::type);
  }

  void check_call(std::uint32_t index, TypeId result) {
    const Function& callee = program_.functions[id_at<FunctionId>(index)];
    require_arguments(callee, callee.parameters());
    require_same("a result", result, callee.result);
  }

  void check_array_op(Op op) {
    const TypeId array = op == Op::ArrayNew ? result_ : operand(0);
    if (op != Op::ArrayNew && operands_.empty()) return report("InvalidCall", "has no operands");
    if (!require(types_[array].kind == TypeKind::Array, "an array", array)) return;
    const TypeId element = types_[array].element;
    if (has_trait(op, OpTrait::Writes) || op == Op::ArrayNew || op == Op::ArrayView)
      require(types_[array].mutability == Mutability::Unique, "a unique array", array);
    if (op == Op::ArrayFill || op == Op::ArrayMove)
      require(!types_.is_nested(array), "elements that hold no array", array);
    const auto in_bytes = [&](TypeId number) {
      require(element == kU8, "an array of u8", array);
      require(is_number(number), "a number", number);
      return number;
    };
    switch (op) {
      case Op::ArrayLen: return require_signature({array}, kI64);
      case Op::ArraySlice: return require_signature({array, kI64, kI64}, array);
      case Op::ArrayFill: return require_signature({array, element}, kUnit);
      case Op::ArrayMove:
        require(types_[operand(1)].kind == TypeKind::Array && types_[operand(1)].element == element,
                "an array of the same elements", operand(1));
        return require_signature({array, operand(1)}, kUnit);
      case Op::ArrayOpen:
      case Op::ArrayGet: return require_signature({array, kI64}, element);
      case Op::ArraySet: return require_signature({array, kI64, element}, kUnit);
      case Op::ArrayNew: return require_signature({kI64, element}, array);
      case Op::ArrayOwn:
      case Op::ArrayCopy: return check_array_conversion(array, Mutability::Unique);
      case Op::ArrayView: return check_array_conversion(array, Mutability::Read);
      case Op::LoadLe:
      case Op::LoadBe: return require_signature({array, kI64}, in_bytes(result_));
      case Op::StoreLe:
      case Op::StoreBe: return require_signature({array, kI64, in_bytes(operand(2))}, kUnit);
      case STAGECRAFT_ANY(NON_ARRAY): misrouted(op);
    }
  }

  void check_array_conversion(TypeId source, Mutability mutability) {
    const Type& result = types_[result_];
    require(result.kind == TypeKind::Array && result.element == types_[source].element &&
                result.mutability == mutability,
            mutability == Mutability::Read ? "a read-only array of the same elements"
                                           : "a unique array of the same elements",
            result_);
    require_signature({source}, result_);
  }

  // Terminators.

  void check_terminator(const Terminator& exit) {
    static constexpr std::array kForms{"return", "tail", "if",    "case",       "jump",
                                       "switch", "try",  "raise", "unreachable"};
    start(kForms[index_of(exit.kind)], exit.operands);
    switch (exit.kind) {
      case Exit::Return: return require_same("an operand", function_.result, operand(0));
      case Exit::TailCall:
        check_call(exit.index, function_.result);
        return require_effects(program_.functions[id_at<FunctionId>(exit.index)].effects);
      case Exit::If:
        require_same("a condition", kBool, operand(0));
        return require_plain_targets(exit.targets);
      case Exit::Case: return check_case(exit);
      case Exit::Jump:
        return require_arguments(function_, function_.blocks[exit.targets[0]].parameters);
      case Exit::Switch: return check_switch(exit);
      case Exit::Try:
        if (program_.error_type == kUnit)
          report("InvalidType", "needs the program to have an error sum");
        require_plain_targets(std::span(exit.targets).first(1));
        return require_bindings(exit.targets[1], {{program_.error_type}}, "InvalidBlock");
      case Exit::Raise: return check_raise(id_at<ErrorTag>(exit.index));
      case Exit::Unreachable: return;
    }
  }

  void require_bindings(BlockId target, const std::vector<Field>& fields, const char* count_code) {
    const std::vector<LocalId>& bindings = function_.blocks[target].parameters;
    if (bindings.size() != fields.size()) {
      return report(count_code, fmt::format("passes {} values to a branch that binds {}",
                                            fields.size(), bindings.size()));
    }
    for (std::size_t index = 0; index < fields.size(); ++index) {
      require_same("a binding", fields[index].type, function_.locals[bindings[index]].type);
    }
  }

  void require_plain_targets(std::span<const BlockId> targets) {
    for (const BlockId target : targets) require_bindings(target, {}, "InvalidBlock");
  }

  void check_case(const Terminator& exit) {
    const Type& sum = types_[operand(0)];
    if (!require(sum.kind == TypeKind::Sum, "a sum", operand(0))) return;
    if (exit.targets.size() != sum.constructors.size()) {
      return report("InvalidCase", fmt::format("has {} arms for {} constructors",
                                               exit.targets.size(), sum.constructors.size()));
    }
    for (std::size_t arm = 0; arm < exit.targets.size(); ++arm) {
      require_bindings(exit.targets[arm], sum.constructors[arm].fields, "InvalidCase");
    }
  }

  void check_switch(const Terminator& exit) {
    const TypeId type = operand(0);
    if (!require(is_integer(type), "an integer", type)) return;
    require_plain_targets(exit.targets);
    for (std::size_t index = 1; index < operands_.size(); ++index) {
      require_same("a label", type, operand(index));
      if (operands_[index].kind != Operand::Kind::Literal)
        report("InvalidCase", "has a label that is not a literal");
      const ScalarResult is_above = apply_scalar(Op::Gt, Mode::Wrapping, type, kBool,
                                                 operands_[index].bits, operands_[index - 1].bits);
      if (index > 1 && is_above.bits == 0)
        report("NonCanonicalOrder", "needs strictly increasing labels");
    }
  }

  void check_raise(ErrorTag error) {
    if (error >= ErrorTag::FirstUser) {
      check_construction(program_.error_type, index_of(error));
    } else {
      require_operands(std::vector<TypeId>(error == ErrorTag::Host ? 1 : 0, kHostError),
                       std::identity());
    }
    if (error != ErrorTag::StackExhausted) require_effects({error});
  }

  const Program& program_;
  const TypeTable& types_;
  FunctionId id_;
  const Function& function_;
  Findings& findings_;
  std::string_view form_;
  std::span<const Operand> operands_;
  TypeId result_ = kUnit;
};

}  // namespace

void check_typing(const Program& program, FunctionId id, Findings& findings) {
  TypingCheck(program, id, findings).run();
}

}  // namespace stagecraft::verification
