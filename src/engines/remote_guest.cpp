#include "engines/remote_guest.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "engines/protocol.h"
#include "lift/link.h"

namespace stagecraft {
namespace {

using nlohmann::json;

json type_names(const std::vector<lift::ValueType>& types) {
  json names = json::array();
  for (const lift::ValueType type : types) names.push_back(lift::type_name(type));
  return names;
}

json slots_json(std::span<const lift::Slot> slots) {
  json list = json::array();
  for (const lift::Slot slot : slots) list.push_back(std::to_string(slot.low));
  return list;
}

lift::SlotList read_slots(const json& list, const std::vector<lift::ValueType>& types) {
  lift::SlotList slots;
  for (const lift::ValueType type : types) {
    const Bits bits = std::stoull(list.at(slots.size()).get<std::string>());
    const bool is_narrow = type == lift::ValueType::I32 || type == lift::ValueType::F32;
    slots.push_back({is_narrow ? bits & UINT32_MAX : bits});
  }
  return slots;
}

/// A module that defines what `module` imports, apart from functions, and exports it by position.
Bytes provider_for(const lift::Module& module) {
  using lift::ItemKind;
  lift::Module provider{.bytes = module.bytes, .signatures = module.signatures};
  for (std::size_t i = 0; i < module.imports.size(); ++i) {
    const ItemKind kind = module.imports[i].kind;
    const std::uint32_t index = module.imports[i].index;
    if (kind == ItemKind::Function) continue;
    if (kind == ItemKind::Memory) provider.memory = module.memory;
    if (kind == ItemKind::Table) provider.tables.push_back(module.tables[index]);
    if (kind == ItemKind::Tag) provider.tags.push_back(module.tags[index]);
    if (kind == ItemKind::Global) {
      const lift::WasmGlobal& global = module.globals[index];
      provider.globals.push_back({global.type, global.is_mutable, {{.type = global.type}}});
    }
    provider.exports.push_back({std::to_string(i), kind, index});
  }
  return lift::link(provider, {}, {});
}

}  // namespace

struct RemoteGuest::Exchange {
  json message{};
  std::string frame{};
};

RemoteGuest::Exchange RemoteGuest::ask(const Exchange& request) {
  runner_.send(json{{"guest", request.message}}.dump());
  runner_.send(request.frame);
  std::exception_ptr stopped;
  json answer;
  while ((answer = json::parse(runner_.receive(1 << 24))).contains("import")) {
    const std::uint32_t function = module_->imports.at(answer.at("import")).index;
    const lift::FunctionType& type = module_->type_of(function);
    json results;
    try {
      // The guest may catch what stops it, and is then stopped again.
      if (stopped) std::rethrow_exception(stopped);
      const auto given =
          host_(*this, function, read_slots(answer.at("arguments"), type.parameters));
      results = slots_json(given.value_or(lift::SlotList(type.results.size())));
    } catch (const std::runtime_error&) {
      stopped = std::current_exception();
    }
    runner_.send(json{{"return", results}}.dump());
  }
  std::string frame = runner_.receive(UINT32_MAX);
  if (stopped) std::rethrow_exception(stopped);
  if (!answer.contains("failure")) return {answer.at("value"), std::move(frame)};
  const std::string failure = answer.at("failure");
  const std::string kind = answer.at("kind");
  if (kind == "trap") throw lift::Trap(failure);
  if (kind == "stack") throw lift::Exhaustion("call stack exhausted");
  if (kind == "exception") throw lift::Thrown({});
  refuse("EngineFailed", fmt::format("on {}: {}", engine_name(engine_), failure), {},
         kind == "lacks_exceptions"
             ? "this engine lacks Wasm 3.0 exceptions; use --engine deno or --engine bun"
             : "");
}

bool RemoteGuest::has_memory() const { return lift::host_can_reach_memory(*module_); }

void RemoteGuest::load(const lift::Module& module) {
  module_ = &module;
  ask({json::array({"compile"}), std::string(as_text(*module.bytes))});
}

void RemoteGuest::instantiate(Host host) {
  host_ = std::move(host);
  json imports = json::array();
  for (const lift::WasmImport& import : module_->imports) {
    json& item = imports.emplace_back(json{{"module", import.module}, {"field", import.field}});
    if (import.kind != lift::ItemKind::Function) continue;
    item["parameters"] = type_names(module_->type_of(import.index).parameters);
    item["results"] = type_names(module_->type_of(import.index).results);
  }
  ask({json::array({"instantiate", imports}), std::string(as_text(provider_for(*module_)))});
}

lift::SlotList RemoteGuest::call(std::uint32_t function, std::span<const lift::Slot> arguments) {
  const auto item = std::ranges::find_if(module_->exports, [&](const lift::WasmExport& each) {
    return each.kind == lift::ItemKind::Function && each.index == function;
  });
  const lift::FunctionType& type = module_->type_of(function);
  const Exchange answer = ask({json::array({"call", item->name, type_names(type.parameters),
                                            type_names(type.results), slots_json(arguments)})});
  return read_slots(answer.message, type.results);
}

Bytes RemoteGuest::read(Bits address, Bits size) {
  const std::string frame = ask({json::array({"read", address, size})}).frame;
  if (frame.size() != size) throw lift::Trap("out of bounds memory access");
  return {frame.begin(), frame.end()};
}

void RemoteGuest::write(Bits address, ByteSpan bytes) {
  if (ask({json::array({"write", address}), std::string(as_text(bytes))}).message != true) {
    throw lift::Trap("out of bounds memory access");
  }
}

Bits RemoteGuest::grow_memory(Bits pages) { return ask({json::array({"grow", pages})}).message; }

void with_remote_guest(Engine engine, unsigned time_limit_seconds,
                       const std::function<void(RemoteGuest&)>& work) {
  engines::with_runner(engine, time_limit_seconds, {}, [&](Conversation& runner) {
    RemoteGuest guest(runner, engine);
    work(guest);
  });
}

}  // namespace stagecraft
