#include <fmt/format.h>

#include <map>
#include <set>

#include "wasm/interface.h"
#include "wasm/loader_surface.h"

namespace stagecraft::loader {
namespace {

constexpr std::string_view kDeclarations = R"(// Written by Stagecraft.

{aliases}/** The functions that the module imports. */
export interface Host {{
{imports}}}

/** An error of the guest program, or a resource that it used up. */
export class GuestError extends Error {{
  readonly kind: {kinds};
  /** The value of the module's `error` global. */
  readonly code: number;
  /** The fields of a declared error. */
  readonly payload: unknown;
  /** In a module built with `--debug`: where in the interpreter, and its pinned values there. */
  readonly place?: {{ file: string; line: number; column: number; guest: string }};
}}

/** An array of the state, which is read and written where it lies. */
export interface View<T> extends Iterable<T> {{
  readonly length: number;
  get(index: number): T;
  set(index: number, value: T): void;
}}

/** A typed array is detached when a call grows the memory: take it from here each time. */
export interface State {{
{state}}}

/** A call copies arrays in, and `inout` ones back out. It throws GuestError, or what the host threw. */
export interface Instance {{
{entries}  readonly state: State;
  /** Bytes that `restoreState` takes, on any instance whose state has the same layout. */
  saveState(): Uint8Array;
  restoreState(saved: Uint8Array): void;
  /** `WebAssembly.Exports`, where a library such as the DOM's declares it. */
  readonly exports: typeof globalThis extends {{
    WebAssembly: {{ Instance: {{ prototype: {{ exports: infer Exports }} }} }};
  }} ? Exports : Record<string, unknown>;
}}

/** The bytes of the module, a `Response`, or a `WebAssembly.Module`, which has no members. */
export type Source = object;

export function instantiate(source: Source | Promise<Source>, {host}: Host): Promise<Instance>;
)";

constexpr std::string_view kReservedWords =
    " arguments await break case catch class const continue debugger default delete do else enum"
    " eval export extends false finally for function if implements import in instanceof interface"
    " let new null package private protected public return static super switch this throw true try"
    " typeof var void while with yield ";

/// With a `then`, a promise would call the instance.
constexpr std::string_view kInstanceMembers = " exports restoreState saveState state then ";

bool is_plain_identifier(const std::string& name) { return is_identifier(name, kReservedWords); }

std::string property(const std::string& name) {
  return is_plain_identifier(name) ? name : string_literal(name);
}

/// Empty for a type that has none.
std::string typed_array(TypeId element) {
  if (is_float(element)) return element == kF64 ? "Float64Array" : "Float32Array";
  if (!is_integer(element)) return "";
  const unsigned bits = 8 * byte_width(element);
  return fmt::format("{}{}{}Array", bits == 64 ? "Big" : "", is_signed(element) ? "Int" : "Uint",
                     bits);
}

/// Tuples and sums get aliases, so the text stays as small as the table of types.
class TypeNames {
 public:
  TypeNames(const TypeTable& types, const std::vector<TypeId>& used) : types_(types) {
    for (const TypeId id : used) names_[id] = declare(id);
  }

  const std::string& aliases() const { return aliases_; }
  const std::string& name(TypeId id) const { return names_.at(id); }
  std::string result(TypeId id) const { return id == kUnit ? "void" : name(id); }

  /// An array that is only read may also be a plain one.
  std::string parameter(TypeId id) const {
    const Type& type = types_[id];
    if (type.kind != TypeKind::Array || type.mutability == Mutability::Unique) return name(id);
    const std::string plain = fmt::format("ReadonlyArray<{}>", name(type.element));
    return typed_array(type.element).empty() ? plain : name(id) + " | " + plain;
  }

 private:
  std::string declare(TypeId id) {
    const Type& type = types_[id];
    if (id == kUnit) return "undefined";
    if (id == kBool) return "boolean";
    if (is_leaf(id)) return id != kF64 && byte_width(id) == 8 ? "bigint" : "number";
    if (type.kind == TypeKind::Array) {
      const std::string typed = typed_array(type.element);
      return typed.empty() ? name(type.element) + "[]" : typed;
    }
    // The suffix keeps a name such as `Promise` from hiding TypeScript's own.
    std::string alias = is_plain_identifier(type.name) ? type.name + "Value" : "Value";
    if (!taken_.insert(alias).second) alias += std::to_string(index_of(id));
    aliases_ +=
        fmt::format("export type {} = {};\n\n", alias,
                    type.kind == TypeKind::Tuple ? spell(type.fields) : spell(type.constructors));
    return alias;
  }

  std::string spell(const std::vector<Field>& fields) const {
    if (fields.empty()) return "undefined";
    const bool named = are_named(fields);
    std::vector<std::string> parts;
    for (const Field& field : fields) {
      parts.push_back((named ? property(field.name) + ": " : "") + name(field.type));
    }
    return named ? fmt::format("{{ {} }}", fmt::join(parts, "; "))
                 : fmt::format("[{}]", fmt::join(parts, ", "));
  }

  std::string spell(const std::vector<Constructor>& constructors) const {
    std::vector<std::string> cases;
    for (const Constructor& one : constructors) {
      cases.push_back(fmt::format("{{ tag: {}{} }}", string_literal(one.name),
                                  one.fields.empty() ? "" : "; fields: " + spell(one.fields)));
    }
    return fmt::format("{}", fmt::join(cases, " | "));
  }

  const TypeTable& types_;
  std::map<TypeId, std::string> names_;
  std::set<std::string> taken_;
  std::string aliases_;
};

std::string parameter_list(const TypeNames& names, const std::vector<Field>& parameters,
                           bool of_host) {
  std::set<std::string> taken;
  std::vector<std::string> parts;
  for (const Field& parameter : parameters) {
    const bool usable = is_plain_identifier(parameter.name) && taken.insert(parameter.name).second;
    parts.push_back(
        fmt::format("{}: {}", usable ? parameter.name : fmt::format("${}", parts.size()),
                    of_host ? names.name(parameter.type) : names.parameter(parameter.type)));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string import_members(const TypeNames& names, const std::vector<Import>& imports) {
  std::string members;
  for (const Import& import : imports) {
    std::vector<Field> parameters;
    for (const TypeId type : import.parameters) parameters.push_back({type});
    members += fmt::format("  {}: ({}) => {};\n", property(import.name),
                           parameter_list(names, parameters, true), names.result(import.result));
  }
  return members;
}

std::string entry_members(const TypeNames& names, const Surface& surface) {
  std::string members;
  for (const Entry& entry : surface.entries) {
    members +=
        fmt::format("  {}({}): {};\n", property(member_name(surface, entry.name, kInstanceMembers)),
                    parameter_list(names, entry.parameters, false), names.result(entry.result));
  }
  return members;
}

std::string state_members(const TypeNames& names, const Program& program) {
  std::string members;
  for (const StateVariable& variable : program.state) {
    if (program.types.is_nested(variable.initial.type())) continue;
    const Type& type = program.types[variable.initial.type()];
    const bool is_array = type.kind == TypeKind::Array;
    members += fmt::format("  {}{}: {};\n", is_array ? "readonly " : "", property(variable.name),
                           is_array && typed_array(type.element).empty()
                               ? fmt::format("View<{}>", names.name(type.element))
                               : names.name(variable.initial.type()));
  }
  return members;
}

std::string error_kinds(const std::vector<Constructor>& user_errors) {
  std::vector<std::string> kinds;
  for (const std::string kind : kErrorKinds) {
    if (!kind.empty()) kinds.push_back(string_literal(kind));
  }
  for (const Constructor& error : user_errors) kinds.push_back(string_literal(error.name));
  return fmt::format("{}", fmt::join(kinds, " | "));
}

}  // namespace

std::string write_declarations(const Program& program, const Surface& surface) {
  const TypeNames names(program.types, surface.types);
  return fmt::format(kDeclarations, fmt::arg("aliases", names.aliases()),
                     fmt::arg("imports", import_members(names, program.imports)),
                     fmt::arg("kinds", error_kinds(surface.errors)),
                     fmt::arg("entries", entry_members(names, surface)),
                     fmt::arg("state", state_members(names, program)),
                     fmt::arg("host", program.imports.empty() ? "host?" : "host"));
}

}  // namespace stagecraft::loader
