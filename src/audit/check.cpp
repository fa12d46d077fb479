#include "audit/check.h"

#include <algorithm>
#include <set>

#include "audit/samples.h"
#include "core/analysis.h"
#include "core/state.h"
#include "corevm/image.h"
#include "corevm/machine.h"
#include "driver/pipeline.h"
#include "driver/request.h"
#include "driver/run.h"
#include "lift/constants.h"

namespace stagecraft {
namespace {

constexpr unsigned kEngineSeconds = 120;
constexpr int kMostShrinkingRounds = 200;
constexpr std::size_t kCallsPerProcess = 1000;
/// Every outcome holds a copy of the state, so a large one gets fewer calls at a time.
constexpr std::size_t kStateBytesPerProcess = std::size_t{32} << 20, kFewestCallsPerProcess = 4;

/// Calls in order, on one instance.
using Session = std::vector<EngineCall>;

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
  const std::vector<Export> ours = entries_of(residual), theirs = entries_of(source);
  if (ours.size() != theirs.size()) return false;
  for (std::size_t entry = 1; entry < ours.size(); ++entry) {
    const auto before = std::span(slots).first(first_slot(source, entry));
    const std::size_t open = std::ranges::count(before, false, &std::optional<Value>::has_value);
    if (open != first_slot(residual, entry)) return false;
  }
  const std::size_t count = slot_parameters(residual).size();
  std::size_t next = 0;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (slots[i]) continue;
    if (next == count) return false;
    const TypeId taken = parameter_type(residual, next++);
    if (!same_shape(source.types, parameter_type(source, i), residual.types, taken)) return false;
  }
  return next == count;
}

bool has_same_state(const Program& residual, const Program& source) {
  return std::ranges::equal(residual.state, source.state, [&](const auto& one, const auto& other) {
    return same_shape(residual.types, one.initial.type(), source.types, other.initial.type());
  });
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
      if (!has_same_state(next, stages_[i].source))
        refuse_inconsistent("the residual does not have the source's state");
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
    for (std::uint64_t left = settings_.calls.empty() ? settings_.cases : 1; left > 0;) {
      Session calls = settings_.calls;
      if (!calls.empty()) left = 0;
      for (; left > 0 && calls.size() < calls_per_process_; --left)
        calls.push_back(next_call(random));
      const std::vector<Trial> trials = try_sessions({calls})[0];
      for (std::size_t i = 0; i < trials.size(); ++i) {
        if (trials[i].disagrees()) {
          calls.resize(i + 1);
          if (residual_.state.empty()) calls.erase(calls.begin(), calls.end() - 1);
          result.smallest = shrink(std::move(calls), trials[i]);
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
    EngineCall call{.entry = entries_.size() == 1 ? 0 : random() % entries_.size()};
    for (const TypeId type : parameter_types(residual_.functions[entries_[call.entry].function]))
      call.arguments.push_back(sample_value(residual_.types, type, random));
    call.host.replies.resize(residual_.imports.empty() ? 0 : random() % 16);
    for (std::int64_t& reply : call.host.replies) reply = static_cast<std::int64_t>(random() % 128);
    return call;
  }

  Trial evaluate_call(const EngineCall& call, const std::vector<Value>& state) const {
    std::vector<Value> values = call.arguments;
    for (auto stage = stages_.rbegin(); stage != stages_.rend(); ++stage) {
      values = fill_slots(stage->source, call.entry, stage->slots, values);
    }
    const auto run_in = [&](const Program& program, const std::vector<Value>& arguments) {
      std::vector<Value> own;
      for (const Value& variable : state)
        own.push_back(retype(variable, program.types, program.state[own.size()].initial.type()));
      return if_conclusive(evaluate(program, entries_of(program)[call.entry].function, arguments,
                                    {.steps = settings_.steps}, call.host, {}, own));
    };
    Trial trial{.source = run_in(stages_[0].source, values),
                .residual = run_in(residual_, call.arguments)};
    if (bytecode_) {
      const std::vector<Value> after_image(values.begin() + 1, values.end());
      trial.reference = if_conclusive(corevm::execute(*bytecode_, after_image, settings_.steps));
    }
    return trial;
  }

  /// The module has no step limit, so it gets only the calls on which the residual ends. The others
  /// leave the state as it was.
  std::vector<std::vector<Trial>> try_sessions(const std::vector<Session>& sessions) const {
    std::vector<std::vector<Trial>> trials;
    std::vector<EngineJob> jobs;
    std::vector<std::vector<Trial*>> awaiting;
    for (const Session& session : sessions) {
      if (jobs.empty() || !residual_.state.empty()) {
        jobs.push_back({&residual_, code_});
        awaiting.emplace_back();
      }
      trials.emplace_back().reserve(session.size());
      std::vector<Value> state;
      for (const EngineCall& call : session) {
        Trial& trial = trials.back().emplace_back(evaluate_call(call, state));
        if (!trial.residual) continue;
        state = trial.residual->state;
        jobs.back().calls.push_back(call);
        awaiting.back().push_back(&trial);
      }
    }
    if (!settings_.engine || std::ranges::all_of(awaiting, &std::vector<Trial*>::empty))
      return trials;
    auto outcomes = run_on_engine(*settings_.engine, jobs, kEngineSeconds);
    for (std::size_t job = 0; job < jobs.size(); ++job) record_module(awaiting[job], outcomes[job]);
    return trials;
  }

  void record_module(const std::vector<Trial*>& trials, std::vector<Outcome>& outcomes) const {
    for (std::size_t at = 0; at < trials.size(); ++at) {
      // Without Wasm exceptions, a module of an early emitter tells its error but not the payload.
      if (outcomes[at].payload.empty()) outcomes[at].payload = trials[at]->residual->payload;
      trials[at]->module = if_conclusive(std::move(outcomes[at]));
      if (!trials[at]->module && !residual_.state.empty()) return;
    }
  }

  std::vector<Session> simpler_sessions(const Session& session) const {
    std::vector<Session> simpler;
    for (std::size_t run = session.size() - 1; run != 0; run /= 2) {
      for (std::size_t start = 0; start + run < session.size(); start += run) {
        if (simpler.size() * session.size() > calls_per_process_) break;
        Session& kept = simpler.emplace_back(session);
        kept.erase(kept.begin() + start, kept.begin() + start + run);
      }
    }
    const EngineCall& call = session.back();
    const std::size_t replies = call.host.replies.size();
    for (std::size_t cut = replies; cut != 0; cut /= 2) {
      simpler.emplace_back(session).back().host.replies.resize(replies - cut);
    }
    for (std::size_t i = 0; i < call.arguments.size(); ++i) {
      for (const Value& value : simpler_values(residual_.types, call.arguments[i])) {
        if (!residual_.state.empty() && simpler.size() * session.size() > calls_per_process_) break;
        simpler.emplace_back(session).back().arguments[i] = value;
      }
    }
    return simpler;
  }

  Disagreement shrink(Session session, Trial trial) const {
    for (int round = 0; round < kMostShrinkingRounds; ++round) {
      const std::vector<Session> sessions = simpler_sessions(session);
      const std::vector<std::vector<Trial>> trials = try_sessions(sessions);
      const auto found =
          std::ranges::find_if(trials, [](const auto& each) { return each.back().disagrees(); });
      if (found == trials.end()) break;
      session = sessions[found - trials.begin()];
      trial = found->back();
    }
    Disagreement smallest{session.back(), {session.begin(), session.end() - 1}};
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
  Bytes code_ = settings_.engine == Engine::Cc ? emit_runnable(residual_, last_.options, Engine::Cc)
                                               : Bytes(last_.module.begin(), last_.module.end());
  std::vector<Export> entries_ = entries_of(residual_);
  std::size_t calls_per_process_ =
      std::clamp(kStateBytesPerProcess / (std::size_t{1} + lay_out_state(residual_).bytes),
                 kFewestCallsPerProcess, kCallsPerProcess);
  std::vector<Stage> stages_;
  std::optional<corevm::Bytecode> bytecode_;
};

}  // namespace

Engine default_engine(const Bundle& bundle) {
  // Node has Wasm exceptions only in its latest versions, so for those it is the last choice.
  std::vector<Engine> engines{Engine::Deno, Engine::Bun, Engine::Wasmtime};
  const bool has_exceptions =
      bundle.options.exceptions ||
      (!bundle.wasm_module.empty() &&
       lift::has_instruction(
           lift::read_module({bundle.module.begin(), bundle.module.end()}),
           [](const auto& next) { return next.opcode == lift::Opcode::TryTable; }));
  engines.insert(has_exceptions ? engines.end() : engines.begin(), Engine::Node);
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
