#include "tasks/causal.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <boost/algorithm/string.hpp>
#include <set>

#include "core/text.h"
#include "hashing/writer.h"
#include "tasks/machine.h"

namespace stagecraft::tasks {
namespace {

using EventList = std::vector<std::size_t>;

/// Each write is named as a source by the next access of its atomic, or else is the final writer.
std::set<Word> find_writes(const Scope& scope, const Run& run, const std::vector<Entry>& entries) {
  const auto writers =
      std::span(run.witness).subspan(WitnessLayout(scope).writers, scope.shape().atomics.length);
  std::set<Word> writes(writers.begin(), writers.end());
  for (const Entry& entry : entries) writes.insert(entry.source);
  return writes;
}

struct AtomicHistory {
  EventList last_write{};
  EventList reads_since{};
};

EventList least_order(const Scope& scope, const Run& run) {
  const std::vector<Entry> entries = entries_of(scope, run);
  const std::vector<EventList> dependencies = find_dependencies(scope, run);
  std::vector<EventList> dependents(entries.size());
  EventList waiting(entries.size());
  std::set<std::pair<Word, std::size_t>> ready;
  for (std::size_t event = 0; event < entries.size(); ++event) {
    for (const std::size_t earlier : dependencies[event]) dependents[earlier].push_back(event);
    waiting[event] = dependencies[event].size();
    if (waiting[event] == 0) ready.emplace(entries[event].task, event);
  }
  EventList order;
  while (!ready.empty()) {
    order.push_back(ready.extract(ready.begin()).value().second);
    for (const std::size_t later : dependents[order.back()]) {
      if (--waiting[later] == 0) ready.emplace(entries[later].task, later);
    }
  }
  return order;
}

void require_schedule(const Scope& scope) {
  if (scope.image().disjoint) {
    refuse("NoSchedule", "a disjoint scope keeps no schedule, because every order is equivalent");
  }
}

}  // namespace

std::vector<EventList> find_dependencies(const Scope& scope, const Run& run) {
  const std::vector<Entry> entries = entries_of(scope, run);
  const std::set<Word> writes = find_writes(scope, run, entries);
  std::vector<EventList> dependencies(entries.size());
  std::vector<EventList> last_of_task(scope.task_count());
  std::vector<AtomicHistory> atomics(scope.shape().atomics.length);
  Words ordinals(scope.task_count(), 0);
  for (std::size_t event = 0; event < entries.size(); ++event) {
    const Entry& entry = entries[event];
    const auto follow = [&](const EventList& earlier) {
      dependencies[event].insert(dependencies[event].end(), earlier.begin(), earlier.end());
    };
    const Opcode opcode = scope.image().code[entry.site].opcode;
    const bool wrote = writes.contains(event_id(entry.task, ordinals[entry.task]++));
    if (event + 1 == entries.size() && is_fault(run.stop())) {
      std::ranges::for_each(last_of_task, follow);
    }
    follow(std::exchange(last_of_task[entry.task], {event}));
    if (opcode == Opcode::Spawn) last_of_task[entry.object] = {event};
    if (opcode == Opcode::Join) follow(last_of_task[entry.object]);
    if (!is_atomic(opcode)) continue;
    AtomicHistory& atomic = atomics[entry.object];
    follow(atomic.last_write);
    if (wrote) {
      follow(atomic.reads_since);
      atomic = {.last_write = {event}};
    } else {
      atomic.reads_since.push_back(event);
    }
  }
  return dependencies;
}

Run reorder(const Scope& scope, const Run& run, const EventList& order) {
  const std::vector<Entry> entries = entries_of(scope, run);
  Run reordered = run;
  for (std::size_t index = 0; index < order.size(); ++index) {
    Entry entry = entries[order[index]];
    entry.index = static_cast<Word>(index);
    std::ranges::copy(std::bit_cast<EntryWords>(entry),
                      &reordered.witness[WitnessLayout(scope).entry(index)]);
  }
  return reordered;
}

CompactForm normal_form(const Scope& scope, const Run& run) {
  require_schedule(scope);
  const Run start = start_of(scope, run);
  const Run expected = reorder(scope, run, least_order(scope, run));
  Plan plan = plan_of(entries_of(scope, expected));
  Machine replay(scope, start);
  refuse_on_trap(replay.forward(plan));
  if (replay.run() != expected) {
    refuse("NormalFormMismatch", "the normal form does not replay to the same run");
  }
  return {scope.id(), parameters_of(scope, start), std::move(plan.tasks)};
}

Digest hash_form(const CompactForm& form) {
  return Writer("STAGECRAFT:task-normal-form").str(print_form(form)).digest();
}

std::string print_form(const CompactForm& form) {
  return fmt::format("{}:{}:{}", to_hex(form.scope), fmt::join(form.input, ","),
                     fmt::join(form.tasks, ","));
}

Words parse_words(std::string_view text, std::string_view what) {
  std::vector<std::string> items;
  boost::split(items, text, boost::is_any_of(", \t\r\n"));
  Words words;
  for (const std::string& item : items) {
    if (item.empty()) continue;
    const std::optional<Word> word = parse_whole<Word>(item);
    if (!word) {
      refuse("InvalidNumber", fmt::format("item {} of {} is `{}`, which is not a whole number",
                                          words.size() + 1, what, item));
    }
    words.push_back(*word);
  }
  return words;
}

CompactForm parse_form(std::string_view text) {
  std::vector<std::string> parts;
  boost::split(parts, text, boost::is_any_of(":"));
  const std::optional<Digest> scope =
      digest_from_hex(boost::to_lower_copy(boost::trim_copy(parts.front())));
  if (parts.size() != 3 || !scope) {
    refuse("InvalidCompactForm", "a compact form is SCOPE:INPUT:TASKS, with a 64-digit scope id",
           {}, "copy the whole line that `specialize tasks show` prints");
  }
  return {*scope, parse_words(parts[1], "the input"), parse_words(parts[2], "the task list")};
}

Run roll_back(const Scope& scope, const Run& run, std::size_t event) {
  require_schedule(scope);
  const std::vector<EventList> dependencies = find_dependencies(scope, run);
  if (event >= dependencies.size()) {
    refuse("UnknownEvent", fmt::format("the witness has {} events, so none has the index {}",
                                       dependencies.size(), event));
  }
  std::vector<bool> undone(dependencies.size());
  for (std::size_t later = event; later < undone.size(); ++later) {
    undone[later] = later == event || std::ranges::any_of(dependencies[later], [&](std::size_t on) {
                      return static_cast<bool>(undone[on]);
                    });
  }
  EventList order;
  for (const bool goes : {false, true}) {
    for (std::size_t index = 0; index < undone.size(); ++index) {
      if (undone[index] == goes) order.push_back(index);
    }
  }
  Machine machine(scope, reorder(scope, run, order));
  refuse_on_trap(machine.undo({}, std::count(undone.begin(), undone.end(), false)));
  return machine.run();
}

}  // namespace stagecraft::tasks
