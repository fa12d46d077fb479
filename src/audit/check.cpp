#include "audit/check.h"

#include <algorithm>
#include <set>

#include "audit/samples.h"
#include "corevm/image.h"
#include "corevm/machine.h"
#include "driver/pipeline.h"
#include "driver/request.h"

namespace stagecraft {
namespace {

constexpr unsigned kEngineSeconds = 120;
constexpr int kMostShrinkingRounds = 200;
constexpr std::size_t kCallsPerProcess = 1000;

/// The outcomes of one call. A run that met a resource limit says nothing, and is left out.
struct Trial {
  std::optional<Outcome> reference{};
  std::optional<Outcome> source{};
  std::optional<Outcome> residual{};
  std::optional<Outcome> module{};

  bool disagrees() const {
    const Outcome* first = nullptr;
    for (const std::optional<Outcome>* each : {&reference, &source, &residual, &module}) {
      if (!*each) continue;
      if (first == nullptr) first = &**each;
      if (!same_outcome(*first, **each)) return true;
    }
    return false;
  }
};

std::optional<Outcome> if_conclusive(Outcome outcome) {
  return outcome.inconclusive() ? std::nullopt : std::optional(std::move(outcome));
}

/// Whether a value of the one type can be read as one of the other. Names do not count.
bool same_shape(const TypeTable& ours, TypeId our_type, const TypeTable& theirs,
                TypeId their_type) {
  std::set<std::pair<TypeId, TypeId>> seen;
  for (std::vector pending{std::pair(our_type, their_type)}; !pending.empty();) {
    const auto [left, right] = pending.back();
    pending.pop_back();
    if (!seen.emplace(left, right).second) continue;
    const Type& type = ours[left];
    if (type.kind != theirs[right].kind ||
        type.constructors.size() != theirs[right].constructors.size()) {
      return false;
    }
    if (type.kind == TypeKind::Array) pending.emplace_back(type.element, theirs[right].element);
    const std::size_t cases = type.kind == TypeKind::Tuple ? 1 : type.constructors.size();
    for (std::uint32_t tag = 0; tag < cases; ++tag) {
      const std::vector<Field>& our_fields = ours.fields(left, tag);
      const std::vector<Field>& their_fields = theirs.fields(right, tag);
      if (our_fields.size() != their_fields.size()) return false;
      for (std::size_t i = 0; i < our_fields.size(); ++i) {
        pending.emplace_back(our_fields[i].type, their_fields[i].type);
      }
    }
  }
  return true;
}

/// Whether `residual` takes just the parameters of `source` that `slots` leaves open.
bool takes_open_parameters(const Program& residual, const Program& source, const Slots& slots) {
  const std::size_t count = entry_of(residual).parameters().size();
  std::size_t next = 0;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (slots[i]) continue;
    if (next == count) return false;
    const TypeId taken = parameter_type(residual, next++);
    if (!same_shape(source.types, parameter_type(source, i), residual.types, taken)) return false;
  }
  return next == count;
}

bool takes_image_and_arguments(const Program& source, const Slots& slots,
                               const corevm::Bytecode& bytecode) {
  TypeTable types;
  bool fits = slots.size() == 1 + bytecode.arguments.size() && slots[0].has_value();
  for (std::size_t i = 1; fits && i < slots.size(); ++i) {
    const TypeId argument = corevm::core_type(types, bytecode.arguments[i - 1]);
    fits = !slots[i] && same_shape(types, argument, source.types, parameter_type(source, i));
  }
  return fits;
}

[[noreturn]] void refuse_inconsistent(const char* message) {
  refuse("InconsistentBundle", message, {}, "`specialize audit` names the broken link");
}

class Checker {
 public:
  Checker(const Input& input, const CheckSettings& settings)
      : last_(input.stages.back()), residual_(input.program()), settings_(settings) {
    for (const Bundle& stage : input.stages) {
      const Input* other = stages_.empty() ? settings.source : nullptr;
      Program source = other != nullptr ? other->program() : restore_program(stage.source);
      Slots slots = restore_request(stage, source).slots;
      for (std::size_t i = 0; other != nullptr && i < slots.size(); ++i) {
        if (other->bound[i]) slots[i] = other->bound[i];
      }
      stages_.push_back({std::move(source), std::move(slots)});
    }
    // Anyone can seal a bundle, so its parts need not fit together.
    for (std::size_t i = 0; i < stages_.size(); ++i) {
      const Program& next = i + 1 < stages_.size() ? stages_[i + 1].source : residual_;
      if (!takes_open_parameters(next, stages_[i].source, stages_[i].slots)) {
        refuse_inconsistent("the residual does not take the source's dynamic parameters");
      }
    }
    if (const auto& binding = input.stages.front().binding) {
      bytecode_ = load_bytecode({}, binding->program);
      if (!takes_image_and_arguments(stages_[0].source, stages_[0].slots, *bytecode_)) {
        refuse_inconsistent("the source does not take the CoreVM0 program's image and arguments");
      }
    }
  }

  CheckResult run() {
    CheckResult result;
    std::mt19937_64 random(settings_.seed);
    for (std::uint64_t left = settings_.arguments ? 1 : settings_.cases; left > 0;) {
      std::vector<EngineCall> calls;
      for (; left > 0 && calls.size() < kCallsPerProcess; --left)
        calls.push_back(next_call(random));
      const std::vector<Trial> trials = try_calls(calls);
      for (std::size_t i = 0; i < trials.size(); ++i) {
        if (trials[i].disagrees()) {
          result.smallest = shrink(calls[i], trials[i]);
          return result;
        }
        ++(is_complete(trials[i]) ? result.agreed : result.inconclusive);
      }
    }
    return result;
  }

 private:
  struct Stage {
    Program source;
    Slots slots;
  };

  bool is_complete(const Trial& trial) const {
    return (trial.source || trial.reference) && trial.residual &&
           (trial.module || !settings_.engine);
  }

  EngineCall next_call(std::mt19937_64& random) const {
    if (settings_.arguments) return {*settings_.arguments, settings_.host};
    EngineCall call;
    for (std::size_t i = 0; i < entry_of(residual_).parameters().size(); ++i) {
      call.arguments.push_back(sample_value(residual_.types, parameter_type(residual_, i), random));
    }
    call.host.replies.resize(residual_.imports.empty() ? 0 : random() % 16);
    for (std::int64_t& reply : call.host.replies) reply = static_cast<std::int64_t>(random() % 128);
    return call;
  }

  Trial evaluate_call(const EngineCall& call) const {
    std::vector<Value> values = call.arguments;
    for (auto stage = stages_.rbegin(); stage != stages_.rend(); ++stage) {
      values = fill_slots(stage->source, stage->slots, values);
    }
    const EvaluationLimits limits{.steps = settings_.steps};
    Trial trial{.source = if_conclusive(evaluate(stages_[0].source, values, limits, call.host)),
                .residual = if_conclusive(evaluate(residual_, call.arguments, limits, call.host))};
    if (bytecode_) {
      const std::vector<Value> after_image(values.begin() + 1, values.end());
      trial.reference = if_conclusive(corevm::execute(*bytecode_, after_image, settings_.steps));
    }
    return trial;
  }

  /// The module has no step limit, so it gets only the calls on which the residual ends.
  std::vector<Trial> try_calls(const std::vector<EngineCall>& calls) const {
    std::vector<Trial> trials;
    std::vector<EngineJob> jobs{{&residual_, {last_.module.begin(), last_.module.end()}}};
    for (const EngineCall& call : calls) {
      trials.push_back(evaluate_call(call));
      if (trials.back().residual) jobs[0].calls.push_back(call);
    }
    if (!settings_.engine || jobs[0].calls.empty()) return trials;
    std::vector<Outcome> outcomes = run_on_engine(*settings_.engine, jobs, kEngineSeconds)[0];
    auto outcome = outcomes.begin();
    for (Trial& trial : trials) {
      if (!trial.residual) continue;
      // Without Wasm exceptions a module tells which error it met, but not the payload.
      if (!last_.options.exceptions) outcome->payload = trial.residual->payload;
      trial.module = if_conclusive(std::move(*outcome++));
    }
    return trials;
  }

  std::vector<EngineCall> simpler_calls(const EngineCall& call) const {
    std::vector<EngineCall> simpler;
    const std::size_t replies = call.host.replies.size();
    for (std::size_t cut = replies; cut != 0; cut /= 2) {
      simpler.emplace_back(call).host.replies.resize(replies - cut);
    }
    for (std::size_t i = 0; i < call.arguments.size(); ++i) {
      for (const Value& value : simpler_values(residual_.types, call.arguments[i])) {
        simpler.emplace_back(call).arguments[i] = value;
      }
    }
    return simpler;
  }

  Disagreement shrink(EngineCall call, Trial trial) const {
    for (int round = 0; round < kMostShrinkingRounds; ++round) {
      const std::vector<EngineCall> calls = simpler_calls(call);
      const std::vector<Trial> trials = try_calls(calls);
      const auto found = std::ranges::find_if(trials, &Trial::disagrees);
      if (found == trials.end()) break;
      call = calls[found - trials.begin()];
      trial = *found;
    }
    Disagreement smallest{std::move(call)};
    const auto add = [&](const char* name, const Program& program, const auto& outcome) {
      if (outcome) smallest.outcomes.emplace_back(name, print_outcome(program, *outcome));
    };
    add("reference", stages_[0].source, trial.reference);
    add("source", stages_[0].source, trial.source);
    add("residual", residual_, trial.residual);
    add("module", residual_, trial.module);
    return smallest;
  }

  const Bundle& last_;
  const Program& residual_;
  const CheckSettings& settings_;
  std::vector<Stage> stages_;
  std::optional<corevm::Bytecode> bytecode_;
};

}  // namespace

Engine default_engine(const Bundle& bundle) {
  // Node has Wasm exceptions only in its latest versions, so for those it is the last choice.
  std::vector<Engine> engines{Engine::Deno, Engine::Bun, Engine::Wasmtime};
  engines.insert(bundle.options.exceptions ? engines.end() : engines.begin(), Engine::Node);
  const auto found = std::ranges::find_if(engines, is_installed);
  if (found == engines.end()) {
    refuse("EngineMissing", "no Wasm engine is installed to run the module", {},
           "install Node, Deno or Bun, or pass --engine eval to compare only source and residual");
  }
  return *found;
}

CheckResult check_bundle(const Input& input, const CheckSettings& settings) {
  return Checker(input, settings).run();
}

}  // namespace stagecraft
