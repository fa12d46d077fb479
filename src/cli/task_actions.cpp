#include "cli/task_actions.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "driver/run.h"
#include "tasks/causal.h"
#include "tasks/compiled.h"
#include "tasks/describe.h"
#include "tasks/machine.h"

namespace stagecraft {
namespace {

using tasks::Action;
using tasks::Run;
using tasks::Scope;

/// Gives the run that the call leaves, and refuses if it traps.
tasks::MachineReply perform(const Scope& scope, const tasks::MachineCall& call,
                            const TaskBackend& backend) {
  tasks::MachineReply reply;
  if (backend.compiled) {
    const Program residual = tasks::compile_scope(scope).residual;
    const std::vector<Value> arguments = tasks::arguments_of(scope, residual, call);
    if (backend.engine) {
      const Bytes module = emit_runnable(residual, {}, *backend.engine);
      reply = tasks::reply_of(
          run_on_engine(*backend.engine, {{&residual, module, {{arguments}}}})[0][0]);
    } else {
      reply = tasks::reply_of(evaluate(residual, arguments, {.steps = UINT64_MAX}));
    }
  } else {
    reply = tasks::call_reference(scope, call);
  }
  tasks::refuse_on_trap(reply.result);
  return reply;
}

void add_line(TaskReport& report, std::string_view label, std::string_view value) {
  report.text += fmt::format("{:<15} {}\n", label, value);
}

void add_fact(TaskReport& report, std::string_view key, const auto& value) {
  std::string label(key);
  std::ranges::replace(label, '_', ' ');
  add_line(report, label, fmt::format("{}", value));
  report.json.set(key, value);
}

TaskReport report_on(const Scope& scope) {
  TaskReport report{.text = tasks::print_signature(scope) + "\n"};
  report.json.set("scope", scope.image().labels.scope)
      .set("scope_id", scope.id())
      .set("profile", scope.image().disjoint ? "disjoint" : "witnessed")
      .set("logged_forms", scope.shape().logged_forms);
  return report;
}

void add_variables(TaskReport& report, const Scope& scope, const Run& run) {
  const tasks::Image& image = scope.image();
  std::span<const tasks::Word> words = run.state;
  const auto add = [&](const char* key, const std::vector<tasks::Variable>& variables,
                       const std::vector<std::string>& names) {
    Json values = Json::object();
    std::vector<std::string> items;
    for (const tasks::Variable& variable : variables) {
      const std::string value = tasks::print_variable(variable, words);
      values.set(names[items.size()], Json::verbatim(value));
      items.push_back(names[items.size()] + " = " + value);
      words = words.subspan(variable.length);
    }
    report.json.set(key, values);
    if (!items.empty()) add_line(report, key, fmt::format("{}", fmt::join(items, ", ")));
  };
  add("parameters", image.parameters, image.labels.parameters);
  add("cells", image.atomics, image.labels.atomics);
}

void add_run(TaskReport& report, const Scope& scope, const Run& run) {
  add_fact(report, "status", name_of(run.status()));
  if (run.stop() != tasks::Stop::None) add_fact(report, "stop", name_of(run.stop()));
  add_fact(report, "events", run.events());
  add_variables(report, scope, run);
  const tasks::Report sizes = tasks::Machine(scope, run).report();
  report.json.set("schedule_bytes", sizes.schedule_bytes).set("log_bytes", sizes.log_bytes);
  if (run.status() == tasks::Status::Clean) return;
  report.json.set("witness_hash", tasks::hash_run(run));
  report.failure = tasks::describe_failure(scope, run);
  report.witness = run;
}

void add_schedule(TaskReport& report, const Scope& scope, const Run& run) {
  if (scope.image().disjoint) return;
  const std::vector<std::string> texts = tasks::describe_events(scope, run);
  Json events = Json::array();
  for (const tasks::Entry& entry : tasks::entries_of(scope, run)) {
    events.push(Json::object().set("task", entry.task).set("event", texts[entry.index]));
  }
  const tasks::CompactForm form = tasks::normal_form(scope, run);
  report.json.set("schedule", events).set("normal_form_hash", tasks::hash_form(form));
  add_fact(report, "normal_form", tasks::print_form(form));
  report.text += "\n" + tasks::print_events(scope, run);
}

TaskReport go_forward(const Scope& scope, const tasks::MachineCall& call,
                      const TaskBackend& backend) {
  const tasks::MachineReply reply = perform(scope, call, backend);
  TaskReport report = report_on(scope);
  add_run(report, scope, reply.run);
  report.json.set("forward_events", reply.result.event - call.run.events());
  if (scope.image().disjoint && is_fault(reply.result.stop)) {
    // The run has undone itself, and only the reference machine remembers where it faulted.
    tasks::Machine machine(scope, call.run);
    call.action == Action::Resume ? machine.resume(call.plan) : machine.forward(call.plan);
    add_fact(report, "stop", name_of(reply.result.stop));
    report.failure = tasks::describe_fault(scope, machine.fault());
  }
  report.passed = !report.failure;
  return report;
}

void require_paused(const Run& run) {
  if (run.status() == tasks::Status::Stopped && run.stop() == tasks::Stop::Paused) return;
  const bool stopped = run.status() == tasks::Status::Stopped;
  refuse(
      "WrongStatus",
      fmt::format("the witness is {}{}, and only a paused one can be resumed",
                  name_of(run.status()), stopped ? fmt::format(" ({})", name_of(run.stop())) : ""),
      {},
      fmt::format("pause it earlier with `specialize tasks {} --keep EVENTS -o FILE`, or run "
                  "it again with `specialize tasks replay`",
                  stopped ? "unwind" : "inverse"));
}

/// A listed schedule counts from event 0, and the machine skips the events that have happened.
void require_continuation(const Scope& scope, const Run& paused, tasks::Words listed) {
  tasks::Words past = tasks::plan_to_repeat(scope, paused).tasks;
  const std::string remedy =
      "list the tasks from event 0" +
      (past.size() > 64 ? "" : fmt::format(", starting with {}", fmt::join(past, ",")));
  listed.resize(std::min(listed.size(), past.size()));
  if (scope.image().disjoint) {
    // Its witness records how far each task has come, but not in which order.
    std::ranges::sort(past);
    std::ranges::sort(listed);
  }
  if (listed == past) return;
  refuse("ScheduleMismatch",
         fmt::format("the schedule does not start with the {} events of the witness", past.size()),
         {}, remedy);
}

std::vector<std::string> cuts_in(const tasks::Exploration& found) {
  std::vector<std::string> cuts;
  if (found.hit_loop_limit) cuts.emplace_back("loop limit");
  if (found.hit_capacity) cuts.emplace_back("capacity");
  if (found.hit_state_budget) cuts.emplace_back("state budget");
  return cuts;
}

Json layout_of(const std::vector<tasks::Variable>& variables, const std::vector<std::string>& names,
               std::uint32_t first) {
  Json layout = Json::object();
  for (std::size_t index = 0; index < variables.size(); ++index) {
    layout.set(names[index],
               Json::object().set("first", first).set("length", variables[index].length));
    first += variables[index].length;
  }
  return layout;
}

}  // namespace

TaskReport explore_scope(const Scope& scope, const tasks::Words& input,
                         const tasks::ExploreOptions& options) {
  const tasks::Exploration found = tasks::explore(scope, input, options);
  TaskReport report = report_on(scope);
  report.passed = found.verdict == tasks::Verdict::Holds;
  add_fact(report, "verdict", name_of(found.verdict));
  add_fact(report, "states", found.states);
  add_fact(report, "schedules", found.schedules);
  if (options.count_classes) add_fact(report, "classes", found.classes);
  if (found.faulting != "0") add_line(report, "faulting", found.faulting);
  if (found.deadlocking != "0") add_line(report, "deadlocking", found.deadlocking);
  Json cuts = Json::array();
  for (const std::string& cut : cuts_in(found)) {
    cuts.push(cut);
    add_line(report, "cut by", cut);
  }
  report.json.set("faulting", found.faulting)
      .set("deadlocking", found.deadlocking)
      .set("transitions", found.transitions)
      .set("longest", found.longest)
      .set("cut_by", cuts);
  if (found.verdict == tasks::Verdict::Incomplete) {
    report.failure = {"Incomplete",
                      "nothing failed, but some schedules were cut short",
                      {},
                      found.hit_loop_limit
                          ? "raise the loop's limit, or model the wait with `await`"
                          : "raise --max-states or --capacity"};
  }
  if (!found.failure) return report;

  TaskReport shortest = run_scope(scope, tasks::clean_run(scope, input), *found.failure, {});
  add_line(report, "shortest", fmt::format("{} events", found.failure->tasks.size()));
  report.json.set("shortest", shortest.json);
  report.failure = std::move(shortest.failure);
  report.witness = std::move(shortest.witness);
  if (report.witness && !scope.image().disjoint) {
    report.text += "\n" + tasks::print_events(scope, *report.witness);
  }
  return report;
}

TaskReport run_scope(const Scope& scope, const Run& start, const tasks::Plan& plan,
                     const TaskBackend& backend) {
  return go_forward(scope, {Action::Forward, start, plan}, backend);
}

TaskReport resume_run(const Scope& scope, const Run& paused, const tasks::Plan& plan,
                      const TaskBackend& backend) {
  tasks::start_of(scope, paused);
  require_paused(paused);
  if (plan.kind == tasks::Plan::Kind::Explicit) require_continuation(scope, paused, plan.tasks);
  return go_forward(scope, {Action::Resume, paused, plan}, backend);
}

TaskReport replay_run(const Scope& scope, const Run& run, const TaskBackend& backend) {
  const Run start = tasks::start_of(scope, run);
  TaskReport report = run_scope(scope, start, tasks::plan_to_repeat(scope, run), backend);
  if (report.witness != run)
    refuse("ReplayMismatch", "the replay does not end as the witness does");
  report.passed = true;
  return report;
}

TaskReport replay_form(const Scope& scope, const std::string& form, const TaskBackend& backend) {
  const tasks::CompactForm parsed = tasks::parse_form(form);
  if (parsed.scope != scope.id()) tasks::refuse_on_trap({tasks::Trap::WrongScope, tasks::kNoEvent});
  TaskReport report = run_scope(scope, tasks::clean_run(scope, parsed.input),
                                tasks::Plan::listed(parsed.tasks), backend);
  report.passed = true;
  return report;
}

TaskReport undo_run(const Scope& scope, const Run& run, tasks::Status status, tasks::Word keep,
                    const TaskBackend& backend) {
  const bool inverts = status == tasks::Status::Filled;
  const tasks::Status other = inverts ? tasks::Status::Stopped : tasks::Status::Filled;
  if (!run.witness.empty() && run.status() == other) {
    refuse("WrongStatus", fmt::format("the witness is {}, not {}", name_of(other), name_of(status)),
           {}, fmt::format("use `specialize tasks {}`", inverts ? "unwind" : "inverse"));
  }
  // A pause would otherwise pass on events that nobody has checked.
  if (keep != 0) tasks::start_of(scope, run);
  const Run left =
      perform(scope, {inverts ? Action::Inverse : Action::Unwind, run, {}, keep}, backend).run;
  TaskReport report = report_on(scope);
  add_fact(report, "inverse_events", run.events() - left.events());
  add_run(report, scope, left);
  return report;
}

TaskReport roll_back_run(const Scope& scope, const Run& run, std::size_t event) {
  tasks::start_of(scope, run);
  const Run left = tasks::roll_back(scope, run, event);
  TaskReport report = report_on(scope);
  add_fact(report, "inverse_events", run.events() - left.events());
  add_run(report, scope, left);
  return report;
}

TaskReport show_scope(const Scope& scope) {
  const tasks::Image& image = scope.image();
  const Run run = tasks::clean_run(scope, tasks::Words(scope.shape().parameters.length));
  TaskReport report = report_on(scope);
  add_line(report, "scope id", to_hex(scope.id()));
  add_fact(report, "max_events", scope.shape().max_events);
  add_fact(report, "state_words", run.state.size());
  add_fact(report, "witness_words", tasks::WitnessLayout(scope).entries);
  add_fact(report, "entries", image.disjoint ? 0 : scope.shape().max_events);
  add_fact(report, "log_words", run.logs.size());
  Json task_list = Json::array();
  for (tasks::TaskId task = 0; task < scope.task_count(); ++task) {
    const std::string& name = image.labels.tasks[task];
    add_line(report, fmt::format("task {}", task), name);
    task_list.push(Json::object().set("name", name).set("path", tasks::task_path(scope, task)));
  }
  report.json.set("tasks", task_list)
      .set("parameters", layout_of(image.parameters, image.labels.parameters, 0))
      .set("cells", layout_of(image.atomics, image.labels.atomics, scope.shape().atomics.first));
  return report;
}

TaskReport show_run(const Scope& scope, const Run& run) {
  tasks::start_of(scope, run);
  TaskReport report = report_on(scope);
  add_run(report, scope, run);
  add_schedule(report, scope, run);
  return report;
}

}  // namespace stagecraft
