#include "specializer/widening/linked/unfolding.h"

#include <algorithm>

#include "specializer/widening/linked/addresses.h"
#include "specializer/widening/linked/guest_search.h"

namespace stagecraft::widening {
namespace {

const Original* find_original(const Attempt& attempt, std::uint32_t function) {
  const std::vector<Original>& all = attempt.job.source.linkage->originals;
  const auto callee = id_at<FunctionId>(function);
  const auto found = std::ranges::lower_bound(all, callee, {}, &Original::function);
  return found != all.end() && found->function == callee ? &*found : nullptr;
}

bool is_recursive(const Attempt& attempt, const CallSite& site) {
  const auto callee = id_at<FunctionId>(site.instruction.index);
  // The call graph does not show calls through the table.
  return attempt.job.analyses.calls(callee).is_recursive ||
         attempt.nesting.innermost_frames[callee] != nullptr;
}

/// A letter for what is known of each argument. P is a pointer that a call would lose track of.
std::string describe_arguments(const Attempt& attempt, const CallSite& site) {
  std::string letters;
  for (const Partial& argument : site.arguments) {
    const bool is_frame = kind_of_region(region_of(attempt, argument)) == RegionKind::Frame;
    letters += is_frame || is_guest_address(attempt, argument) ? 'P'
               : argument.is_hole()                            ? 'd'
                                                               : 's';
  }
  return letters;
}

}  // namespace

std::optional<std::vector<Edge>> unfold_lifted_call(Attempt& attempt, const CallSite& site,
                                                    Path& path) {
  if (find_original(attempt, site.instruction.index) == nullptr)
    return unfold(attempt, site, std::move(path));
  if (is_recursive(attempt, site) || path.heap->memory.is_lost) return std::nullopt;
  const std::string letters = describe_arguments(attempt, site);
  std::string key = std::to_string(site.instruction.index) + letters;
  if (attempt.tracking.large_calls.contains(key)) return std::nullopt;

  const Allowances& allowances = attempt.job.allowances;
  const bool has_pointer = letters.find('P') != std::string::npos;
  Speculation& speculation = attempt.speculation;
  const Effort start = speculation.now;
  const std::uint32_t last = attempt.draft.checkpoint(path.block);
  const std::size_t moves = attempt.job.placement.move_count();
  const std::uint64_t restart_at = attempt.storage.restart_at;
  auto not_folded = attempt.not_folded;
  const auto has_read_guest = [&] { return speculation.now.guest_steps != start.guest_steps; };
  try {
    const Scoped<std::optional<Effort>> trial(speculation.outermost_call, start);
    std::vector<Edge> outcomes = unfold(attempt, site, path);
    const std::uint64_t size = speculation.now.emitted - start.emitted;
    const bool is_small = has_pointer ? size <= allowances.unrolled_instructions
                                      : size <= allowances.small_helper_instructions &&
                                            speculation.now.calls == start.calls;
    if (has_read_guest() || is_small) {
      path.heap.reset();
      return outcomes;
    }
  } catch (const Abandon&) {
    attempt.tracking.doubts.clear();
  } catch (const Refusal& refusal) {
    // An annotated interpreter that is called on another guest runs as it is.
    if (has_read_guest() || refusal.code() != "NotStatic") throw;
  }
  speculation.give_up(start);
  attempt.job.placement.keep_moves(moves);
  attempt.storage.restart_at = restart_at;
  attempt.not_folded = std::move(not_folded);
  attempt.tracking.large_calls.insert(std::move(key));
  attempt.draft.rewind(path.block, last);
  return std::nullopt;
}

std::optional<Instruction> as_direct_call(const Attempt& attempt, const Instruction& instruction,
                                          std::span<const Partial> operands) {
  const Linkage& linkage = *attempt.job.source.linkage;
  const Foreign& indirect = linkage.foreigns[instruction.index];
  if (indirect.effect != Foreign::Effect::Indirect || !operands.back().is_known() ||
      operands.back().bits >= linkage.table.size()) {
    return std::nullopt;
  }
  const std::uint32_t callee = index_of(linkage.table[operands.back().bits]);
  const Original* original = find_original(attempt, callee);
  if (original == nullptr) return std::nullopt;
  const Foreign& direct = linkage.foreigns[original->foreign];
  if (direct.gives != indirect.gives ||
      !std::ranges::equal(direct.takes,
                          std::span(indirect.takes).first(indirect.takes.size() - 1))) {
    return std::nullopt;
  }
  Instruction call = instruction;
  call.op = Op::Call;
  call.index = callee;
  call.operands.pop_back();
  return call;
}

std::optional<std::uint32_t> original_for(const Attempt& attempt, const CallSite& site,
                                          const Path& path) {
  const auto is_guest = [&](const Partial& value) { return is_guest_address(attempt, value); };
  if (is_recursive(attempt, site) && !attempt.job.is_annotated && !path.heap->memory.is_lost &&
      std::ranges::any_of(site.arguments, is_guest)) {
    return std::nullopt;
  }
  return find_original(attempt, site.instruction.index)->foreign;
}

}  // namespace stagecraft::widening
