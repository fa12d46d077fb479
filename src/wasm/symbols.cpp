#include "wasm/symbols.h"

#include <fmt/core.h>

#include <algorithm>

#include "flow/analysis.h"
#include "lower/runtime.h"

namespace stagecraft::wasm {
namespace {

template <class Item>
std::uint32_t next_index(const std::vector<Item>& items) {
  return static_cast<std::uint32_t>(items.size());
}

}  // namespace

// The host sees these signatures, so nothing in them can go through globals.
void check_interface(const flow::Module& module, bool exceptions) {
  for (const flow::Export& exported : module.exports) {
    const flow::Function& function = module.functions[exported.function];
    kRowLimit.check(std::max(function.parameters().size(), function.results.size()), "entry",
                    exported.name);
  }
  for (const flow::Error& error : module.errors) {
    if (exceptions) kRowLimit.check(error.payload.size(), "error", error.name);
  }
}

Symbols::Symbols(const flow::Module& module, bool exceptions, Image& image)
    : module_(module),
      exceptions_(exceptions),
      image_(image),
      functions_(flow::reachable_functions(module)),
      function_indices_(module.functions.size()) {
  declare_imports();
  declare_functions();
  export_global({"error"});
  export_global({"error_id"});
  for (const flow::Global& global : module.globals) {
    image_.globals.push_back({global.name, abi::wasm_type(global.type), global.initial});
  }
  if (has_site())
    image_.exports.push_back({std::string(abi::kErrorSite), ExportKind::Global, kFirstOwnGlobal});
  if (module.has_memory) declare_memory();
  if (exceptions) declare_tags();
}

void Symbols::declare_imports() {
  for (const FunctionId id : functions_) {
    const flow::Function& function = module_.functions[id];
    for (const BlockId block : flow::reachable_blocks(function)) {
      for (const flow::ValueId value : function.blocks[block].instructions) {
        const flow::Instruction& call = function.values[value];
        if (call.kind == flow::Kind::HostCall) import_indices_[call.index] = 0;
      }
    }
  }
  for (auto& [source, index] : import_indices_) {
    const flow::Import& import = module_.imports[source];
    kRowLimit.check(import.parameters.size(), "host function", import.name);
    index = next_index(image_.functions);
    image_.import_sources.push_back(source);
    image_.functions.push_back({import.name, signature(import.parameters, import.results)});
  }
}

void Symbols::declare_functions() {
  for (const FunctionId id : functions_) {
    const flow::Function& function = module_.functions[id];
    std::vector<TypeId> parameters;
    for (const flow::ValueId parameter : function.parameters()) {
      parameters.push_back(function.values[parameter].type);
    }
    function_indices_[id] = next_index(image_.functions);
    image_.functions.push_back({function.name, signature(parameters, function.results)});
  }
  for (const flow::Export& exported : module_.exports) {
    image_.exports.push_back(
        {exported.name, ExportKind::Function, function_indices_[exported.function]});
  }
}

// All are exported, so that what a host can name does not depend on what clean-up removed.
void Symbols::declare_tags() {
  for (std::size_t index = 0; index < module_.errors.size(); ++index) {
    if (id_at<ErrorTag>(index) == ErrorTag::Host) continue;
    const flow::Error& error = module_.errors[index];
    image_.exports.push_back(
        {std::string(abi::kTagPrefix) + error.name, ExportKind::Tag, next_index(image_.tags)});
    image_.tags.push_back({error.name, signature(error.payload, {})});
  }
}

std::uint32_t Symbols::export_global(GlobalVariable global) {
  image_.exports.push_back({global.name, ExportKind::Global, next_index(image_.globals)});
  image_.globals.push_back(std::move(global));
  return image_.exports.back().index;
}

void Symbols::declare_memory() {
  image_.memory_pages = (module_.static_bytes + flow::kPageBytes - 1) / flow::kPageBytes;
  image_.exports.push_back({"memory", ExportKind::Memory, 0});
  if (module_.state_bytes != 0) {
    export_global({std::string(abi::kStateAddress), ValueType::I32, module_.state_address});
    export_global({std::string(abi::kStateBytes), ValueType::I32, module_.state_bytes});
  }
  const auto first =
      std::ranges::find_if(module_.data, [](std::uint8_t byte) { return byte != 0; });
  image_.data_address = static_cast<std::uint32_t>(first - module_.data.begin());
  image_.data.assign(first, module_.data.end());
  while (!image_.data.empty() && image_.data.back() == 0) image_.data.pop_back();
}

std::uint32_t Symbols::callee(const flow::Instruction& call) const {
  return call.kind == flow::Kind::HostCall ? import_indices_.at(call.index)
                                           : function_indices_[id_at<FunctionId>(call.index)];
}

std::uint32_t Symbols::signature(const std::vector<TypeId>& parameters,
                                 const std::vector<TypeId>& results) {
  const auto convert = [](const std::vector<TypeId>& leaves) {
    std::vector<ValueType> types(std::min(leaves.size(), kMaxParameters));
    for (std::size_t index = 0; index < types.size(); ++index) {
      types[index] = abi::wasm_type(leaves[index]);
    }
    return types;
  };
  const auto [entry, is_new] = signatures_.try_emplace({convert(parameters), convert(results)},
                                                       next_index(image_.signatures));
  if (is_new) image_.signatures.push_back(entry->first);
  return entry->second;
}

std::uint32_t Symbols::overflow_global(std::size_t position, TypeId type) {
  const auto [entry, is_new] =
      overflow_globals_.try_emplace({position, abi::wasm_type(type)}, next_index(image_.globals));
  if (is_new) image_.globals.push_back({fmt::format("value{}", position), abi::wasm_type(type)});
  return entry->second;
}

std::uint32_t Symbols::payload_global(std::size_t position, TypeId type) {
  const auto [entry, is_new] = payload_globals_.try_emplace(abi::payload_global(position, type));
  if (is_new) entry->second = export_global({entry->first, abi::wasm_type(type)});
  return entry->second;
}

}  // namespace stagecraft::wasm
