// The typed half of the Python loader. TypedDict's call syntax lets a field's name stay text.
#include <fmt/format.h>

#include <map>
#include <set>

#include "core/text.h"
#include "wasm/interface.h"
#include "wasm/loader_surface.h"

namespace stagecraft::loader {
namespace {

constexpr std::string_view kPythonTypes =
    R"({aliases}Host = typing.TypedDict("Host", {{{imports}}}, total=False)
State = typing.TypedDict("State", {{{state}}})


class Instance(_Instance):
    """A call copies arrays in, and `inout` ones back out. It raises GuestError, or what the host did."""

    state: State
{entries})";

/// Python's keywords, and the names that the class of an instance uses.
constexpr std::string_view kPythonWords =
    " False None True and as assert async await break class continue def del elif else except"
    " finally for from global if import in is lambda nonlocal not or pass raise return try while"
    " with yield abc bool bytearray bytes exports float int list memoryview restore_state "
    "save_state"
    " self state store tuple typing _caller ";

/// Python would rename one that starts with two underscores.
bool is_python_name(const std::string& name) {
  return is_identifier(name, kPythonWords) && !name.starts_with("__");
}

class PythonTypes {
 public:
  PythonTypes(const TypeTable& types, const std::vector<TypeId>& used) : types_(types) {
    for (const TypeId id : used) names_[id] = declare(id);
  }

  const std::string& aliases() const { return aliases_; }
  const std::string& name(TypeId id) const { return names_.at(id); }

  std::string parameter(TypeId id) const {
    const Type& type = types_[id];
    if (type.kind != TypeKind::Array) return name(id);
    return fmt::format("abc.{}Sequence[{}]", type.mutability == Mutability::Unique ? "Mutable" : "",
                       name(type.element));
  }

  /// Of a variable of the state.
  std::string in_place(TypeId id) const {
    const Type& type = types_[id];
    if (type.kind != TypeKind::Array) return name(id);
    return fmt::format("\"{}[{}]\"", is_number(type.element) ? "memoryview" : "View",
                       name(type.element));
  }

  /// Of a parameter of a host function.
  std::string lent(TypeId id) const {
    return types_[id].mutability == Mutability::Unique ? in_place(id) : name(id);
  }

 private:
  static bool is_number(TypeId type) { return is_scalar(type) && type > kBool; }

  std::string declare(TypeId id) {
    const Type& type = types_[id];
    if (id == kUnit) return "None";
    if (id == kBool) return "bool";
    if (is_leaf(id)) return is_number(id) && !is_integer(id) ? "float" : "int";
    if (type.kind == TypeKind::Array) {
      if (type.element != kU8) return fmt::format("list[{}]", name(type.element));
      return type.mutability == Mutability::Unique ? "bytearray" : "bytes";
    }
    std::string alias = is_python_name(type.name) ? type.name + "Value" : "Value";
    if (!taken_.insert(alias).second) alias += std::to_string(index_of(id));
    if (type.kind == TypeKind::Tuple) return declare_fields(alias, type.fields);
    std::vector<std::string> variants;
    for (const Constructor& one : type.constructors) {
      const std::string variant = fmt::format("{}_{}", alias, variants.size());
      std::string members = fmt::format("\"tag\": typing.Literal[{}]", string_literal(one.name));
      if (!one.fields.empty())
        members += ", \"fields\": " + declare_fields(variant + "_", one.fields);
      variants.push_back(declare_dictionary(variant, members));
    }
    aliases_ += fmt::format("{}: typing.TypeAlias = {}\n", alias, fmt::join(variants, " | "));
    return alias;
  }

  std::string declare_fields(const std::string& alias, const std::vector<Field>& fields) {
    if (fields.empty()) return "None";
    const bool named = are_named(fields);
    const std::string members = comma_list(fields, [&](const Field& field) {
      return (named ? string_literal(field.name) + ": " : "") + name(field.type);
    });
    if (named) return declare_dictionary(alias, members);
    aliases_ += fmt::format("{}: typing.TypeAlias = tuple[{}]\n", alias, members);
    return alias;
  }

  std::string declare_dictionary(const std::string& alias, const std::string& members) {
    aliases_ += fmt::format("{0} = typing.TypedDict(\"{0}\", {{{1}}})\n", alias, members);
    return alias;
  }

  const TypeTable& types_;
  std::map<TypeId, std::string> names_;
  std::set<std::string> taken_;
  std::string aliases_;
};

std::string python_method(const PythonTypes& names, const Surface& surface, std::size_t index) {
  const Entry& entry = surface.entries[index];
  const std::string name = member_name(surface, entry.name, kPythonWords);
  std::set<std::string> taken;
  std::string parameters;
  std::string arguments;
  for (const Field& parameter : entry.parameters) {
    std::string own = is_python_name(parameter.name) ? parameter.name : "argument";
    while (!taken.insert(own).second) own += '_';
    parameters += fmt::format(", {}: {}", own, names.parameter(parameter.type));
    arguments += ", " + own;
  }
  const std::string call = fmt::format("self._caller.call({}{})", index, arguments);
  return fmt::format("\n    def {}(self{}) -> {}:\n        {}\n",
                     is_python_name(name) ? name : fmt::format("export_{}", index), parameters,
                     names.name(entry.result),
                     entry.result == kUnit ? call
                                           : fmt::format("return typing.cast(\"{}\", {})",
                                                         names.name(entry.result), call));
}

}  // namespace

std::string write_python_types(const Program& program, const Surface& surface) {
  const PythonTypes names(program.types, surface.types);
  const std::string imports = comma_list(program.imports, [&](const Import& import) {
    return fmt::format("{}: abc.Callable[[{}], {}]", string_literal(import.name),
                       comma_list(import.parameters, [&](TypeId type) { return names.lent(type); }),
                       import.result == kUnit ? "object" : names.name(import.result));
  });
  std::vector<StateVariable> visible = program.state;
  std::erase_if(visible,
                [&](const auto& each) { return program.types.is_nested(each.initial.type()); });
  const std::string state = comma_list(visible, [&](const StateVariable& variable) {
    return string_literal(variable.name) + ": " + names.in_place(variable.initial.type());
  });
  std::string entries;
  for (std::size_t index = 0; index < surface.entries.size(); ++index)
    entries += python_method(names, surface, index);
  return fmt::format(kPythonTypes, fmt::arg("aliases", names.aliases()),
                     fmt::arg("imports", imports), fmt::arg("state", state),
                     fmt::arg("entries", entries));
}

}  // namespace stagecraft::loader
