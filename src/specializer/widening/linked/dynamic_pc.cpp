#include "specializer/widening/linked/dynamic_pc.h"

#include <algorithm>

#include "specializer/widening/emit.h"
#include "specializer/widening/linked/accesses.h"
#include "specializer/widening/linked/addresses.h"
#include "specializer/widening/refusals.h"

namespace stagecraft::widening {

std::vector<DynamicPc::Tie> DynamicPc::ties_on(const Attempt& attempt, const Plan& plan,
                                               const Edge& edge) {
  const auto sum_at = [&](std::size_t at) {
    const Partial& value = edge.values[at];
    return value.is_hole() && value.type == kU32 ? sum_of(attempt, value, 0, true) : Sum{};
  };
  std::vector<Tie> ties;
  for (std::size_t pc = 0; pc < edge.values.size(); ++pc) {
    if (plan.pinning[plan.blocks[edge.target].live[pc]] != Pinning::Found) continue;
    const Sum own = sum_at(pc);
    if (own.scales.size() != 1) continue;
    const auto [root, step] = *own.scales.begin();
    for (std::size_t other = 0; other < edge.values.size() && step != 0; ++other) {
      const Sum sum = sum_at(other);
      if (sum.scales.size() != 1 || !sum.scales.contains(root) || sum.scales.at(root) % step != 0)
        continue;
      const std::uint32_t scale = sum.scales.at(root) / step;
      ties.push_back({pc, other, scale, sum.bias - scale * own.bias});
    }
  }
  return ties;
}

bool DynamicPc::note_arrival(const Attempt& attempt, const Plan& plan, const Edge& shape,
                             const Edge& edge) {
  bool is_dynamic = false;
  for (std::size_t at = 0; at < edge.values.size(); ++at) {
    // An edge that only widens the version has the version's own pc.
    is_dynamic |= plan.pinning[plan.blocks[edge.target].live[at]] == Pinning::Found &&
                  !edge.values[at].is_known() && !same(edge.values[at], shape.values[at]);
  }
  if (!is_dynamic || edge.path.heap->memory.is_lost) return false;
  const std::vector<Tie> now = ties_on(attempt, plan, edge);
  return std::erase_if(ties_.try_emplace(edge.target, now).first->second,
                       [&](const Tie& tie) { return std::ranges::count(now, tie) == 0; }) != 0;
}

bool DynamicPc::locate(const Attempt& attempt, const Edge& shape, const DynamicFetch& fetch) {
  const TypeId type = attempt.draft.locals[fetch.pc].type;
  const std::optional<Word> word = attempt.tracking.note(fetch.pc).word;
  const auto is_pc = [&](const Partial& value) {
    return same(value, Partial::hole(type, fetch.pc));
  };
  const std::size_t position = std::ranges::find_if(shape.values, is_pc) - shape.values.begin();
  const bool is_held = word ? shape.path.heap->memory.find(word->region) != nullptr &&
                                  attempt.job.findings.words.contains(*word)
                            : position < shape.values.size();
  if (!is_held || fetch.scale == 0 || fetch.scale > INT32_MAX || !is_integer(type)) return false;
  fetch_ = fetch;
  header_ = shape.target;
  type_ = type;
  word_ = word;
  position_ = position;
  return true;
}

bool DynamicPc::is_outside_guest(const Edge& edge) const {
  if (edge.target != header_ || edge.path.heap->memory.is_lost) return false;
  const Partial pc = word_ ? edge.path.heap->memory.fact(*word_) : edge.values[position_];
  const Bits address = normalize(kU32, fetch_.scale * pc.bits + fetch_.bias);
  return pc.is_known() && address - fetch_.guest->address >= fetch_.guest->bytes.size();
}

std::vector<Edge> DynamicPc::split(Attempt& attempt, const Edge& shape, OriginId origin) const {
  const ConstantMemory& guest = *fetch_.guest;
  std::set<std::pair<Number, Bits>> cases;
  for (std::size_t at = 0; at + fetch_.width <= guest.bytes.size(); at += fetch_.width) {
    const auto distance = static_cast<std::int32_t>(guest.address + at - fetch_.bias);
    if (distance < 0 || static_cast<std::uint32_t>(distance) % fetch_.scale != 0) continue;
    const Bits pc = normalize(type_, static_cast<std::uint32_t>(distance) / fetch_.scale);
    cases.emplace(number_of(type_, pc), pc);
  }
  const Allowances& allowances = attempt.job.allowances;
  if (cases.size() > allowances.split_cases) refuse_wide_split(attempt, cases.size(), origin);
  attempt.charge(Counter::ControlSplits, cases.size());
  attempt.widest_split = std::max<std::uint64_t>(attempt.widest_split, cases.size());
  if (cases.size() > allowances.fast_jump_targets) attempt.draft.wide_split = shape.path.block;

  Partial pc = word_ ? shape.path.heap->memory.find(word_->region)->read(word_->offset, type_)
                     : shape.values[position_];
  if (is_unset(pc)) pc = reload(attempt, shape.path, *word_, type_);
  std::vector<Operand> operands{materialize(attempt, shape.path, pc, origin)};
  const auto tied = ties_.find(header_);
  const std::vector<Tie> ties = tied == ties_.end() || word_ ? std::vector<Tie>{} : tied->second;
  std::vector<BlockId> targets;
  std::vector<Edge> edges(cases.size() + 1, shape);
  for (Edge& edge : edges) targets.push_back(edge.path.block = attempt.draft.add_block());
  for (const auto& [number, bits] : cases) {
    Edge& edge = edges[operands.size() - 1];
    const Partial known = Partial::known(type_, bits);
    if (word_) {
      unshare(edge.path.heap).memory.find(word_->region)->write(word_->offset, known);
    } else {
      edge.values[position_] = known;
    }
    for (const Tie& tie : ties) {
      if (tie.pc == position_ && edge.values[tie.other].is_hole())
        edge.values[tie.other] = Partial::known(kU32, normalize(kU32, tie.scale * bits + tie.bias));
    }
    operands.push_back(Operand::literal(type_, bits));
  }
  attempt.draft.terminate(shape.path.block, Exit::Switch, origin, operands, targets);
  give_up_guest(attempt, edges.back().path, origin);
  return edges;
}

}  // namespace stagecraft::widening
