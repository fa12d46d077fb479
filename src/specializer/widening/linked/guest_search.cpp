#include "specializer/widening/linked/guest_search.h"

#include <algorithm>

#include "core/analysis.h"
#include "specializer/widening/emit.h"
#include "specializer/widening/linked/accesses.h"
#include "specializer/widening/linked/addresses.h"
#include "specializer/widening/refusals.h"

namespace stagecraft::widening {
namespace {

/// The regions up to this number are those of parameters.
constexpr std::uint32_t kMostParameters = 1000;

/// The constant memory that holds the address, or ends there.
const ConstantMemory* constant_at(const Attempt& attempt, std::uint64_t address) {
  const std::vector<ConstantMemory>& all = attempt.job.source.linkage->constants;
  const auto after = std::ranges::upper_bound(all, address, {}, &ConstantMemory::address);
  if (after == all.begin()) return nullptr;
  const ConstantMemory& memory = *std::prev(after);
  return address - memory.address <= memory.bytes.size() ? &memory : nullptr;
}

const ConstantMemory* guest_at(const Attempt& attempt, std::uint64_t address) {
  const ConstantMemory* memory = constant_at(attempt, address);
  return memory != nullptr && memory->is_guest ? memory : nullptr;
}

bool is_loop(const std::pair<const Frame*, BlockId>& trip) { return trip.second != kEntryBlock; }

/// Whether the step is in a loop that has not read the guest, and leads back to none that has.
bool is_past_guest(const Step& step) {
  const auto& trips = step.attempt.nesting.trips;
  const auto outermost = std::ranges::find_if(trips, is_loop);
  if (outermost == trips.end() || outermost->first != &step.frame) return false;
  const auto has_read = [&](std::uint32_t block) {
    return step.attempt.tracking.guest_loops.contains({step.frame.plan.source, block});
  };
  const std::uint32_t header = index_of(trips.back().second);
  return !has_read(header) &&
         std::ranges::none_of(reverse_postorder(block_graph(step.frame.plan.function), header),
                              has_read);
}

Pin source_of(const Step& step) { return step.frame.plan.sources[step.instruction.result]; }

Trail trail_of(const Step& step) {
  return step.frame.call_path.then(
      Trail{index_of(step.frame.plan.source), index_of(step.instruction.result)});
}

Pin header_pin(const Plan& plan, BlockId header) {
  return plan.sources[plan.function.blocks[header].parameters.front()];
}

/// The parameter that took the hole first, in the calls that are in progress, or the load that did.
std::optional<Pin> find_carrier(const Attempt& attempt, LocalId hole, bool is_load) {
  for (const auto& [frame, start] : attempt.nesting.trips) {
    if (start != kEntryBlock) continue;
    // The first two blocks take the function's own parameters.
    for (const Block& block : std::span(frame->plan.function.blocks).subspan(2)) {
      std::vector<LocalId> locals = is_load ? std::vector<LocalId>{} : block.parameters;
      for (const Instruction& each : block.instructions) {
        if (is_load && each.op == Op::Peek) locals.push_back(each.result);
      }
      for (const LocalId local : locals) {
        if (same(frame->values[local], Partial::hole(kU32, hole)))
          return frame->plan.sources[local];
      }
    }
  }
  return std::nullopt;
}

/// Pins what holds the terms, and ends the attempt if any of that is new.
void pin_terms(const Step& step, const Sum& sum) {
  Attempt& attempt = step.attempt;
  const auto& trips = attempt.nesting.trips;
  const auto loop = std::find_if(trips.rbegin(), trips.rend(), is_loop);
  if (loop == trips.rend()) return;
  Findings& findings = attempt.job.findings;
  const std::size_t before = findings.size();
  // A second fetch belongs to one instruction of threaded code, which has loaded its own target.
  const bool is_second = is_running_guest(attempt) && !findings.fetches.contains(source_of(step));
  for (const auto& [hole, scale] : sum.scales) {
    const std::optional<Word> word = attempt.tracking.note(hole).word;
    if (word && (!is_second || findings.words.contains(*word))) {
      findings.words.insert(*word);
      const Plan& plan = loop->first->plan;
      if (!plan.blocks[loop->second].has_pins) findings.pins.insert(header_pin(plan, loop->second));
      continue;
    }
    std::optional<Pin> carrier = find_carrier(attempt, hole, false);
    if (!carrier && is_second) carrier = find_carrier(attempt, hole, true);
    if (carrier) findings.pins.insert(*carrier);
  }
  if (findings.size() == before) return;
  findings.fetches.insert(source_of(step));
  findings.fetch_steering =
      std::max(findings.fetch_steering, step.frame.plan.steering[step.instruction.result]);
  throw Restart{};
}

Steering steering_of(const Step& step) { return step.frame.plan.steering[step.instruction.result]; }

/// A compiler may have copied the fetch. The copies stand as near to the Switch as it does.
bool is_fetch(const Step& step) {
  const Findings& findings = step.attempt.job.findings;
  return findings.fetches.contains(source_of(step)) ||
         (steering_of(step) >= Steering::Table && steering_of(step) >= findings.fetch_steering);
}

}  // namespace

bool is_guest_address(const Attempt& attempt, const Partial& value) {
  return value.is_known() && value.type == kU32 && guest_at(attempt, value.bits) != nullptr;
}

std::optional<Bits> read_constant(const Step& step, std::uint64_t address) {
  Attempt& attempt = step.attempt;
  const TypeId type = step.result_type();
  const ConstantMemory* memory = constant_at(attempt, address);
  const bool searches = !attempt.job.is_annotated && !step.path.heap->memory.is_lost;
  if (memory == nullptr || address - memory->address + byte_width(type) > memory->bytes.size()) {
    // Each instruction of threaded code has a fetch of its own, which need not have run yet.
    const bool is_threaded = steering_of(step) == Steering::Table;
    if (searches && is_fetch(step) && is_running_guest(attempt) &&
        (is_threaded || attempt.tracking.guest_sites.contains(trail_of(step)))) {
      give_up_guest(attempt, step.path, step.instruction.origin);
    }
    return std::nullopt;
  }
  const std::uint64_t index = address - memory->address;
  if (memory->is_guest) {
    if (!attempt.job.is_annotated) ++attempt.speculation.now.guest_steps;
    attempt.storage.fetch.note(Partial::known(kU32, memory->address), index, byte_width(type));
    for (const auto& [frame, start] : attempt.nesting.trips) {
      if (searches) attempt.tracking.guest_loops.emplace(frame->plan.source, index_of(start));
    }
    if (searches) attempt.tracking.guest_sites[trail_of(step)] = memory;
  }
  return load_scalar(type, &memory->bytes[index], false);
}

bool may_read_guest(const Step& step) {
  Attempt& attempt = step.attempt;
  Tracking& tracking = attempt.tracking;
  if (step.path.heap->memory.is_lost) return false;
  if (!attempt.job.is_annotated && steering_of(step) == Steering::Switch && is_past_guest(step))
    tracking.late_dispatch = step.instruction.origin;
  if (region_of(attempt, step.operands[0]) != kAbsolute) return false;
  const Sum sum = sum_of(attempt, step.operands[0], step.instruction.index);
  const ConstantMemory* guest = guest_at(attempt, sum.bias);
  if (attempt.job.is_annotated) return guest != nullptr;
  if (const auto site = tracking.guest_sites.find(trail_of(step));
      guest == nullptr && site != tracking.guest_sites.end()) {
    guest = site->second;
  }
  const auto has_held_guest = [&](const auto& term) {
    const std::optional<Word> word = tracking.note(term.first).word;
    return word && tracking.guest_words.contains(*word);
  };
  if (guest == nullptr && std::ranges::none_of(sum.scales, has_held_guest)) return false;

  // Within a guest, other loads read its data, by values that must not key versions.
  if (is_fetch(step) ||
      (steering_of(step) != Steering::None && sum.is_linear && !is_running_guest(attempt))) {
    pin_terms(step, sum);
  }
  if (is_fetch(step) && guest != nullptr && sum.scales.size() == 1 &&
      attempt.speculation.now.forks < tracking.probes_until) {
    const auto& [pc, scale] = *sum.scales.begin();
    throw DynamicFetch{pc, scale, sum.bias, byte_width(step.result_type()), guest};
  }
  return true;
}

Partial follow_result(const Step& step, const Partial& result) {
  Attempt& attempt = step.attempt;
  // A region that started again would take the pointers of earlier trips along.
  if (!result.is_hole() || result.type != kU32 ||
      std::ranges::any_of(attempt.nesting.trips, is_loop))
    return result;
  const auto found = attempt.job.findings.pointers.find(trail_of(step));
  if (found != attempt.job.findings.pointers.end())
    return start_pointee(step, found->second, result);
  attempt.tracking.sole_results.emplace(result.local(), trail_of(step));
  return result;
}

void note_store_of_pc(const Step& step, const std::optional<Word>& word) {
  Attempt& attempt = step.attempt;
  Findings& findings = attempt.job.findings;
  const Partial& value = step.operands[1];
  if (step.path.heap->memory.is_lost) return;
  if (is_guest_address(attempt, value) && word) attempt.tracking.guest_words.insert(*word);
  if (is_guest_address(attempt, value) && step.operands[0].is_hole() && !attempt.job.is_annotated) {
    const Sum place = sum_of(attempt, step.operands[0], 0);
    const auto source = place.scales.size() == 1
                            ? attempt.tracking.sole_results.find(place.scales.begin()->first)
                            : attempt.tracking.sole_results.end();
    const std::uint32_t region =
        region_index(RegionKind::Pointee,
                     kMostParameters + 1 + static_cast<std::uint32_t>(findings.pointers.size()));
    if (source != attempt.tracking.sole_results.end() &&
        findings.pointers.emplace(source->second, region).second) {
      throw Restart{};
    }
  }
  // The pc may have been known on each of the paths that met on the way here.
  if (value.is_hole() && word && findings.words.contains(*word) &&
      findings.pins.insert(source_of(step)).second) {
    throw Restart{};
  }
}

void change_context(const Step& step) {
  Attempt& attempt = step.attempt;
  if (step.path.heap->memory.is_lost) return;
  const auto change = id_at<ContextStep>(step.instruction.index);
  Partial key = step.operands[0];
  if (kind_of_region(region_of(attempt, key)) == RegionKind::Pointee)
    key = as_number(attempt, step.path, key);
  if (key.is_hole()) {
    if (change == ContextStep::Pin) pin_terms(step, sum_of(attempt, key, 0));
    refuse_not_static(attempt, key, step.instruction.origin,
                      change == ContextStep::Pin ? "a pinned value" : "the key of a context");
  }
  if (change != ContextStep::Push) ++attempt.speculation.now.guest_steps;
  if (change == ContextStep::Pin) return;
  Tracking& tracking = attempt.tracking;
  std::uint32_t& context = unshare(step.path.heap).memory.context;
  if (change != ContextStep::Push) context = tracking.contexts[context].outer;
  if (change == ContextStep::Pop) return;
  const auto [found, is_new] = tracking.context_numbers.try_emplace(
      {context, key.bits}, static_cast<std::uint32_t>(tracking.contexts.size()));
  if (is_new) tracking.contexts.push_back({context, key});
  context = found->second;
}

void pin_loop(Attempt& attempt, const Plan& plan, BlockId header) {
  attempt.job.findings.pins.insert(header_pin(plan, header));
  throw Restart{};
}

bool is_running_guest(const Attempt& attempt) {
  return std::ranges::any_of(attempt.nesting.trips, [](const auto& trip) {
    return trip.first->plan.blocks[trip.second].has_pins && is_loop(trip);
  });
}

void forget_last_pc(const Attempt& attempt, std::vector<Edge>& exits) {
  for (const Word& word : attempt.job.findings.words) {
    const auto differ = [&](const Edge& left, const Edge& right) {
      return !same(left.path.heap->memory.fact(word), right.path.heap->memory.fact(word));
    };
    if (std::ranges::adjacent_find(exits, differ) == exits.end()) continue;
    for (Edge& exit : exits) {
      if (!is_unset(exit.path.heap->memory.fact(word)))
        unshare(exit.path.heap).memory.find(word.region)->erase(word.offset, word.offset + 1);
    }
  }
}

}  // namespace stagecraft::widening
