#include "agreement.h"

#include "artifacts/values.h"
#include "policy/policy.h"
#include "specializer/specializer.h"
#include "support/engines.h"
#include "support/files.h"
#include "wasm/emit.h"

namespace stagecraft::testing {
namespace {

TypeId entry_parameter_type(const Program& program, std::size_t position) {
  const Function& entry = program.functions[program.entry];
  return entry.locals[entry.parameters()[position]].type;
}

bool mentions_trees(const Program& program) {
  for (std::size_t type = 0; type < program.types.size(); ++type) {
    if (program.types.holds_tree(id_at<TypeId>(type))) return true;
  }
  return false;
}

void expect_same_outcome(const std::string& name, const Program& source, const Outcome& expected,
                         const Program& other, const Outcome& actual) {
  if (expected.inconclusive()) return;
  EXPECT_TRUE(same_outcome(expected, actual))
      << name << "\nexpected: " << print_outcome(source, expected)
      << "\nactual: " << print_outcome(other, actual);
}

}  // namespace

Unit compile_text(const std::string& text, Profile profile) {
  return compile_stage({"test.stage", text}, profile);
}

Unit compile_example(const std::string& name) {
  const std::string path = source_path("examples/" + name + ".stage");
  return compile_stage({path, read_text(path)}, Profile::Wide, read_text);
}

std::string rendered(const Refusal& refusal) {
  std::string text;
  for (const Diagnostic& diagnostic : refusal.diagnostics()) text += render(diagnostic);
  return text;
}

Value stage_argument(const Unit& unit, std::size_t position, const std::string& json) {
  return value_from_json(json, "argument", unit.program.types,
                         entry_parameter_type(unit.program, position));
}

Value bytes_argument(const Unit& unit, std::size_t position, const std::string& bytes) {
  return Value::packed_array(unit.program.types, entry_parameter_type(unit.program, position),
                             Bytes(bytes.begin(), bytes.end()));
}

Program residual_of(const Unit& unit, Slots slots, const std::string& policy) {
  const Policy& named = policy_named(policy);
  slots.resize(slot_parameters(unit.program).size());
  return specialize_program(unit.program, named, {slots, unit.pins, named.defaults}).residual;
}

::testing::AssertionResult is_rejected_with(const Unit& unit, const Value& guest,
                                            const std::string& error, const std::string& policy) {
  try {
    residual_of(unit, {guest}, policy);
  } catch (const Refusal& refusal) {
    const bool names_error = std::string_view(refusal.what()).find(error) != std::string_view::npos;
    return ::testing::AssertionResult(refusal.code() == "GuestRejected" && names_error)
           << rendered(refusal);
  }
  return ::testing::AssertionFailure() << "accepted in spite of " << error;
}

std::vector<Outcome> Agreement::add(const std::string& name, const Unit& unit, const Slots& slots,
                                    const std::vector<EngineCall>& calls) {
  std::vector<Outcome> outcomes;
  for (const EngineCall& call : calls) {
    outcomes.push_back(evaluate(unit.program, call.arguments, {}, call.host));
  }
  if (!mentions_trees(unit.program)) {
    programs_.push_back(unit.program);
    add_module(name + ", unspecialized", calls, outcomes);
  }
  programs_.push_back(residual_of(unit, slots, policy_));
  std::vector<EngineCall> dynamic_calls;
  for (std::size_t i = 0; i < calls.size(); ++i) {
    EngineCall call{.host = calls[i].host};
    for (std::size_t j = 0; j < calls[i].arguments.size(); ++j) {
      if (j < slots.size() && slots[j]) continue;
      call.arguments.push_back(retype(calls[i].arguments[j], residual().types,
                                      entry_parameter_type(residual(), call.arguments.size())));
    }
    expect_same_outcome(name + ", residual, call " + std::to_string(i), unit.program, outcomes[i],
                        residual(), evaluate(residual(), call.arguments, {}, call.host));
    dynamic_calls.push_back(std::move(call));
  }
  add_module(name + ", specialized", std::move(dynamic_calls), outcomes);
  return outcomes;
}

void Agreement::add_module(const std::string& name, std::vector<EngineCall> calls,
                           const std::vector<Outcome>& outcomes) {
  const Program& program = programs_.back();
  jobs_.push_back({&program, emit_module(program, {.exceptions = exceptions_}), std::move(calls)});
  expectations_.push_back({name, outcomes});
}

void Agreement::check_on_engines() {
  for (const Engine engine : exceptions_ ? engines_with_exceptions() : engines())
    compare(engine, run_on_engine(engine, jobs_));
}

void Agreement::check_as_c(std::size_t one_in) { compare(Engine::Cc, run_as_c(jobs_, one_in)); }

void Agreement::compare(Engine engine, const std::vector<std::vector<Outcome>>& results) const {
  for (std::size_t job = 0; job < jobs_.size(); ++job) {
    const Program& program = *jobs_[job].program;
    for (std::size_t i = 0; i < results[job].size(); ++i) {
      expect_same_outcome(expectations_[job].name + ", " + std::string(engine_name(engine)) +
                              ", call " + std::to_string(i),
                          program, expectations_[job].outcomes[i], program, results[job][i]);
    }
  }
}

}  // namespace stagecraft::testing
