#include "driver/wasm_run.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "core/text.h"
#include "lift/intrinsics.h"
#include "lift/run/lifted_instance.h"
#include "lift/run/wasi.h"

namespace stagecraft {
namespace {

using Ending = WasmEnding::Kind;

constexpr std::size_t kMostWasmHostCalls = std::size_t{1} << 22;

/// Plays the host of one case, and makes its calls.
class CaseRunner {
 public:
  CaseRunner(const lift::Module& module, const WasmCase& given)
      : module_(module), case_(given), world_(given.world), wasi_(world_, given.input) {
    if (!world_.print) world_.print = [this](Bits, std::string_view text) { seen.output += text; };
  }

  lift::Guest::Host host() {
    return [this](lift::Guest& guest, std::uint32_t function, const lift::SlotList& arguments) {
      return play(guest, function, arguments);
    };
  }

  /// Gives whether there can be another call.
  bool observe(const std::function<std::vector<std::string>()>& work) {
    WasmEnding& ending = seen.endings.emplace_back();
    try {
      ending.values = work();
    } catch (const lift::Exited& exit) {
      ending = {Ending::Exited, {std::to_string(exit.status)}};
    } catch (const lift::Trap& trap) {
      ending = {Ending::Trapped, {}, trap.what()};
    } catch (const lift::Thrown&) {
      ending = {Ending::Raised};
    } catch (const lift::Exhaustion& exhaustion) {
      ending = {Ending::Exhausted, {}, exhaustion.what()};
    }
    return ending.kind != Ending::Exited && ending.kind != Ending::Exhausted;
  }

  /// Gives whether `start` has returned.
  bool begin(const std::function<void()>& start) {
    observe([&] { return start(), std::vector<std::string>(); });
    if (seen.endings.back().kind != Ending::Returned) return false;
    seen.endings.clear();
    return true;
  }

  /// `find` gives an export's function in `module`.
  void call_all(lift::Guest& guest, const lift::Module& module,
                const std::function<std::uint32_t(const std::string&)>& find) {
    for (const WasmCall& call : case_.calls) {
      const std::uint32_t function = find(call.name);
      const bool goes_on = observe([&] {
        lift::SlotList arguments;
        for (const lift::Argument& each : call.arguments) arguments.push_back({pass(guest, each)});
        std::vector<std::string> texts;
        for (const lift::Slot result : guest.call(function, arguments)) {
          texts.push_back(
              wasm_number_text(module.type_of(function).results[texts.size()], result.low));
        }
        return texts;
      });
      if (!goes_on) break;
    }
  }

  WasmObservation seen;

 private:
  Bits pass(lift::Guest& guest, const lift::Argument& argument) const {
    if (argument.kind != lift::Argument::Kind::Buffer) return argument.bits;
    if (!host_can_reach_memory(module_)) throw lift::Exhaustion("the memory is not exported");
    const Bits first = guest.grow_memory(argument.bytes.size() / lift::kPageSize + 1);
    if (first == UINT32_MAX) throw lift::Exhaustion("the memory cannot grow to hold an argument");
    guest.write(first * lift::kPageSize, argument.bytes);
    return first * lift::kPageSize;
  }

  static lift::Slot reply_as(lift::ValueType type, std::int64_t reply) {
    using enum lift::ValueType;
    if (type == F32) return {std::bit_cast<std::uint32_t>(static_cast<float>(reply))};
    if (type == F64) return {std::bit_cast<Bits>(static_cast<double>(reply))};
    return {static_cast<Bits>(reply) & (type == I32 ? UINT32_MAX : type == I64 ? UINT64_MAX : 0)};
  }

  std::optional<lift::SlotList> play(lift::Guest& guest, std::uint32_t function,
                                     const lift::SlotList& arguments) {
    const lift::WasmImport& import = *module_.import_of(function);
    const lift::FunctionType& type = module_.type_of(function);
    if (is_intrinsic(import)) return std::nullopt;
    if (seen.host_calls.size() == kMostWasmHostCalls) throw lift::Exhaustion("too many host calls");
    if (is_wasi(import, type)) {
      if (!case_.world.print) seen.host_calls.push_back({import.field});
      return lift::SlotList(type.results.size(), {wasi_.call(guest, import.field, arguments)});
    }
    const bool reads = import.field == "getchar";
    if (import.field == "putchar" && arguments.size() == 1) {
      world_.print(1, std::string(1, static_cast<char>(arguments[0].low)));
    } else if (!reads) {
      seen.host_calls.push_back({import.field, type.parameters, arguments});
    }
    lift::SlotList results;
    for (const lift::ValueType result : type.results) {
      const auto next = [](const auto& list, std::size_t& used) {
        return used < list.size() ? std::int64_t{list[used++]} : -1;
      };
      results.push_back(
          reply_as(result, reads ? next(case_.input, read_) : next(case_.replies, replied_)));
    }
    return results;
  }

  const lift::Module& module_;
  const WasmCase& case_;
  lift::StartUp world_;
  lift::Wasi wasi_;
  std::size_t read_ = 0;
  std::size_t replied_ = 0;
};

/// The name that an export of the output has in the input.
std::string name_in_input(const WasmInput& input, const std::string& name) {
  const auto& snapshot = input.preparation.snapshot;
  const bool resumes = snapshot && !snapshot->finished_exports.empty() &&
                       input.module.find_export("wizer.resume", lift::ItemKind::Function);
  return resumes && name == "_start" ? "wizer.resume" : name;
}

void initialize_reactor(lift::Guest& guest, const lift::Module& module) {
  const auto function = module.find_export("_initialize", lift::ItemKind::Function);
  if (function && module.type_of(*function) == lift::FunctionType{}) guest.call(*function, {});
}

WasmObservation interpret(const WasmInput& input, const Program* program, const WasmCase& given) {
  const auto& snapshot = input.preparation.snapshot;
  CaseRunner runner(input.module, given);
  std::unique_ptr<lift::LiftedInstance> lifted;
  const bool has_begun = runner.begin([&] {
    lifted = std::make_unique<lift::LiftedInstance>(input.module, input.preparation, program,
                                                    runner.host());
    lifted->instance().steps_left = given.steps;
    if (input.module.start && !snapshot) lifted->instance().call(*input.module.start, {});
    if (snapshot && !snapshot->finished_exports.empty()) return;
    initialize_reactor(lifted->instance(), input.module);
  });
  if (!has_begun) return std::move(runner.seen);
  runner.call_all(lifted->instance(), lifted->module(), [&](const std::string& name) {
    return require_export(lifted->module(), name_in_input(input, name));
  });
  runner.seen.memory = std::move(lifted->instance().memory);
  runner.seen.lowest_stack_pointer = lifted->instance().lowest_stack_pointer;
  return std::move(runner.seen);
}

}  // namespace

std::string WasmEnding::text() const {
  constexpr std::array<std::string_view, 5> kWords{"returned", "exited", "trapped", "raised",
                                                   "exhausted"};
  std::string text(kWords[static_cast<std::size_t>(kind)]);
  for (const std::string& value : values) text += " " + value;
  return text;
}

std::optional<Diagnostic> WasmEnding::failure() const {
  if (kind == Ending::Trapped) return {{"UncaughtError", "the module traps: " + cause}};
  if (kind == Ending::Raised) return {{"UncaughtError", "the module throws an exception"}};
  if (kind == Ending::Exhausted) return {{"Exhausted", "the run cannot go on: " + cause}};
  if (kind == Ending::Returned || values[0] == "0") return std::nullopt;
  return {{"UncaughtError", "the module exits with status " + values[0]}};
}

std::string WasmHostCall::text() const {
  std::vector<std::string> texts;
  for (const lift::Slot argument : arguments) {
    const lift::ValueType type = types[texts.size()];
    texts.push_back(wasm_number_text(type, argument.low));
  }
  return fmt::format("{}({})", printable_name(name), fmt::join(texts, ","));
}

lift::FunctionType export_type(const WasmInput& input, const std::string& name) {
  const WasmRecipe& recipe = input.recipe;
  const bool is_new = !name.empty() && name == recipe.export_name;
  lift::FunctionType type = input.module.type_of(
      require_export(input.module, is_new ? recipe.entry : name_in_input(input, name)));
  for (std::size_t i = is_new ? recipe.arguments.size() : 0; i-- > 0;) {
    if (recipe.arguments[i].kind == lift::Argument::Kind::Dynamic) continue;
    type.parameters.erase(type.parameters.begin() + static_cast<std::ptrdiff_t>(i));
  }
  if (!std::ranges::all_of(type.parameters, lift::is_number) ||
      !std::ranges::all_of(type.results, lift::is_number)) {
    refuse("NotRunnable", printable_name(name) + " takes or gives a vector or a reference", {},
           "call it from a host of your own");
  }
  return type;
}

std::string default_export(const WasmInput& input) {
  if (!input.recipe.export_name.empty()) return input.recipe.export_name;
  const std::string start = name_in_input(input, "_start");
  return input.module.find_export(start, lift::ItemKind::Function) ? "_start" : "main";
}

std::vector<WasmCall> read_wasm_calls(const WasmInput& input, std::vector<std::string> calls,
                                      const std::vector<std::string>& arguments) {
  if (calls.empty()) calls = {default_export(input)};
  std::vector<WasmCall> result;
  for (const std::string& text : calls) {
    const std::size_t open = text.ends_with(')') ? text.rfind('(') : text.npos;
    WasmCall& call = result.emplace_back(WasmCall{text.substr(0, open)});
    std::vector<std::string> texts = open == text.npos ? arguments : std::vector<std::string>();
    if (open != text.npos && open + 2 < text.size()) {
      boost::split(texts, text.substr(open + 1, text.size() - open - 2), boost::is_any_of(","));
      for (std::string& each : texts) boost::trim(each, std::locale::classic());
    }
    const std::vector<lift::ValueType> types = export_type(input, call.name).parameters;
    if (texts.size() != types.size()) {
      refuse("WrongArgumentCount",
             fmt::format("{} takes {} arguments ({}), but is given {}", printable_name(call.name),
                         types.size(), comma_list(types, lift::type_name), texts.size()),
             {}, "give one --arg for each, in order");
    }
    for (std::size_t i = 0; i < types.size(); ++i) {
      const bool is_file = texts[i].starts_with('@');
      const StaticValue given{"", texts[i].substr(is_file ? 1 : 0),
                              is_file ? StaticValue::Form::File : StaticValue::Form::Literal};
      call.arguments.push_back(read_wasm_argument(given, types[i], fmt::format("argument {}", i)));
    }
  }
  return result;
}

WasmObservation run_original(const WasmInput& input, const WasmCase& given) {
  return interpret(input, nullptr, given);
}

WasmObservation run_lifted(const WasmInput& input, const Program& program, const WasmCase& given) {
  return interpret(input, &program, given);
}

WasmObservation run_linked(RemoteGuest& guest, const lift::Module& output, const WasmCase& given) {
  CaseRunner runner(output, given);
  const bool has_begun = runner.begin([&] {
    guest.instantiate(runner.host());
    initialize_reactor(guest, output);
  });
  if (!has_begun) return std::move(runner.seen);
  runner.call_all(guest, output, [&](const auto& name) { return require_export(output, name); });
  if (host_can_reach_memory(output) && !given.world.print) {
    runner.seen.memory = guest.read(0, guest.grow_memory(0) * lift::kPageSize);
  }
  return std::move(runner.seen);
}

}  // namespace stagecraft
