#include "tasks/compiled.h"

#include <algorithm>
#include <map>

#include "core/verifier.h"
#include "lang/front_end.h"
#include "policy/admission.h"
#include "tasks/link.h"
#include "tasks/machine.h"
#include "tasks/machine_values.h"

namespace stagecraft::tasks {
namespace {

std::string read_machine_part(const std::string& path) {
  const std::map<std::string_view, std::string_view> parts{
#include "core_machine.inc"
  };
  return path == "numbers.stage" ? machine_numbers() : std::string(parts.at(path));
}

/// Gives the external function a definition to link to, whose body the selector then replaces.
constexpr const char* kEmptySelector =
    "fn evaluate(number: i64, observed: i64, state: [i64]) -> (i64, bool) { (0, true) }";

Unit link_unit(const Image& image) {
  lang::Syntax syntax;
  lang::load_file(syntax, {"selector.stage", kEmptySelector});
  lang::load_file(syntax, {"machine.stage", read_machine_part("machine.stage")}, read_machine_part);
  const auto entry = std::ranges::find_if(
      syntax.functions, [](const lang::FunctionItem& item) { return item.name.text == "main"; });
  lang::Compiled compiled =
      lang::compile_syntax(syntax, {static_cast<std::size_t>(entry - syntax.functions.begin())});
  link_selector(image, compiled.unit.program, compiled.functions.front());
  verify(compiled.unit.program);
  return std::move(compiled.unit);
}

void append_words(const Value& array, Words& words) {
  for (std::size_t i = 0; i < array.length(); ++i) {
    const Value element = array.element(i);
    if (element.type() == kI64) {
      words.push_back(element.as_i64());
    } else {
      for (const Value& field : element.fields()) words.push_back(field.as_i64());
    }
  }
}

}  // namespace

Path path_of(const Scope& scope, const Run& run) {
  Path path;
  Machine machine(scope, start_of(scope, run));
  refuse_on_trap(machine.forward(plan_to_repeat(scope, run), &path));
  return path;
}

LinkedMachine link_machine(const Scope& scope, const Path* path) {
  LinkedMachine machine{link_unit(scope.image())};
  const Program& program = machine.unit.program;
  machine.slots = {image_value(program.types, parameter_type(program, 0), scope),
                   path_value(program.types, parameter_type(program, 1), path)};
  machine.slots.resize(program.functions[program.entry].parameters().size());
  return machine;
}

Digest hash_binding(const Binding& binding) {
  Writer writer("STAGECRAFT:task-binding");
  return writer.hash(binding.scope)
      .hash(binding.policy)
      .hash(binding.request)
      .hash(binding.residual)
      .digest();
}

CompiledScope compile_scope(const Scope& scope, const Path* path, const Policy* given) {
  const LinkedMachine machine = link_machine(scope, path);
  const Policy& usual = policy_named("R1-S5");
  if (given == nullptr)
    given = first_policy_that_admits(machine.unit.program, {machine.slots}, usual);
  const Policy& policy = given != nullptr ? *given : usual;
  Specialization done = specialize_program(machine.unit.program, policy,
                                           {machine.slots, machine.unit.pins, policy.defaults});
  return {std::move(done.residual),
          {scope.id(), done.identity.policy, done.identity.request, done.residual_hash}};
}

CompiledScope check_binding(const Binding& claimed, const Scope& scope, const Run& run) {
  const Path path = path_of(scope, run);
  const auto policy = std::ranges::find(policies(), claimed.policy, policy_hash);
  for (const Path* fixed : {static_cast<const Path*>(nullptr), &path}) {
    if (policy == policies().end()) break;
    CompiledScope compiled = compile_scope(scope, fixed, &*policy);
    if (compiled.binding == claimed) return compiled;
  }
  refuse("ForgedBinding", "compiling this scope does not give the hashes that are claimed for it");
}

MachineReply call_reference(const Scope& scope, const MachineCall& call) {
  if (call.action == Action::Prepare) {
    return {{Trap::None, kNoEvent}, clean_run(scope, parameters_of(scope, call.run))};
  }
  Machine machine(scope, call.run);
  Result result;
  switch (call.action) {
    case Action::Resume: result = machine.resume(call.plan); break;
    case Action::Inverse: result = machine.inverse(call.keep); break;
    case Action::Unwind: result = machine.unwind(call.keep); break;
    default: result = machine.forward(call.plan);
  }
  if (call.action == Action::RoundTrip && result.trap == Trap::None &&
      machine.run().status() != Status::Clean) {
    result = machine.undo();
  }
  return {result, machine.run()};
}

std::vector<Value> arguments_of(const Scope& scope, const Program& machine,
                                const MachineCall& call) {
  const bool backwards = call.action == Action::Inverse || call.action == Action::Unwind;
  std::vector<Value> arguments = {
      {kI32, static_cast<Bits>(call.action)},
      {kI32, static_cast<Bits>(call.plan.kind)},
      {kI64, backwards ? static_cast<Bits>(call.keep) : call.plan.seed}};
  // The machine takes a witness's entries as an array of their own.
  const std::span<const Word> witness = call.run.witness;
  const std::size_t beyond =
      witness.size() - std::min(witness.size(), WitnessLayout(scope).entries);
  const std::size_t entry_words = beyond - beyond % kEntryWords;
  for (const std::span<const Word> words : {std::span(call.plan.tasks), std::span(call.run.state),
                                            witness.first(witness.size() - entry_words),
                                            witness.last(entry_words), std::span(call.run.logs)}) {
    arguments.push_back(
        array_value(machine.types, parameter_type(machine, arguments.size()), words));
  }
  return arguments;
}

MachineReply reply_of(const Outcome& outcome) {
  if (outcome.kind != Outcome::Kind::Returned) {
    refuse("MachineFailed", "the machine ended without a result " + outcome.exhausted);
  }
  const std::span<const Value> fields = outcome.value.fields();
  MachineReply reply{{static_cast<Trap>(fields[0].bits()), fields[1].as_i64(),
                      static_cast<Stop>(fields[2].bits())}};
  auto array = outcome.written_arrays.begin();
  for (Words* words : {&reply.run.state, &reply.run.witness, &reply.run.witness, &reply.run.logs}) {
    append_words(*array++, *words);
  }
  return reply;
}

}  // namespace stagecraft::tasks
