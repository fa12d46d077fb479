#include "audit/wasm_check.h"

#include <fmt/core.h>

#include <algorithm>

#include "artifacts/json.h"
#include "audit/samples.h"

namespace stagecraft {
namespace {

constexpr unsigned kModuleCheckSeconds = 600;
/// LLVM lets a function that calls no other use this much below the stack pointer.
constexpr Bits kRedZone = 128;

lift::Argument sample_argument(lift::ValueType type, bool may_point, std::mt19937_64& random) {
  using enum lift::ValueType;
  if (type == I32 && may_point && random() % 3 == 0) {
    Bytes bytes(256);
    for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(random() >> (random() % 64));
    return {lift::Argument::Kind::Buffer, 0, bytes};
  }
  const Value value = sample_value({}, type == I32 ? kI32 : type == I64 ? kI64 : kF64, random);
  const Bits narrow = type == F32 ? std::bit_cast<std::uint32_t>(static_cast<float>(value.as_f64()))
                                  : value.bits() & UINT32_MAX;
  return {lift::Argument::Kind::Number, type == I32 || type == F32 ? narrow : value.bits()};
}

class WasmChecker {
 public:
  /// A null `residual` is left out.
  WasmChecker(const WasmInput& input, const Program* residual, const lift::Module& output,
              const CheckSettings& settings)
      : input_(input), residual_(residual), settings_(settings), output_(output) {
    if (const auto pointer = input_.module.stack_pointer) {
      const lift::Preparation& prepared = input_.preparation;
      stack_top_ = input_.module.globals[*pointer].initial.value_or(lift::Initializer{}).bits;
      if (prepared.snapshot) stack_top_ = prepared.snapshot->globals[*pointer].bits;
      if (prepared.static_bytes && prepared.static_bytes->pages == 0) {
        stack_top_ = prepared.static_bytes->address;
      }
    }
  }

  WasmCheckResult run(const WasmCase& given, RemoteGuest* engine) {
    for (const WasmCall& call : given.calls) {
      const std::uint32_t function = require_export(output_, call.name);
      if (output_.type_of(function) == export_type(input_, call.name)) continue;
      refuse("InconsistentBundle", "an export of the module has another type than in the input");
    }
    if (engine != nullptr) engine->load(output_);
    WasmCheckResult result;
    std::mt19937_64 random(settings_.seed);
    for (std::uint64_t left = settings_.cases; left > 0 && !result.first; --left) {
      try_case(sample_case(given, random), engine, result);
    }
    return result;
  }

 private:
  using Runs = std::vector<std::pair<std::string, WasmObservation>>;

  WasmCase sample_case(WasmCase given, std::mt19937_64& random) const {
    const auto& memory = input_.module.memory;
    const bool may_point = host_can_reach_memory(input_.module) && memory &&
                           memory->limits.maximum != memory->limits.initial;
    for (WasmCall& call : given.calls) {
      const std::vector<lift::ValueType> types = export_type(input_, call.name).parameters;
      while (call.arguments.size() < types.size()) {
        call.arguments.push_back(sample_argument(types[call.arguments.size()], may_point, random));
      }
    }
    if (settings_.cases == 1) return given;
    given.replies.resize(input_.module.imports.empty() ? 0 : random() % 16);
    for (std::int64_t& reply : given.replies) reply = static_cast<std::int64_t>(random() % 128);
    given.input.assign(given.replies.begin(), given.replies.end());
    return given;
  }

  /// A wild pointer may write what was promised to be constant, and then anything may follow.
  bool keeps_promises(const WasmObservation& original) const {
    const auto& constants = input_.preparation.requests.constants;
    // A guest may free its bytecode once it has no more use for it.
    if (!original.memory || input_.preparation.snapshot) return true;
    return std::ranges::all_of(constants, [&](const auto& constant) {
      return std::equal(constant.bytes.begin(), constant.bytes.end(),
                        original.memory->begin() + constant.address);
    });
  }

  void try_case(const WasmCase& given, RemoteGuest* engine, WasmCheckResult& result) const {
    Runs runs{{"source", run_original(input_, given)}};
    const bool is_comparable = keeps_promises(runs[0].second);
    if (is_comparable && residual_ != nullptr) {
      runs.emplace_back("residual", run_lifted(input_, *residual_, given));
    }
    // A specialized function need not write back all that the interpreter keeps in memory.
    if (input_.preparation.snapshot) runs[0].second.memory.reset();
    const auto is_open = [](const auto& run) { return !run.second.is_conclusive(); };
    // An engine has no limit on steps.
    if (engine != nullptr && is_comparable && !std::ranges::all_of(runs, is_open)) {
      runs.emplace_back("module", run_linked(*engine, output_, given));
    }
    std::erase_if(runs, is_open);
    hide_stack(runs);
    for (std::size_t i = 1; i < runs.size(); ++i) {
      const auto [left, right] = difference(runs[i - 1].second, runs[i].second);
      if (left == right) continue;
      result.first = {given, {{runs[i - 1].first, left}, {runs[i].first, right}}};
      return;
    }
    ++(runs.size() == (engine != nullptr ? 3 : 2) ? result.agreed : result.inconclusive);
  }

  /// Frames that become variables move the others, so neither contents nor addresses count there.
  void hide_stack(Runs& runs) const {
    Bits low = stack_top_;
    for (const auto& run : runs) low = std::min(low, run.second.lowest_stack_pointer);
    low -= std::min(low, kRedZone);
    for (auto& [name, seen] : runs) {
      if (seen.memory && stack_top_ <= seen.memory->size()) {
        std::ranges::fill(std::span(*seen.memory).subspan(low, stack_top_ - low), 0);
      }
      for (WasmHostCall& call : seen.host_calls) {
        for (lift::Slot& argument : call.arguments) {
          if (argument.low >= low && argument.low < stack_top_) argument = {low};
        }
      }
    }
  }

  /// The first thing in which they differ, as each has it.
  static std::pair<std::string, std::string> difference(const WasmObservation& left,
                                                        const WasmObservation& right) {
    const auto in_lists = [](const auto& ours, const auto& theirs, const auto& show) {
      std::pair<std::string, std::string> texts;
      for (std::size_t i = 0; i < std::max(ours.size(), theirs.size()); ++i) {
        texts = {i < ours.size() ? show(ours[i], i) : "no more",
                 i < theirs.size() ? show(theirs[i], i) : "no more"};
        if (texts.first != texts.second) break;
      }
      return texts;
    };
    auto texts = in_lists(left.host_calls, right.host_calls, [](const auto& call, std::size_t i) {
      return fmt::format("host call {} is {}", i, call.text());
    });
    if (texts.first != texts.second) return texts;
    if (left.output != right.output) {
      const auto at = std::ranges::mismatch(left.output, right.output).in1 - left.output.begin();
      const auto show = [&](const std::string& output) {
        return fmt::format("output from byte {} is {}", at, Json(output.substr(at, 40)).text());
      };
      return {show(left.output), show(right.output)};
    }
    texts = in_lists(left.endings, right.endings, [](const auto& one, auto) { return one.text(); });
    if (texts.first != texts.second || !left.memory || !right.memory) return texts;
    const auto at = static_cast<std::size_t>(
        std::ranges::mismatch(*left.memory, *right.memory).in1 - left.memory->begin());
    const auto show = [&](const Bytes& memory) {
      return at < memory.size() ? fmt::format("memory at {:#x} is {}", at, memory[at])
                                : fmt::format("memory ends at {:#x}", at);
    };
    return {show(*left.memory), show(*right.memory)};
  }

  const WasmInput& input_;
  const Program* residual_;
  const CheckSettings& settings_;
  const lift::Module& output_;
  Bits stack_top_ = 0;
};

}  // namespace

WasmCheckResult check_wasm_bundle(const Input& input, const WasmCase& given,
                                  const CheckSettings& settings) {
  const ByteSpan module = input.stages.back().module;
  const lift::Module output = lift::read_module({module.begin(), module.end()});
  WasmChecker checker(*input.wasm, &input.program(), output, settings);
  if (!settings.engine) return checker.run(given, nullptr);
  WasmCheckResult result;
  with_remote_guest(*settings.engine, kModuleCheckSeconds,
                    [&](RemoteGuest& engine) { result = checker.run(given, &engine); });
  return result;
}

std::optional<WasmDisagreement> compare_wasm_module(const Input& input, const lift::Module& output,
                                                    const WasmCase& given,
                                                    const CheckSettings& settings,
                                                    unsigned seconds) {
  WasmChecker checker(*input.wasm, nullptr, output, settings);
  WasmCheckResult result;
  with_remote_guest(*settings.engine, seconds,
                    [&](RemoteGuest& engine) { result = checker.run(given, &engine); });
  return result.first;
}

}  // namespace stagecraft
