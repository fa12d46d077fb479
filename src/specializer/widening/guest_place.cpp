#include "specializer/widening/guest_place.h"

#include "core/printer.h"

namespace stagecraft::widening {
namespace {

void collect_pins(const Attempt& attempt, const Partial& value, const std::string& name,
                  bool is_pinned, std::vector<PinnedValue>& pins) {
  if (value.is_known()) {
    if (is_pinned && is_scalar(value.type) && !(value.type == kUnit && attempt.job.source.linkage))
      pins.push_back({&name, value.type, value.bits});
    return;
  }
  if (value.kind != Partial::Kind::Aggregate || attempt.types[value.type].kind != TypeKind::Tuple ||
      (!is_pinned && attempt.job.analyses.types().key_leaves(value.type) == 0)) {
    return;
  }
  const std::vector<Field>& fields = attempt.types.fields(value.type);
  for (std::uint32_t at = 0; at < fields.size(); ++at) {
    const Field& field = fields[at];
    collect_pins(attempt, attempt.store.field(value, at), field.name.empty() ? name : field.name,
                 is_pinned || field.pinned, pins);
  }
}

void collect_pins(const Attempt& attempt, const Plan& plan, BlockId block,
                  std::span<const Partial> values, std::vector<PinnedValue>& pins) {
  for (std::size_t at = 0; at < plan.function.blocks[block].parameters.size(); ++at) {
    const LocalId local = plan.blocks[block].live[at];
    const std::string& name = attempt.job.source.debug.names[plan.function.locals[local].name];
    collect_pins(attempt, values[at], name, plan.pinning[local] != Pinning::None, pins);
  }
}

}  // namespace

std::vector<PinnedValue> pinned_values(const Attempt& attempt, const Plan& plan, BlockId block,
                                       std::span<const Partial> values) {
  std::vector<PinnedValue> pins;
  collect_pins(attempt, plan, block, values, pins);
  return pins;
}

std::vector<PinnedValue> pinned_values(const Attempt& attempt, const Plan& plan, const Edge& edge) {
  std::vector<PinnedValue> pins;
  list_pinned_values(attempt, plan, edge, pins);
  return pins;
}

void list_pinned_values(const Attempt& attempt, const Plan& plan, const Edge& edge,
                        std::vector<PinnedValue>& pins) {
  static const std::string word_name = "word";
  static const std::string context_name = "context";
  const Memory& memory = edge.path.heap->memory;
  pins.clear();
  if (memory.is_lost) return;
  collect_pins(attempt, plan, edge.target, edge.values, pins);
  for (const Word& word : attempt.job.findings.words)
    collect_pins(attempt, memory.fact(word), word_name, true, pins);
  if (memory.context != 0) {
    pins.push_back(
        {&context_name, kU32, normalize(kU32, attempt.tracking.contexts[memory.context].key.bits)});
  }
}

std::string print_pins(const TypeTable& types, std::span<const PinnedValue> pins) {
  std::string text;
  for (const PinnedValue& pin : pins) {
    if (!text.empty()) text += ", ";
    text += pin.name->empty() ? "pin" : *pin.name;
    text += '=';
    text += print_value(types, Value(pin.type, pin.bits));
  }
  return text;
}

std::string current_guest_place(const Attempt& attempt) {
  for (auto trip = attempt.nesting.trips.rbegin(); trip != attempt.nesting.trips.rend(); ++trip) {
    const Frame& frame = *trip->first;
    std::vector<Partial> values;
    for (const LocalId parameter : frame.plan.function.blocks[trip->second].parameters) {
      values.push_back(frame.values[parameter]);
    }
    const std::vector<PinnedValue> pins = pinned_values(attempt, frame.plan, trip->second, values);
    if (!pins.empty()) return print_pins(attempt.types, pins);
  }
  return {};
}

OriginId origin_of(const Plan& plan, BlockId block) {
  const Block& source = plan.function.blocks[block];
  for (const Instruction& instruction : source.instructions) {
    if (instruction.origin != OriginId{}) return instruction.origin;
  }
  return source.terminator.origin != OriginId{} ? source.terminator.origin : plan.function.origin;
}

}  // namespace stagecraft::widening
