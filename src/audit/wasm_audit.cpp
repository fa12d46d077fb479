// The links that only a bundle made from a Wasm module has.
#include <fmt/format.h>

#include <algorithm>

#include "audit/chain.h"
#include "core/codec.h"
#include "core/text.h"
#include "driver/failure.h"
#include "driver/wasm_input.h"

namespace stagecraft {

Input audit_lifting(const Bundle& bundle, const Policy& policy, Chain& chain) {
  chain.enter("start-up");
  chain.compare("this release does not know the lifter version",
                std::to_string(bundle.front_end_version), std::to_string(kLifterVersion));
  Input input{.policy = &policy, .wasm = restore_wasm_input(bundle)};
  chain.enter("source");
  input.core = lift_requests(input.wasm);
  chain.compare_bytes("lifting the module again gives other Core", bundle.source.core,
                      encode_program(input.program()));
  chain.compare_bytes("lifting the module again gives other names", bundle.source.names,
                      encode_names(input.program()));
  return input;
}

void audit_wasm_origin(const Bundle& bundle, Chain& chain) {
  const WasmRecipe recipe = decode_recipe(bundle.wasm_recipe);
  struct Part {
    std::string name;
    std::optional<ByteSpan> bytes;
    bool is_vouched = false;
  };
  // The static values come first, at their positions.
  std::vector<Part> parts;
  for (const lift::Argument& argument : recipe.arguments) {
    const bool has_bytes = argument.kind == lift::Argument::Kind::Buffer;
    parts.push_back({fmt::format("the static value {}", parts.size()),
                     has_bytes ? std::optional<ByteSpan>(argument.bytes) : std::nullopt,
                     argument.kind == lift::Argument::Kind::Dynamic});
  }
  for (const auto& [path, entry] : recipe.files) {
    if (entry && !entry->is_folder)
      parts.push_back({printable(recipe.path_name(path)), entry->contents});
  }
  parts.push_back({"the input module", bundle.wasm_module});

  for (const std::string& path : chain.settings.source_files) {
    const Bytes file = read_input_file(path);
    bool is_part = false;
    for (Part& part : parts) {
      if (part.bytes && as_text(*part.bytes) == as_text(file)) is_part = part.is_vouched = true;
    }
    if (is_part) continue;
    if (lift::is_wasm(file)) {
      chain.compare_bytes(printable(path) + " is not the module that the bundle was made from",
                          bundle.wasm_module, file);
    }
    Chain::fail(printable(path) +
                " is not the module, a static value or a file that start-up read");
  }

  chain.enter("static value");
  const lift::Module module =
      lift::read_module({bundle.wasm_module.begin(), bundle.wasm_module.end()});
  for (const StaticValue& given : chain.settings.statics) {
    const std::size_t position = parse_whole<std::size_t>(given.name).value_or(SIZE_MAX);
    if (position >= recipe.arguments.size()) {
      Chain::fail(fmt::format("the bundle gives `{}` no static value", printable(given.name)));
    }
    const lift::ValueType type =
        module.type_of(require_export(module, recipe.entry)).parameters[position];
    chain.compare(
        parts[position].name + " is not the one given",
        wasm_argument_text(recipe.arguments[position], type),
        wasm_argument_text(read_wasm_argument(given, type, "--static " + given.name), type));
    parts[position].is_vouched = true;
  }
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].is_vouched) continue;
    const bool is_static = i < recipe.arguments.size();
    const std::string message = "nothing vouches for " + parts[i].name;
    chain.enter(is_static ? "static value" : "source file");
    if (is_static && !chain.settings.statics.empty()) Chain::fail(message);
    chain.leave_unchecked(message);
  }
}

}  // namespace stagecraft
