#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

#include "artifacts/witness_file.h"
#include "core/codec.h"
#include "fixtures.h"
#include "residual/erasure.h"
#include "support/engines.h"
#include "wasm/emit.h"

namespace stagecraft::tasks {
namespace {

/// Forward, inverse, pause and resume under several plans, and the same on damaged runs.
std::vector<MachineCall> varied_calls(const Scope& scope, const std::vector<Words>& inputs,
                                      int edits) {
  std::mt19937 random(20);
  std::vector<MachineCall> calls;
  for (const Words& input : inputs) {
    const Run start = clean_run(scope, input);
    const Plan plan = calls.empty() ? Plan{} : Plan::seeded(random());
    const Run end = call_reference(scope, {Action::Forward, start, plan}).run;
    const Action back = end.status() == Status::Filled ? Action::Inverse : Action::Unwind;
    const Run paused = call_reference(scope, {back, end, {}, end.events() / 2}).run;
    const std::vector<MachineCall> valid = {
        {back, end},
        {Action::Forward, start, plan},
        {Action::Resume, paused, plan},
        {Action::Unwind, paused},
        {back, end, {}, end.events() / 2},
        {Action::RoundTrip, start, plan},
        {Action::Prepare, end},
        {Action::Forward, end},
        {Action::Forward, clean_run(scope, input, 3), plan},
        {Action::Forward, start, Plan::listed({0, 0, 1, static_cast<Word>(random() % 6)})},
    };
    calls.insert(calls.end(), valid.begin(), valid.end());
    for (int edit = 0; edit < edits; ++edit) {
      MachineCall call = valid[edit % 2 == 0 ? 0 : random() % 4];
      Words* sections[] = {&call.run.state, &call.run.witness, &call.run.witness, &call.run.logs};
      Words& section = *sections[random() % (call.run.logs.empty() ? 3 : 4)];
      constexpr Word kFlips[] = {1, 1, 2, 7, -1, INT64_MIN};
      Word& word = section[random() % section.size()];
      word ^= kFlips[random() % std::size(kFlips)];
      calls.push_back(std::move(call));
    }
  }
  return calls;
}

bool reads_parameter(const Program& program, std::size_t position) {
  const Function& entry = program.functions[program.entry];
  const auto reads = [&](const std::vector<Operand>& operands) {
    return std::ranges::count(operands, Operand::local(entry.parameters()[position])) != 0;
  };
  return std::ranges::any_of(entry.blocks, [&](const Block& block) {
    return reads(block.terminator.operands) ||
           std::ranges::any_of(block.instructions, reads, &Instruction::operands);
  });
}

TEST(TaskAcceptance, P08_AForgedBindingIsRefused) {
  const Scope scope = example("lost_update");
  const Binding binding = compile_scope(scope).binding;
  EXPECT_EQ(refusal_of([&] { check_binding(binding, scope, finished_run(scope)); }).code, "");
  Binding foreign = compile_scope(example("lost_update_fixed")).binding;
  foreign.scope = scope.id();
  EXPECT_NE(hash_binding(foreign), hash_binding(binding));
  EXPECT_EQ(refusal_of([&] { check_binding(foreign, scope, finished_run(scope)); }).code,
            "ForgedBinding");
}

TEST(TaskAcceptance, P16_BrokenBakeriesReplayAndUnwindNativelyAndInWasm) {
  for (const auto& [name, stop] : {std::pair{"bakery_no_choosing", Stop::CheckFailed},
                                   {"bakery_no_tie_break", Stop::Deadlock}}) {
    const Scope source = example(name, {2});
    const WitnessFile file = decode_witness(encode_witness(source, failing_run(source)));
    const ScopeRun start = zero_run(file.scope);
    const Result result{Trap::None, file.run.events(), stop};
    const std::vector<MachineCall> calls = {
        {Action::Forward, start, plan_of(entries_of(file.scope, file.run))},
        {Action::Unwind, file.run}};
    const std::vector<MachineReply> expected = {{result, file.run}, {result, start}};
    EXPECT_EQ(call_reference(file.scope, calls[0]), expected[0]);
    EXPECT_EQ(call_reference(file.scope, calls[1]), expected[1]);

    // Nothing in these scopes can raise an error, so their modules need only Wasm 2.0.
    const Program residual = compile_scope(file.scope).residual;
    const EngineJob job{&residual,
                        emit_module(residual),
                        {{arguments_of(file.scope, residual, calls[0])},
                         {arguments_of(file.scope, residual, calls[1])}}};
    for (const Engine engine : testing::engines()) {
      const std::vector<Outcome> outcomes = run_on_engine(engine, {job}).front();
      EXPECT_EQ(reply_of(outcomes[0]), expected[0]) << engine_name(engine);
      EXPECT_EQ(reply_of(outcomes[1]), expected[1]) << engine_name(engine);
    }
  }
}

TEST(TaskAcceptance, P18_InCoreARoundTripLeavesTheVerdictTheInputAndACleanWitness) {
  const Scope scope =
      scope_from(replaced(example_text("lost_update"), "bank()", "bank(inout spare: i64)"));
  const Program machine = interpreter_of(scope);
  const ScopeRun start = clean_run(scope, Words{42});
  std::set<Stop> verdicts;
  for_each_schedule(scope, [&](const Plan& plan, const ScopeRun& end) {
    EXPECT_EQ(call_in_core(scope, machine, {Action::RoundTrip, start, plan}),
              (MachineReply{{Trap::None, end.events(), end.stop()}, start}));
    verdicts.insert(end.stop());
  });
  EXPECT_EQ(verdicts, (std::set{Stop::None, Stop::CheckFailed}));
}

// The four machines leave equal words, so each is given exactly the witnesses of the others.
TEST(TaskAcceptance, P20_AllMachinesAgreeOnTheBakery) {
  const Scope scope = example("bakery", {2});
  expect_machines_agree(scope, varied_calls(scope, {{0, 0}, {5, -1}}, 100));
}

TEST(TaskAcceptance, P20_AllMachinesAgreeOnADisjointScope) {
  const Scope scope =
      scope_from(replaced(example_text("workers"), "retire scratch = 0;",
                          "retire scratch = 0; logged if part[0] > 9 { check part[1] != 0; }"));
  Words faulting = zero_input(scope);
  faulting[4] = 10;
  faulting[5] = -10;
  expect_machines_agree(scope, varied_calls(scope, {Words(12, 3), Words(12, 8), faulting}, 40));
}

TEST(TaskAcceptance, P20_AllMachinesAgreeOnGeneratedScopes) {
  std::set<Stop> stops;
  for (std::uint32_t seed = 0; seed < 3; ++seed) {
    const std::string text = generate_scope(seed);
    SCOPED_TRACE(text);
    const Scope scope = scope_from(text);
    std::set<Opcode> used;
    for (const Statement& statement : scope.image().code) used.insert(statement.opcode);
    EXPECT_EQ(used.size(), static_cast<std::size_t>(Opcode::Repeat) + 1);
    std::vector<Words> inputs;
    for (const Word k : {0, 1, 2, 3, 9, -7}) inputs.push_back({1, k, -2, 3, 0, 1, k});
    expect_machines_agree(scope, varied_calls(scope, inputs, 24));
    for (const Words& input : inputs) {
      stops.insert(call_reference(scope, {Action::Forward, clean_run(scope, input)}).result.stop);
    }
  }
  EXPECT_TRUE(stops.contains(Stop::None)) << "no run reached its end";
  EXPECT_GE(stops.size(), 3U);
}

TEST(TaskAcceptance, P21_TheResidualHoldsNoImageAndGrowsLinearly) {
  std::vector<double> nodes_per_site;
  for (Word n = 2; n <= 5; ++n) {
    const Scope scope = example("bakery", {n});
    const LinkedMachine linked = link_machine(scope);
    const Program residual = compile_scope(scope).residual;
    EXPECT_TRUE(residual.constants.empty());
    EXPECT_EQ(find_remaining_dispatch(linked.unit.program, linked.slots, residual), std::nullopt);
    nodes_per_site.push_back(static_cast<double>(count_nodes(residual)) / scope.shape().max_events);
  }
  EXPECT_LT(std::ranges::max(nodes_per_site), 1.1 * nodes_per_site.front());
}

TEST(TaskAcceptance, P21_APathResidualHasNoSchedulerAndTrapsOffItsPath) {
  const Scope scope = scope_from(R"(
    proc p(cell c: i64, inout x: i64) { x += 1; logged if x > 5 { store(c, x); } x += 2; if x > 99 { x += 1; } ensure x > 99; }
    scope s(inout a: [i64; 2]) { cell c: i64;
        spawn t = p(c, inout a[0]); spawn u = p(c, inout a[1]); join t; await c != 50; join u; })");
  const auto forward = [&](const Words& input, const Plan& plan) {
    return call_reference(scope, {Action::Forward, clean_run(scope, input), plan});
  };
  const MachineReply recorded = forward({9, 0}, Plan::listed({0, 0, 0, 2, 1, 1, 0, 0, 0}));
  const Plan plan = plan_of(entries_of(scope, recorded.run));
  const Path path = path_of(scope, recorded.run);
  const Program residual = compile_scope(scope, &path).residual;
  constexpr std::size_t kChoices = 3;
  EXPECT_TRUE(reads_parameter(compile_scope(scope).residual, kChoices));
  EXPECT_FALSE(reads_parameter(residual, kChoices));

  const MachineReply other = forward({20, -3}, plan);
  const ScopeRun strayed = forward({9, 7}, Plan::listed({0, 0, 0})).run;
  const ScopeRun blocked = forward({49, 0}, Plan::listed({0, 0, 0, 2, 1, 1, 0})).run;
  const ScopeRun other_branch = forward({200, 0}, plan).run;
  const std::vector<MachineCall> calls = {
      {Action::Forward, clean_run(scope, Words{20, -3})}, {Action::Inverse, other.run},
      {Action::Forward, clean_run(scope, Words{9, 7})},   {Action::Unwind, strayed},
      {Action::Forward, clean_run(scope, Words{49, 0})},  {Action::Inverse, other_branch}};
  const std::vector<MachineReply> expected = {
      other,
      {other.result, clean_run(scope, Words{20, -3})},
      {{Trap::OffPath, 3, Stop::Paused}, strayed},
      {{Trap::None, 3, Stop::Paused}, clean_run(scope, Words{9, 7})},
      {{Trap::OffPath, 7, Stop::Deadlock}, blocked},
      {{Trap::OffPath, 5}, call_reference(scope, {Action::Inverse, other_branch, {}, 6}).run}};
  EXPECT_EQ(call_in_wasm(scope, residual, calls), expected);
}

TEST(TaskCompiled, APathModuleGivesTheReferenceRunOrAPrefixOfIt) {
  const Scope scope = scope_from(generate_scope(1));
  const auto forward = [&](const Words& input, const Plan& plan) {
    return call_reference(scope, {Action::Forward, clean_run(scope, input), plan}).run;
  };
  const ScopeRun recorded = forward({1, 1, -2, 3, 0, 1, 1}, Plan::seeded(1));
  const Path path = path_of(scope, recorded);
  const Program residual = compile_scope(scope, &path).residual;
  std::set<Trap> traps;
  for (Word varied = 0; varied < 64; ++varied) {
    const Words input{1 + varied / 8, 1 + varied / 2 % 4, -2, 3, 0, 1, 1 + varied % 2};
    const ScopeRun start = clean_run(scope, input);
    const MachineReply reply = call_in_core(scope, residual, {Action::Forward, start});
    Plan prefix = plan_of(entries_of(scope, recorded));
    prefix.tasks.resize(reply.result.event);
    ASSERT_EQ(reply.run, forward(input, prefix));
    const Action back = reply.run.status() == Status::Filled ? Action::Inverse : Action::Unwind;
    ASSERT_EQ(call_in_core(scope, residual, {back, reply.run}).run, start);
    traps.insert(reply.result.trap);
  }
  EXPECT_EQ(traps, (std::set{Trap::None, Trap::OffPath}));
}

TEST(TaskCompiled, APathThatEndsInAFaultRunsBothWays) {
  const Scope scope = example("bakery_no_choosing", {2});
  const ScopeRun failure = failing_run(scope);
  const Path path = path_of(scope, failure);
  const Program residual = compile_scope(scope, &path).residual;
  EXPECT_EQ(call_in_core(scope, residual, {Action::Forward, zero_run(scope)}).run, failure);
  EXPECT_EQ(call_in_core(scope, residual, {Action::Unwind, failure}).run, zero_run(scope));
  EXPECT_EQ(call_in_core(scope, residual, {Action::Resume, failure}).result.trap,
            Trap::WrongRequest);
}

}  // namespace
}  // namespace stagecraft::tasks
