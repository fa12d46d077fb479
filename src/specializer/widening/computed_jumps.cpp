#include "specializer/widening/computed_jumps.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "core/graph.h"
#include "specializer/widening/emit.h"
#include "specializer/widening/guest_place.h"

namespace stagecraft::widening {
namespace {

class ColdCode {
 public:
  explicit ColdCode(const ComputedJump& jump)
      : jump_(jump),
        attempt_(jump.attempt),
        allowances_(jump.attempt.job.allowances),
        draft_(jump.attempt.draft),
        split_id_(draft_.wide_split),
        split_(draft_.blocks[split_id_]) {}

  std::vector<Edge> run(std::vector<Edge> edges) {
    find_targets(std::move(edges));
    if (targets_.empty()) return std::move(arrivals_);
    head_ = draft_.add_block();
    selector_ = make_local(
        attempt_, {.type = targets_[0].value.type, .origin = split_.origin, .is_variable = true});
    name_targets();
    draft_.wide_split = kNo<BlockId>;
    // Once the trip is in vain, it goes on only so far that the next one gets further.
    std::size_t end = targets_.size();
    for (std::uint32_t at = 0; at < end; ++at) {
      const bool was_in_vain = !widenings_.empty();
      compile(at);
      // Each jump has a split of its own, and a copy of the guest for each would be far too much.
      if (draft_.wide_split != kNo<BlockId>)
        return make_switches(std::vector(targets_.size(), true));
      if (!was_in_vain && !widenings_.empty()) {
        end =
            std::min(end, allowances_.search_after_widening * (at + allowances_.fast_jump_targets));
      }
    }
    return widenings_.empty() ? make_switches(find_likely()) : std::move(widenings_);
  }

 private:
  /// A case that goes round with no code of its own, so that cold code can enter it again.
  struct Target {
    Edge shape;
    Partial value;
    std::uint64_t first = 0;  ///< The extent of its instruction.
    std::uint64_t end = 0;
    bool is_named = false;
    bool is_in_table = false;
  };

  void find_targets(std::vector<Edge> edges) {
    std::ranges::stable_sort(edges, {}, [](const Edge& edge) { return edge.path.block; });
    const BlockId first = draft_.targets[split_.targets][0];
    for (Edge& edge : edges) {
      const std::uint32_t position = index_of(edge.path.block) - index_of(first);
      if (position < split_.targets.count - 1 && draft_.blocks[edge.path.block].first == kNone) {
        Edge shape = jump_.shapes.of(edge, &jump_.shape);
        if (jump_.shapes.bindings(shape, edge).empty()) {
          const Operand& value = draft_.operands[split_.operands][position + 1];
          by_key_.emplace(attempt_.keys.of_version(jump_.plan, shape), targets_.size());
          targets_.push_back({std::move(shape), Partial::known(value.type, value.bits)});
          continue;
        }
      }
      arrivals_.push_back(std::move(edge));
    }
  }

  /// A target's name is the first pinned value in which targets differ, such as the guest's pc.
  void name_targets() {
    const auto pins = [&](const Target& target) {
      return pinned_values(attempt_, jump_.plan, target.shape);
    };
    const std::vector<PinnedValue> first = pins(targets_.front());
    const std::size_t position = std::ranges::mismatch(first, pins(targets_.back()), {},
                                                       &PinnedValue::bits, &PinnedValue::bits)
                                     .in1 -
                                 first.begin();
    for (std::uint32_t at = 0; at < targets_.size(); ++at) {
      const std::vector<PinnedValue> own = pins(targets_[at]);
      if (position < own.size()) by_name_.emplace(own[position].bits, at);
    }
    // An interpreter may have built a jump table in memory, of targets or of the places before
    // them.
    for (const DraftInstruction& each : std::span(draft_.instructions).first(jump_.earlier_code)) {
      const Operand& stored =
          each.op == Op::Poke ? draft_.operands[each.operands].back() : Operand{};
      for (const Bits name : {stored.bits, stored.bits + 1}) {
        const bool is_place = !stored.is_local() && is_integer(stored.type) && stored.type != kU8;
        if (is_place && note_name(name) != kNone) targets_[note_name(name)].is_in_table = true;
      }
    }
    std::vector<std::uint32_t> row;
    attempt_.store.for_each_input_number([&](Bits number) {
      row.push_back(note_name(number));
      if (row.back() == kNone) row.clear();
      if (row.size() < allowances_.jump_table_length) return;
      for (const std::uint32_t at : row) targets_[at].is_in_table = true;
      row.erase(row.begin());
    });
  }

  /// Gives the target that the number names, or kNone.
  std::uint32_t note_name(Bits number) {
    const auto found = by_name_.find(number);
    if (found == by_name_.end()) return kNone;
    targets_[found->second].is_named = true;
    return found->second;
  }

  void compile(std::uint32_t at) {
    const std::size_t first_instruction = draft_.instructions.size();
    attempt_.storage.fetch = {};
    for (Edge& edge : jump_.make_trip(targets_[at].shape)) go_on(at, std::move(edge));
    targets_[at].first = attempt_.storage.fetch.first;
    targets_[at].end = attempt_.storage.fetch.end;
    for (const DraftInstruction& each : std::span(draft_.instructions).subspan(first_instruction)) {
      if (each.result == selector_ ||
          (each.op != Op::Use && !has_trait(each.op, OpTrait::Writes | OpTrait::Stores)))
        continue;
      const Operand& saved = draft_.operands[each.operands].back();
      const std::uint32_t named =
          saved.kind == Operand::Kind::Literal ? note_name(saved.bits) : kNone;
      if (named != kNone) saves_.emplace_back(at, named);
    }
  }

  void go_on(std::uint32_t from, Edge edge) {
    const auto found = by_key_.find(attempt_.keys.of_version(jump_.plan, edge));
    if (found == by_key_.end()) return leaving_.push_back({from, std::move(edge)});
    Target& target = targets_[found->second];
    if (!jump_.shapes.covers(target.shape, edge)) return widen_or_leave(from, std::move(edge));
    std::vector<Binding> bindings = jump_.shapes.bindings(target.shape, edge);
    steps_.emplace_back(from, found->second);
    bindings.push_back({selector_, target.value});
    assign_and_jump(attempt_, edge.path, bindings, funnel(bindings));
  }

  void widen_or_leave(std::uint32_t from, Edge edge) {
    Edge again = edge;
    const std::vector<LocalId>& live = jump_.plan.blocks[edge.target].live;
    for (std::size_t at = 0; same_layout(jump_.shape, edge) && at < edge.values.size(); ++at) {
      if (jump_.plan.key_leaves(attempt_.job.analyses.types(), live[at], edge.values[at].type) !=
          0) {
        again.values[at] = jump_.shape.values[at];
      }
    }
    for (const Word& word : attempt_.job.findings.words) {
      const Partial pc = jump_.shape.path.heap->memory.fact(word);
      if ((pc.is_hole() || is_unset(pc)) && !is_unset(again.path.heap->memory.fact(word)))
        unshare(again.path.heap).memory.find(word.region)->facts.set(word.offset, pc);
    }
    const bool widens = attempt_.keys.of_version(jump_.plan, again) ==
                            attempt_.keys.of_version(jump_.plan, jump_.shape) &&
                        !jump_.shapes.covers(jump_.shape, again);
    if (widens) return widenings_.push_back(std::move(again));
    leaving_.push_back({from, std::move(edge)});
  }

  /// Cases that assign the same variables meet first, or each would pass every variable to the
  /// head.
  BlockId funnel(const std::vector<Binding>& bindings) {
    std::vector<LocalId> variables;
    for (const Binding& each : bindings) variables.push_back(each.hole);
    const auto [found, is_new] = funnels_.try_emplace(std::move(variables));
    if (is_new)
      draft_.terminate(found->second = draft_.add_block(), Exit::Jump, {}, {}, {&head_, 1});
    return found->second;
  }

  /// Marks all that the entry leads to.
  static void reach(const Digraph& steps, std::uint32_t entry, std::vector<bool>& is_reached) {
    for (std::vector pending{entry}; !pending.empty();) {
      const std::uint32_t at = pending.back();
      pending.pop_back();
      if (is_reached[at]) continue;
      is_reached[at] = true;
      for (const std::uint32_t next : steps.successors(at)) pending.push_back(next);
    }
  }

  /// Reads the guest in order, as a disassembler does. A target is likely if nothing reaches it, if
  /// it is in a jump table, or if it is named and no instruction runs into it; but not within one.
  std::vector<bool> find_likely() const {
    const Digraph steps(targets_.size(), steps_);
    const Digraph saves(targets_.size(), saves_);
    std::vector<bool> is_likely(targets_.size());
    std::vector<bool> is_reached(targets_.size());
    std::vector<bool> is_run_into(targets_.size());
    const auto enter = [&](std::uint32_t entry) {
      is_likely[entry] = true;
      reach(steps, entry, is_reached);
    };
    const Target* last = nullptr;
    for (std::uint32_t at = 0; at < targets_.size(); ++at) {
      const Target& target = targets_[at];
      const bool is_inside =
          last != nullptr && last->first < target.first && target.first < last->end;
      if (!is_inside &&
          (!is_reached[at] || target.is_in_table || (target.is_named && !is_run_into[at])))
        enter(at);
      if (!is_reached[at]) continue;
      last = &target;
      const auto is_next = [&](std::uint32_t other) {
        return other == at + 1 || (other > at && target.first < targets_[other].first &&
                                   targets_[other].first <= target.end);
      };
      const std::span<const std::uint32_t> successors = steps.successors(at);
      for (const std::uint32_t next : successors)
        is_run_into[next] = is_run_into[next] || is_next(next);
      // What saves the place after it is a call, and its callee may be called through a pointer
      // too.
      for (const std::uint32_t saved : saves.successors(at)) {
        if (!is_next(saved) || is_run_into[saved]) continue;
        enter(saved);
        std::ranges::for_each(successors, enter);
      }
    }
    return is_likely;
  }

  /// The split keeps its likely cases and those that are no targets. Its default is the cold code,
  /// which has the unlikely targets and all that they lead to. Gives what arrives at versions.
  std::vector<Edge> make_switches(const std::vector<bool>& is_likely) {
    const Digraph steps(targets_.size(), steps_);
    std::vector<bool> is_cold(targets_.size());
    for (std::uint32_t at = 0; at < targets_.size(); ++at) {
      if (!is_likely[at]) reach(steps, at, is_cold);
    }
    const Operand chosen = draft_.operands[split_.operands][0];
    std::vector<Operand> hot_values{chosen};
    std::vector<Operand> cold_values{Operand::local(selector_)};
    std::vector<BlockId> hot;
    std::vector<BlockId> cold;
    std::size_t next = 0;
    for (std::uint32_t position = 0; position + 1 < split_.targets.count; ++position) {
      const Operand value = draft_.operands[split_.operands][position + 1];
      BlockId block = draft_.targets[split_.targets][position];
      if (next < targets_.size() && targets_[next].shape.path.block == block) {
        const std::size_t at = next++;
        if (is_cold[at]) {
          cold_values.push_back(value);
          cold.push_back(block);
        }
        if (!is_likely[at]) continue;
        arrivals_.push_back(std::move(targets_[at].shape));
        block = arrivals_.back().path.block = draft_.add_block();
      }
      hot_values.push_back(value);
      hot.push_back(block);
    }
    hot.push_back(draft_.targets[split_.targets].back());
    if (!cold.empty()) {
      attempt_.not_folded.emplace(split_.origin,
                                  NotFolded{"this jump",
                                            "targets that the guest does not name run in slow code "
                                            "until its next computed jump"});
      cold.push_back(std::exchange(hot.back(), draft_.add_block()));
      const Binding entry{selector_, Partial::hole(targets_[0].value.type, chosen.local_id())};
      assign_and_jump(attempt_, {.block = hot.back()}, {&entry, 1}, head_);
      draft_.terminate(head_, Exit::Switch, split_.origin, cold_values, cold);
    }
    draft_.terminate(split_id_, Exit::Switch, split_.origin, hot_values, hot);
    for (auto& [from, edge] : leaving_) {
      if (is_cold[from]) arrivals_.push_back(std::move(edge));
    }
    return std::move(arrivals_);
  }

  const ComputedJump& jump_;
  Attempt& attempt_;
  const Allowances& allowances_;
  Draft& draft_;
  BlockId split_id_;
  DraftBlock split_;
  BlockId head_{};
  LocalId selector_{};
  std::vector<Target> targets_;
  std::unordered_map<Key, std::uint32_t> by_key_;
  std::unordered_map<Bits, std::uint32_t> by_name_;
  std::vector<Digraph::Edge> steps_;  ///< From each target to those that it goes on to.
  std::vector<Digraph::Edge> saves_;  ///< From each target to those whose names it saves.
  std::vector<std::pair<std::uint32_t, Edge>> leaving_;  ///< The cold code of a target.
  std::map<std::vector<LocalId>, BlockId> funnels_;
  std::vector<Edge> arrivals_;
  std::vector<Edge> widenings_;
};

}  // namespace

std::vector<Edge> compile_computed_jump(const ComputedJump& jump, std::vector<Edge> edges) {
  return ColdCode(jump).run(std::move(edges));
}

}  // namespace stagecraft::widening
