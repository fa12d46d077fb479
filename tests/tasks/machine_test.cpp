#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>

#include "artifacts/witness_file.h"
#include "fixtures.h"
#include "tasks/describe.h"
#include "tasks/machine_values.h"

namespace stagecraft::tasks {
namespace {

Result result_of(const Scope& scope, Action action, const Run& run, const Plan& plan = {}) {
  return call_reference(scope, {action, run, plan}).result;
}

bool is_all_zero(const Words& words) { return std::ranges::count(words, 0) == std::ssize(words); }

/// A run that is undone without a trap must be the one that its own schedule gives.
void expect_trapped_or_genuine(const Scope& scope, const Run& run) {
  Machine machine(scope, run);
  if (machine.undo().trap != Trap::None) return;
  machine.forward(plan_to_repeat(scope, run));
  EXPECT_EQ(machine.run(), run);
}

TEST(TaskAcceptance, P01_ADisjointScopeInvertsInEitherChildOrder) {
  const Scope scope = example("workers");
  const ScopeRun start = clean_run(scope, Words{1, 2, 3, 4, 5, 6, 7, 8, 10, 20, 30, 40});
  const ScopeRun end = call_reference(scope, {Action::Forward, start}).run;
  EXPECT_EQ(parameters_of(scope, end), (Words{11, 33, 66, 110, 15, 41, 78, 126, 10, 20, 30, 40}));
  EXPECT_EQ(end.witness.size(), WitnessLayout(scope).entries);
  EXPECT_TRUE(end.logs.empty());
  for (const std::vector<TaskId>& order : {std::vector<TaskId>{}, {0, 0, 1, 2}, {0, 0, 2, 1}}) {
    Machine machine(scope, end);
    EXPECT_EQ(machine.undo(order).trap, Trap::None);
    EXPECT_EQ(machine.run(), start);
  }
  EXPECT_EQ(Machine(scope, end).undo({1}).trap, Trap::WrongEntry) << "it is still joined";
}

TEST(TaskAcceptance, P03_ForwardNeedsCleanAndInverseNeedsFilled) {
  const Scope scope = example("bakery", {2});
  for (Word status = 0; status <= static_cast<Word>(Status::Consumed) + 1; ++status) {
    for (const auto& [action, needed] :
         {std::pair{Action::Forward, Status::Clean}, {Action::Inverse, Status::Filled}}) {
      ScopeRun run = action == Action::Forward ? zero_run(scope) : finished_run(scope);
      run.witness[WitnessLayout::kStatus] = status;
      const MachineReply reply = call_reference(scope, {action, run});
      const bool allowed = status == static_cast<Word>(needed);
      EXPECT_EQ(reply.result.trap, allowed ? Trap::None : Trap::WrongStatus);
      EXPECT_EQ(reply.run == run, !allowed);
    }
  }
}

TEST(TaskAcceptance, P04_OneEntryPerEventAndEqualBytesForEqualRuns) {
  const Scope scope = example("bakery", {3});
  Machine machine(scope, zero_run(scope));
  EXPECT_EQ(machine.forward(Plan::seeded(7)), (Result{Trap::None, 52}));
  const std::vector<Entry> entries = entries_of(scope, machine.run());
  ASSERT_EQ(std::ssize(entries), machine.run().events());
  for (Word i = 0; i < std::ssize(entries); ++i) EXPECT_EQ(entries[i].index, i);
  const Scope again = example("bakery", {3});
  EXPECT_EQ(encode_witness(scope, machine.run()),
            encode_witness(again, finished_run(again, Plan::seeded(7))));
}

TEST(TaskAcceptance, P05_ChoicesChangeTheHashAndBadChoicesTrap) {
  const Scope scope = example("bakery", {2});
  EXPECT_NE(hash_run(finished_run(scope, Plan::listed({0, 0, 0, 1, 2}))),
            hash_run(finished_run(scope, Plan::listed({0, 0, 0, 2, 1}))));
  const auto result = [&](Words tasks) {
    return result_of(scope, Action::Forward, zero_run(scope), Plan::listed(std::move(tasks)));
  };
  EXPECT_EQ(result({0, 3}), (Result{Trap::UnknownTask, 1, Stop::Paused}));
  EXPECT_EQ(result({0, 1}), (Result{Trap::DisabledTask, 1, Stop::Paused})) << "not spawned";
  EXPECT_EQ(result({0, 0, 0, 0}), (Result{Trap::DisabledTask, 3, Stop::Paused})) << "blocked";
  Words past_the_end(15, 1);
  past_the_end[0] = past_the_end[1] = 0;
  EXPECT_EQ(result(past_the_end), (Result{Trap::DisabledTask, 14, Stop::Paused})) << "ended";
}

TEST(TaskPlans, CanonicalGoesRoundAndSeededFollowsSplitMix) {
  const Scope scope = example("lost_update_fixed");
  const auto tasks = [&](const Plan& plan) {
    return plan_of(entries_of(scope, finished_run(scope, plan))).tasks;
  };
  EXPECT_EQ(tasks({}), (Words{0, 0, 1, 0, 1, 2, 0, 2, 0, 0}));
  // Outputs 2 to 5 of seed 0 end in 4f, ec, 9b and ea: odd, even, odd, even.
  EXPECT_EQ(tasks(Plan::seeded(0)), (Words{0, 0, 1, 0, 2, 1, 2, 0, 0, 0}));
}

TEST(TaskAcceptance, P06_AChangedValueOrSourceTrapsBeforeItsEventChangesAnything) {
  const Scope scope = scope_from(R"(scope s(inout x: i64) {
    cell c: i64; store(c, 5); store(c, 5); x = load(c); logged x = x + 1; })");
  const ScopeRun end = finished_run(scope);
  ScopeRun value = end;
  entry_word(scope, value, 3, offsetof(Entry, value)) = 6;
  EXPECT_EQ(call_reference(scope, {Action::Inverse, value}),
            (MachineReply{{Trap::ValueMismatch, 3}, value}));
  ScopeRun source = end;
  Word& writer = entry_word(scope, source, 3, offsetof(Entry, source));
  ASSERT_EQ(writer, event_id(0, 2));
  writer = event_id(0, 1);
  EXPECT_EQ(call_reference(scope, {Action::Inverse, source}),
            (MachineReply{{Trap::SourceMismatch, 3}, source}));
}

TEST(TaskAcceptance, P07_AnySingleEditTrapsOrIsAnotherValidRun) {
  std::vector<Scope> scopes{example("bakery", {2}), example("workers"),
                            example("bakery_polling", {2, 2})};
  for (std::uint32_t seed = 0; seed < 3; ++seed) scopes.push_back(scope_from(generate_scope(seed)));
  for (const Scope& scope : scopes) {
    ScopeRun run = finished_run(scope, Plan::seeded(1));
    for (Words* section : {&run.state, &run.witness, &run.logs}) {
      for (Word& word : *section) {
        const Word original = word;
        for (const Word edited : {original ^ 1, original - 1, Word{INT64_MIN}}) {
          word = edited;
          expect_trapped_or_genuine(scope, run);
        }
        word = original;
      }
    }
  }
}

TEST(TaskAcceptance, P08_ChangingTheScopeChangesItsIdAndTheOldWitnessTraps) {
  const std::string text = replaced(example_text("bakery"), "logged drop mine;",
                                    "logged while mine < 0 limit 2 { } logged drop mine;");
  const Scope scope = scope_from(text, {2});
  const ScopeRun end = finished_run(scope);
  for (const auto& [from, to] :
       {std::pair{"mine += 1", "mine += 2"}, {"j > i", "j < i"}, {"limit 2", "limit 3"}}) {
    const Scope changed = scope_from(replaced(text, from, to), {2});
    EXPECT_NE(changed.id(), scope.id());
    EXPECT_EQ(call_reference(changed, {Action::Inverse, end}),
              (MachineReply{{Trap::WrongScope, kNoEvent}, end}));
  }
  EXPECT_EQ(scope_from("fn unused(x: i64) -> i64 { x }\n" + text, {2}).id(), scope.id());
}

TEST(TaskAcceptance, P09_ControlLogsAreSeparateAndEmptyAfterInverse) {
  const Scope scope = scope_from("scope s(inout x: i64) { logged if x > 0 { logged x = 0; } }");
  Machine machine(scope, clean_run(scope, Words{9}));
  machine.forward({});
  EXPECT_EQ(machine.run().logs, (Words{9, 1}));
  EXPECT_EQ(entries_of(scope, machine.run()), entries_of(scope, finished_run(scope)));
  EXPECT_EQ(machine.inverse().trap, Trap::None);
  EXPECT_TRUE(is_all_zero(machine.run().logs));
  EXPECT_EQ(machine.report().log_bytes, 0U);
}

TEST(TaskAcceptance, P10_TheInverseNeedsOnlyTheRunAndCannotBeRepeated) {
  const Scope scope = example("bakery", {2});
  Machine machine(scope, finished_run(scope));
  EXPECT_EQ(machine.inverse().trap, Trap::None);
  EXPECT_EQ(machine.run(), zero_run(scope));
  EXPECT_EQ(machine.inverse().trap, Trap::WrongStatus);
  machine.forward({});
  EXPECT_EQ(machine.run(), finished_run(scope));
}

TEST(TaskMachine, NamesAndNumbersAreTheReleasedOnes) {
  EXPECT_EQ(name_of(Status::Clean), "Clean");
  EXPECT_EQ(name_of(Stop::LogFull), "LogFull");
  EXPECT_EQ(name_of(Trap::WrongEntry), "WrongEntry");
  for (const char* line : {"const ROUND_TRIP: i64 = 5;", "const LOG_FULL: i64 = 9;",
                           "const OFF_PATH: i64 = 18;", "const HEADER_WORDS: i64 = 13;"}) {
    EXPECT_NE(machine_numbers().find(line), std::string::npos) << line;
  }
}

TEST(TaskAcceptance, P12_EveryFaultStopsBeforeItsStatementAndUnwinds) {
  const std::pair<Stop, std::string> faults[] = {
      {Stop::CheckFailed, "check x == 0;"},
      {Stop::AssertionFailed, "if x > 0 { } ensure x < 0;"},
      {Stop::AssertionFailed, "if x < 0 { } ensure x > 0;"},
      {Stop::RetirementFailed, "local t = x; retire t = 0;"},
      {Stop::TypedError, "a[0] += 1 / (x - 5);"},
      {Stop::TypedError, "store(c, i64::MAX + x);"},
      {Stop::IndexOutOfRange, "a[x] += 1;"},
      {Stop::LoopLimit, "logged while x > 0 limit 3 { }"},
      {Stop::Deadlock, "await c == 1;"},
  };
  for (const auto& [stop, statement] : faults) {
    const Scope scope =
        scope_from("scope s(inout x: i64, inout a: [i64; 2]) { cell c: i64; x += 5;\n" + statement +
                   "\nx += 1; }");
    Machine machine(scope, zero_run(scope));
    EXPECT_EQ(machine.forward({}), (Result{Trap::None, 1, stop})) << statement;
    EXPECT_EQ(parameters_of(scope, machine.run()), (Words{5, 0, 0}));
    const Diagnostic failure = describe_failure(scope, machine.run()).value();
    EXPECT_EQ((failure.notes.empty() ? failure.place : failure.notes[0].place).line, 2U);
    EXPECT_EQ(machine.resume({}).trap, Trap::WrongStatus);
    EXPECT_EQ(machine.unwind().trap, Trap::None);
    EXPECT_EQ(machine.run(), zero_run(scope));
  }
}

TEST(TaskAcceptance, P12_AFaultInADisjointScopeGivesBackItsInput) {
  const Scope scope = scope_from(R"(proc p(inout x: i64) { x += 1; check x < 5; }
    scope s(inout a: [i64; 2]) disjoint { spawn t = p(inout a[0]); spawn u = p(inout a[1]); join t; join u; })");
  const ScopeRun start = clean_run(scope, Words{1, 4});
  const MachineReply reply = call_reference(scope, {Action::Forward, start});
  EXPECT_EQ(reply.result.stop, Stop::CheckFailed);
  EXPECT_EQ(reply.run, start);
}

TEST(TaskAcceptance, P12_EveryTrapHasItsCause) {
  const Scope scope = example("bakery", {2});
  const WitnessLayout layout(scope);
  const Range log = scope.shape().tasks[1].log;
  const auto after = [&](const std::function<void(ScopeRun&)>& edit) {
    ScopeRun run = finished_run(scope);
    edit(run);
    return result_of(scope, Action::Inverse, run).trap;
  };
  EXPECT_EQ(after([](ScopeRun& r) { ++r.witness[WitnessLayout::kIdentity]; }), Trap::WrongVersion);
  EXPECT_EQ(after([](ScopeRun& r) { ++r.witness[WitnessLayout::kIdentity + 4]; }),
            Trap::WrongScope);
  EXPECT_EQ(after([](ScopeRun& r) { ++r.witness[WitnessLayout::kIdentity + 7]; }),
            Trap::WrongLayout);
  EXPECT_EQ(after([](ScopeRun& r) { r.state.pop_back(); }), Trap::WrongLayout);
  EXPECT_EQ(after([](ScopeRun& r) { r.witness.clear(); }), Trap::WrongLayout);
  EXPECT_EQ(after([](ScopeRun& r) { r.witness[WitnessLayout::kStop] = 2; }), Trap::StopMismatch);
  EXPECT_EQ(after([](ScopeRun& r) { r.state.back() = kAbsent; }), Trap::ChildMismatch);
  for (const std::size_t field :
       {offsetof(Entry, index), offsetof(Entry, task), offsetof(Entry, site),
        offsetof(Entry, enabling), offsetof(Entry, value)}) {
    EXPECT_EQ(after([&](ScopeRun& r) { ++entry_word(scope, r, 28, field); }), Trap::WrongEntry);
  }
  EXPECT_EQ(after([&](ScopeRun& r) { r.logs[log.first] = 7; }), Trap::StatementMismatch);
  EXPECT_EQ(after([&](ScopeRun& r) { r.logs[log.end() - 1] = 7; }), Trap::DirtySlot);
  EXPECT_EQ(after([&](ScopeRun& r) { r.witness[layout.log_lengths] = 1; }), Trap::SurplusLogEntry);
  EXPECT_EQ(after([&](ScopeRun& r) {
              r.witness[layout.log_lengths + 1] = 0;
              std::fill_n(&r.logs[log.first], log.length, 0);
            }),
            Trap::MissingLogEntry);

  ScopeRun dirty = zero_run(scope);
  dirty.witness.back() = 1;
  EXPECT_EQ(result_of(scope, Action::Forward, dirty).trap, Trap::DirtySlot);

  const Scope logging =
      scope_from("scope s(inout x: i64) { cell c: i64; store(c, 1); logged x = 1; }");
  ScopeRun forged = finished_run(logging, Plan::listed({0}));
  forged.witness[WitnessLayout(logging).log_lengths] = 1;
  EXPECT_EQ(result_of(logging, Action::Resume, forged).stop, Stop::LogFull);
}

TEST(TaskAcceptance, P13_WithCapacityOneShortThePrefixPausesAndUnwinds) {
  const Scope scope = example("bakery", {2});
  const ScopeRun start = clean_run(scope, zero_input(scope), 28);
  Machine machine(scope, start);
  EXPECT_EQ(machine.forward({}), (Result{Trap::CapacityFull, 28, Stop::Paused}));
  EXPECT_EQ(machine.run().status(), Status::Stopped);
  EXPECT_EQ(machine.unwind().trap, Trap::None);
  EXPECT_EQ(machine.run(), start);
}

TEST(TaskMachine, APausedRunResumesToTheSameEnd) {
  const Scope scope = example("bakery", {3});
  for (const Plan& plan : {Plan{}, Plan::seeded(3)}) {
    const ScopeRun end = finished_run(scope, plan);
    Machine machine(scope, end);
    EXPECT_EQ(machine.inverse(20).trap, Trap::None);
    EXPECT_EQ(machine.run().stop(), Stop::Paused);
    EXPECT_EQ(machine.resume(plan).trap, Trap::None);
    EXPECT_EQ(machine.run(), end);
  }
}

TEST(TaskAcceptance, P19_ReportsKeepTheSizesOfScheduleAndLogsApart) {
  const Scope scope =
      scope_from("scope s(inout x: i64) { cell c: i64; store(c, 1); logged x = 1; }");
  Machine machine(scope, zero_run(scope));
  machine.forward({});
  const Report filled = machine.report();
  EXPECT_EQ(filled.schedule_bytes, 2 * sizeof(Entry));
  EXPECT_EQ(filled.log_bytes, sizeof(Word));
  machine.inverse(1);
  EXPECT_EQ(machine.report().schedule_bytes, sizeof(Entry));
  EXPECT_EQ(machine.report().log_bytes, 0U);
}

}  // namespace
}  // namespace stagecraft::tasks
