#include "specializer/widening/refusals.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/printer.h"
#include "specializer/widening/emit.h"
#include "specializer/widening/guest_place.h"

namespace stagecraft::widening {
namespace {

constexpr std::size_t kMaxChainNotes = 12;

constexpr std::string_view kSplitRemedy =
    "if the value has a small range, write split(value, low..high) to get one known case for each; "
    "otherwise compute it from static data only";

Place place_of(const Attempt& attempt, OriginId origin) {
  Place place = attempt.job.source.debug.place(origin);
  if (place.line == 0 && !attempt.nesting.trips.empty()) {
    place.description =
        "function " +
        function_name(attempt.job.source, attempt.nesting.trips.back().first->plan.source);
  }
  return place;
}

std::string quoted_name(const Attempt& attempt, NameId name, std::string_view otherwise) {
  const std::string& text = attempt.job.source.debug.names[name];
  return text.empty() ? std::string(otherwise) : fmt::format("`{}`", text);
}

Diagnostic diagnostic_at(const Attempt& attempt, std::string code, std::string message,
                         OriginId origin, std::string_view remedy) {
  if (const std::string guest = current_guest_place(attempt); !guest.empty()) {
    message += fmt::format(" (in the guest at {})", guest);
  }
  return {std::move(code), std::move(message), place_of(attempt, origin), std::string(remedy)};
}

/// Why the allocation at `origin` lives in memory.
std::string_view memory_reason(const Attempt& attempt, const DraftLocal& local) {
  for (const Placement::Move& move : attempt.job.placement.moves()) {
    const bool is_cells =
        move.site.type == kCell && attempt.types[local.type].kind != TypeKind::Array;
    if (is_cells || (move.site.origin == local.origin && move.site.type == local.type))
      return move.reason;
  }
  return "its contents are dynamic";
}

std::string describe_link(const Attempt& attempt, const DraftLocal& local) {
  std::string name = quoted_name(attempt, local.name, "this value");
  const bool is_copy = local.source != kNo<LocalId> && local.cause != Cause::Computed;
  switch (is_copy ? Cause::Carried : local.cause) {
    case Cause::Input: return name + " is a dynamic parameter";
    case Cause::Computed: return name + " is computed from a dynamic value";
    case Cause::Assigned:
    case Cause::Carried: return name + " takes a dynamic value";
    case Cause::Merged: return name + " differs between the sides of a dynamic branch";
    case Cause::Widened:
      return name +
             " is not pinned and changes from one trip or call to the next, so it was widened";
    case Cause::Asked: return name + " is marked dynamic";
    case Cause::Host: return name + " comes from the host";
    case Cause::State: return name + " is read from state, which only a run knows";
    case Cause::Memory:
      return fmt::format("{} lives in memory, because {}", name, memory_reason(attempt, local));
    case Cause::Loaded: return name + " is loaded from memory whose contents are not known";
    case Cause::Call: return name + " comes from a call that runs at run time";
  }
  return name;
}

std::string_view remedy_for(Cause cause) {
  switch (cause) {
    case Cause::Input:
      return "give that parameter a value with --static or, if the value has a small range, write "
             "split(value, low..high) to get one known case for each";
    case Cause::Widened:
      return "pin the widened value too if it is no array and takes few values; if its loop reads "
             "only static data, mark that work static; or write split(value, low..high)";
    default: return kSplitRemedy;
  }
}

/// Adds the assignments that lead from a dynamic value back to its first cause, and the remedy.
void trace(const Attempt& attempt, LocalId hole, Diagnostic& diagnostic) {
  std::vector<Note>& notes = diagnostic.notes;
  std::vector<const DraftLocal*> chain;
  for (LocalId at = hole; at != kNo<LocalId>; at = attempt.draft.locals[at].source) {
    const DraftLocal& local = attempt.draft.locals[at];
    const auto is_same_step = [&](const DraftLocal* other) {
      return other->origin == local.origin && other->name == local.name;
    };
    // A value may have gone round the interpreter's loop any number of times.
    const bool is_root = local.source == kNo<LocalId>;
    if (is_root || (chain.size() < kMaxChainNotes && std::ranges::none_of(chain, is_same_step))) {
      chain.push_back(&local);
    }
  }
  for (const DraftLocal* link : chain) {
    notes.push_back({attempt.job.source.debug.place(link->origin), describe_link(attempt, *link)});
  }
  const Cause root = chain.back()->cause;
  diagnostic.remedy = attempt.job.source.linkage
                          ? "declare the memory that it comes from constant or, if it has a small "
                            "range, split it to get one known case for each"
                          : remedy_for(root);
  if (root != Cause::Widened && root != Cause::Call) return;
  for (const auto& [origin, stayed] : attempt.not_folded) {
    if (notes.size() > 2 * kMaxChainNotes) break;
    notes.push_back({attempt.job.source.debug.place(origin),
                     fmt::format("{} runs at run time, because {}", stayed.what, stayed.reason)});
  }
}

void check_pinned(const Attempt& attempt, const Partial& value, std::string_view name,
                  bool is_pinned, OriginId origin) {
  if (!value.has_holes) return;
  const bool has_pinned_fields = attempt.types[value.type].kind == TypeKind::Tuple &&
                                 attempt.job.analyses.types().key_leaves(value.type) != 0;
  if (is_pinned) {
    const LocalId hole = first_hole(attempt.store, value);
    const DraftLocal& local = attempt.draft.locals[hole];
    const bool is_assigned_there = local.cause != Cause::Input && local.origin != OriginId{};
    Diagnostic diagnostic = diagnostic_at(
        attempt, "PinnedValueDynamic", fmt::format("the pinned value `{}` became dynamic", name),
        is_assigned_there || origin == OriginId{} ? local.origin : origin, {});
    trace(attempt, hole, diagnostic);
    throw Refusal(std::move(diagnostic));
  }
  if (!has_pinned_fields) return;
  const std::vector<Field>& fields = attempt.types.fields(value.type);
  for (std::uint32_t at = 0; at < fields.size(); ++at) {
    const Partial part = value.is_hole() ? Partial::hole(fields[at].type, value.local())
                                         : attempt.store.field(value, at);
    check_pinned(attempt, part, fields[at].name, fields[at].pinned, origin);
  }
}

}  // namespace

void check_pinned_values(const Attempt& attempt, const Plan& plan, BlockId block,
                         std::span<const Partial> values, OriginId origin) {
  const std::vector<LocalId>& parameters = plan.function.blocks[block].parameters;
  for (std::size_t at = 0; at < parameters.size(); ++at) {
    const Partial& value = values[at];
    const bool is_pinned = plan.pinning[parameters[at]] == Pinning::Pinned;
    if (!value.has_holes || (!is_pinned && is_leaf(value.type))) continue;
    check_pinned(attempt, value, local_name(attempt.job.source, plan.function, parameters[at]),
                 is_pinned, origin);
  }
}

void refuse_not_static(const Attempt& attempt, const Partial& value, OriginId origin,
                       std::string_view what) {
  Diagnostic diagnostic = diagnostic_at(
      attempt, "NotStatic", fmt::format("{} must be static, but is dynamic", what), origin, {});
  trace(attempt, first_hole(attempt.store, value), diagnostic);
  throw Refusal(std::move(diagnostic));
}

void refuse_dynamic_tree(const Attempt& attempt, TypeId type, OriginId origin, LocalId culprit,
                         std::string_view reason) {
  Diagnostic diagnostic = diagnostic_at(
      attempt, "DynamicTree",
      fmt::format("a value of type {} holds a syntax tree and must be static, but {}",
                  print_type(attempt.types, type), reason),
      origin,
      "build and choose trees from static data only, and mark the work that builds them static");
  if (culprit != kNo<LocalId>) trace(attempt, culprit, diagnostic);
  throw Refusal(std::move(diagnostic));
}

void refuse_endless_pin(const Attempt& attempt, const Plan& plan, const Edge& earlier,
                        const Edge& latest) {
  const std::vector<PinnedValue> before = pinned_values(attempt, plan, earlier);
  const std::vector<PinnedValue> now = pinned_values(attempt, plan, latest);
  // The one that has moved furthest is the counter; a pc only goes round.
  const PinnedValue* culprit = nullptr;
  Bits furthest = 0;
  for (std::size_t at = 0; at < std::min(before.size(), now.size()); ++at) {
    const Bits distance = std::min(now[at].bits - before[at].bits, before[at].bits - now[at].bits);
    if (distance > furthest) {
      furthest = distance;
      culprit = &now[at];
    }
  }
  const std::string subject = culprit == nullptr || culprit->name->empty()
                                  ? std::string("a pinned value or tree")
                                  : fmt::format("the pinned value `{}`", *culprit->name);
  const std::string last = now.empty() ? "" : ", the last for " + print_pins(attempt.types, now);
  Diagnostic diagnostic{
      "VariantBudgetExceeded",
      fmt::format("{} never repeats: function {} has {} versions at this point{}", subject,
                  function_name(attempt.job.source, plan.source), attempt.job.version_limit, last),
      place_of(attempt, origin_of(plan, latest.target)),
      "pin only values that take a few values fixed by the guest's text, such as its program "
      "counter; without the pin, the value becomes a run-time variable"};
  // A guest that is fetched from memory is dynamic, and its counter then runs on for ever.
  for (const Placement::Move& move : attempt.job.placement.moves()) {
    if (diagnostic.notes.size() == kMaxChainNotes || move.site.name == NameId{}) continue;
    diagnostic.notes.push_back(
        {attempt.job.source.debug.place(move.site.origin),
         fmt::format("nothing read from {} is known: it lives in memory, because {}",
                     quoted_name(attempt, move.site.name, ""), move.reason)});
  }
  throw Refusal(std::move(diagnostic));
}

void refuse_over_budget(const Attempt& attempt, const Diagnostic& excess) {
  const OriginId origin = attempt.nesting.trips.empty()
                              ? OriginId{}
                              : origin_of(attempt.nesting.trips.back().first->plan,
                                          attempt.nesting.trips.back().second);
  Diagnostic diagnostic =
      diagnostic_at(attempt, excess.code, excess.message, origin, excess.remedy);
  if (attempt.speculation.static_depth > 0)
    diagnostic.remedy = "make sure that this static work ends; otherwise, " + excess.remedy;
  throw Refusal(std::move(diagnostic));
}

void refuse_guest(const Attempt& attempt, ErrorTag tag, std::span<const Partial> payload,
                  OriginId origin) {
  const Program& source = attempt.job.source;
  std::string error = error_name(source, tag);
  for (std::size_t at = 0; at < payload.size(); ++at) {
    const std::string& field = attempt.types.fields(source.error_type, index_of(tag))[at].name;
    error += fmt::format("{}{}{}{}{}", at == 0 ? "(" : ", ", field, field.empty() ? "" : ": ",
                         payload[at].has_holes
                             ? "?"
                             : print_value(attempt.types, attempt.store.to_value(payload[at])),
                         at + 1 == payload.size() ? ")" : "");
  }
  throw Refusal(diagnostic_at(attempt, "GuestRejected",
                              "the interpreter rejected its static input with " + error, origin,
                              "correct the guest program"));
}

void refuse_wide_split(const Attempt& attempt, std::uint64_t cases, OriginId origin) {
  const auto roomy = std::ranges::find_if(
      policies(), [&](const Policy& policy) { return policy.allowances.split_cases >= cases; });
  throw Refusal(
      diagnostic_at(attempt, "SplitTooWide",
                    fmt::format("this split has {} cases, and the most is {}", cases,
                                attempt.job.allowances.split_cases),
                    origin,
                    roomy != policies().end()
                        ? fmt::format("the first policy that takes so many is {}", roomy->name)
                        : "split only over the values that can occur, as in `split(x, targets)`"));
}

void refuse_multiplied_split(const Attempt& attempt, OriginId origin) {
  throw Refusal(
      diagnostic_at(attempt, "SplitTooWide",
                    fmt::format("with the cases that lead to it, this split has more than {}",
                                attempt.most_paths()),
                    origin, "split fewer values, or use one split's result up before the next"));
}

void refuse_write_to_static(const Attempt& attempt, OriginId origin) {
  throw Refusal(diagnostic_at(attempt, "StaticArrayWritten", "this writes to a static array",
                              origin, "write to a copy of it, or leave the parameter dynamic"));
}

void refuse_large_value(const Attempt& attempt, TypeId type) {
  throw Refusal(diagnostic_at(
      attempt, "ValueTooLarge",
      fmt::format("a partly dynamic value of type {} has more than {} parts",
                  print_type(attempt.types, type), attempt.job.allowances.open_value_size),
      {}, "keep large dynamic data in arrays"));
}

}  // namespace stagecraft::widening
