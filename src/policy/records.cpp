// The released policies. Append a record to add one, and never edit one: tests lock their hashes.
#include "policy/policy.h"

namespace stagecraft {
namespace {

constexpr std::uint64_t kMillion = 1'000'000;
constexpr std::uint64_t kBillion = 1'000 * kMillion;
constexpr std::uint64_t kGibibyte = std::uint64_t{1} << 30;

constexpr B0Budget kDefaultB0{kMillion, kMillion, 10'000};
constexpr R0Budget kDefaultR0{kMillion, kMillion, 100 * kMillion, kMillion, kBillion};

std::vector<BudgetField> all_budget_fields() {
  return {
      {Counter::Work, "work", "WorkBudgetExceeded"},
      {Counter::PartialValueNodes, "partial_value_nodes", "PartialValueBudgetExceeded"},
      {Counter::Variants, "variants", "VariantBudgetExceeded"},
      {Counter::ControlSplits, "control_splits", "ControlBudgetExceeded"},
      {Counter::DynamicParameters, "dynamic_parameters", "DynamicParameterBudgetExceeded"},
      {Counter::HelperUnfolds, "helper_unfolds", "HelperBudgetExceeded"},
      {Counter::ResidualNodes, "residual_nodes", "ResidualNodeBudgetExceeded"},
      {Counter::ResidualBytes, "residual_bytes", "ResidualByteBudgetExceeded"},
  };
}

Policy r1_s1() {
  Policy policy;
  policy.name = "R1-S1";
  policy.summary =
      "Scalar P1V0 without effects, with one recursive component. Makes a version of a function "
      "for each distinct set of known arguments.";
  policy.version = {1, 0, 0};
  policy.admits.recursive_components = 1;
  policy.rules.counts_steps_only = true;
  policy.budget_fields = {
      {Counter::Work, "steps", "StepBudgetExceeded"},
      {Counter::Variants, "variants", "VariantBudgetExceeded"},
      {Counter::ControlSplits, "branch_splits", "BranchBudgetExceeded"},
      {Counter::DynamicParameters, "dynamic_parameters", "DynamicParameterBudgetExceeded"},
  };
  policy.caps = {{100 * kMillion, 0, kMillion, kMillion, kMillion, 0, 0, 0}};
  policy.defaults = {kDefaultB0, kDefaultR0, policy.caps};
  policy.capabilities = {
      "scalar-partial-values-v1",       "mixed-direct-tail-calls-v1",
      "dynamic-if-both-branches-v1",    "memoized-exact-variants-v1",
      "canonical-version-key-bytes-v1", "canonical-key-byte-function-id-order-v1",
      "verified-residual-only-v1",      "fail-closed-budgets-v1",
  };
  return policy;
}

Policy r1_s2() {
  Policy policy;
  policy.name = "R1-S2";
  policy.summary =
      "Adds tuples and sums, which may be partly known, and unfolds straight-line helpers.";
  policy.version = {1, 1, 0};
  policy.admits = {.aggregates = true, .recursive_components = 1};
  policy.rules = {
      .shares_aliases = true, .unfolding = Unfolding::StraightLine, .helper_depth = 256};
  policy.budget_fields = all_budget_fields();
  policy.caps = {
      {100 * kMillion, kMillion, kMillion, kMillion, kMillion, kMillion, kMillion, kGibibyte}};
  policy.defaults = {kDefaultB0, kDefaultR0, policy.caps};
  policy.defaults.r1[Counter::ResidualBytes] = kBillion;
  policy.capabilities = {
      "structural-partial-values-v1",
      "known-unknown-sum-v1",
      "alpha-hole-aliases-v1",
      "flattened-signatures-v1",
      "derived-aggregate-atoms-v1",
      "atom-equivalence-current-operand-v1",
      "zero-residual-acyclic-helper-unfold-v1",
      "machine-work-event-schedule-v1",
      "partial-node-cumulative-including-refused-helper-work-v1",
      "control-if-one-case-arms-minus-one-v1",
      "helper-attempts-eligible-entries-v1",
      "helper-depth-256-conservative-refusal-v1",
      "residual-cap-min-s2-upstream-v1",
      "canonical-key-byte-function-id-order-v1",
      "exact-independent-budgets-v1",
      "verified-residual-only-v1",
  };
  return policy;
}

Policy r1_s3() {
  Policy policy = r1_s2();
  policy.name = "R1-S3";
  policy.summary =
      "Adds dynamic F64 arrays, the effect Bounds and a second recursive component, and unfolds "
      "helpers that branch on known values. Never widens.";
  policy.version = {1, 2, 0};
  policy.admits.arrays = true;
  policy.admits.recursive_components = 2;
  policy.rules.unfolding = Unfolding::Branching;
  policy.rules.keeps_static_open = true;
  policy.capabilities = {
      "structural-partial-values-v1",
      "known-unknown-sum-v1",
      "entry-static-aggregate-structuralization-v1",
      "alpha-hole-aliases-v1",
      "flattened-signatures-v1",
      "derived-aggregate-atoms-v1",
      "atom-equivalence-current-operand-v1",
      "zero-residual-acyclic-helper-unfold-v1",
      "known-if-case-helper-unfold-v1",
      "machine-work-event-schedule-v1",
      "partial-node-cumulative-including-refused-helper-work-v1",
      "control-if-one-case-arms-minus-one-v1",
      "helper-attempts-eligible-entries-v1",
      "helper-depth-256-conservative-refusal-v1",
      "read-only-array-f64-hole-v1",
      "bounds-effect-row-preservation-v1",
      "array-len-never-statically-erased-v1",
      "array-get-never-statically-erased-v1",
      "region-parameters-empty-or-zero-v1",
      "at-most-two-recursive-components-v1",
      "static-array-live-use-refused-v1",
      "residual-cap-min-s3-upstream-v1",
      "canonical-key-byte-function-id-order-v1",
      "exact-independent-budgets-v1",
      "verified-residual-only-v1",
  };
  return policy;
}

Policy r1_s4() {
  Policy policy;
  policy.name = "R1-S4";
  policy.summary =
      "All of P1V0. Keys versions by pinned parameters and widens other values, so it always "
      "stops and leaves no dispatch.";
  policy.version = {1, 3, 0};
  policy.strategy = Strategy::Widening;
  policy.hashed_allowances = 9;
  policy.admits = {.aggregates = true, .arrays = true, .whole_profile = true};
  policy.budget_fields = all_budget_fields();
  policy.caps = {
      {10 * kBillion, kBillion, kMillion, kMillion, kBillion, kBillion, 10 * kMillion, kGibibyte}};
  policy.defaults.r1 = {{kBillion, 100 * kMillion, kMillion, kMillion, 100 * kMillion,
                         100 * kMillion, kMillion, kBillion}};
  policy.capabilities = {
      "whole-p1v0-profile-v1",     "pinned-version-keys-v1",     "merge-and-widen-v1",
      "static-loop-allowance-v1",  "effectful-helper-unfold-v1", "effort-counters-unlocked-v1",
      "verified-residual-only-v1",
  };
  return policy;
}

Policy r1_s5() {
  Policy policy = r1_s4();
  policy.name = "R1-S5";
  policy.summary =
      "Adds the wide profile: every integer type, mutable arrays, syntax trees, host functions, "
      "handlers and transactions.";
  policy.version = {1, 4, 0};
  policy.admits.profile = Profile::Wide;
  policy.admits.features = {Feature::Wide};
  policy.caps = {{100 * kBillion, kBillion, 100 * kMillion, 100 * kMillion, 4 * kBillion,
                  10 * kBillion, kBillion, 4 * kGibibyte - 1}};
  policy.defaults.r1 = {{4 * kBillion, 100 * kMillion, 20 * kMillion, 20 * kMillion, 400 * kMillion,
                         kBillion, 200 * kMillion, 2 * kGibibyte}};
  policy.capabilities.insert(
      policy.capabilities.end(),
      {"wide-profile-v1", "static-calls-run-to-end-v1", "register-arrays-v1", "range-splits-v1",
       "known-handlers-become-jumps-v1", "known-transactions-removed-v1"});
  return policy;
}

Policy r1_s6() {
  Policy policy = r1_s5();
  policy.name = "R1-S6";
  policy.summary =
      "Adds rotates, sparse splits and advice to the specializer, and the rules that large guests "
      "need for computed jumps and calls.";
  policy.version = {1, 5, 0};
  policy.admits.features.insert(
      policy.admits.features.end(),
      {Feature::SpecializerAdvice, Feature::Rotates, Feature::SparseSplits, Feature::RawBits,
       Feature::LinearMemory, Feature::Exports, Feature::State, Feature::HostArrays,
       Feature::Float32, Feature::ExpandedArithmetic, Feature::Slices, Feature::NestedArrays});
  policy.hashed_allowances = 48;
  policy.hashes_names = true;
  Allowances& allowances = policy.allowances;
  allowances.bookkeeping_ticks = 0;
  allowances.p1v0_residuals = 0;
  allowances.split_cases = 1 << 21;
  allowances.least_split_cases = 32'768;
  allowances.refuses_multiplied_splits = 1;
  allowances.pinned_versions = 131'072;
  allowances.versions_per_static_node = 4;
  allowances.loop_variables = 1;
  allowances.drops_dead_arrays = 1;
  allowances.walks_before_forgetting = 48;
  allowances.search_after_move = 2;
  allowances.spares_needed_arrays = 1;
  allowances.snapshot_elements_per_write = 4096;
  allowances.fast_jump_targets = 64;
  allowances.inline_call_targets = 8;
  allowances.forked_call_work = 20'000;
  allowances.learns_from_recursions = 1;
  allowances.trips_per_version = 256;
  allowances.recent_values = 8;
  allowances.paths_apart_by_array = 4;
  return policy;
}

}  // namespace

std::span<const Policy> policies() {
  static const std::vector<Policy> released{r1_s1(), r1_s2(), r1_s3(), r1_s4(), r1_s5(), r1_s6()};
  return released;
}

}  // namespace stagecraft
