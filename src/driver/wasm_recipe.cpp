#include "driver/wasm_input.h"
#include "hashing/reader.h"

namespace stagecraft {
namespace {

constexpr std::string_view kRecipeDomain = "stagecraft.wasm-recipe.v1";

/// Paths and variables need not be UTF-8.
std::string read_recipe_text(Reader& in) { return std::string(as_text(in.blob())); }

Bytes read_recipe_bytes(Reader& in) {
  const ByteSpan bytes = in.blob();
  return {bytes.begin(), bytes.end()};
}

WasmRecipe read_recipe(Reader& in) {
  WasmRecipe recipe{read_recipe_text(in), read_recipe_text(in)};
  recipe.arguments.resize(in.count(13));
  for (lift::Argument& argument : recipe.arguments) {
    const std::uint8_t kind = in.u8();
    if (kind > 2) in.fail("there is no such kind of argument");
    argument = {static_cast<lift::Argument::Kind>(kind), in.u64(), read_recipe_bytes(in)};
  }
  recipe.init = read_recipe_text(in);
  for (std::vector<std::string>* list : {&recipe.folders, &recipe.variables}) {
    list->resize(in.count(4));
    for (std::string& text : *list) text = read_recipe_text(in);
  }
  for (std::uint32_t left = in.count(); left > 0; --left) {
    const WasmRecipe::Path path{in.u32(), read_recipe_text(in)};
    if (path.first >= recipe.folders.size()) in.fail("a file is in no folder");
    std::optional<lift::FileEntry>& entry = recipe.files[path];
    if (in.boolean()) entry = {in.boolean(), read_recipe_bytes(in)};
  }
  in.expect_end();
  return recipe;
}

}  // namespace

lift::StartUp WasmRecipe::replay() const {
  return {init, folders, variables, [this](std::uint32_t folder, const std::string& path) {
            const auto found = files.find({folder, path});
            return found == files.end() ? std::nullopt : found->second;
          }};
}

Bytes encode_recipe(const WasmRecipe& recipe) {
  Writer out(kRecipeDomain);
  out.str(recipe.entry).str(recipe.export_name).count(recipe.arguments.size());
  for (const lift::Argument& argument : recipe.arguments) {
    out.u8(static_cast<std::uint8_t>(argument.kind)).u64(argument.bits).blob(argument.bytes);
  }
  out.str(recipe.init);
  for (const std::vector<std::string>* list : {&recipe.folders, &recipe.variables}) {
    out.count(list->size());
    for (const std::string& text : *list) out.str(text);
  }
  out.count(recipe.files.size());
  for (const auto& [path, entry] : recipe.files) {
    out.u32(path.first).str(path.second).boolean(entry.has_value());
    if (entry) out.boolean(entry->is_folder).blob(entry->contents);
  }
  return out.take();
}

WasmRecipe decode_recipe(ByteSpan bytes) {
  try {
    Reader in(bytes, kRecipeDomain);
    return read_recipe(in);
  } catch (const MalformedBytes& fault) {
    refuse("CorruptFile", std::string("the recipe of the module is damaged: ") + fault.what());
  }
}

}  // namespace stagecraft
