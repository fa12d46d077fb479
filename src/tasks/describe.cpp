#include "tasks/describe.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "core/text.h"

namespace stagecraft::tasks {
namespace {

struct AtomicName {
  std::string text;
  bool is_bool;
};

AtomicName name_atomic(const Image& image, Word object) {
  std::size_t atomic = 0;
  for (; object >= image.atomics[atomic].length; ++atomic) object -= image.atomics[atomic].length;
  const std::string& name = image.labels.atomics[atomic];
  return {image.atomics[atomic].is_array ? fmt::format("{}[{}]", name, object) : name,
          image.atomics[atomic].is_bool};
}

std::string_view verb_of(Opcode opcode) {
  constexpr std::string_view kVerbs[] = {"start",     "load",      "await",
                                         "store",     "exchange",  "fetch_add",
                                         "fetch_sub", "fetch_xor", "compare_exchange",
                                         "spawn",     "join"};
  return kVerbs[static_cast<int>(opcode) - static_cast<int>(Opcode::Start)];
}

std::string explain_fault(const Image& image, const Fault& fault) {
  switch (fault.stop) {
    case Stop::CheckFailed: return "fails this check";
    case Stop::AssertionFailed: return "leaves a branch whose exit assertion names the other arm";
    case Stop::RetirementFailed: return "retires a local that has another value";
    case Stop::TypedError:
      return "raises " + printable_name(error_name(image.functions, fault.error)) + " here";
    case Stop::IndexOutOfRange: return "indexes outside an array";
    case Stop::LoopLimit: return "reaches the limit of this loop";
    default: return "has no room in its control log";
  }
}

/// What each event left in its atomic, which is what the next event there found.
Words values_after(const Scope& scope, const Run& run, const std::vector<Entry>& entries) {
  Words atomics(run.state.begin() + scope.shape().atomics.first, run.state.end());
  Words after(entries.size());
  for (std::size_t event = entries.size(); event-- > 0;) {
    const Entry& entry = entries[event];
    if (!is_atomic(scope.image().code[entry.site].opcode)) continue;
    after[event] = std::exchange(atomics[entry.object], entry.value);
  }
  return after;
}

Diagnostic describe_deadlock(const Scope& scope, const Run& run, Stepper& stepper) {
  const Image& image = scope.image();
  Diagnostic deadlock{"Deadlock", "no task can go on"};
  for (TaskId task = 0; task < scope.task_count(); ++task) {
    const Statement& statement = image.code[stepper.position(task)];
    std::string wait;
    if (statement.opcode == Opcode::Join) {
      wait = "waits to join " + image.labels.tasks[statement.number];
    } else if (statement.opcode == Opcode::Await) {
      const std::uint32_t word = stepper.atomic_at(task);
      const AtomicName atomic = name_atomic(image, word - scope.shape().atomics.first);
      wait = fmt::format("awaits {}, which is {}", atomic.text,
                         print_word(atomic.is_bool, run.state[word]));
    } else {
      continue;
    }
    deadlock.notes.push_back(
        {place_of(image, stepper.position(task)), image.labels.tasks[task] + " " + wait});
  }
  return deadlock;
}

}  // namespace

std::string print_word(bool is_bool, Word word) {
  return is_bool ? fmt::format("{}", word != 0) : fmt::format("{}", word);
}

std::string print_signature(const Scope& scope) {
  const Image& image = scope.image();
  std::vector<std::string> parameters;
  for (const Variable& parameter : image.parameters) {
    std::string type = parameter.is_bool ? "bool" : "i64";
    if (parameter.is_array) type = fmt::format("[{}; {}]", type, parameter.length);
    parameters.push_back(fmt::format("{}{}: {}", parameter.writable ? "inout " : "",
                                     image.labels.parameters[parameters.size()], type));
  }
  return fmt::format("scope {}({}){}: {}, tasks {}, logged forms {}", image.labels.scope,
                     fmt::join(parameters, ", "),
                     image.labels.statics.empty() ? "" : " with " + image.labels.statics,
                     image.disjoint ? "disjoint" : "witnessed", scope.task_count(),
                     scope.shape().logged_forms);
}

std::string print_variable(const Variable& variable, std::span<const Word> words) {
  std::vector<std::string> items;
  for (const Word word : words.first(variable.length))
    items.push_back(print_word(variable.is_bool, word));
  return variable.is_array ? fmt::format("[{}]", fmt::join(items, ", ")) : items.front();
}

std::string task_path(const Scope& scope, TaskId task) {
  if (task == 0) return "";
  const std::span<const TaskShape> tasks = scope.shape().tasks;
  const TaskId parent = tasks[task].parent;
  const auto ordinal = std::ranges::count(tasks.subspan(1, task - 1), parent, &TaskShape::parent);
  return fmt::format("{}{}{}", task_path(scope, parent), parent == 0 ? "" : ".", ordinal);
}

std::vector<std::string> describe_events(const Scope& scope, const Run& run) {
  const Image& image = scope.image();
  const std::vector<Entry> entries = entries_of(scope, run);
  const Words after = values_after(scope, run, entries);
  std::map<Word, std::string> sources{{0, "initial"}};
  Words ordinals(scope.task_count(), 0);
  std::vector<std::string> texts;
  for (const Entry& entry : entries) {
    sources[event_id(entry.task, ordinals[entry.task]++)] = fmt::format("from #{}", entry.index);
    const Opcode opcode = image.code[entry.site].opcode;
    std::string& text = texts.emplace_back(verb_of(opcode));
    if (!is_atomic(opcode)) {
      if (opcode != Opcode::Start) text += " " + image.labels.tasks[entry.object];
      continue;
    }
    const AtomicName atomic = name_atomic(image, entry.object);
    text += " " + atomic.text;
    if (opcode != Opcode::Store) {
      text +=
          fmt::format(": {} ({})", print_word(atomic.is_bool, entry.value), sources[entry.source]);
    }
    if (opcode != Opcode::Load && opcode != Opcode::Await) {
      text += " -> " + print_word(atomic.is_bool, after[entry.index]);
    }
  }
  return texts;
}

std::string print_events(const Scope& scope, const Run& run) {
  const std::vector<Entry> entries = entries_of(scope, run);
  const std::vector<std::string> texts = describe_events(scope, run);
  std::vector<std::string> headings;
  std::vector<std::size_t> widths;
  for (const std::string& name : scope.image().labels.tasks) {
    headings.push_back(fmt::format("{} {}", headings.size(), name));
    widths.push_back(headings.back().size());
  }
  for (const Entry& entry : entries) {
    widths[entry.task] = std::max(widths[entry.task], texts[entry.index].size());
  }
  const std::size_t margin = fmt::formatted_size("#{}", entries.size());
  std::vector<std::size_t> columns{margin + 2};
  for (const std::size_t width : widths) columns.push_back(columns.back() + width + 2);

  std::string table;
  for (TaskId task = 0; task < scope.task_count(); ++task) {
    table.resize(columns[task], ' ');
    table += headings[task];
  }
  for (const Entry& entry : entries) {
    table += fmt::format("\n#{:<{}}{}", entry.index, columns[entry.task] - 1, texts[entry.index]);
  }
  return table + "\n";
}

Diagnostic describe_fault(const Scope& scope, const Fault& fault) {
  const Image& image = scope.image();
  const std::string& task = image.labels.tasks[scope.shape().task_of[fault.position]];
  return {std::string(name_of(fault.stop)), task + " " + explain_fault(image, fault),
          place_of(image, fault.position)};
}

std::optional<Diagnostic> describe_failure(const Scope& scope, Run run) {
  Stepper stepper(scope, run);
  if (run.stop() == Stop::Deadlock) return describe_deadlock(scope, run, stepper);
  if (!is_fault(run.stop())) return std::nullopt;
  const auto task = static_cast<TaskId>(run.witness[WitnessLayout::kFaultedTask]);
  stepper.probe(task);
  return describe_fault(scope, stepper.fault_of(task));
}

}  // namespace stagecraft::tasks
