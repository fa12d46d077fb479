#include "wasm/interface.h"

#include <boost/algorithm/string/replace.hpp>
#include <map>
#include <nlohmann/json.hpp>

#include "core/codec.h"
#include "core/state.h"
#include "hashing/digest.h"
#include "wasm/binary.h"
#include "wasm/emit.h"

namespace stagecraft {
namespace {

using Json = nlohmann::json;

constexpr int kInterfaceVersion = 1;
constexpr std::size_t kLayoutDigits = 16;

std::string dump_ascii(const Json& value) {
  return value.dump(-1, ' ', true, Json::error_handler_t::replace);
}

/// Numbers the types by first use, so the text owes nothing to the order of the program's table.
class InterfaceWriter {
 public:
  explicit InterfaceWriter(const Program& program) : program_(program) {}

  Json write() {
    add_state();
    for (const Export& entry : entries_of(program_)) add_export(entry);
    for (const Import& import : program_.imports) {
      std::vector<Field> parameters;
      for (const TypeId type : import.parameters) parameters.push_back({type});
      all_["imports"].push_back(describe_function(import.name, parameters, import.result));
    }
    const std::vector<Constructor>& errors = program_.types[program_.error_type].constructors;
    for (std::size_t tag = index_of(ErrorTag::FirstUser); tag < errors.size(); ++tag) {
      Json error = describe_record(errors[tag].name, errors[tag].fields);
      all_["errors"].push_back(std::move(error));
    }
    all_["version"] = kInterfaceVersion;
    return std::move(all_);
  }

 private:
  /// It comes first, so that its digest covers the types of the state and no others.
  void add_state() {
    if (program_.state.empty()) return;
    const StateLayout layout = lay_out_state(program_);
    bool is_in_heap = false;
    for (std::size_t at = 0; at < program_.state.size(); ++at) {
      const auto& [name, initial, length] = program_.state[at];
      Json variable{
          {"name", name}, {"type", refer_to(initial.type())}, {"offset", layout.offsets[at]}};
      if (program_.types.holds_array(initial.type())) variable["length"] = length;
      if (program_.types.is_nested(initial.type())) variable["in_heap"] = is_in_heap = true;
      all_["state"].push_back(std::move(variable));
    }
    std::string covered = dump_ascii(all_);
    // Then all of memory is saved, and only the same code can read it.
    if (is_in_heap) covered += to_hex(artifact_hash(program_)) + std::to_string(kEmitterVersion);
    const Digest digest = sha256(as_bytes(covered));
    all_["state_layout"] = to_hex(digest).substr(0, kLayoutDigits);
  }

  void add_export(const Export& entry) {
    const Function& function = program_.functions[entry.function];
    std::vector<Field> parameters;
    for (const LocalId id : function.parameters())
      parameters.push_back(
          {function.locals[id].type, program_.debug.names[function.locals[id].name]});
    Json described = describe_function(entry.name, parameters, function.result);
    for (const std::uint32_t position : entry.written_back)
      described["parameters"][position]["written_back"] = true;
    all_["exports"].push_back(std::move(described));
  }

  Json describe_function(const std::string& name, const std::vector<Field>& parameters,
                         TypeId result) {
    return {
        {"name", name}, {"parameters", describe_fields(parameters)}, {"result", refer_to(result)}};
  }

  Json describe_record(const std::string& name, const std::vector<Field>& fields) {
    return {{"name", name}, {"fields", describe_fields(fields)}};
  }

  Json describe_fields(const std::vector<Field>& fields) {
    Json list = Json::array();
    for (const Field& field : fields) {
      list.push_back({{"type", refer_to(field.type)}});
      if (!field.name.empty()) list.back()["name"] = field.name;
    }
    return list;
  }

  /// Recurses only as deep as a verified type nests.
  Json refer_to(TypeId id) {
    if (is_leaf(id)) return kLeafTypeNames[index_of(is_scalar(id) ? id : kU64)];
    if (const auto found = numbers_.find(id); found != numbers_.end()) return found->second;
    Json described = describe_type(program_.types[id]);
    all_["types"].push_back(std::move(described));
    return numbers_[id] = all_["types"].size() - 1;
  }

  Json describe_type(const Type& type) {
    if (type.kind == TypeKind::Array)
      return {{"element", refer_to(type.element)},
              {"inout", type.mutability == Mutability::Unique}};
    if (type.kind == TypeKind::Tuple) return describe_record(type.name, type.fields);
    Json variants = Json::array();
    for (const Constructor& one : type.constructors)
      variants.push_back(describe_record(one.name, one.fields));
    return {{"name", type.name}, {"variants", std::move(variants)}};
  }

  const Program& program_;
  Json all_ = Json::object();
  std::map<TypeId, std::size_t> numbers_;
};

}  // namespace

std::string describe_interface(const Program& program) {
  return dump_ascii(InterfaceWriter(program).write());
}

Bytes without_interface(ByteSpan module) {
  Bytes rest(module.begin(), module.end());
  if (const std::optional<ByteSpan> text = wasm::find_custom_section(module, kInterfaceSection)) {
    Bytes section;
    wasm::append_custom_section(section, kInterfaceSection, *text);
    const auto end = rest.begin() + (text->data() + text->size() - module.data());
    rest.erase(end - std::ssize(section), end);
  }
  return rest;
}

std::string string_literal(const std::string& text) {
  return boost::replace_all_copy(dump_ascii(text), "<", "\\u003c");
}

}  // namespace stagecraft
