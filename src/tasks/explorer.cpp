#include "tasks/explorer.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

#include "hashing/key_table.h"
#include "tasks/machine.h"
#include "tasks/state_graph.h"

namespace stagecraft::tasks {
namespace {

constexpr std::uint32_t kStatesPerProgressCall = 1 << 16;
/// A few million states of a wide model would otherwise fill the memory before the budget is met.
constexpr std::size_t kMaxStateBytes = std::size_t{1} << 30;

/// Stands before a word that does not fit one byte.
constexpr std::uint8_t kWideWord = 255;

/// Most words of a model are small, so each takes one byte if it can. States with equal words and
/// different tags are different.
std::string_view pack_state(std::span<const Word> words, std::uint8_t tag, Bytes& room) {
  room.resize(words.size() * (1 + sizeof(Word)) + 1);
  std::uint8_t* out = room.data();
  for (const Word word : words) {
    if (word >= 0 && word < kWideWord) {
      *out++ = static_cast<std::uint8_t>(word);
    } else {
      *out++ = kWideWord;
      std::memcpy(out, &word, sizeof(Word));
      out += sizeof(Word);
    }
  }
  *out++ = tag;
  return as_text({room.data(), out});
}

void unpack_state(std::string_view packed, std::span<Word> words) {
  const std::uint8_t* in = as_bytes(packed).data();
  for (Word& word : words) {
    word = *in++;
    if (word != kWideWord) continue;
    std::memcpy(&word, in, sizeof(Word));
    in += sizeof(Word);
  }
}

/// Breadth first. Every event is reverted once its state is noted, so the witness and the logs stay
/// empty and only the state tells one visit from another.
class Search {
 public:
  Search(const Scope& scope, std::span<const Word> input, const ExploreOptions& options)
      : scope_(scope), options_(options), run_(clean_run(scope, input, 1)), stepper_(scope, run_) {}

  Exploration run() {
    refuse_on_trap({admit_clean(scope_, run_), kNoEvent});
    visit(Stop::None, {});
    std::uint32_t depth = 0;
    std::uint32_t next_level = 1;
    for (std::uint32_t state = 0; state < states_.size(); ++state) {
      if (state == next_level) {
        ++depth;
        next_level = states_.size();
      }
      if (options_.progress && state % kStatesPerProgressCall == kStatesPerProgressCall - 1) {
        options_.progress(states_.size(), depth);
      }
      if (graph_.kinds[state] == Kind::Inner) expand(state, depth);
      graph_.first_edge.push_back(graph_.edges.size());
    }
    return conclude();
  }

 private:
  using Kind = StateGraph::Kind;

  struct Arrival {
    std::uint32_t from = 0;
    TaskId task = 0;
  };

  /// Gives HashIndex::kNone for a new state that there is no room for.
  std::uint32_t visit(Stop fault, Arrival arrival) {
    const std::size_t bytes = states_.bytes() + graph_.edges.size() * sizeof(StateGraph::Edge);
    const bool has_room =
        states_.size() < std::max(options_.max_states, 1U) && bytes < kMaxStateBytes;
    const std::uint32_t state =
        states_.number(pack_state(run_.state, static_cast<std::uint8_t>(fault), packed_), has_room);
    result_.hit_state_budget |= state == HashIndex::kNone;
    if (state == graph_.kinds.size()) {
      result_.hit_loop_limit |= fault == Stop::LoopLimit;
      const Kind stopped = fault == Stop::LoopLimit ? Kind::Cut : Kind::Faulted;
      graph_.kinds.push_back(fault == Stop::None ? Kind::Inner : stopped);
      arrivals_.push_back(arrival);
    }
    return state;
  }

  void expand(std::uint32_t state, std::uint32_t depth) {
    unpack_state(states_[state], run_.state);
    std::uint64_t enabled = stepper_.enabled();
    if (enabled == 0) {
      const bool finished = stepper_.natural_stop(enabled) == Stop::None;
      graph_.kinds[state] = finished ? Kind::Finished : Kind::Deadlocked;
    } else if (depth == options_.capacity) {
      graph_.kinds[state] = Kind::Cut;
      result_.hit_capacity = true;
    } else {
      for (; enabled != 0; enabled &= enabled - 1) follow(state, std::countr_zero(enabled));
    }
  }

  void follow(std::uint32_t state, TaskId task) {
    const Event event = stepper_.step(task);
    if (const std::uint32_t target = visit(event.fault, {state, task});
        target != HashIndex::kNone) {
      const bool has_atomic = is_atomic(scope_.image().code[event.entry.site].opcode);
      graph_.edges.push_back({target,
                              has_atomic ? static_cast<std::uint16_t>(event.entry.object)
                                         : StateGraph::Edge::kNoAtomic,
                              static_cast<std::uint8_t>(task), event.wrote});
    }
    stepper_.revert(0);
  }

  Plan plan_to(std::size_t state) const {
    Words choices;
    for (; state != 0; state = arrivals_[state].from) choices.push_back(arrivals_[state].task);
    std::ranges::reverse(choices);
    return Plan::listed(std::move(choices));
  }

  Exploration conclude() {
    result_.states = states_.size();
    result_.transitions = graph_.edges.size();
    states_ = {};
    count_schedules(graph_, options_.count_classes, result_);
    // A state is visited at its least depth, so a longer way to it can still pass the capacity.
    result_.hit_capacity |= options_.capacity && result_.longest > *options_.capacity;
    const auto failed = std::ranges::find_if(
        graph_.kinds, [](Kind kind) { return kind == Kind::Faulted || kind == Kind::Deadlocked; });
    if (failed != graph_.kinds.end()) {
      result_.verdict = Verdict::Fails;
      result_.failure = plan_to(failed - graph_.kinds.begin());
    } else if (result_.hit_loop_limit || result_.hit_capacity || result_.hit_state_budget) {
      result_.verdict = Verdict::Incomplete;
    }
    return std::move(result_);
  }

  const Scope& scope_;
  const ExploreOptions& options_;
  Run run_;
  Stepper stepper_;
  KeyTable states_;
  Bytes packed_;
  StateGraph graph_;
  std::vector<Arrival> arrivals_;  ///< How each state was first reached.
  Exploration result_;
};

}  // namespace

std::string_view name_of(Verdict verdict) {
  constexpr std::string_view kNames[] = {"holds", "fails", "incomplete"};
  return kNames[static_cast<std::size_t>(verdict)];
}

Exploration explore(const Scope& scope, std::span<const Word> input,
                    const ExploreOptions& options) {
  return Search(scope, input, options).run();
}

}  // namespace stagecraft::tasks
