#include "engines/protocol.h"

#include <fmt/core.h>

#include <functional>
#include <nlohmann/json.hpp>

#include "core/abi.h"
#include "core/analysis.h"
#include "core/state.h"
#include "hashing/digest.h"
#include "wasm/binary.h"
#include "wasm/debug.h"

namespace stagecraft::engines {
namespace {

using Json = nlohmann::json;

Json wasm_types_json(const Program& program, const std::vector<TypeId>& types) {
  Json names = Json::array();
  for (const TypeId type : types) {
    for (const TypeId leaf : abi::flatten(program.types, type)) {
      const char kind = is_float(leaf) ? 'f' : 'i';
      names.push_back(fmt::format("{}{}", kind, byte_width(leaf) == 8 ? 64 : 32));
    }
  }
  return names;
}

Json signature_json(const Program& program, const std::string& name,
                    const std::vector<TypeId>& parameters, TypeId result) {
  return {{"name", name},
          {"parameters", wasm_types_json(program, parameters)},
          {"results", wasm_types_json(program, {result})},
          {"gives_bool", result == kBool},
          {"is_stream", name == "getchar" || name == "putchar"}};
}

/// Where each array is among the import's leaves, and the type that replies fill it with, if any.
Json arrays_json(const TypeTable& types, const Import& import) {
  Json arrays = Json::array();
  std::size_t leaf = 0;
  for (const TypeId parameter : import.parameters) {
    if (const Type& type = types[parameter]; type.kind == TypeKind::Array) {
      const bool is_filled = type.mutability == Mutability::Unique && is_packable(type.element);
      arrays.push_back({{"leaf", leaf},
                        {"stride", abi::element_layout(types, type.element).stride},
                        {"fill", is_filled ? kLeafTypeNames[index_of(type.element)] : ""}});
    }
    leaf += abi::flatten(types, parameter).size();
  }
  return arrays;
}

Json signatures_json(const Program& program) {
  Json imports = Json::array();
  for (const Import& import : program.imports) {
    imports.push_back(signature_json(program, import.name, import.parameters, import.result));
    imports.back()["arrays"] = arrays_json(program.types, import);
  }
  Json entries = Json::array();
  for (const Export& entry : entries_of(program)) {
    const Function& function = program.functions[entry.function];
    entries.push_back(
        signature_json(program, entry.name, parameter_types(function), function.result));
  }
  return {{"entries", std::move(entries)}, {"imports", std::move(imports)}};
}

/// A module's instance in the runner.
class RemoteInstance {
 public:
  RemoteInstance(Conversation& runner, const EngineJob& job, std::string name)
      : runner_(runner),
        program_(*job.program),
        name_(std::move(name)),
        has_sites_(wasm::find_custom_section(job.module, wasm::kSitesSection).has_value()) {
    send({{"load", signatures_json(program_)}});
    runner_.send(as_text(job.module));
    const Json answer = receive();
    if (answer.value("lacks_exceptions", false)) {
      throw Refusal(
          Diagnostic{.code = "EngineFailed",
                     .message = name_ + " does not compile: this engine lacks Wasm 3.0 exceptions",
                     .remedy = "use --engine deno or --engine bun",
                     .notes = {{.message = answer.at("failure").get<std::string>()}}});
    }
    check_success(answer);
  }

  Outcome call(const EngineCall& call) {
    called_ = &program_.functions[entries_.at(call.entry).function];
    send({{"call", pass_arguments(call.arguments)},
          {"entry", call.entry},
          {"throwing_calls", call.host.throwing_calls}});
    std::vector<HostEvent> host_calls;
    Outcome outcome = read_ending(play_host(call, host_calls));
    outcome.host_calls = std::move(host_calls);
    if (has_sites_ && outcome.kind != Outcome::Kind::Returned)
      outcome.origin = OriginId{read_global(abi::kErrorSite).value_or(0)};
    for (const auto& [array, address] : placed_) {
      if (program_.types[array.type()].mutability != Mutability::Unique) continue;
      outcome.written_arrays.push_back(read_array(array.type(), address, array.length()));
    }
    if (!program_.state.empty()) outcome.state = read_state();
    return outcome;
  }

 private:
  void send(const Json& message) {
    runner_.send(message.dump(-1, ' ', false, Json::error_handler_t::replace));
  }

  Json receive() { return Json::parse(runner_.receive(1 << 30)); }

  void check_success(const Json& answer) const {
    if (!answer.contains("failure")) return;
    fail("could not be run: " + answer.at("failure").get<std::string>());
  }

  Json pass_arguments(const std::vector<Value>& arguments) {
    const std::vector<TypeId> types = parameter_types(*called_);
    check_argument_count(types.size(), arguments.size());
    placed_.clear();
    Json leaves = Json::array();
    for (std::size_t i = 0; i < types.size(); ++i) {
      const Value argument = retype(arguments[i], program_.types, types[i]);
      for (const Bits leaf : abi::flatten_value(program_.types, argument, place_)) {
        leaves.push_back(std::to_string(leaf));
      }
    }
    return leaves;
  }

  std::uint32_t place_array(const Value& array) {
    const Bytes bytes = abi::encode_array(program_.types, array, place_);
    send({{"place", {{"reset", placed_.empty()}}}});
    runner_.send(as_text(bytes));
    const Json answer = receive();
    check_success(answer);
    return placed_.emplace_back(array, answer.at("address").get<std::uint32_t>()).second;
  }

  /// Gives the answer that ends the call.
  Json play_host(const EngineCall& call, std::vector<HostEvent>& recorded) {
    std::vector<std::int64_t> replies = call.host.replies;
    for (;;) {
      Json message = receive();
      if (message.is_array()) {
        for (const Json& made : message) {
          HostEvent event = read_host_call(made);
          if (!call.live.takes || !call.live.takes(event)) recorded.push_back(std::move(event));
        }
      } else if (message.contains("replies")) {
        if (replies.empty() && call.live.more_replies) {
          replies = call.live.more_replies();
          runner_.restart_clock();
        }
        Json texts = Json::array();
        for (const std::int64_t reply : replies) texts.push_back(std::to_string(reply));
        send(texts);
        replies.clear();
      } else {
        return message;
      }
    }
  }

  HostEvent read_host_call(const Json& made) const {
    const TypeTable& types = program_.types;
    const Import& import = program_.imports.at(made.at(0).get<std::size_t>());
    std::size_t arrays = 0;
    const auto next_array = [&](TypeId type, std::uint32_t, std::uint32_t length) {
      const std::optional<Bytes> bytes = bytes_from_hex(made.at(2).at(arrays++).get<std::string>());
      if (!bytes || bytes->size() != size_of(type, length))
        fail("lent the host an array that lies outside its memory");
      return abi::decode_array(types, type, length, *bytes);
    };
    return {import.name, read_values(import.parameters, made.at(1), next_array)};
  }

  Outcome read_ending(const Json& answer) {
    if (answer.contains("results")) {
      if (answer.value("error", 0) != 0) fail("returned, but left `error` set");
      return {.value = read_values({called_->result}, answer.at("results"), fetch_).front()};
    }
    if (answer.contains("host_threw")) return failure_of(abi::ErrorCode::None, 0);
    const int code = answer.value("error", 0);
    if (code <= 0 || code > static_cast<int>(abi::ErrorCode::Memory))
      fail("failed without setting `error`: " + answer.at("failure").get<std::string>());
    Outcome outcome = failure_of(static_cast<abi::ErrorCode>(code), answer.value("error_id", 0U));
    if (code == static_cast<int>(abi::ErrorCode::User))
      outcome.payload = read_payload(index_of(outcome.error));
    return outcome;
  }

  std::vector<Value> read_payload(std::size_t tag) {
    const std::vector<Constructor>& errors = program_.types[program_.error_type].constructors;
    if (tag < index_of(ErrorTag::FirstUser) || tag >= errors.size())
      fail("set `error_id` to an error that it does not declare");
    std::vector<TypeId> types;
    for (const Field& field : errors[tag].fields) types.push_back(field.type);
    send({{"payload", signature_json(program_, std::string(abi::kTagPrefix) + errors[tag].name,
                                     types, kUnit)}});
    Json payload = receive();
    if (payload.is_null()) {
      Json globals = Json::array();
      const Json kinds = wasm_types_json(program_, types);
      for (const TypeId type : types) {
        for (const TypeId leaf : abi::flatten(program_.types, type))
          globals.push_back(
              Json::array({abi::payload_global(globals.size(), leaf), kinds[globals.size()]}));
      }
      send({{"globals", globals}});
      payload = receive();
    }
    return payload.is_null() ? std::vector<Value>() : read_values(types, payload, fetch_);
  }

  /// Nothing if the module does not export it.
  std::optional<std::uint32_t> read_global(std::string_view name) {
    send({{"globals", Json::array({Json::array({name, "i32"})})}});
    const Json answer = receive();
    if (answer.is_null()) return std::nullopt;
    return static_cast<std::uint32_t>(read_values({kU32}, answer, {})[0].bits());
  }

  std::vector<Value> read_values(const std::vector<TypeId>& types, const Json& bits,
                                 const abi::FetchArray& fetch) const {
    std::vector<Value> values;
    std::size_t next = 0;
    for (const TypeId type : types) {
      std::vector<Bits> leaves(abi::flatten(program_.types, type).size());
      for (Bits& leaf : leaves) leaf = std::stoull(bits.at(next++).get<std::string>());
      values.push_back(abi::unflatten_value(program_.types, type, leaves, fetch));
    }
    return values;
  }

  std::uint64_t size_of(TypeId array, std::size_t length) const {
    return length * abi::element_layout(program_.types, program_.types[array].element).stride;
  }

  std::string read_memory(std::uint32_t address, std::uint64_t size) {
    send({{"read", {address, size}}});
    std::string bytes = runner_.receive(size);
    if (bytes.size() != size) fail("gave an array that lies outside its memory");
    return bytes;
  }

  Value read_array(TypeId type, std::uint32_t address, std::size_t length) {
    const std::string bytes = read_memory(address, size_of(type, length));
    return abi::decode_array(program_.types, type, length, as_bytes(bytes), fetch_);
  }

  std::vector<Value> read_state() {
    const std::optional<std::uint32_t> address = read_global(abi::kStateAddress);
    if (!address) fail("does not say where its state is");
    return decode_state(program_, as_bytes(read_memory(*address, lay_out_state(program_).bytes)),
                        fetch_);
  }

  [[noreturn]] void fail(const std::string& what) const {
    refuse("EngineFailed", fmt::format("{} {}", name_, what));
  }

  Conversation& runner_;
  const Program& program_;
  std::string name_;
  bool has_sites_;
  std::vector<Export> entries_ = entries_of(program_);
  const Function* called_ = nullptr;
  std::vector<std::pair<Value, std::uint32_t>> placed_;  ///< The call's arrays and their addresses.
  abi::PlaceArray place_ = std::bind_front(&RemoteInstance::place_array, this);
  abi::FetchArray fetch_ = std::bind_front(&RemoteInstance::read_array, this);
};

}  // namespace

void check_argument_count(std::size_t wanted, std::size_t given) {
  if (given == wanted) return;
  refuse("WrongArgumentCount",
         fmt::format("the entry takes {} arguments, but {} were given", wanted, given));
}

Outcome failure_of(abi::ErrorCode code, std::size_t error_id) {
  const auto raised = [](ErrorTag tag) {
    return Outcome{.kind = Outcome::Kind::Raised, .error = tag};
  };
  const auto exhausted = [](const char* resource) {
    return Outcome{.kind = Outcome::Kind::Exhausted, .exhausted = resource};
  };
  switch (code) {
    case abi::ErrorCode::None: return raised(ErrorTag::Host);
    case abi::ErrorCode::Overflow: return raised(ErrorTag::Overflow);
    case abi::ErrorCode::Bounds: return raised(ErrorTag::Bounds);
    case abi::ErrorCode::DivisionByZero: return raised(ErrorTag::DivisionByZero);
    case abi::ErrorCode::StaleCell: return raised(ErrorTag::StaleCell);
    case abi::ErrorCode::User:
      return raised(id_at<ErrorTag>(index_of(ErrorTag::FirstUser) + error_id));
    case abi::ErrorCode::Stack: return exhausted("stack");
    case abi::ErrorCode::Fuel: return exhausted("fuel");
    case abi::ErrorCode::Memory: break;
  }
  return exhausted("memory");
}

std::vector<Outcome> run_job(Conversation& runner, const EngineJob& job, const std::string& name) {
  try {
    RemoteInstance instance(runner, job, name);
    std::vector<Outcome> outcomes;
    for (const EngineCall& call : job.calls) outcomes.push_back(instance.call(call));
    return outcomes;
  } catch (const Json::exception& error) {
    refuse("EngineFailed", fmt::format("{} gave a malformed answer: {}", name, error.what()));
  }
}

}  // namespace stagecraft::engines
