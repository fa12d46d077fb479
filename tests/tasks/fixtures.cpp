#include "fixtures.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <bit>

#include "driver/subject.h"
#include "engines/engines.h"
#include "support/files.h"
#include "tasks/explorer.h"
#include "tasks/source/scope_source.h"
#include "wasm/emit.h"

namespace stagecraft::tasks {
namespace {

void enumerate(Stepper& stepper, Run& run, Plan& plan,
               const std::function<void(const Plan&, const Run&)>& visit) {
  const auto finish = [&](Stop stop) {
    stepper.set(run.witness[WitnessLayout::kStop], static_cast<Word>(stop));
    visit(plan, run);
  };
  std::uint64_t enabled = stepper.enabled();
  if (enabled == 0) return finish(stepper.natural_stop(enabled));
  for (; enabled != 0; enabled &= enabled - 1) {
    const std::size_t before = stepper.changes().size();
    plan.tasks.push_back(std::countr_zero(enabled));
    const Stop fault = stepper.step(std::countr_zero(enabled)).fault;
    if (fault == Stop::None) {
      enumerate(stepper, run, plan, visit);
    } else {
      finish(fault);
    }
    plan.tasks.pop_back();
    stepper.revert(before);
  }
}

EngineJob job_of(const Scope& scope, const Program& machine,
                 const std::vector<MachineCall>& calls) {
  EngineJob job{&machine, emit_module(machine, {.exceptions = true})};
  for (const MachineCall& call : calls) job.calls.push_back({arguments_of(scope, machine, call)});
  return job;
}

}  // namespace

std::string example_text(const std::string& name) {
  return testing::read_text(testing::source_path("examples/tasks/" + name + ".stage"));
}

Image image_from(const std::string& text, const Words& statics) {
  const SourceFile file{testing::source_path("examples/tasks/test.stage"), text};
  return ScopeSource(file, testing::read_text).build_image(statics);
}

Scope scope_from(const std::string& text, const Words& statics) {
  return Scope(image_from(text, statics));
}

Scope example(const std::string& name, const Words& statics) {
  return scope_from(example_text(name), statics);
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  const std::size_t at = text.find(from);
  EXPECT_NE(at, text.npos) << from;
  return at == text.npos ? text : text.replace(at, from.size(), to);
}

Diagnostic refusal_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const Refusal& refusal) {
    return refusal.diagnostics().front();
  }
  return {};
}

Words zero_input(const Scope& scope) { return Words(scope.shape().parameters.length, 0); }
Run zero_run(const Scope& scope) { return clean_run(scope, zero_input(scope)); }

Run finished_run(const Scope& scope, const Plan& plan) {
  MachineReply reply = call_reference(scope, {Action::Forward, zero_run(scope), plan});
  EXPECT_EQ(reply.result.trap, Trap::None);
  return std::move(reply.run);
}

Run failing_run(const Scope& scope) {
  return finished_run(scope, explore(scope, zero_input(scope)).failure.value());
}

void for_each_schedule(const Scope& scope,
                       const std::function<void(const Plan&, const Run&)>& visit) {
  Run run = zero_run(scope);
  Stepper stepper(scope, run);
  Plan plan = Plan::listed({});
  enumerate(stepper, run, plan, visit);
}

Word& entry_word(const Scope& scope, Run& run, std::size_t event, std::size_t byte_offset) {
  return run.witness[WitnessLayout(scope).entry(event) + byte_offset / sizeof(Word)];
}

Program interpreter_of(const Scope& scope) {
  LinkedMachine linked = link_machine(scope);
  return apply_slots(std::move(linked.unit.program), linked.slots);
}

MachineReply call_in_core(const Scope& scope, const Program& machine, const MachineCall& call) {
  return reply_of(evaluate(machine, arguments_of(scope, machine, call)));
}

std::vector<MachineReply> call_in_wasm(const Scope& scope, const Program& machine,
                                       const std::vector<MachineCall>& calls) {
  const auto outcomes = run_on_engine(Engine::Deno, {job_of(scope, machine, calls)});
  std::vector<MachineReply> replies;
  for (const Outcome& outcome : outcomes.front()) replies.push_back(reply_of(outcome));
  return replies;
}

void expect_machines_agree(const Scope& scope, const std::vector<MachineCall>& calls) {
  const Program interpreter = interpreter_of(scope);
  const Program residual = compile_scope(scope).residual;
  const auto in_wasm = run_on_engine(
      Engine::Deno, {job_of(scope, residual, calls), job_of(scope, interpreter, calls)});
  // The evaluator is slow on the interpreter, so that one gets an even sample.
  const std::size_t stride = calls.size() / 24 + 1;
  for (std::size_t i = 0; i < calls.size(); ++i) {
    SCOPED_TRACE(fmt::format("call {}, action {}", i, static_cast<int>(calls[i].action)));
    const MachineReply expected = call_reference(scope, calls[i]);
    if (i % stride == 0) {
      ASSERT_EQ(call_in_core(scope, interpreter, calls[i]), expected) << "the interpreter";
    }
    ASSERT_EQ(call_in_core(scope, residual, calls[i]), expected) << "the residual";
    ASSERT_EQ(reply_of(in_wasm[0][i]), expected) << "the residual as Wasm";
    ASSERT_EQ(reply_of(in_wasm[1][i]), expected) << "the interpreter as Wasm";
  }
}

void PrintTo(const Result& result, std::ostream* out) {
  *out << name_of(result.trap) << " at " << result.event << ", stop "
       << static_cast<int>(result.stop);
}

void PrintTo(const Run& run, std::ostream* out) {
  *out << fmt::format("\nstate {}\nwitness {}\nlogs {}", run.state, run.witness, run.logs);
}

void PrintTo(const MachineReply& reply, std::ostream* out) {
  PrintTo(reply.result, out);
  PrintTo(reply.run, out);
}

}  // namespace stagecraft::tasks
