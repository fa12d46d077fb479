#include "specializer/widening/calls.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "specializer/widening/deep_stack.h"
#include "specializer/widening/emit.h"
#include "specializer/widening/fold.h"
#include "specializer/widening/guest_place.h"
#include "specializer/widening/linked/accesses.h"
#include "specializer/widening/merge.h"
#include "specializer/widening/refusals.h"
#include "specializer/widening/walk.h"

namespace stagecraft::widening {
namespace {

FunctionId callee_of(const CallSite& site) { return id_at<FunctionId>(site.instruction.index); }

Trail call_path_of(const CallSite& site) {
  return site.caller.call_path.then(index_of(site.block));
}

const Relevance& relevance_of(Attempt& attempt, const CallSite& site) {
  const Relevance* traced = site.caller.relevance.callees[site.block];
  return traced != nullptr ? *traced : attempt.job.analyses.relevance(callee_of(site));
}

std::vector<Edge> walk_body(Attempt& attempt, const Relevance& relevance, Edge entry,
                            const Trail& call_path, bool is_protected) {
  check_stack();
  const Plan& plan = *relevance.plan;
  Frame frame{relevance, plan, {}, call_path, is_protected};
  // Helpers are unfolded millions of times, so their value tables are used again.
  auto& spare = attempt.nesting.spare_values[plan.source];
  if (spare.empty()) {
    frame.values = plan.first_values;
  } else {
    frame.values = std::move(spare.back());
    spare.pop_back();
  }
  const Scoped<std::uint32_t> depth(attempt.nesting.depth, attempt.nesting.depth + 1);
  const Scoped<const Frame*> innermost(attempt.nesting.innermost_frames[plan.source], &frame);
  const Trip trip(attempt, frame, kEntryBlock);
  std::vector<Edge> outcomes = std::move(Walk(attempt, frame).run(std::move(entry)));
  spare.push_back(std::move(frame.values));
  if (plan.frame_region) {
    for (Edge& outcome : outcomes) close_frame(outcome.path, *plan.frame_region);
  }
  return outcomes;
}

/// Whether `part` lies strictly inside `whole`. Breadth first, since it is usually a child.
bool is_inside(Attempt& attempt, const Heap& heap, const Partial& whole, const Partial& part) {
  const Store& store = attempt.store;
  std::vector<Partial> found{whole};
  HashIndex seen;
  for (std::uint32_t next = 0; next < found.size(); ++next) {
    const Partial parent = found[next];
    const std::uint32_t count = part_count(store, heap, parent);
    for (std::uint32_t at = 0; at < count; ++at) {
      if (same(part_at(store, heap, parent, at), part)) return true;
    }
    attempt.count_bookkeeping(count);
    for (std::uint32_t at = 0; at < count; ++at) {
      const Partial child = part_at(store, heap, parent, at);
      const auto fresh = static_cast<std::uint32_t>(found.size());
      const auto is_child = [&](std::uint32_t other) { return same(found[other], child); };
      if (attempt.types.holds_tree(child.type) &&
          seen.find_or_add(mix(0, child.bits), fresh, is_child) == fresh) {
        found.push_back(child);
      }
    }
  }
  return false;
}

/// Whether the call passes a part of a tree that the innermost call of the same function was given.
/// Such recursion follows the guest's syntax, so it ends and its code is as large as the guest.
bool descends(Attempt& attempt, const CallSite& site, const Frame& outer, const Heap& heap) {
  for (std::size_t at = 0; at < site.arguments.size(); ++at) {
    const Partial& now = site.arguments[at];
    const Partial& before = outer.values[outer.plan.function.parameters()[at]];
    // The first tree that changes decides, which orders the calls and so bounds their depth.
    if (attempt.types.holds_tree(now.type) && !same(now, before)) {
      return is_inside(attempt, heap, before, now);
    }
  }
  return false;
}

/// Why the call stays a call whatever unfolding it would give, if it does.
std::optional<std::string_view> reason_to_keep(const Attempt& attempt, const CallSite& site,
                                               const Heap& heap) {
  if (site.instruction.is_kept) return "it is marked dynamic";
  const Dispatchers& dispatchers = attempt.job.dispatchers;
  bool is_shared = attempt.nesting.depth == 1 && dispatchers.contains(site.caller.plan.source);
  if (const auto found = dispatchers.find(callee_of(site)); found != dispatchers.end()) {
    const std::span<const Partial> split = site.arguments;
    const Bits cases = found->second == Op::Split ? split[2].bits - split[1].bits
                       : split[1].is_hole()       ? 0
                                                  : part_count(attempt.store, heap, split[1]);
    is_shared = split[0].is_hole() && cases > attempt.job.allowances.inline_call_targets;
  }
  if (is_shared) return "it has many targets, so it goes through a shared dispatcher";
  return std::nullopt;
}

/// Whether unfolding is sure to end without multiplying code.
bool unfolds_safely(Attempt& attempt, const CallSite& site, const Heap& heap) {
  const CallFacts& facts = attempt.job.analyses.calls(callee_of(site));
  if (attempt.job.dispatchers.contains(callee_of(site))) return true;
  if (!facts.is_recursive) return !facts.is_too_large;
  // Part of an interpreter, rather than a recursive computation of its own.
  if (!relevance_of(attempt, site).has_relevant_parameter()) return false;
  const Frame* outer = attempt.nesting.innermost_frames[callee_of(site)];
  return outer == nullptr || descends(attempt, site, *outer, heap);
}

/// Calls with the same key fare alike. Unless the heap has a say, the arguments decide.
std::string speculation_key(Attempt& attempt, const CallSite& site, const Path& path) {
  const bool uses_heap = attempt.job.analyses.calls(callee_of(site)).touches_cells ||
                         std::ranges::any_of(site.arguments, [&](const Partial& argument) {
                           return attempt.store.has_slots(argument);
                         });
  if (uses_heap) {
    const Trail place = path.context.then(call_path_of(site));
    return fmt::format("{} {}", place.low, place.high);
  }
  return attempt.keys.of_call(site.instruction.index, site.arguments) +
         (attempt.speculation.static_depth > 0 ? 's' : 'd');
}

/// Unfolds within a speculation, and abandons it as soon as it is seen not to end.
std::vector<Edge> unfold_speculatively(Attempt& attempt, const CallSite& site, Path path) {
  Speculation& speculation = attempt.speculation;
  const std::string key = attempt.keys.of_call(site.instruction.index, site.arguments);
  const auto [earlier, is_first] = speculation.calls.try_emplace(key, speculation.now.forks);
  if (earlier->second != speculation.now.forks) throw Abandon{};
  const std::size_t outer_calls = speculation.dynamic_calls.size();
  if (attempt.job.allowances.learns_from_recursions != 0 && speculation.static_depth == 0) {
    attempt.count_instructions(path.heap->arrays.size());
    if (path.heap->may_have_holes || std::ranges::any_of(site.arguments, &Partial::has_holes)) {
      speculation.dynamic_calls.push_back(
          attempt.keys.of_pinned_call(*relevance_of(attempt, site).plan, site.arguments));
      if (speculation.fruitless_calls.contains(speculation.dynamic_calls.back())) throw Abandon{};
    }
  }
  std::vector<Edge> outcomes = unfold(attempt, site, std::move(path));
  speculation.dynamic_calls.resize(outer_calls);
  if (is_first) speculation.calls.erase(key);
  return outcomes;
}

std::optional<std::vector<Edge>> speculate(Attempt& attempt, const CallSite& site,
                                           const Path& path) {
  Speculation& speculation = attempt.speculation;
  std::string key = speculation_key(attempt, site, path);
  if (speculation.given_up_calls.contains(key)) return std::nullopt;
  const Effort start = speculation.now;
  const std::uint32_t last = attempt.draft.checkpoint(path.block);
  try {
    const Scoped<std::optional<Effort>> outermost(speculation.outermost_call, start);
    return unfold_speculatively(attempt, site, path);
  } catch (const Abandon&) {
    speculation.calls.clear();
    // The innermost may be a small helper that only happened to spend the last tick.
    if (speculation.dynamic_calls.size() > 1) speculation.dynamic_calls.pop_back();
    if (speculation.now.forks != start.forks)
      speculation.fruitless_calls.insert(speculation.dynamic_calls.begin(),
                                         speculation.dynamic_calls.end());
    speculation.dynamic_calls.clear();
    speculation.give_up(start);
    speculation.given_up_calls.insert(std::move(key));
    attempt.draft.rewind(path.block, last);
    return std::nullopt;
  }
}

}  // namespace

std::vector<Edge> unfold(Attempt& attempt, const CallSite& site, Path path) {
  attempt.speculation.check_outermost_call();
  attempt.charge(Counter::HelperUnfolds);
  Edge entry{.target = kEntryBlock,
             .values = {site.arguments.begin(), site.arguments.end()},
             .path = std::move(path)};
  return walk_body(attempt, relevance_of(attempt, site), std::move(entry), call_path_of(site),
                   site.is_protected);
}

std::optional<std::vector<Edge>> unfold_call(Attempt& attempt, const CallSite& site, Path& path) {
  if (reason_to_keep(attempt, site, *path.heap)) return std::nullopt;
  const Scoped<std::uint32_t> static_depth(
      attempt.speculation.static_depth,
      attempt.speculation.static_depth + (site.instruction.is_static ? 1 : 0));
  if (attempt.nesting.depth >= attempt.job.allowances.depth) {
    if (attempt.speculation.outermost_call) throw Abandon{};
    return std::nullopt;
  }
  if (unfolds_safely(attempt, site, *path.heap)) return unfold(attempt, site, std::move(path));
  if (attempt.speculation.outermost_call)
    return unfold_speculatively(attempt, site, std::move(path));
  std::optional<std::vector<Edge>> outcomes = speculate(attempt, site, path);
  if (outcomes) path.heap.reset();
  return outcomes;
}

ResidualCall request_function(Attempt& attempt, const CallSite& site, const Path& path) {
  const FunctionId callee = callee_of(site);
  const CallFacts& facts = attempt.job.analyses.calls(callee);
  if (facts.touches_cells && !path.heap->cells.empty()) {
    escape(attempt, kCellSite, kNone, "a call that runs at run time uses them");
  }
  const std::string_view reason = facts.is_recursive
                                      ? "its recursion does not end within the allowance"
                                      : "unfolding it would multiply code";
  attempt.not_folded.emplace(
      site.instruction.origin,
      NotFolded{"this call", reason_to_keep(attempt, site, *path.heap).value_or(reason)});
  const Plan& plan = *attempt.job.analyses.relevance(callee).plan;
  Edge call{.target = kEntryBlock, .path = {.heap = std::make_shared<Heap>()}};
  for (const Partial& argument : site.arguments) {
    call.values.push_back(freeze_argument(attempt, *path.heap, argument, callee));
    // A mark counts the caller's arrays, which mean nothing to the callee.
    if (argument.kind == Partial::Kind::Mark) {
      call.values.back() =
          Partial::hole(kMark, materialize(attempt, path, argument, {}).local_id());
    }
  }
  check_pins(attempt, plan, kEntryBlock, call.values, site.instruction.origin);

  const Key key = attempt.keys.of_version(plan, call);
  const auto [found, is_new] =
      attempt.functions.versions.try_emplace({callee, key}, FunctionVersion{call});
  FunctionVersion& version = found->second;
  if (is_new && ++attempt.functions.version_counts[callee] > attempt.job.version_limit) {
    refuse_endless_pin(attempt, plan, attempt.functions.last_requests[callee], call);
  }
  attempt.functions.last_requests[callee] = call;
  // Earlier callers keep the narrower function, so nothing has to be rebuilt.
  Shapes shapes(attempt, plan, false);
  if (is_new || !shapes.covers(version.shape, call)) {
    version = {shapes.widen(version.shape, call),
               static_cast<std::uint32_t>(attempt.draft.functions.size())};
    version.shape.path.context = Trail{}.then(key).then(version.index);
    attempt.draft.functions.push_back({callee, version.shape.path.block});
    attempt.functions.unbuilt.push_back(version);
  }
  ResidualCall residual{version.index};
  for (const Binding& each : shapes.bindings(version.shape, call))
    residual.arguments.push_back(each.value);
  return residual;
}

void build_function(Attempt& attempt, const FunctionVersion& version) {
  const FunctionId source = attempt.draft.functions[version.index].source;
  const Relevance& relevance = attempt.job.analyses.relevance(source);
  const Plan& plan = *relevance.plan;
  if (version.index >= attempt.draft.entries.size()) {
    attempt.draft.mark_point(version.shape.path.block, plan.function.origin,
                             pinned_values(attempt, plan, kEntryBlock, version.shape.values));
  }
  for (const Edge& outcome :
       walk_body(attempt, relevance, version.shape, {index_of(source)}, false)) {
    const Operand result =
        materialize(attempt, outcome.path, outcome.values[0], plan.function.origin);
    attempt.draft.terminate(outcome.path.block, Exit::Return, {}, {&result, 1});
  }
}

}  // namespace stagecraft::widening
