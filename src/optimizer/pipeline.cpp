#include "optimizer/pipeline.h"

#include <algorithm>

#include "core/diagnostic.h"
#include "optimizer/editing.h"

namespace stagecraft::optimizer {
namespace {

constexpr NamedPass kPasses[] = {
    {"inline"},
    {"recursion"},
    {"propagate", nullptr, propagate_through_calls},
    {"restores", nullptr, remove_idle_restores},
    {"registers", nullptr, lift_registers},
    {"signatures", nullptr, trim_signatures},
    {"twins", nullptr, merge_twins},
    {"simplify", simplify},
    {"parameters", remove_trivial_parameters},
    {"forward", forward_memory},
    {"dead-stores", remove_dead_stores},
    {"dead-code", remove_dead_code},
    {"merge-blocks", merge_blocks},
    {"thread", thread_jumps},
    {"narrow", narrow_indices},
    {"halves", drop_upper_halves},
    {"ranges", fold_by_ranges},
    {"common-code", hoist_common_code},
    {"rotate", rotate_loops},
    {"merge-checks", merge_checks},
    {"select", form_selects},
    {"hoist", hoist_invariants},
    {"promote", promote_words},
    {"closed-form", close_counted_loops},
    {"steady", assume_steady_values},
    {"once", open_single_trips},
    {"bulk", use_bulk_memory},
    {"periods", unroll_periods},
    {"unroll", unroll_loops},
    {"version", version_loops},
    {"switch", form_switches},
    {"bit-tests", simplify_bit_tests},
    {"wide-loads", join_loads},
    {"offsets", fold_offsets},
    {"comparisons", shorten_comparisons},
    {"recompute", recompute_far_values},
    {"outline"},
    {"split"},
    {"vectors", use_vectors},
};

constexpr int kMaxTidyRounds = 4;
constexpr int kMaxThreadingRounds = 3;
/// A round closes one level of a loop nest, or peels it.
constexpr int kMaxLoopRounds = 10;

}  // namespace

std::vector<std::string_view> pass_names() {
  std::vector<std::string_view> names;
  for (const NamedPass& pass : kPasses) names.push_back(pass.name);
  return names;
}

const NamedPass& pass_named(std::string_view name) {
  const NamedPass* found = std::ranges::find(kPasses, name, &NamedPass::name);
  if (found != std::end(kPasses)) return *found;
  std::string names = "all";
  for (const NamedPass& pass : kPasses) names.append(", ").append(pass.name);
  refuse("UnknownPass", "there is no pass named '" + std::string(name) + "'", {},
         "use one of: " + names);
}

PassRunner::PassRunner(const Module& module, const Options& options)
    : module_(module), observer_(options.observer), is_off_(std::size(kPasses)) {
  for (const std::string& name : options.disabled) {
    if (name == "all") {
      is_off_.assign(is_off_.size(), true);
    } else {
      is_off_[&pass_named(name) - kPasses] = true;
    }
  }
}

bool PassRunner::is_off(const NamedPass& pass) const { return is_off_[&pass - kPasses]; }

void Pipeline::clean() {
  run({simplify, remove_dead_code});
  tidy();
  thread();
}

void Pipeline::settle_ranges() {
  run({narrow_indices});
  step({fold_by_ranges, simplify, hoist_common_code});
  step({rotate_loops});
  step({drop_upper_halves});
  catch_up();
}

void Pipeline::speed_up() {
  run({merge_checks});
  context_.promotes_nests = false;
  close_loops();
  context_.promotes_nests = true;
  catch_up();
  step({merge_checks, fold_by_ranges});
  run({use_bulk_memory});
  step({unroll_loops});
  catch_up();
  // An outer loop may have waited for its inner ones.
  if (step({version_loops}) && is_thorough_) step({version_loops});
  is_thorough_ ? reduce_loops() : reduce_nests_alone();
  context_.may_carry_words = true;
  tidy();
  if (is_thorough_) {
    thread();
    reduce_loops();
    context_.has_solved_ranges = false;
  }
  step({unroll_periods});
  catch_up();
  run({fold_by_ranges, simplify, join_loads, form_switches, simplify_bit_tests, fold_offsets,
       remove_dead_code});
  run({shorten_comparisons, recompute_far_values});
  repair();
}

void Pipeline::repair() {
  run({remove_trivial_parameters, merge_blocks, remove_dead_code});
  collect_garbage();
}

bool Pipeline::run(std::initializer_list<FunctionPass> passes) {
  bool changed = false;
  for (const FunctionPass pass : passes) {
    const NamedPass& named = *std::ranges::find(kPasses, pass, &NamedPass::run);
    changed |= passes_.run(named, [&] { return pass(function_, context_); });
  }
  has_garbage_ |= changed;
  return changed;
}

bool Pipeline::step(std::initializer_list<FunctionPass> passes) {
  const bool changed = run(passes);
  is_untidy_ |= changed;
  if (is_thorough_) catch_up();
  return changed;
}

void Pipeline::catch_up() {
  if (is_untidy_) tidy();
}

void Pipeline::collect_garbage() {
  if (std::exchange(has_garbage_, false)) compact(function_);
}

void Pipeline::tidy() {
  is_untidy_ = false;
  for (int round = 0; round < (is_thorough_ ? kMaxTidyRounds : 1); ++round) {
    bool changed = run({merge_blocks, remove_trivial_parameters, forward_memory, simplify});
    changed |= run({remove_dead_stores, remove_dead_code, merge_blocks});
    collect_garbage();
    if (!changed) break;
  }
}

void Pipeline::thread() {
  for (int round = 0; round < kMaxThreadingRounds && step({thread_jumps}); ++round) {
    run({merge_blocks});
  }
  catch_up();
}

bool Pipeline::close_loops() {
  const bool has_moved = run({hoist_invariants, promote_words});
  if (has_moved) run({remove_dead_code});
  is_untidy_ |= has_moved;
  return step({close_counted_loops}) || has_moved;
}

// A closed loop leaves a branch, and once that is a select the next loop out may close. Constants
// go first, since a select hides them.
void Pipeline::reduce_loops() {
  bool changed = true;
  for (int round = 0; changed && round < kMaxLoopRounds; ++round) {
    changed = close_loops();
    if (step({assume_steady_values})) {
      thread();
      changed = true;
    }
    changed |= step({open_single_trips});
    catch_up();
    changed |= step({form_selects});
    catch_up();
    if (context_.cfg(function_).loops().empty() && !is_thorough_) break;
  }
}

void Pipeline::reduce_nests_alone() {
  run({hoist_invariants, promote_words});
  const PassRunner unobserved = passes_.without_observer();
  has_garbage_ |= passes_.run(pass_named("closed-form"), [&] {
    return isolate_nests(function_, context_, [&](Function& nest) {
      Pipeline alone(nest, {context_.module, context_.errors_are_caught}, unobserved, false);
      alone.tidy();
      alone.reduce_loops();
    });
  });
  run({merge_blocks, form_selects});
}

}  // namespace stagecraft::optimizer
