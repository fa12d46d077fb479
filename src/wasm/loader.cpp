#include "wasm/loader.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <nlohmann/json.hpp>

#include "core/abi.h"
#include "core/printer.h"
#include "core/type_shape.h"
#include "wasm/loader_surface.h"

namespace stagecraft {
namespace loader {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kRuntime =
#include "loader_runtime.mjs.inc"
    ;
constexpr std::string_view kSignatureSlot = "\"$SIGNATURE\"";

/// Writes the table of types that the runtime interprets.
class SignatureWriter {
 public:
  SignatureWriter(const Program& program, const Surface& surface)
      : program_(program), surface_(surface) {}

  Json write() const {
    Json types = Json::object(), imports = Json::array(), errors = Json::array();
    for (const TypeId type : surface_.types)
      types[std::to_string(index_of(type))] = describe_type(type);
    for (const Import& import : program_.imports) {
      imports.push_back(
          {{"name", import.name}, {"parameters", import.parameters}, {"result", import.result}});
    }
    for (const Constructor& error : surface_.errors) {
      errors.push_back(describe_fields(error.name, error.fields));
    }
    std::vector<Field> parameters;
    for (const Field& parameter : surface_.parameters) parameters.push_back({parameter.type});
    return {{"types", types},
            {"parameters", describe_fields("main", parameters)},
            {"result", surface_.result},
            {"imports", imports},
            {"error_kinds", kErrorKinds},
            {"user_error_code", abi::ErrorCode::User},
            {"user_errors", errors}};
  }

 private:
  std::string scalar_name(TypeId leaf) const {
    return print_type(program_.types, is_scalar(leaf) ? leaf : kU64);
  }

  Json scalar_names(const std::vector<TypeId>& leaves) const {
    Json names = Json::array();
    for (const TypeId leaf : leaves) names.push_back(scalar_name(leaf));
    return names;
  }

  Json describe_fields(const std::string& name, const std::vector<Field>& fields) const {
    std::vector<TypeId> types, leaves;
    Json names = Json::array();
    for (const Field& field : fields) {
      types.push_back(field.type);
      names.push_back(field.name);
      for (const TypeId leaf : abi::flatten(program_.types, field.type)) leaves.push_back(leaf);
    }
    return {{"name", name},
            {"types", types},
            {"names", are_named(fields) ? names : Json()},
            {"leaves", scalar_names(leaves)}};
  }

  Json describe_type(TypeId id) const {
    const Type& type = program_.types[id];
    if (id == kUnit || type.kind == TypeKind::Tuple) {
      return {{"tuple", describe_fields(type.name, type.fields)}};
    }
    if (is_leaf(id)) return {{"scalar", scalar_name(id)}};
    if (type.kind == TypeKind::Array) {
      const abi::ElementLayout layout = abi::element_layout(program_.types, type.element);
      return {{"array",
               {{"element", type.element},
                {"inout", type.mutability == Mutability::Unique},
                {"leaves", scalar_names(layout.leaves)},
                {"offsets", layout.offsets},
                {"stride", layout.stride}}}};
    }
    Json constructors = Json::array();
    for (const Constructor& one : type.constructors) {
      constructors.push_back(describe_fields(one.name, one.fields));
    }
    return {{"sum", constructors}};
  }

  const Program& program_;
  const Surface& surface_;
};

std::string dump_ascii(const Json& value) {
  return value.dump(-1, ' ', true, Json::error_handler_t::replace);
}

/// Interning puts each type after its parts, so one pass downwards finds them all.
std::vector<TypeId> used_types(const Program& program, const Surface& surface) {
  IdVector<TypeId, bool> used(program.types.size());
  const auto use = [&](TypeId type) { used[type] = true; };
  use(surface.result);
  for (const Field& parameter : surface.parameters) use(parameter.type);
  for_each_part(Type{.constructors = surface.errors}, use);
  for (const Import& import : program.imports) {
    use(import.result);
    std::for_each(import.parameters.begin(), import.parameters.end(), use);
  }
  std::vector<TypeId> types;
  for (std::size_t index = used.size(); index-- > 0;) {
    const auto type = id_at<TypeId>(index);
    if (!used[type]) continue;
    abi::flatten(program.types, type);  // Refuses what no module can take.
    for_each_part(program.types[type], use);
    types.push_back(type);
  }
  return {types.rbegin(), types.rend()};
}

Surface surface_of(const Program& program) {
  const Function& entry = program.functions[program.entry];
  Surface surface{.result = entry.result};
  for (const LocalId parameter : entry.parameters()) {
    const Local& local = entry.locals[parameter];
    surface.parameters.push_back({local.type, program.debug.names[local.name]});
  }
  const std::vector<Constructor>& errors = program.types[program.error_type].constructors;
  for (std::size_t tag = index_of(ErrorTag::FirstUser); tag < errors.size(); ++tag) {
    surface.errors.push_back(errors[tag]);
  }
  surface.types = used_types(program, surface);
  return surface;
}

}  // namespace

bool are_named(const std::vector<Field>& fields) {
  const auto unnamed = [](const Field& field) { return field.name.empty(); };
  return !fields.empty() && std::none_of(fields.begin(), fields.end(), unnamed);
}

std::string string_literal(const std::string& text) {
  return boost::replace_all_copy(dump_ascii(text), "<", "\\u003c");
}

}  // namespace loader

Loader emit_loader(const Program& program) {
  using namespace loader;
  const Surface surface = surface_of(program);
  std::string javascript(kRuntime);
  javascript.replace(javascript.find(kSignatureSlot), kSignatureSlot.size(),
                     string_literal(dump_ascii(SignatureWriter(program, surface).write())));
  return {javascript, write_declarations(program, surface)};
}

}  // namespace stagecraft
