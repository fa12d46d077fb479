#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "tasks/compiled.h"
#include "tasks/machine.h"

namespace stagecraft::tasks {

/// Inside a test's body, `Run` names a method of the test.
using ScopeRun = Run;

/// The text of a file in examples/tasks, by its name without the extension.
std::string example_text(const std::string& name);
/// Imports are found in examples/tasks.
Image image_from(const std::string& text, const Words& statics = {});
Scope scope_from(const std::string& text, const Words& statics = {});
Scope example(const std::string& name, const Words& statics = {});
/// Fails the test unless `text` holds `from`.
std::string replaced(std::string text, const std::string& from, const std::string& to);

/// A scope with every kind of statement, its nesting and operands drawn from the seed.
std::string generate_scope(std::uint32_t seed);

/// The first diagnostic of the refusal that `work` ends in, or one with no code.
Diagnostic refusal_of(const std::function<void()>& work);

Words zero_input(const Scope& scope);
Run zero_run(const Scope& scope);
/// The end of a forward run from a zero input, which must not trap.
Run finished_run(const Scope& scope, const Plan& plan = {});
/// The end of the shortest failing run.
Run failing_run(const Scope& scope);

/// Visits the plan and the end of every complete schedule, by plain enumeration.
void for_each_schedule(const Scope& scope,
                       const std::function<void(const Plan&, const Run&)>& visit);

Word& entry_word(const Scope& scope, Run& run, std::size_t event, std::size_t byte_offset);

/// Expects the reference machine's replies from the residual, on the evaluator and as Wasm, and
/// from the interpreted Core machine.
void expect_machines_agree(const Scope& scope, const std::vector<MachineCall>& calls);
std::vector<MachineReply> call_in_wasm(const Scope& scope, const Program& machine,
                                       const std::vector<MachineCall>& calls);
MachineReply call_in_core(const Scope& scope, const Program& machine, const MachineCall& call);
Program interpreter_of(const Scope& scope);

void PrintTo(const Result& result, std::ostream* out);
void PrintTo(const Run& run, std::ostream* out);
void PrintTo(const MachineReply& reply, std::ostream* out);

}  // namespace stagecraft::tasks
