// `specialize tasks`.
#include <fmt/format.h>

#include "artifacts/witness_file.h"
#include "cli/command.h"
#include "cli/options.h"
#include "cli/progress.h"
#include "cli/task_actions.h"
#include "driver/outputs.h"
#include "driver/request.h"
#include "tasks/causal.h"

namespace stagecraft::cli {
namespace {

/// The scope of --source replaces the witness's own, and by default takes the same static values.
TaskInput read_task_input(const Arguments& arguments) {
  std::vector<StaticValue> statics = read_settings(arguments).statics;
  if (!arguments.has("--source")) return load_task_input(arguments.text("INPUT"), statics);
  TaskInput input = load_task_input(arguments.text("INPUT"), {});
  if (statics.empty()) statics = recorded_statics(input.scope.image().labels.statics);
  TaskInput source = load_task_input(arguments.text("--source"), statics);
  source.run = std::move(input.run);
  return source;
}

std::vector<std::string> task_files_read(const Arguments& arguments, const TaskInput& input) {
  std::vector<std::string> paths = static_files(read_settings(arguments).statics);
  paths.insert(paths.end(), input.source_paths.begin(), input.source_paths.end());
  paths.insert(paths.end(), {arguments.text("INPUT"), arguments.text("--source")});
  for (const char* option : {"--arg", "--schedule", "--form"}) {
    for (const std::string& text : arguments.list(option)) {
      if (text.starts_with('@')) paths.push_back(text.substr(1));
    }
  }
  return paths;
}

const tasks::Run& recorded_run(const TaskInput& input) {
  if (!input.run) {
    refuse("WrongFileKind", "this is a scope's source, not a witness", {},
           "make one with `specialize tasks run` or `explore`, and -o FILE");
  }
  return *input.run;
}

std::optional<std::uint32_t> read_capacity(const Arguments& arguments) {
  if (!arguments.has("--capacity")) return std::nullopt;
  return static_cast<std::uint32_t>(arguments.number("--capacity", 0, tasks::kMaxEvents));
}

TaskBackend read_backend(const Arguments& arguments) {
  return {arguments.has("--engine"), read_engine(arguments)};
}

tasks::Plan read_plan(const Arguments& arguments) {
  if (!arguments.has("--schedule")) {
    return arguments.has("--seed") ? tasks::Plan::seeded(arguments.number("--seed"))
                                   : tasks::Plan{};
  }
  if (arguments.has("--seed")) wrong_usage("give --seed or --schedule, not both");
  return tasks::Plan::listed(
      tasks::parse_words(text_or_file(arguments.text("--schedule")), "the schedule"));
}

/// Loads INPUT, lets `act` work on it, and writes the witness that is left.
Report report_of(const Arguments& arguments,
                 const std::function<TaskReport(const TaskInput&)>& act) {
  const std::string path = arguments.text("INPUT");
  const TaskInput input = read_task_input(arguments);
  TaskReport done = in_file(path, [&] { return act(input); });
  Report report{std::move(done.text), std::move(done.json)};
  if (done.failure && done.passed) {
    report.text += "\n" + render(*done.failure);
    report.json.set("failure", done.failure->message);
  } else if (done.failure) {
    report.failures.push_back(std::move(*done.failure));
  }
  if (!arguments.has("--output")) return report;
  report.json.set("witness_written", done.witness.has_value());
  if (!done.witness) {
    report.text += "There is no witness to write.\n";
    return report;
  }
  Outputs outputs(task_files_read(arguments, input));
  outputs.add(arguments.text("--output"), encode_witness(input.scope, *done.witness));
  outputs.write();
  report.output_taken = outputs.uses_standard_output();
  return report;
}

Report explore_task_scope(const Arguments& arguments) {
  Progress progress;
  tasks::ExploreOptions options{.capacity = read_capacity(arguments),
                                .count_classes = arguments.has("--classes")};
  options.max_states =
      static_cast<std::uint32_t>(arguments.number("--max-states", options.max_states, INT32_MAX));
  options.progress = [&](std::uint64_t states, std::uint64_t depth) {
    progress.show(fmt::format("exploring: {} states, depth {}", states, depth));
  };
  return report_of(arguments, [&](const TaskInput& input) {
    return explore_scope(input.scope, read_task_arguments(input.scope, arguments.list("--arg")),
                         options);
  });
}

Report run_task_scope(const Arguments& arguments) {
  const tasks::Plan plan = read_plan(arguments);
  return report_of(arguments, [&](const TaskInput& input) {
    if (!input.run) {
      const tasks::Words words = read_task_arguments(input.scope, arguments.list("--arg"));
      return run_scope(input.scope, tasks::clean_run(input.scope, words, read_capacity(arguments)),
                       plan, read_backend(arguments));
    }
    if (arguments.has("--arg") || arguments.has("--capacity")) {
      wrong_usage("a witness has its arguments and its capacity already");
    }
    return resume_run(input.scope, *input.run, plan, read_backend(arguments));
  });
}

Report replay_witness(const Arguments& arguments) {
  return report_of(arguments, [&](const TaskInput& input) {
    if (!arguments.has("--form"))
      return replay_run(input.scope, recorded_run(input), read_backend(arguments));
    return replay_form(input.scope, text_or_file(arguments.text("--form")),
                       read_backend(arguments));
  });
}

template <tasks::Status kStatus>
Report undo_witness(const Arguments& arguments) {
  const auto keep = static_cast<tasks::Word>(arguments.number("--keep", 0, tasks::kMaxEvents));
  return report_of(arguments, [&](const TaskInput& input) {
    return undo_run(input.scope, recorded_run(input), kStatus, keep, read_backend(arguments));
  });
}

Report roll_back_witness(const Arguments& arguments) {
  return report_of(arguments, [&](const TaskInput& input) {
    return roll_back_run(input.scope, recorded_run(input), arguments.number("--event"));
  });
}

Report show_task_input(const Arguments& arguments) {
  return report_of(arguments, [](const TaskInput& input) {
    return input.run ? show_run(input.scope, *input.run) : show_scope(input.scope);
  });
}

}  // namespace

Command tasks_command() {
  const auto input = [](const char* help) {
    return Option{"INPUT", "", help, Option::Count::Required};
  };
  const Option scope = input("A .stage file with a scope");
  const Option witness = input("A witness file");
  const Option either = input("A .stage file with a scope, or a witness file");
  const Option statics{"--static", "NAME=VALUE", "A static parameter of the scope",
                       Option::Count::Any};
  const Option argument{"--arg", "VALUE",
                        "The next other parameter, as JSON or @FILE; by default all are 0",
                        Option::Count::Any};
  const Option capacity{"--capacity", "EVENTS", "The most events that a run may have"};
  const Option source{"--source", "FILE", "Hold the witness against this file's scope"};
  const Option output{"-o,--output", "FILE", "Write the witness"};
  const Option keep{"--keep", "EVENTS", "Pause with this many events left"};
  const Option engine{"--engine", "ENGINE",
                      "Run the compiled scope on eval, node, deno, bun or wasmtime",
                      Option::Count::Optional, engine_choices()};
  return {
      .name = "tasks",
      .summary = "Explore the schedules of a task scope, and replay or invert one",
      .example =
          "specialize tasks explore examples/tasks/lost_update.stage -o lost.witness\n"
          "specialize tasks unwind lost.witness",
      .subcommands = {
          {"explore",
           "Try every schedule, and keep a shortest failure",
           "specialize tasks explore examples/tasks/bakery.stage --static n=3",
           {scope,
            statics,
            argument,
            output,
            capacity,
            {"--max-states", "N", "Give up, as incomplete, past this many states"},
            {"--classes", "", "Also count the classes of causally equivalent schedules"}},
           explore_task_scope},
          {"run",
           "Run one schedule, or resume a paused witness",
           "specialize tasks run examples/tasks/bakery.stage --static n=3 --seed 1 -o run.witness",
           {either,
            statics,
            argument,
            output,
            capacity,
            engine,
            {"--seed", "N", "Choose among the enabled tasks at random; by default they take turns"},
            {"--schedule", "TASKS", "Task numbers with commas between them, or @FILE"}},
           run_task_scope},
          {"replay",
           "Run a recorded schedule again",
           "specialize tasks replay run.witness --engine node",
           {either,
            source,
            statics,
            output,
            engine,
            {"--form", "LINE",
             "The normal form that `show` prints, or @FILE, in place of a witness"}},
           replay_witness},
          {"inverse",
           "Run a finished witness backwards to its input",
           "specialize tasks inverse run.witness",
           {witness, source, statics, keep, output, engine},
           undo_witness<tasks::Status::Filled>},
          {"unwind",
           "Run a faulted, deadlocked or paused witness backwards",
           "specialize tasks unwind lost.witness",
           {witness, source, statics, keep, output, engine},
           undo_witness<tasks::Status::Stopped>},
          {"rollback",
           "Undo one event and those that depend on it",
           "specialize tasks rollback lost.witness --event 5 -o paused.witness",
           {witness,
            {"--event", "N", "Its index, as `show` prints it", Option::Count::Required},
            output},
           roll_back_witness},
          {"show",
           "Print a scope's layout, or a witness with one column for each task",
           "specialize tasks show lost.witness",
           {either, statics},
           show_task_input},
      }};
}

}  // namespace stagecraft::cli
