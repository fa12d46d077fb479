#include "specializer/widening/widening.h"

#include <algorithm>
#include <utility>

#include "core/analysis.h"
#include "rewrite/to_p1v0.h"
#include "specializer/widening/calls.h"
#include "specializer/widening/deep_stack.h"
#include "specializer/widening/emit.h"
#include "specializer/widening/finish.h"
#include "specializer/widening/fold.h"
#include "specializer/widening/linked/accesses.h"
#include "specializer/widening/refusals.h"
#include "specializer/widening/remarks.h"

namespace stagecraft {
namespace widening {
namespace {

/// The dynamic parameters keep their types and names, whatever they are.
FunctionVersion entry_version(Attempt& attempt, Export exported,
                              std::span<const std::optional<Value>> slots) {
  const Function& entry = attempt.job.source.functions[exported.function];
  Edge shape{.target = kEntryBlock, .path = {.heap = std::make_shared<Heap>(), .is_certain = true}};
  if (!attempt.job.placement.is_in_memory(kCellSite, false)) {
    shape.path.heap->cells.push_back(no_cells(attempt.job.allowances.known_cells));
  }
  std::vector<LocalId> parameters;
  for (std::size_t at = 0; at < slots.size(); ++at) {
    if (slots[at]) {
      shape.values.push_back(attempt.store.from_input(*slots[at]));
      continue;
    }
    const Local& local = entry.locals[entry.parameters()[at]];
    parameters.push_back(make_local(attempt, {local.type, local.name, local.origin, Cause::Input}));
    shape.values.push_back(Partial::hole(local.type, parameters.back()));
    if (attempt.types.holds_tree(local.type)) {
      refuse_dynamic_tree(attempt, local.type, local.origin, parameters.back(),
                          "it was given no value");
    }
  }
  attempt.charge(Counter::Variants);
  attempt.charge(Counter::DynamicParameters, parameters.size());
  shape.path.block = attempt.draft.add_block(parameters);
  const auto index = static_cast<std::uint32_t>(attempt.draft.functions.size());
  if (index != 0) shape.path.context = Trail{}.then(index);
  attempt.draft.functions.push_back({exported.function, shape.path.block});
  attempt.draft.entries.push_back(without_slots(std::move(exported), slots, FunctionId{index}));
  return {std::move(shape), index};
}

void build_functions(Attempt& attempt, const Request& request) {
  Job& job = attempt.job;
  const std::size_t functions = job.source.functions.size();
  attempt.nesting.innermost_frames.resize(functions);
  attempt.nesting.spare_values.resize(functions);
  attempt.functions.version_counts.resize(functions);
  attempt.functions.last_requests.resize(functions);
  for (const Value& constant : job.source.constants) {
    attempt.source_constants.push_back(attempt.store.from_value(constant));
  }
  std::span<const std::optional<Value>> slots = request.slots;
  for (const Export& entry : entries_of(job.source)) {
    const std::size_t count = job.source.functions[entry.function].parameters().size();
    attempt.functions.unbuilt.push_back(entry_version(attempt, entry, slots.first(count)));
    slots = slots.subspan(count);
  }
  job.version_limit = job.allowances.pinned_versions +
                      job.allowances.versions_per_static_node * attempt.store.total_size();
  for (; !attempt.functions.unbuilt.empty(); attempt.functions.unbuilt.pop_front()) {
    build_function(attempt, attempt.functions.unbuilt.front());
  }
}

bool has_guest(const Program& program) {
  const auto is_code = [](const ConstantMemory& each) {
    return each.is_guest && !each.bytes.empty();
  };
  return program.linkage && std::ranges::any_of(program.linkage->constants, is_code);
}

bool is_annotated(const Program& program) {
  for (const Function& function : program.functions) {
    for (const Block& block : function.blocks) {
      if (std::ranges::count(block.instructions, Op::Context, &Instruction::op) != 0) return true;
    }
  }
  return false;
}

/// Gives nothing if something had to move to memory.
std::optional<Specialization> make_attempt(Job& job, const Request& request, bool explain) {
  job.placement.begin_attempt();
  const std::size_t findings = job.findings.size();
  Attempt attempt{job};
  try {
    build_functions(attempt, request);
  } catch (const Restart&) {
    if (job.findings.size() != findings) {
      job.analyses.forget_plans();
      job.placement.start_over();
    }
    return std::nullopt;
  } catch (const Refusal&) {
    if (!job.placement.has_changed()) throw;
  }
  if (job.placement.has_changed()) return std::nullopt;
  drop_unread_stores(attempt);
  Finished finished = finish_draft(attempt);
  Specialization result{.residual = std::move(finished.program), .usage = job.meter.usage()};
  std::optional<OriginId>& read = finished.survey.guest_read;
  if (!read && !job.is_annotated && has_guest(job.source)) {
    read = attempt.speculation.now.guest_steps == 0 ? entry_of(job.source).origin
                                                    : attempt.tracking.late_dispatch;
  }
  if (read) result.remaining_dispatch = place_in_function(job.source, job.source.entry, *read);
  if (explain) result.remarks = make_remarks(attempt, finished.survey);
  return result;
}

}  // namespace
}  // namespace widening

Specialization specialize_by_widening(const Program& source, const Request& request,
                                      const Policy& policy, const SpecializeOptions& options) {
  std::optional<Specialization> result;
  Program outlined = source;
  std::vector<Pin> pins = request.pins;
  widening::Dispatchers dispatchers;
  widening::run_on_deep_stack([&] {
    if (policy.allowances.inline_call_targets < policy.allowances.split_cases) {
      dispatchers = widening::outline_dispatchers(outlined, pins);
    }
    widening::Findings findings;
    widening::Job job{
        outlined,
        policy.allowances,
        widening::Meter(policy, request.budgets.r1, options),
        findings,
        widening::Analyses(outlined, pins, findings.pins, policy.allowances, options.cache),
        dispatchers,
        widening::is_annotated(source),
        options.debug};
    while (!result) result = widening::make_attempt(job, request, options.explain);
  });
  if (source.profile == Profile::P1V0 && policy.allowances.p1v0_residuals != 0) {
    result->residual = to_p1v0({std::move(result->residual)}).program;
  }
  return std::move(*result);
}

}  // namespace stagecraft
