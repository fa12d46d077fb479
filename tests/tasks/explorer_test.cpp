#include "tasks/explorer.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <random>
#include <set>

#include "fixtures.h"
#include "tasks/causal.h"
#include "tasks/describe.h"

namespace stagecraft::tasks {
namespace {

Exploration explore_zero(const Scope& scope, const ExploreOptions& options = {}) {
  return explore(scope, zero_input(scope), options);
}

/// Depth first, taking each event out of each state once and undoing it with the inverse.
void invert_every_transition(Stepper& stepper, Run& run, std::set<Words>& seen,
                             std::uint64_t& count) {
  if (!seen.insert(run.state).second) return;
  const Run before = run;
  for (std::uint64_t enabled = stepper.enabled(); enabled != 0; enabled &= enabled - 1) {
    stepper.step(std::countr_zero(enabled));
    invert_every_transition(stepper, run, seen, count);
    stepper.changes().clear();
    ASSERT_EQ(stepper.unstep(std::countr_zero(enabled)), Trap::None);
    ASSERT_EQ(run, before);
    ++count;
  }
}

std::vector<std::size_t> identity_order(const Run& run) {
  std::vector<std::size_t> order(run.events());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

TEST(TaskAcceptance, P14_TheBakeryInvertsUnderEveryPlanAndTransition) {
  for (const Word n : {2, 3}) {
    const Scope scope = example("bakery", {n});
    const ScopeRun start = clean_run(scope, Words(n, -7));
    Machine machine(scope, start);
    for (std::uint64_t seed = 0; seed <= 1000; ++seed) {
      ASSERT_EQ(machine.forward(seed == 0 ? Plan{} : Plan::seeded(seed)),
                (Result{Trap::None, n == 2 ? 29 : 52}));
      const Words turns = parameters_of(scope, machine.run());
      ASSERT_EQ(std::set(turns.begin(), turns.end()),
                (n == 2 ? std::set<Word>{0, 1} : std::set<Word>{0, 1, 2}));
      ASSERT_EQ(machine.inverse().trap, Trap::None);
      ASSERT_EQ(machine.run(), start);
    }
    ScopeRun run = zero_run(scope);
    Stepper stepper(scope, run);
    std::set<Words> seen;
    std::uint64_t transitions = 0;
    invert_every_transition(stepper, run, seen, transitions);
    EXPECT_EQ(transitions, explore_zero(scope).transitions);
  }
}

TEST(TaskAcceptance, P15_ExplorationGivesTheExactCounts) {
  const Exploration two = explore_zero(example("bakery", {2}), {.count_classes = true});
  EXPECT_EQ(two.verdict, Verdict::Holds);
  EXPECT_EQ(two.longest, 29U);
  EXPECT_EQ(two.schedules, "204605");
  EXPECT_EQ(two.classes, "9");
  EXPECT_EQ(two.states, 239U);

  const Exploration three = explore_zero(example("bakery", {3}), {.count_classes = true});
  EXPECT_EQ(three.verdict, Verdict::Holds);
  EXPECT_EQ(three.longest, 52U);
  EXPECT_EQ(three.schedules, "4597700904331734");
  EXPECT_EQ(three.classes, "254");
  EXPECT_EQ(three.states, 7628U);

  const Exploration hasty = explore_zero(example("bakery_no_choosing", {2}));
  EXPECT_EQ(hasty.verdict, Verdict::Fails);
  EXPECT_EQ(hasty.states, 243U);
  EXPECT_EQ(hasty.longest, 27U);
  EXPECT_EQ(hasty.schedules, "238397");
  EXPECT_EQ(hasty.faulting, "2016");
  EXPECT_EQ(hasty.deadlocking, "0");
  EXPECT_EQ(hasty.failure->tasks.size(), 19U);

  const Exploration tied = explore_zero(example("bakery_no_tie_break", {2}));
  EXPECT_EQ(tied.states, 231U);
  EXPECT_EQ(tied.longest, 29U);
  EXPECT_EQ(tied.schedules, "162129");
  EXPECT_EQ(tied.faulting, "0");
  EXPECT_EQ(tied.deadlocking, "2072");
  EXPECT_EQ(tied.failure->tasks.size(), 17U);
}

TEST(TaskAcceptance, P15_PlainEnumerationAgrees) {
  for (const char* name : {"bakery", "bakery_no_choosing", "bakery_no_tie_break"}) {
    const Scope scope = example(name, {2});
    std::uint64_t all = 0;
    std::uint64_t faulting = 0;
    std::uint64_t deadlocking = 0;
    for_each_schedule(scope, [&](const Plan&, const ScopeRun& run) {
      ++all;
      if (is_fault(run.stop())) ++faulting;
      if (run.stop() == Stop::Deadlock) ++deadlocking;
    });
    const Exploration found = explore_zero(scope);
    EXPECT_EQ(found.schedules, std::to_string(all));
    EXPECT_EQ(found.faulting, std::to_string(faulting));
    EXPECT_EQ(found.deadlocking, std::to_string(deadlocking));
  }
}

TEST(TaskAcceptance, P15_PollingIsIncompleteAndATicketCapFaults) {
  const Exploration polling = explore_zero(example("bakery_polling", {2, 2}));
  EXPECT_EQ(polling.verdict, Verdict::Incomplete);
  EXPECT_TRUE(polling.hit_loop_limit);
  EXPECT_EQ(finished_run(example("bakery_polling", {2, 8})).status(), Status::Filled);

  const Scope capped =
      scope_from(replaced(example_text("bakery"), "mine < len(ticket)", "mine < 1"), {2});
  const ScopeRun run = failing_run(capped);
  EXPECT_EQ(run.stop(), Stop::CheckFailed);
  const auto tickets = std::span(run.state).subspan(capped.shape().atomics.first + 2, 2);
  EXPECT_EQ(tickets[0] + tickets[1], 1);
}

TEST(TaskExplorer, ABudgetOrACapacityMakesItIncomplete) {
  const Scope scope = example("bakery", {2});
  const Exploration budgeted = explore_zero(scope, {.max_states = 100});
  EXPECT_EQ(budgeted.verdict, Verdict::Incomplete);
  EXPECT_EQ(budgeted.states, 100U);
  EXPECT_EQ(explore_zero(scope, {.max_states = 239}).verdict, Verdict::Holds);
  EXPECT_EQ(explore_zero(scope, {.capacity = 28}).verdict, Verdict::Incomplete);
  EXPECT_EQ(explore_zero(scope, {.capacity = 29}).verdict, Verdict::Holds);
}

TEST(TaskExplorer, CountsPast64Bits) {
  // The root runs beside one child, so the count is the binomial coefficient of 82 over 41.
  const Scope scope = scope_from(R"(proc p(cell c: i64) { for i in 0..40 { load(c); } }
    scope s() { cell c: i64 = -1000; spawn t = p(c); call p(c); load(c); join t; })");
  EXPECT_EQ(explore_zero(scope).schedules, "424784580848791721628840");
}

TEST(TaskExplorer, ADeadlockReportSaysWhatEachTaskAwaits) {
  const Scope scope = example("bakery_no_tie_break", {2});
  std::vector<std::string> waits;
  const Diagnostic report = describe_failure(scope, failing_run(scope)).value();
  for (const Note& note : report.notes) waits.push_back(note.message);
  EXPECT_EQ(waits, (std::vector<std::string>{"root waits to join customers[0]",
                                             "customers[0] awaits ticket[1], which is 1",
                                             "customers[1] awaits ticket[0], which is 1"}));
}

TEST(TaskCausality, NormalFormsAreAsManyAsTheClasses) {
  const Scope scope = scope_from(R"(
    proc p(cell c: i64, static i: i64) { local x = compare_exchange(c, 0, i); check x != 2; logged drop x; load(c); }
    scope s() { cell c: i64; spawn t = p(c, 1); spawn u = p(c, 2); fetch_sub(c, 1); join t; join u; })");
  std::set<Digest> names;
  for_each_schedule(scope, [&](const Plan& plan, const ScopeRun&) {
    const CompactForm form = normal_form(scope, finished_run(scope, plan));
    EXPECT_LE(form.tasks, plan.tasks);
    EXPECT_EQ(parse_form(print_form(form)), form);
    names.insert(hash_form(form));
  });
  EXPECT_EQ(explore_zero(scope, {.count_classes = true}).classes, std::to_string(names.size()));
}

TEST(TaskAcceptance, P22_OnlyIndependentNeighboursCanBeSwapped) {
  for (std::uint32_t seed = 0; seed < 6; ++seed) {
    const Scope scope = seed < 2 ? example("bakery", {3}) : scope_from(generate_scope(seed));
    const ScopeRun run = finished_run(scope, Plan::seeded(seed));
    const auto dependencies = find_dependencies(scope, run);
    for (std::size_t event = 1; event < dependencies.size(); ++event) {
      std::vector<std::size_t> order = identity_order(run);
      std::swap(order[event - 1], order[event]);
      const ScopeRun swapped = reorder(scope, run, order);
      const Plan plan = plan_of(entries_of(scope, swapped));
      const bool independent = std::ranges::count(dependencies[event], event - 1) == 0;
      EXPECT_EQ(call_reference(scope, {Action::Forward, zero_run(scope), plan}).run == swapped,
                independent);
    }
  }
}

TEST(TaskAcceptance, P22_AnyUndoOrderThatKeepsDependenciesReachesClean) {
  const Scope scope = example("bakery", {3});
  const ScopeRun run = finished_run(scope, Plan::seeded(5));
  const auto dependencies = find_dependencies(scope, run);
  std::mt19937 random(22);
  std::vector<std::size_t> order = identity_order(run);
  for (int round = 0; round < 100; ++round) {
    for (int swap = 0; swap < 100; ++swap) {
      const std::size_t at = 1 + random() % (order.size() - 1);
      if (std::ranges::count(dependencies[order[at]], order[at - 1]) == 0)
        std::swap(order[at - 1], order[at]);
    }
    ASSERT_EQ(start_of(scope, reorder(scope, run, order)), zero_run(scope));
  }
  EXPECT_NE(order, identity_order(run));
}

TEST(TaskAcceptance, P22_RollbackRemovesOnlyDependents) {
  const Scope scope = scope_from(R"(proc p(cell own: i64, cell c: i64) { store(own, 1); load(c); }
    scope s() { cell a: i64; cell b: i64; cell c: i64;
                spawn t = p(a, c); spawn u = p(b, a); join t; join u; })");
  const ScopeRun run = finished_run(scope, Plan::listed({0, 0, 0, 1, 1, 1, 2, 2, 2, 0, 0}));
  // Task 2 keeps its start and its store, and loses its load of what event 4 stored.
  const ScopeRun rolled = roll_back(scope, run, 4);
  EXPECT_EQ(rolled, finished_run(scope, Plan::listed({0, 0, 0, 1, 2, 2})));
  EXPECT_EQ(rolled.stop(), Stop::Paused);
  EXPECT_EQ(roll_back(scope, run, 5), finished_run(scope, Plan::listed({0, 0, 0, 1, 1, 2, 2, 2})));
  EXPECT_EQ(roll_back(scope, run, 0), zero_run(scope));
}

}  // namespace
}  // namespace stagecraft::tasks
