#include "engines/protocol.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/abi.h"
#include "engines/arguments.h"

namespace stagecraft::engines {
namespace {

using Json = nlohmann::json;

TypeId result_type(const Program& program) { return program.functions[program.entry].result; }

std::vector<TypeId> field_types(const std::vector<Field>& fields) {
  std::vector<TypeId> types;
  for (const Field& field : fields) types.push_back(field.type);
  return types;
}

/// The payload types of an error. A program without an error sum has only built-in errors.
std::vector<TypeId> payload_types(const Program& program, ErrorTag tag) {
  if (tag < ErrorTag::FirstUser) return {};
  return field_types(program.types.fields(program.error_type, index_of(tag)));
}

std::size_t error_count(const Program& program) {
  return std::max<std::size_t>(program.types[program.error_type].constructors.size(),
                               index_of(ErrorTag::FirstUser));
}

Json wasm_types_json(const Program& program, const std::vector<TypeId>& types) {
  Json names = Json::array();
  for (const TypeId type : types) {
    for (const TypeId leaf : abi::flatten(program.types, type)) {
      const abi::WasmType wasm = abi::wasm_type(leaf);
      names.push_back(wasm == abi::WasmType::I32   ? "i32"
                      : wasm == abi::WasmType::I64 ? "i64"
                                                   : "f64");
    }
  }
  return names;
}

Json signature_json(const Program& program, const std::string& name,
                    const std::vector<TypeId>& parameters, TypeId result) {
  return {{"name", name},
          {"parameters", wasm_types_json(program, parameters)},
          {"results", wasm_types_json(program, {result})}};
}

Json tags_json(const Program& program) {
  Json tags = Json::array();
  for (std::size_t i = 0; i < error_count(program); ++i) {
    const auto tag = id_at<ErrorTag>(i);
    if (tag == ErrorTag::Host) continue;
    const std::string name = std::string(abi::kTagPrefix) + error_name(program, tag);
    tags.push_back(signature_json(program, name, payload_types(program, tag), kUnit));
  }
  return tags;
}

Bits reply_bits(TypeId type, std::int64_t reply) {
  if (type == kF64) return Value::f64(static_cast<double>(reply)).bits();
  return type == kBool ? reply & 1 : normalize(type, static_cast<Bits>(reply));
}

/// For each import, every reply as that import would give it. The last one repeats for ever.
Json replies_json(const Program& program, const HostScript& host) {
  Json all = Json::array();
  for (const Import& import : program.imports) {
    Json& replies = all.emplace_back(Json::array());
    if (import.result == kUnit) continue;
    for (const std::int64_t reply : host.replies) {
      replies.push_back(std::to_string(reply_bits(import.result, reply)));
    }
    replies.push_back(std::to_string(reply_bits(import.result, -1)));
  }
  return all;
}

/// The positions at which two equally long sequences differ.
template <class T>
std::vector<std::size_t> differences(const std::vector<T>& left, const std::vector<T>& right) {
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < left.size(); ++i) {
    if (left[i] != right[i]) positions.push_back(i);
  }
  return positions;
}

Json call_json(const Program& program, const EngineCall& call) {
  // Whatever moves with the base is an address. Arrays are aligned, so moving them by one changes
  // only the first byte of each.
  const ArgumentLayout layout = lay_out_arguments(program, call.arguments, 0);
  const ArgumentLayout moved = lay_out_arguments(program, call.arguments, 1);
  Json arguments = Json::array();
  for (const Bits leaf : layout.leaves) arguments.push_back(std::to_string(leaf));
  return {{"arguments", std::move(arguments)},
          {"image", layout.has_arrays ? Json(to_hex(layout.image)) : Json()},
          {"relocated_arguments", differences(layout.leaves, moved.leaves)},
          {"relocated_words", differences(layout.image, moved.image)},
          {"read_back", program.types.holds_array(result_type(program)) ? "memory"
                        : layout.unique_arrays.empty()                  ? "nothing"
                                                                        : "image"},
          {"replies", replies_json(program, call.host)},
          {"throwing_calls", call.host.throwing_calls}};
}

Json job_json(const EngineJob& job) {
  const Program& program = *job.program;
  Json imports = Json::array();
  for (const Import& import : program.imports) {
    imports.push_back(signature_json(program, import.name, import.parameters, import.result));
  }
  Json calls = Json::array();
  for (const EngineCall& call : job.calls) calls.push_back(call_json(program, call));
  return {{"module", to_hex(job.module)},
          {"main",
           signature_json(program, "main", entry_parameter_types(program), result_type(program))},
          {"imports", std::move(imports)},
          {"tags", tags_json(program)},
          {"calls", std::move(calls)}};
}

/// Turns the response to one call into its outcome.
class CallReader {
 public:
  CallReader(const Program& program, const Json& response, std::string description)
      : program_(program), response_(response), description_(std::move(description)) {
    if (response.contains("memory")) {
      const Json& memory = response.at("memory");
      memory_start_ = memory.at("start").get<std::uint64_t>();
      memory_ = bytes_from_hex(memory.at("bytes").get<std::string>()).value();
      memory_.resize(memory.at("end").get<std::uint64_t>() - memory_start_);
    }
  }

  Outcome read(const EngineCall& call) const {
    Outcome outcome = read_ending();
    for (const Json& event : response_.at("host_calls")) {
      const Import& import = program_.imports.at(event.at(0).get<std::size_t>());
      outcome.host_calls.push_back({import.name, read_values(import.parameters, event.at(1))});
    }
    if (!response_.contains("memory")) return outcome;
    const auto base = response_.at("base").get<std::uint32_t>();
    for (const PlacedArray& array :
         lay_out_arguments(program_, call.arguments, base).unique_arrays) {
      outcome.written_arrays.push_back(fetch_(array.type, array.address, array.length));
    }
    return outcome;
  }

 private:
  Outcome read_ending() const {
    if (response_.contains("results")) {
      return {.value = read_values({result_type(program_)}, response_.at("results")).front()};
    }
    if (response_.contains("host_threw")) return raised(ErrorTag::Host);
    switch (static_cast<abi::ErrorCode>(response_.at("error").get<std::uint8_t>())) {
      case abi::ErrorCode::Overflow: return raised(ErrorTag::Overflow);
      case abi::ErrorCode::Bounds: return raised(ErrorTag::Bounds);
      case abi::ErrorCode::DivisionByZero: return raised(ErrorTag::DivisionByZero);
      case abi::ErrorCode::StaleCell: return raised(ErrorTag::StaleCell);
      case abi::ErrorCode::User: return read_user_error();
      case abi::ErrorCode::Stack: return exhausted("stack");
      case abi::ErrorCode::Fuel: return exhausted("fuel");
      case abi::ErrorCode::Memory: return exhausted("memory");
      case abi::ErrorCode::None: break;
    }
    fail("failed without setting `error`: " + response_.at("failure").get<std::string>());
  }

  static Outcome raised(ErrorTag tag) { return {.kind = Outcome::Kind::Raised, .error = tag}; }

  static Outcome exhausted(const std::string& resource) {
    return {.kind = Outcome::Kind::Exhausted, .exhausted = resource};
  }

  Outcome read_user_error() const {
    const std::size_t tag =
        index_of(ErrorTag::FirstUser) + std::size_t{response_.at("error_id").get<std::uint32_t>()};
    if (tag >= error_count(program_)) fail("set `error_id` to an error that it does not declare");
    Outcome outcome = raised(id_at<ErrorTag>(tag));
    if (response_.contains("payload")) {
      outcome.payload =
          read_values(payload_types(program_, outcome.error), response_.at("payload"));
    }
    return outcome;
  }

  std::vector<Value> read_values(const std::vector<TypeId>& types, const Json& bits) const {
    std::vector<Value> values;
    std::size_t next = 0;
    for (const TypeId type : types) {
      std::vector<Bits> leaves(abi::flatten(program_.types, type).size());
      for (Bits& leaf : leaves) leaf = std::stoull(bits.at(next++).get<std::string>());
      values.push_back(abi::unflatten_value(program_.types, type, leaves, fetch_));
    }
    return values;
  }

  Value read_array(TypeId type, std::uint32_t address, std::uint32_t length) const {
    const TypeTable& types = program_.types;
    const std::uint64_t size =
        std::uint64_t{length} * abi::element_layout(types, types[type].element).stride;
    if (size == 0) return abi::decode_array(types, type, length, {}, fetch_);
    if (address < memory_start_ || address - memory_start_ + size > memory_.size()) {
      fail("gave an array that lies outside its memory");
    }
    const ByteSpan bytes = ByteSpan(memory_).subspan(address - memory_start_, size);
    return abi::decode_array(types, type, length, bytes, fetch_);
  }

  [[noreturn]] void fail(const std::string& what) const {
    refuse("EngineFailed", fmt::format("{} {}", description_, what));
  }

  const Program& program_;
  const Json& response_;
  std::string description_;
  std::uint64_t memory_start_ = 0;
  Bytes memory_;
  abi::FetchArray fetch_ = std::bind_front(&CallReader::read_array, this);
};

std::vector<Outcome> read_job(const EngineJob& job, const Json& response, const std::string& name) {
  if (response.value("lacks_exceptions", false)) {
    throw Refusal(
        Diagnostic{.code = "EngineFailed",
                   .message = name + " does not compile: this engine lacks Wasm 3.0 exceptions",
                   .remedy = "use --engine deno or --engine bun",
                   .notes = {{.message = response.at("failure").get<std::string>()}}});
  }
  if (response.contains("failure")) {
    refuse("EngineFailed",
           fmt::format("{} could not be run: {}", name, response.at("failure").get<std::string>()));
  }
  std::vector<Outcome> outcomes;
  for (std::size_t i = 0; i < job.calls.size(); ++i) {
    const CallReader reader(*job.program, response.at("calls").at(i),
                            fmt::format("{}, call {},", name, i));
    outcomes.push_back(reader.read(job.calls[i]));
  }
  return outcomes;
}

}  // namespace

std::string write_request(const std::vector<EngineJob>& jobs) {
  Json request = Json::array();
  for (const EngineJob& job : jobs) request.push_back(job_json(job));
  return request.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::vector<std::vector<Outcome>> read_response(Engine engine, const std::vector<EngineJob>& jobs,
                                                std::string_view response) {
  try {
    const Json responses = Json::parse(response);
    std::vector<std::vector<Outcome>> outcomes;
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      const std::string name = fmt::format("on {}, module {}", engine_name(engine), i);
      outcomes.push_back(read_job(jobs[i], responses.at(i), name));
    }
    return outcomes;
  } catch (const Json::exception& error) {
    refuse("EngineFailed",
           fmt::format("{} gave a malformed response: {}", engine_name(engine), error.what()));
  }
}

}  // namespace stagecraft::engines
