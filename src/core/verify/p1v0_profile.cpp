#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/analysis.h"
#include "core/p1v0.h"
#include "core/printer.h"
#include "core/type_shape.h"
#include "core/verify/checks.h"

namespace stagecraft::verification {
namespace {

class ProfileCheck {
 public:
  ProfileCheck(const Program& program, Findings& findings)
      : program_(program),
        findings_(findings),
        fits_(find_p1v0_types(program.types)),
        last_user_(program.types.size(), nullptr) {}

  void run() {
    findings_.visit(kNo<FunctionId>);
    if (!program_.constants.empty()) outside("an aggregate constant");
    if (!program_.imports.empty()) outside("a host function");
    if (!program_.exports.empty()) outside("an export");
    if (!program_.state.empty()) outside("state");
    std::vector<std::uint32_t> ids;
    for (const Function& function : program_.functions) ids.push_back(function.wire_id);
    check_increasing("function", ids);
    for (const FunctionId id : program_.functions.ids()) check_function(id);
    findings_.visit(kNo<FunctionId>);
    if (terms_ > p1v0::kMaxTerms) {
      findings_.add("StructuralLimit", fmt::format("the program has {} terms, and the limit is {}",
                                                   terms_, p1v0::kMaxTerms));
    }
  }

 private:
  void outside(const std::string& feature) {
    findings_.add("UnsupportedProfileFeature", feature + " is outside profile P1V0");
  }

  void check_increasing(std::string_view kind, const std::vector<std::uint32_t>& ids) {
    if (std::ranges::adjacent_find(ids, std::greater_equal()) == ids.end()) return;
    findings_.add("NonCanonicalOrder", fmt::format("{} ids must be strictly increasing", kind));
    check_distinct(kind, ids);
  }

  void check_distinct(std::string_view kind, std::vector<std::uint32_t> ids) {
    std::ranges::sort(ids);
    if (const auto repeat = std::ranges::adjacent_find(ids); repeat != ids.end()) {
      findings_.add("DuplicateId", fmt::format("the {} id {} is used twice", kind, *repeat));
    }
  }

  void check_function(FunctionId id) {
    function_ = &program_.functions[id];
    findings_.visit(id, kNo<BlockId>, function_->origin);
    check_increasing("region", function_->regions);
    regions_ = {function_->regions.begin(), function_->regions.end()};
    for (const ErrorTag error : function_->effects) {
      if (error > ErrorTag::Bounds) outside("the error " + error_name(program_, error));
    }
    check_type(function_->result);

    std::vector<std::uint32_t> binders;
    const auto bind = [&](LocalId local) {
      binders.push_back(function_->locals[local].wire_id);
      check_type(function_->locals[local].type);
    };
    for (const Block& block : function_->blocks) {
      std::ranges::for_each(block.parameters, bind);
      for (const Instruction& instruction : block.instructions) {
        bind(instruction.result);
        check_form(instruction);
      }
      if (block.terminator.kind > Exit::Case) outside("a jump, switch, try, raise or unreachable");
      check_literals(block.terminator.operands);
      terms_ += block.instructions.size() + 1;
    }
    check_distinct("local", std::move(binders));
    check_depth();
  }

  void check_form(const Instruction& instruction) {
    check_literals(instruction.operands);
    if (instruction.is_kept) outside("a kept call");
    if (p1v0::is_structural(instruction.op)) return;
    const TypeId operand = instruction.operands.empty()
                               ? kI64
                               : type_of(program_, *function_, instruction.operands[0]);
    if (p1v0::primitive_tag(instruction.op, operand)) return;
    outside(
        fmt::format("`{}` on {}", spelling(instruction.op), print_type(program_.types, operand)));
  }

  void check_literals(const std::vector<Operand>& operands) {
    for (const Operand& operand : operands) {
      if (operand.kind == Operand::Kind::Literal) check_type(operand.type);
    }
  }

  /// Recurses no deeper than the type, which the declarations pass has bounded.
  void check_type(TypeId id) {
    if (std::exchange(last_user_[id], function_) == function_) return;
    if (!fits_[id]) return outside("the type " + print_type(program_.types, id));
    const Type& type = program_.types[id];
    if (type.kind == TypeKind::Array && !regions_.contains(type.region)) {
      findings_.add("InvalidType",
                    fmt::format("the function does not declare region {}", type.region));
    }
    for_each_part(type, [&](TypeId part) { check_type(part); });
  }

  void check_depth() {
    IdVector<BlockId, std::size_t> depths(function_->blocks.size(), 0);
    for (const BlockId id : blocks_in_order(*function_)) {
      const Block& block = function_->blocks[id];
      const std::size_t exit_depth = depths[id] + block.instructions.size();
      if (exit_depth > p1v0::kMaxTermDepth) {
        return findings_.add("StructuralLimit",
                             fmt::format("terms nest deeper than {}", p1v0::kMaxTermDepth));
      }
      for (const BlockId target : block.terminator.targets) depths[target] = exit_depth + 1;
    }
  }

  const Program& program_;
  Findings& findings_;
  IdVector<TypeId, bool> fits_;
  IdVector<TypeId, const Function*> last_user_;
  const Function* function_ = nullptr;
  std::set<std::uint32_t> regions_;
  std::uint64_t terms_ = 0;
};

}  // namespace

void check_p1v0_profile(const Program& program, Findings& findings) {
  ProfileCheck(program, findings).run();
}

}  // namespace stagecraft::verification
