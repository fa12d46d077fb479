// Optimized modules against the evaluator. STAGECRAFT_SEED_BATCH=N runs another batch of seeds.
#include <gtest/gtest.h>

#include <cstdlib>
#include <deque>
#include <random>
#include <set>

#include "engines/engines.h"
#include "lang/compile.h"
#include "lower/lower.h"
#include "optimizer/optimize.h"
#include "policy/policy.h"
#include "random_sources.h"
#include "specializer/specializer.h"
#include "support/random_core.h"
#include "wasm/emit.h"

namespace stagecraft::testing {
namespace {

std::uint64_t seed_at(std::uint64_t number) {
  const char* batch = std::getenv("STAGECRAFT_SEED_BATCH");
  return number + (batch == nullptr ? 0 : 10'000 * std::strtoull(batch, nullptr, 10));
}

/// Gathers modules, so that one engine process runs them all.
class Comparison {
 public:
  explicit Comparison(bool exceptions, bool simd = false) : exceptions_(exceptions), simd_(simd) {}

  /// The jobs point into `programs_`, so it may move but not be copied.
  Comparison(Comparison&&) = default;

  /// With all passes, and without the one that the seed picks. For every other seed, the second is
  /// cut into tiny pieces too.
  void add(std::uint64_t seed, Program program, const std::vector<EngineCall>& calls,
           const std::string& source = {}) {
    const Program& kept = programs_.emplace_back(std::move(program));
    EngineJob job{&kept};
    std::vector<Outcome> outcomes;
    for (const EngineCall& call : calls) {
      Outcome outcome = evaluate(kept, call.arguments, {.steps = kSteps}, call.host);
      if (outcome.inconclusive()) continue;
      job.calls.push_back(call);
      outcomes.push_back(std::move(outcome));
    }
    const std::vector<std::string_view> names = optimizer::pass_names();
    for (const auto& disabled :
         {std::vector<std::string>{}, {std::string(names[seed % names.size()])}}) {
      const std::string label = "seed " + std::to_string(seed) +
                                (disabled.empty() ? "" : " without " + disabled[0]) + "\n" + source;
      SCOPED_TRACE(label);
      // Fuel turns a loop that wrongly goes on into a failure of its own call, but it changes the
      // code of every loop. So the module with all passes goes without, and is checked pass by
      // pass.
      const EmitOptions options{
          .exceptions = exceptions_,
          .fuel = disabled.empty() ? 0 : 10 * kSteps,
          .disabled_passes = disabled,
          .verify_passes = disabled.empty(),
          .piece_weight = disabled.empty() || seed % 2 == 0 ? 0 : 1 + seed % 13,
          .simd = simd_};
      ASSERT_NO_THROW(job.module = emit_module(kept, options));
      jobs_.push_back(job);
      expected_.push_back({label, outcomes});
    }
  }

  /// So that a change of the generator cannot leave the passes untested.
  void expect_fired(std::initializer_list<const char*> passes) const {
    std::set<std::string> fired;
    for (const Program& program : programs_) {
      flow::Module module = flow::lower(program, {.exceptions = exceptions_});
      module.may_use_vectors = simd_;
      optimizer::optimize(module,
                          {.observer = [&](auto pass, const auto&) { fired.emplace(pass); }});
    }
    for (const char* pass : passes) {
      EXPECT_TRUE(fired.contains(pass) || seed_at(0) != 0) << "the usual seeds must reach " << pass;
    }
  }

  void expect_agreement(Engine engine, std::size_t least_calls) const {
    const std::vector<std::vector<Outcome>> actual = run_on_engine(engine, jobs_, 120);
    std::size_t calls = 0;
    for (std::size_t job = 0; job < jobs_.size(); ++job) {
      const Program& program = *jobs_[job].program;
      for (std::size_t call = 0; call < actual[job].size(); ++call, ++calls) {
        const Outcome& expected = expected_[job].outcomes[call];
        ASSERT_TRUE(same_outcome(expected, actual[job][call]))
            << "call " << call << " of " << expected_[job].label << "\nexpected "
            << print_outcome(program, expected) << "\nfound "
            << print_outcome(program, actual[job][call]);
      }
    }
    EXPECT_GE(calls, least_calls);
  }

 private:
  static constexpr std::uint64_t kSteps = 200'000;

  struct Expected {
    std::string label;
    std::vector<Outcome> outcomes;
  };

  bool exceptions_;
  bool simd_;
  std::deque<Program> programs_;
  std::vector<EngineJob> jobs_;
  std::vector<Expected> expected_;
};

Program compiled(const std::string& source) {
  return compile_stage({"random.stage", source}, Profile::Wide).program;
}

std::vector<EngineCall> random_calls(const Program& program, std::uint64_t seed, int count) {
  std::vector<EngineCall> calls;
  for (int i = 0; i < count; ++i) {
    calls.push_back({random_arguments(program, seed * 100 + i), random_host(seed + i, i % 2 == 1)});
  }
  return calls;
}

/// Small cells, many of them zero, and a pointer that starts anywhere on or just off the tape.
std::vector<EngineCall> tape_calls(const Program& program, std::uint64_t seed) {
  const Function& entry = program.functions[program.entry];
  const TypeId tape = entry.locals[entry.parameters()[0]].type;
  std::mt19937_64 random(seed);
  std::vector<EngineCall> calls;
  for (std::int64_t start = -1; start < 20; start += 2) {
    std::vector<Value> cells;
    for (int i = 0; i < 20; ++i) {
      cells.emplace_back(program.types[tape].element, random() % 3 == 0 ? 0 : random() % 5);
    }
    calls.push_back({{Value::array(program.types, tape, cells), Value::i64(start)},
                     random_host(random(), start % 3 == 0)});
  }
  return calls;
}

void compare_tapes(Engine engine, std::uint64_t first, int count, int statements, bool handlers) {
  Comparison comparison(handlers);
  for (std::uint64_t seed = seed_at(first); seed < seed_at(first + count); ++seed) {
    const std::string source = random_tape_source(seed, statements, handlers);
    const Program program = compiled(source);
    comparison.add(seed, program, tape_calls(program, seed), source);
  }
  comparison.expect_agreement(engine, 8 * count);
}

void compare_core(Engine engine, std::uint64_t first, int count, const CoreFeatures& features) {
  Comparison comparison(features.handlers);
  for (std::uint64_t seed = seed_at(first); seed < seed_at(first + count); ++seed) {
    const Program program = random_program(seed, features);
    comparison.add(seed, program, random_calls(program, seed, 4));
  }
  comparison.expect_agreement(engine, 4 * count);
}

TEST(Passes, KeepRandomCore) { compare_core(Engine::Node, 0, 69, {}); }

TEST(Passes, KeepRandomCoreWithHandlers) {
  compare_core(Engine::Bun, 1000, 46, {.handlers = true, .transactions = true});
}

TEST(Passes, KeepTapePrograms) { compare_tapes(Engine::Node, 0, 138, 5, false); }

TEST(Passes, KeepTapeProgramsWithHandlers) { compare_tapes(Engine::Deno, 1000, 46, 5, true); }

TEST(Passes, KeepProgramsThatAreSplit) { compare_tapes(Engine::Node, 2000, 1, 2000, false); }

void compare_calls(Engine engine, std::uint64_t first, int count, bool handlers) {
  Comparison comparison(handlers);
  for (std::uint64_t seed = seed_at(first); seed < seed_at(first + count); ++seed) {
    const std::string source =
        random_call_source(seed, seed % 16 == 0 ? 24 : 1 + static_cast<int>(seed % 5), handlers);
    Program program = compiled(source);
    if (seed % 2 == 1) {
      const Policy& policy = policy_named("r1-s5");
      program = specialize_program(program, policy, {{{}, {}}, {}, policy.defaults}).residual;
    }
    comparison.add(seed, program, random_calls(program, seed, 4), source);
  }
  comparison.expect_agreement(engine, 6 * count);
  comparison.expect_fired({"propagate", "restores", "registers", "signatures", "twins"});
}

TEST(Passes, KeepCalls) { compare_calls(Engine::Node, 0, 32, false); }

TEST(Passes, KeepCallsWithHandlers) { compare_calls(Engine::Bun, 1000, 24, true); }

Comparison on_random_calls(std::string (*write)(std::uint64_t), std::uint64_t count) {
  Comparison comparison(false);
  for (std::uint64_t seed = seed_at(0); seed < seed_at(count); ++seed) {
    const std::string source = write(seed);
    const Program program = compiled(source);
    comparison.add(seed, program, random_calls(program, seed, 5), source);
  }
  return comparison;
}

TEST(Passes, KeepCountedLoops) {
  on_random_calls(random_counting_source, 230).expect_agreement(Engine::Bun, 600);
}

/// Long runs of one value, so that scans get far, and ends that lie inside and outside the arrays.
std::vector<EngineCall> array_calls(const Program& program, std::uint64_t seed) {
  const Function& entry = program.functions[program.entry];
  const TypeId array = entry.locals[entry.parameters()[0]].type;
  const TypeId element = program.types[array].element;
  std::mt19937_64 random(seed);
  const auto any = [&] {
    return Value(element, is_float(element)
                              ? float_bits(element, static_cast<double>(random() % 9) - 2.5)
                              : normalize(element, random() % 2 == 0 ? random() : random() % 3));
  };
  std::vector<EngineCall> calls;
  for (int call = 0; call < 6; ++call) {
    std::vector<Value> arguments;
    for (int i = 0; i < 2; ++i) {
      std::vector<Value> cells(40 + random() % 40, any());
      for (Value& cell : cells) cell = random() % (call % 2 == 0 ? 30 : 1) == 0 ? any() : cell;
      arguments.push_back(Value::array(program.types, array, cells));
    }
    arguments.push_back(Value::i64(static_cast<std::int64_t>(random() % 8) - 1));
    arguments.push_back(Value::i64(static_cast<std::int64_t>(random() % 60)));
    arguments.push_back(any());
    calls.push_back({arguments, {}});
  }
  return calls;
}

void compare_arrays(Engine engine, std::uint64_t first, bool simd) {
  Comparison comparison(false, simd);
  for (std::uint64_t seed = seed_at(first); seed < seed_at(first + 150); ++seed) {
    const std::string source = random_array_source(seed);
    const Program program = compiled(source);
    comparison.add(seed, program, array_calls(program, seed), source);
  }
  comparison.expect_agreement(engine, 1500);
  comparison.expect_fired({"bulk", simd ? "vectors" : "version"});
}

TEST(Passes, KeepArrayLoops) { compare_arrays(Engine::Bun, 0, false); }

TEST(Passes, KeepArrayLoopsOnVectors) { compare_arrays(Engine::Node, 1000, true); }

TEST(Passes, KeepCyclingStates) {
  const Comparison comparison = on_random_calls(random_cycling_source, 60);
  comparison.expect_agreement(Engine::Node, 500);
  comparison.expect_fired({"periods", "halves", "wide-loads"});
}

TEST(Jobs, ChangeNoByte) {
  for (const std::string& source :
       {random_tape_source(seed_at(1), 600, false), random_call_source(seed_at(1), 24, true)}) {
    const Program program = compiled(source);
    const auto alone = emit_module(program, {.exceptions = true, .jobs = 1});
    for (const unsigned jobs : {2, 7})
      EXPECT_EQ(emit_module(program, {.exceptions = true, .jobs = jobs}), alone);
  }
}

}  // namespace
}  // namespace stagecraft::testing
