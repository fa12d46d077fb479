#include "driver/run.h"

#include <fmt/core.h>

#include "artifacts/files.h"
#include "artifacts/values.h"
#include "core/text.h"

namespace stagecraft {
namespace {

constexpr std::string_view kReadImport = "getchar";
constexpr std::string_view kWriteImport = "putchar";

bool is_output(const HostEvent& call) {
  return call.import == kWriteImport && call.arguments.size() == 1;
}

bool is_stream_call(const HostEvent& call) { return is_output(call) || call.import == kReadImport; }

Json values_to_json(const TypeTable& types, const std::vector<Value>& values) {
  Json list = Json::array();
  for (const Value& value : values) list.push(value_to_json(types, value));
  return list;
}

/// Such as "(1, 2)".
std::string argument_list(const TypeTable& types, const std::vector<Value>& values) {
  const std::string array = values_to_json(types, values).text();
  return "(" + array.substr(1, array.size() - 2) + ")";
}

}  // namespace

Bytes emit_runnable(const Program& program, EmitOptions options) {
  try {
    return emit_module(program, options);
  } catch (const Refusal& refusal) {
    if (refusal.code() != "ExceptionsRequired") throw;
  }
  options.exceptions = true;
  return emit_module(program, options);
}

bool reads_input(const Program& program) {
  for (const Function& function : program.functions) {
    for (const Block& block : function.blocks) {
      for (const Instruction& call : block.instructions) {
        if (call.op == Op::HostCall && program.imports[call.index].name == kReadImport) return true;
      }
    }
  }
  return false;
}

HostScript host_reading(const std::string& path) {
  const Bytes input = read_file(path);
  return {.replies = {input.begin(), input.end()}};
}

std::string output_of(const Outcome& outcome) {
  std::string output;
  for (const HostEvent& call : outcome.host_calls) {
    if (is_output(call)) output += static_cast<char>(call.arguments[0].bits());
  }
  return output;
}

Outcome run_subject(const Subject& subject, const std::vector<Value>& arguments,
                    const RunSettings& settings) {
  const Program& program = subject.program();
  if (!settings.engine) {
    return evaluate(program, arguments, {.steps = settings.steps}, settings.host);
  }
  std::vector<EngineJob> jobs;
  jobs.push_back({&program,
                  emit_runnable(program, subject.marked(settings.emit)),
                  {{arguments, settings.host}}});
  return std::move(run_on_engine(*settings.engine, jobs)[0][0]);
}

Json describe_outcome(const Program& program, const Outcome& outcome) {
  const TypeTable& types = program.types;
  Json json = Json::object();
  if (outcome.kind == Outcome::Kind::Returned) {
    json.set("outcome", "returned").set("result", value_to_json(types, outcome.value));
  } else if (outcome.kind == Outcome::Kind::Raised) {
    json.set("outcome", "raised")
        .set("error", error_name(program, outcome.error))
        .set("payload", values_to_json(types, outcome.payload));
  } else {
    json.set("outcome", "exhausted").set("exhausted", outcome.exhausted);
  }
  Json calls = Json::array();
  for (const HostEvent& call : outcome.host_calls) {
    if (is_stream_call(call)) continue;
    calls.push(Json::object()
                   .set("name", call.import)
                   .set("arguments", values_to_json(types, call.arguments)));
  }
  const std::string output = output_of(outcome);
  json.set("written_arrays", values_to_json(types, outcome.written_arrays))
      .set("host_calls", calls)
      .set("output", output)
      .set("output_hex", to_hex(as_bytes(output)));
  return json;
}

std::string outcome_text(const Program& program, const Outcome& outcome) {
  std::string lines;
  for (const HostEvent& call : outcome.host_calls) {
    if (is_stream_call(call)) continue;
    lines += fmt::format("host {}{}\n", printable_name(call.import),
                         argument_list(program.types, call.arguments));
  }
  for (const Value& array : outcome.written_arrays) {
    lines += fmt::format("wrote {}\n", value_to_json(program.types, array).text());
  }
  if (outcome.kind == Outcome::Kind::Returned && outcome.value.type() != kUnit) {
    lines += value_to_json(program.types, outcome.value).text() + "\n";
  }
  std::string output = output_of(outcome);
  if (!lines.empty() && !output.empty() && !output.ends_with('\n')) output += '\n';
  return output + lines;
}

std::optional<Diagnostic> outcome_failure(const Program& program, const Outcome& outcome) {
  if (outcome.kind == Outcome::Kind::Returned) return std::nullopt;
  if (outcome.kind == Outcome::Kind::Exhausted) {
    return Diagnostic{.code = "Exhausted",
                      .message = "the program ran out of " + outcome.exhausted,
                      .remedy = outcome.exhausted == "steps"
                                    ? "raise --steps, or run it as Wasm with --engine node"
                                    : ""};
  }
  return Diagnostic{
      .code = "UncaughtError",
      .message = "the program raised " + printable_name(error_name(program, outcome.error)) +
                 (outcome.payload.empty() ? "" : argument_list(program.types, outcome.payload))};
}

}  // namespace stagecraft
