// The WebAssembly core test suite, where ../shared has it: through the reader, the interpreter, the
// lifter and Core's evaluator, and back out of the emitter to an engine.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "artifacts/files.h"
#include "driver/wasm_input.h"
#include "engines/process.h"
#include "lift/lift.h"
#include "lift/modules.h"
#include "lift/run/lifted_instance.h"
#include "support/files.h"
#include "support/scratch.h"

namespace stagecraft::testing {
namespace {

using nlohmann::json;

bool is_nan(const std::string& type, Bits bits) {
  return type == "f32" ? (bits & INT32_MAX) > 0x7f800000
                       : type == "f64" && (bits & INT64_MAX) > 0x7ffULL << 52;
}

lift::Slot slot_of(const json& value) {
  const std::string text = value.at("value");
  if (text == "null") return {};
  return {std::stoull(text) + (value.at("type") == "externref" ? 1 : 0)};
}

bool is_expected(const json& expected, Bits found, bool keeps_nans) {
  const std::string type = expected.at("type");
  const std::string text = expected.at("value");
  if (text.starts_with("nan:")) {
    const Bits quiet = type == "f32" ? 1U << 22 : 1ULL << 51;
    const bool is_canonical = (found & (quiet - 1)) == 0;
    return is_nan(type, found) &&
           (!keeps_nans || ((found & quiet) != 0 && (is_canonical || text != "nan:canonical")));
  }
  const Bits bits = slot_of(expected).low;
  return found == bits || (!keeps_nans && is_nan(type, bits) && is_nan(type, found));
}

std::optional<lift::SlotList> ignore_call(lift::Guest&, std::uint32_t, const lift::SlotList&) {
  return lift::SlotList{};
}

/// A module of the suite, with a request for each export that can be lifted.
class SpecModule {
 public:
  SpecModule(lift::Module module, std::vector<json> commands)
      : input_(std::make_shared<WasmInput>(WasmInput{std::move(module)})),
        commands_(std::move(commands)) {
    for (const lift::WasmExport& item : input_->module.exports) {
      if (item.kind == lift::ItemKind::Function) request(item);
    }
  }

  void run(RemoteGuest& engine, std::map<std::string, int>& counts) const {
    lift::LiftedInstance original(input_->module, input_->preparation, nullptr, ignore_call);
    counts["interpreter"] += play(original, "interpreter");
    if (input_->preparation.destinations.empty()) return;
    const Program lifted = lift_requests(input_).program;
    lift::LiftedInstance evaluated(input_->module, input_->preparation, &lifted, ignore_call);
    counts["evaluator"] += play(evaluated, "evaluator");
    const Policy& policy = policy_named("r1-s6");
    const Request request{Slots(slot_parameters(lifted).size()), {}, policy.defaults};
    const Program residual = specialize_program(lifted, policy, request).residual;
    for (const Program* program : {&lifted, &residual}) {
      const char* way = program == &lifted ? "round trip" : "residual";
      const lift::Module output = lift::read_module(emit_program(*program, input_.get(), {}));
      engine.load(output);
      engine.instantiate(ignore_call);
      counts[way] += play(engine, output, way, false);
    }
  }

 private:
  void request(const lift::WasmExport& item) {
    const lift::FunctionType& type = input_->module.type_of(item.index);
    lift::FunctionRequest request{item.index, "new " + item.name};
    request.arguments.resize(type.parameters.size());
    if (!refusal_of([&] { lift::lift(input_->module, {{request}}); }).empty()) return;
    input_->preparation.requests.functions.push_back(request);
    input_->preparation.destinations.push_back({request.name});
  }

  int play(lift::LiftedInstance& lifted, const char* way) const {
    if (const auto start = input_->module.start) lifted.instance().call(*start, {});
    return play(lifted.instance(), lifted.module(), way, true);
  }

  /// JavaScript passes no references of ours, and does not keep the bits of a NaN.
  static bool needs_exact_host(const json& command) {
    const json expected = command.value("expected", json::array());
    const auto is_reference = [](const json& value) {
      return value.at("type").get<std::string>().ends_with("ref");
    };
    const json& arguments = command.at("action").at("args");
    const bool takes_nan = std::ranges::any_of(
        arguments, [](const json& value) { return is_nan(value.at("type"), slot_of(value).low); });
    const std::string name = command.at("action").at("field");
    return std::ranges::any_of(arguments, is_reference) ||
           std::ranges::any_of(expected, is_reference) ||
           (takes_nan && (name.find("reinterpret") != name.npos || name == "copysign"));
  }

  /// Gives how many calls have gone to new functions.
  int play(lift::Guest& guest, const lift::Module& module, const char* way, bool is_exact) const {
    int count = 0;
    for (const json& command : commands_) {
      // An optimizer may make a loop of endless recursion.
      if (!is_exact && command.at("type") == "assert_exhaustion") continue;
      if (!is_exact && needs_exact_host(command)) {
        if (module.tables.empty()) continue;
        break;
      }
      const std::string name = command.at("action").at("field");
      const auto lifted = module.find_export("new " + name, lift::ItemKind::Function);
      count += lifted ? 1 : 0;
      lift::SlotList arguments;
      for (const json& value : command.at("action").at("args")) arguments.push_back(slot_of(value));
      const std::string ending =
          ending_of(guest, lifted ? *lifted : export_index(module, name), arguments);
      EXPECT_TRUE(matches(command, ending, is_exact))
          << way << " gives " << ending << " for " << input_->module.file << " " << command;
    }
    return count;
  }

  static bool matches(const json& command, const std::string& ending, bool keeps_nans) {
    if (command.at("type") == "assert_trap") return ending == "trap";
    if (command.at("type") == "assert_exhaustion") return ending == "exhausted";
    if (command.at("type") == "action") return ending != "trap";
    std::istringstream results(ending);
    return std::ranges::all_of(command.at("expected"),
                               [&](const json& expected) {
                                 Bits found = 0;
                                 return results >> found &&
                                        is_expected(expected, found, keeps_nans);
                               }) &&
           results.peek() == EOF;
  }

  std::shared_ptr<WasmInput> input_;
  std::vector<json> commands_;
};

/// The calls that follow a module, until it is shared with others.
std::vector<json> calls_after(const json& commands, std::size_t position) {
  std::vector<json> calls;
  for (std::size_t i = position + 1; i < commands.size(); ++i) {
    const json& command = commands[i];
    if (command.at("type") == "module" || command.at("type") == "register") break;
    const json action = command.value("action", json::object());
    if (action.value("type", "") == "invoke" && !action.contains("module"))
      calls.push_back(command);
  }
  return calls;
}

void run_script(const ScratchFolder& folder, RemoteGuest& engine,
                std::map<std::string, int>& counts) {
  const json commands = json::parse(read_text(folder.path("script.json"))).at("commands");
  for (std::size_t i = 0; i < commands.size(); ++i) {
    const std::string file = commands[i].value("filename", "");
    if (!file.ends_with(".wasm")) continue;
    const std::string type = commands[i].at("type");
    lift::Module module;
    const std::string refusal =
        refusal_of([&] { module = lift::read_module(read_file(folder.path(file))); });
    EXPECT_EQ(refusal.empty(), type != "assert_invalid" && type != "assert_malformed")
        << refusal << commands[i];
    ++counts["reader"];
    std::vector<json> calls = calls_after(commands, i);
    const bool stands_alone = std::ranges::all_of(module.imports, [](const auto& import) {
      return import.module == "spectest" && import.kind == lift::ItemKind::Function;
    });
    if (type != "module" || !stands_alone || calls.empty()) continue;
    EXPECT_EQ(refusal_of([&] { SpecModule(module, calls).run(engine, counts); }), "")
        << commands[i];
  }
}

TEST(WasmSpec, PassesEveryWayOfRunning) {
  if (!read_shared("corpus/wasm-spec/LICENSE")) GTEST_SKIP() << "../shared has no test suite";
  std::map<std::string, int> counts;
  with_remote_guest(Engine::Node, 600, [&](RemoteGuest& engine) {
    for (const std::string& path : list_files(source_path("../shared/corpus/wasm-spec"))) {
      SCOPED_TRACE(path);
      const ScratchFolder folder;
      const ProcessRequest convert{{"wast2json", path, "-o", folder.path("script.json")}};
      if (path.ends_with(".wast") && run_process(convert).status == 0) {
        run_script(folder, engine, counts);
      }
    }
  });
  for (const auto& [way, count] : counts) fmt::print("{}: {}\n", way, count);
  EXPECT_GT(counts["reader"], 3000);
  for (const char* way : {"interpreter", "evaluator", "round trip", "residual"}) {
    EXPECT_GT(counts[way], 15'000) << way;
  }
}

}  // namespace
}  // namespace stagecraft::testing
