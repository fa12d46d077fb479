#include "driver/run.h"

#include <fmt/core.h>

#include <algorithm>

#include "artifacts/files.h"
#include "artifacts/values.h"
#include "core/text.h"
#include "driver/calls.h"
#include "lang/type_system.h"

namespace stagecraft {
namespace {

constexpr std::string_view kReadImport = "getchar";
constexpr std::string_view kWriteImport = "putchar";

bool is_output(const HostEvent& call) {
  return call.import == kWriteImport && call.arguments.size() == 1;
}

Json values_to_json(const TypeTable& types, const std::vector<Value>& values) {
  Json list = Json::array();
  for (const Value& value : values) list.push(value_to_json(types, value));
  return list;
}

std::string call_line(const TypeTable& types, const HostEvent& call) {
  return fmt::format("host {}{}\n", printable_name(call.import),
                     argument_list(types, call.arguments));
}

}  // namespace

Console::Console(const Program& program, const std::string& input)
    : program_(program),
      read_(input.empty() ? [] { return Bytes(); } : read_in_pieces(input)),
      has_output_(std::ranges::count(program.imports, kWriteImport, &Import::name) > 0) {}

LiveHost Console::host(bool printing) {
  const auto more_replies = [this] {
    flush();
    const Bytes piece = read_();
    return std::vector<std::int64_t>(piece.begin(), piece.end());
  };
  return {more_replies, [this, printing](const HostEvent& call) {
            return call.import == kReadImport || (printing && print(call));
          }};
}

bool Console::print(const HostEvent& call) {
  // The list of other calls follows the program's own output, so as not to break into it.
  if (has_output_ && !is_output(call)) return false;
  if (has_output_) {
    pending_ += static_cast<char>(call.arguments[0].bits());
  } else {
    pending_ += call_line(program_.types, call);
  }
  line_is_open_ = !pending_.ends_with('\n');
  if (!line_is_open_ || pending_.size() >= 4096) flush();
  return true;
}

void Console::flush() {
  if (!pending_.empty()) write_files({{"/dev/stdout", as_bytes(pending_)}});
  pending_.clear();
}

std::string Console::rest(const Outcome& outcome) const {
  std::string lines;
  std::string output;
  for (const HostEvent& call : outcome.host_calls) {
    if (is_output(call)) {
      output += static_cast<char>(call.arguments[0].bits());
    } else {
      lines += call_line(program_.types, call);
    }
  }
  for (const Value& array : outcome.written_arrays) {
    lines += fmt::format("wrote {}\n", value_to_json(program_.types, array).text());
  }
  if (outcome.kind == Outcome::Kind::Returned && outcome.value.type() != kUnit) {
    lines += value_to_json(program_.types, outcome.value).text() + "\n";
  }
  const bool is_open = output.empty() ? line_is_open_ : !output.ends_with('\n');
  return pending_ + output + (is_open && !lines.empty() ? "\n" : "") + lines;
}

Bytes emit_runnable(const Program& program, EmitOptions options, Engine engine) {
  if (engine == Engine::Cc) {
    const std::string text = emit_c(program, options, "guest").source;
    return {text.begin(), text.end()};
  }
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

std::vector<Outcome> run_subject(const Subject& subject, const std::vector<EngineCall>& calls,
                                 const RunSettings& settings) {
  const Program& program = subject.program;
  if (settings.engine) {
    std::vector<EngineJob> jobs;
    jobs.push_back(
        {&program, emit_runnable(program, subject.marked(settings.emit), *settings.engine), calls});
    return std::move(run_on_engine(*settings.engine, jobs)[0]);
  }
  const std::vector<Export> entries = entries_of(program);
  std::vector<Outcome> outcomes;
  for (const EngineCall& call : calls) {
    const std::vector<Value> state =
        outcomes.empty() ? std::vector<Value>() : std::move(outcomes.back().state);
    outcomes.push_back(evaluate(program, entries[call.entry].function, call.arguments,
                                {.steps = settings.steps}, call.host, call.live, state));
  }
  return outcomes;
}

Json describe_state(const Program& program, const Outcome& outcome) {
  Json state = Json::object();
  for (std::size_t at = 0; at < outcome.state.size(); ++at) {
    Value shown = outcome.state[at];
    const Type& element = program.types[program.types[shown.type()].element];
    if (element.name == lang::kVectorHeader && element.fields.size() == 2 && shown.length() == 1) {
      const Value items = shown.fields()[0].fields()[0];
      shown = items.slice(0, std::min<Bits>(shown.fields()[0].fields()[1].bits(), items.length()));
    }
    state.set(program.state[at].name, value_to_json(program.types, shown));
  }
  return state;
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
  std::string output;
  for (const HostEvent& call : outcome.host_calls) {
    if (is_output(call)) {
      output += static_cast<char>(call.arguments[0].bits());
      continue;
    }
    calls.push(Json::object()
                   .set("name", call.import)
                   .set("arguments", values_to_json(types, call.arguments)));
  }
  json.set("written_arrays", values_to_json(types, outcome.written_arrays))
      .set("host_calls", calls)
      .set("output", output)
      .set("output_hex", to_hex(as_bytes(output)));
  return json;
}

std::optional<Diagnostic> outcome_failure(const Program& program, const Outcome& outcome,
                                          bool debug) {
  if (outcome.kind == Outcome::Kind::Returned) return std::nullopt;
  Diagnostic failure{.code = "Exhausted", .message = "the program ran out of " + outcome.exhausted};
  if (outcome.kind == Outcome::Kind::Raised) {
    failure = {"UncaughtError",
               "the program raised " + printable_name(error_name(program, outcome.error)) +
                   (outcome.payload.empty() ? "" : argument_list(program.types, outcome.payload))};
  } else if (outcome.exhausted == "steps") {
    failure.remedy = "raise --steps, or run it as Wasm with --engine node";
    return failure;
  }
  if (!debug || !program.debug.origins.contains(outcome.origin)) return failure;
  failure.place = program.debug.place(outcome.origin);
  const std::string& guest = program.debug.names[program.debug.origins[outcome.origin].guest];
  if (!guest.empty()) failure.message += " at " + guest;
  return failure;
}

}  // namespace stagecraft
