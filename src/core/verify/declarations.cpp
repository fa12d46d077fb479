#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <string_view>

#include "core/abi.h"
#include "core/state.h"
#include "core/text.h"
#include "core/type_shape.h"
#include "core/value_check.h"
#include "core/verify/checks.h"

namespace stagecraft::verification {
namespace {

class DeclarationCheck {
 public:
  DeclarationCheck(const Program& program, Findings& findings)
      : program_(program),
        types_(program.types),
        findings_(findings),
        shapes_(measure_types(program.types)),
        is_checked_(program.types.size(), false) {}

  void run() {
    findings_.visit(kNo<FunctionId>);
    check_error_sum();
    check_constants();
    check_state();
    check_exports();
    check_imports();
    if (program_.linkage) check_linkage(*program_.linkage);
    for (const FunctionId id : program_.functions.ids()) {
      const Function& function = program_.functions[id];
      findings_.visit(id, kNo<BlockId>, function.origin);
      check_row(function.effects);
      check_type(function.result);
      for (const Local& local : function.locals) check_type(local.type);
    }
  }

 private:
  /// Checks each type in use once, with all its parts.
  void check_type(TypeId root) {
    for_each_new_type(types_, root, is_checked_, [&](TypeId id) {
      if (!shapes_[id].within_limits()) {
        findings_.add("StructuralLimit",
                      fmt::format("a type nests deeper than {} or has more than {} parts",
                                  kMaxTypeDepth, kMaxTypeSize));
        findings_.refuse_if_any();
      }
      if (types_[id].kind == TypeKind::Sum) check_sum(types_[id]);
    });
  }

  void check_sum(const Type& sum) {
    const auto report = [&](std::string_view fault) {
      findings_.add("InvalidType", fmt::format("the sum {} {}", printable_name(sum.name), fault));
    };
    if (sum.name.empty()) report("has an empty name");
    if (sum.constructors.empty()) report("has no constructor");
    std::set<std::string_view> names;
    for (const Constructor& constructor : sum.constructors) {
      if (constructor.name.empty()) report("has a constructor with an empty name");
      if (!names.insert(constructor.name).second)
        report("repeats the constructor " + printable_name(constructor.name));
    }
  }

  void check_error_sum() {
    const TypeId sum = program_.error_type;
    if (sum == kUnit) return;
    check_type(sum);
    TypeTable scratch;
    const std::vector<Constructor>& built_in = scratch[make_error_type(scratch, {})].constructors;
    const std::vector<Constructor>& declared = types_[sum].constructors;
    if (std::ranges::mismatch(built_in, declared).in1 != built_in.end()) {
      findings_.add("InvalidType", "the error sum must start with the built-in errors");
    }
    if (types_.holds_array(sum) || types_.holds_tree(sum)) {
      findings_.add("InvalidType", "the payload of an error cannot hold an array or a tree");
    }
  }

  void check_constants() {
    for (std::size_t index = 0; index < program_.constants.size(); ++index) {
      const Value& constant = program_.constants[index];
      check_type(constant.type());
      if (!is_leaf(constant.type()) && has_type(constant, types_, constant.type())) continue;
      findings_.add("TypeMismatch",
                    fmt::format("constant @{} is not an array, tuple or sum of its type", index));
    }
  }

  bool is_plain_array(TypeId type) {
    if (index_of(type) >= types_.size() || types_[type].kind != TypeKind::Array) return false;
    check_type(type);
    return is_plain_data(types_, types_[type].element);
  }

  void check_state() {
    const std::size_t before = findings_.count();
    std::set<std::string_view> names;
    for (const auto& [name, initial, length] : program_.state) {
      const std::string subject = "the state " + printable_name(name);
      if (!names.insert(name).second) findings_.add("DuplicateId", subject + " is declared twice");
      const TypeId type = initial.type();
      check_type(type);
      const bool fits = types_[type].kind == TypeKind::Array
                            ? can_be_state(types_, type) &&
                                  types_[type].mutability == Mutability::Unique &&
                                  (!types_.is_nested(type) || initial.length() == length) &&
                                  initial.length() <= length && length <= kMaxArrayLength &&
                                  (length == 0 || initial.length() != 0)
                            : is_plain_data(types_, type) && length == 0;
      if (fits && has_type(initial, types_, type)) continue;
      findings_.add("InvalidType",
                    subject + " must be plain data or a unique array of it, with its first value");
    }
    if (findings_.count() == before) lay_out_state(program_);  // Refuses too much.
  }

  void check_exports() {
    std::set<std::string_view> names;
    std::set<FunctionId> functions;
    for (const Export& entry : program_.exports) {
      const std::string subject = "the export " + printable_name(entry.name);
      if (names.empty() && entry.function != program_.entry)
        findings_.add("MissingEntry", subject + " comes first, so it must be the entry");
      if (!names.insert(entry.name).second || !functions.insert(entry.function).second)
        findings_.add("DuplicateId", subject + " repeats the name or the function of another");
      if (!program_.linkage && (std::ranges::count(abi::kOwnExports, entry.name) != 0 ||
                                std::ranges::count(entry.name, '.') != 0)) {
        findings_.add("DuplicateId", subject + " has a name that a module keeps for itself");
      }
      if (!gives_back(entry))
        findings_.add("TypeMismatch", subject + " does not give what it is to write back");
    }
  }

  bool gives_back(const Export& entry) const {
    const Function& function = program_.functions[entry.function];
    const std::vector<std::uint32_t>& positions = entry.written_back;
    std::vector<Field> given;
    for (std::size_t at = 0; at < positions.size(); ++at) {
      if (positions[at] >= function.parameters().size() ||
          (at > 0 && positions[at] <= positions[at - 1])) {
        return false;
      }
      given.push_back({function.locals[function.parameters()[positions[at]]].type});
      if (types_[given.back().type].kind != TypeKind::Tuple) return false;
    }
    if (given.empty() || (given.size() == 1 && given[0].type == function.result)) return true;
    const std::vector<Field>& fields = types_[function.result].fields;
    return fields.size() > 1 && fields.size() - given.size() <= 1 &&
           std::equal(given.rbegin(), given.rend(), fields.rbegin());
  }

  void check_imports() {
    std::set<std::string_view> names;
    for (const Import& import : program_.imports) {
      const std::string subject = "the host function " + printable_name(import.name);
      if (!names.insert(import.name).second)
        findings_.add("DuplicateId", subject + " is declared twice");
      const auto can_pass = [&](TypeId type) { return is_scalar(type) || is_plain_array(type); };
      if (!is_scalar(import.result) || !std::ranges::all_of(import.parameters, can_pass)) {
        findings_.add("InvalidType",
                      subject + " must give a scalar, and take scalars and arrays of plain data");
      }
    }
  }

  void check_linkage(const Linkage& linkage) {
    const auto is_known = [](const std::vector<ForeignType>& types) {
      return leaves_of(types).size() >= types.size();
    };
    bool is_sound = program_.error_type != kUnit;
    for (const Foreign& foreign : linkage.foreigns) {
      is_sound &= is_known(foreign.takes) && is_known(foreign.gives) &&
                  foreign.effect <= Foreign::Effect::Indirect;
    }
    for (const Original& original : linkage.originals) {
      is_sound &= program_.functions.contains(original.function) &&
                  original.foreign < linkage.foreigns.size();
    }
    for (const FunctionId id : linkage.table)
      is_sound &= id == kNo<FunctionId> || program_.functions.contains(id);
    if (!is_sound) findings_.add("InvalidType", "the linkage names what does not exist");
  }

  void check_row(const std::vector<ErrorTag>& row) {
    if (std::ranges::adjacent_find(row, std::greater_equal()) != row.end()) {
      findings_.add("NonCanonicalOrder", "the effect row must be strictly increasing");
    }
    for (const ErrorTag error : row) {
      const bool is_declared = error < ErrorTag::FirstUser ||
                               index_of(error) < types_[program_.error_type].constructors.size();
      if (is_declared && error != ErrorTag::StackExhausted) continue;
      findings_.add("InvalidType",
                    "an effect row cannot list " + printable_name(error_name(program_, error)));
    }
  }

  const Program& program_;
  const TypeTable& types_;
  Findings& findings_;
  IdVector<TypeId, TypeShape> shapes_;
  IdVector<TypeId, bool> is_checked_;
};

}  // namespace

void check_declarations(const Program& program, Findings& findings) {
  DeclarationCheck(program, findings).run();
}

}  // namespace stagecraft::verification
