#include "comparison.h"

#include <gtest/gtest.h>

#include "core/verifier.h"
#include "lang/compile.h"

namespace stagecraft::testing {

void Comparison::add(const std::string& name, Program program, const std::vector<EngineCall>& calls,
                     EmitOptions options) {
  add_one(name + " with clean-up", program, calls, options);
  options.disabled_passes = {"all"};
  add_one(name + " without clean-up", std::move(program), calls, options);
}

void Comparison::add_one(const std::string& name, Program program,
                         const std::vector<EngineCall>& calls, const EmitOptions& options) {
  const Program& kept = programs_.emplace_back(std::move(program));
  try {
    verify(kept);
    jobs_.push_back({&kept, emit_module(kept, options), calls});
  } catch (const Refusal& refusal) {
    FAIL() << name << ": " << render(refusal.diagnostics().front());
  }
  names_.push_back(name);
  options_.push_back(options);
  std::vector<Outcome>& expected = expected_.emplace_back();
  const std::vector<Export> entries = entries_of(kept);
  for (const EngineCall& call : calls) {
    expected.push_back(evaluate(kept, entries[call.entry].function, call.arguments, {}, call.host,
                                {},
                                expected.empty() ? std::vector<Value>() : expected.back().state));
  }
}

std::size_t Comparison::expect_agreement(const std::vector<Engine>& on) const {
  std::size_t conclusive = 0;
  for (const Engine engine : on) conclusive += compare(engine, run_on_engine(engine, jobs_, 120));
  return conclusive;
}

std::size_t Comparison::expect_agreement_as_c(std::size_t one_in) const {
  return compare(Engine::Cc, run_as_c(jobs_, one_in, options_));
}

std::size_t Comparison::compare(Engine engine,
                                const std::vector<std::vector<Outcome>>& found) const {
  std::size_t conclusive = 0;
  for (std::size_t job = 0; job < jobs_.size(); ++job) {
    for (std::size_t call = 0; call < found[job].size(); ++call) {
      const Outcome& expected = expected_[job][call];
      const Outcome& actual = found[job][call];
      if (expected.inconclusive() && !expected.state.empty()) break;
      if (expected.inconclusive()) continue;
      ++conclusive;
      if (same_outcome(expected, actual)) continue;
      ADD_FAILURE() << names_[job] << " on " << engine_name(engine) << ", call " << call
                    << "\nexpected " << print_outcome(*jobs_[job].program, expected)
                    << "\nfound    " << print_outcome(*jobs_[job].program, actual);
      break;
    }
  }
  return conclusive;
}

Program compile_text(const std::string& source) {
  return compile_stage({"test.stage", source}, Profile::Wide).program;
}

std::vector<EngineCall> calls_on(const std::vector<std::int64_t>& numbers) {
  std::vector<EngineCall> calls;
  for (const std::int64_t number : numbers) calls.push_back({{Value::i64(number)}});
  return calls;
}

}  // namespace stagecraft::testing
