#include "native/surface.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/abi.h"
#include "wasm/loader_surface.h"

namespace stagecraft::native {
namespace {

/// What every header declares, and so no export or type can be called.
constexpr std::array kOwnNames{"instance", "host",  "error", "new",       "free",    "init",
                               "end",      "raise", "state", "constants", "describe"};

std::string scalar_name(TypeId type) {
  if (type == kUnit) return "void";
  if (type == kBool) return "bool";
  if (type == kHostError) return "int";
  if (is_float(type)) return type == kF64 ? "double" : "float";
  return fmt::format("{}int{}_t", is_signed(type) ? "" : "u", 8 * byte_width(type));
}

/// A struct has one member for each leaf, since only then is it laid out as the code expects.
/// Recurses only as deep as a verified type nests.
class Flattener {
 public:
  Flattener(const TypeTable& types, const std::string& prefix, std::string object)
      : types_(types), scope_(prefix), object_(std::move(object)) {}

  void add(TypeId id, const std::string& path, const std::string& guard) {
    const Type& type = types_[id];
    if (type.kind == TypeKind::Tuple) return add(type.fields, path, guard);
    if (type.kind == TypeKind::Array) {
      parts.push_back(
          {id, member(path.empty() ? "data" : path), member(within(path, "count")), guard});
    } else if (type.kind == TypeKind::Sum) {
      const std::string tag = member(within(path, "tag"));
      parts.push_back({kU32, tag, "", guard});
      for (std::size_t at = 0; at < type.constructors.size(); ++at) {
        add(type.constructors[at].fields, within(path, type.constructors[at].name),
            fmt::format("{}{}{} == {}", guard, guard.empty() ? "" : " && ", tag, at));
      }
    } else if (id != kUnit) {
      parts.push_back({id, member(path), "", guard});
    }
  }

  void add(const std::vector<Field>& fields, const std::string& path, const std::string& guard) {
    for (std::size_t at = 0; at < fields.size(); ++at) {
      const std::string number = fmt::format("{}{}", path.empty() ? "item" : "", at);
      add(fields[at].type, within(path, fields[at].name.empty() ? number : fields[at].name), guard);
    }
  }

  Parts parts;

 private:
  static std::string within(const std::string& path, const std::string& name) {
    return path.empty() ? name : path + "_" + name;
  }
  std::string member(const std::string& name) { return object_ + scope_.add(name); }

  const TypeTable& types_;
  Scope scope_;
  std::string object_;
};

void append(Parts& all, const Parts& more) { all.insert(all.end(), more.begin(), more.end()); }

}  // namespace

Surface::Surface(const Program& source, std::string chosen_prefix)
    : program(source), prefix(std::move(chosen_prefix)), globals_(prefix) {
  const loader::Surface seen = loader::surface_of(program);
  for (const char* name : kOwnNames) global(name);
  // The entries choose their names first.
  std::vector<std::string> names;
  for (const loader::Entry& entry : seen.entries) names.push_back(global(entry.name));
  for (const Export& exported : entries_of(program)) {
    const loader::Entry& entry = seen.entries[entries.size()];
    entries.push_back(
        describe(names[entries.size()], entry.parameters, exported.written_back, entry.result));
  }
  Scope hosts(prefix);
  hosts.add("user");
  for (const Import& import : program.imports) {
    std::vector<Field> parameters;
    for (const TypeId type : import.parameters) parameters.push_back({type});
    imports.push_back(describe(hosts.add(import.name), parameters, {}, kUnit));
  }
  Scope errors(prefix);
  for (const Constructor& error : seen.errors) {
    const std::string name = errors.add(error.name);
    payloads.push_back(parts(error.fields, "in->error.payload." + name + "."));
    if (payloads.back().empty()) continue;
    payload_members +=
        fmt::format("    struct {{{} }} {};\n", members(parts(error.fields, ""), ""), name);
  }
  for (const StateVariable& variable : program.state) {
    const bool is_seen = !program.types.is_nested(variable.initial.type());
    state_functions.push_back(is_seen ? global("state_" + variable.name) : "");
  }
}

Parts Surface::parts(TypeId type, const std::string& object) const {
  if (is_leaf(type)) return type == kUnit ? Parts{} : Parts{{type, object}};
  Flattener flattener(program.types, prefix, object.empty() ? "" : object + ".");
  flattener.add(type, "", "");
  return std::move(flattener.parts);
}

Parts Surface::parts(const std::vector<Field>& fields, const std::string& object) const {
  Flattener flattener(program.types, prefix, object);
  flattener.add(fields, "", "");
  return std::move(flattener.parts);
}

/// `hint` is empty for members that share a line.
std::string Surface::members(const Parts& all, const std::string& hint) {
  std::string text;
  for (const Part& part : all) {
    text += hint.empty() ? " " : "\n  ";
    if (part.is_array()) {
      text += fmt::format("{}{};\n  size_t {};", pointer_type(part.type, hint + "_" + part.value),
                          part.value, part.count);
    } else {
      // Some 32-bit machines would align it to 4.
      const bool is_wide = byte_width(part.type) == 8 && part.type != kHostError;
      text += fmt::format("{}{} {};", is_wide && !hint.empty() ? "alignas(8) " : "",
                          scalar_name(part.type), part.value);
    }
  }
  return text;
}

std::string Surface::type_name(TypeId type, const std::string& hint) {
  if (is_leaf(type)) return scalar_name(type);
  if (const auto found = structs_.find(type); found != structs_.end()) return found->second;
  const Parts all = parts(type, "");
  if (all.empty()) return "void";
  const Type& described = program.types[type];
  const std::string own = described.name.empty() ? hint : described.name;
  const std::string name = global(own);
  const std::string body = members(all, own);
  declarations += fmt::format("typedef struct {0} {{{1}\n}} {0};\n", name, body);
  if (described.kind == TypeKind::Sum && !described.constructors.empty()) {
    declarations += "enum {\n";
    for (const Constructor& variant : described.constructors)
      declarations += "  " + global(own + "_" + variant.name) + ",\n";
    declarations += "};\n";
  }
  declarations += "\n";
  return structs_[type] = name;
}

std::string Surface::pointer_type(TypeId array, const std::string& hint) {
  const Type& type = program.types[array];
  return (type.mutability == Mutability::Read ? "const " : "") + type_name(type.element, hint) +
         " *";
}

Signature Surface::describe(std::string name, const std::vector<Field>& parameters,
                            const std::vector<std::uint32_t>& written_back, TypeId result) {
  Signature made{.name = std::move(name)};
  const std::string hint =
      made.name.substr(made.name.starts_with(prefix + "_") ? prefix.size() + 1 : 0);
  Scope scope(prefix);
  for (const char* taken : {"instance", "user", "result"}) scope.add(taken);
  const auto add = [&](const std::string& type, const std::string& shown, const std::string& own,
                       bool is_reference = false) {
    const std::string start = ", " + type + (is_reference ? " *" : type.ends_with('*') ? "" : " ");
    made.declared += start + shown;
    made.defined += start + own;
    made.variables += fmt::format("  {} {}{};\n", type, own, is_reference ? "[1]" : "");
    made.arguments += ", " + own;
  };
  Parts changed;
  for (std::uint32_t at = 0; at < parameters.size(); ++at) {
    const auto& [type, given, pinned] = parameters[at];
    const std::string own = fmt::format("a{}", at);
    // A parameter with the prefix could hide a type.
    const std::string shown =
        scope.add(given.empty() || given.starts_with(prefix + "_") ? own : given);
    if (program.types[type].kind == TypeKind::Array) {
      made.takes.push_back({type, own, fmt::format("n{}", at)});
      add(pointer_type(type, hint + "_" + shown), shown, own);
      add("size_t", scope.add(shown + "_count"), made.takes.back().count);
      continue;
    }
    const bool is_inout = std::ranges::count(written_back, at) != 0;
    const Parts all = parts(type, is_inout ? "(*" + own + ")" : own);
    if (!all.empty()) add(type_name(type, hint + "_" + shown), shown, own, is_inout);
    append(made.takes, all);
    if (is_inout) append(changed, all);
  }
  made.gives = parts(result, "(*result)");
  if (!made.gives.empty()) add(type_name(result, hint + "_result"), "result", "result", true);
  append(made.gives, changed);
  return made;
}

}  // namespace stagecraft::native
