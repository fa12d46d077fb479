// Pairs each loop head of the module with one of the source, and keeps the guessed relations
// between them that every transition preserves (Houdini, by Flanagan and Leino).
//
// For each transition of the module, the source must surely arrive at the partner of its target,
// within a fixed number of steps. On a transition back it takes at least one, so neither side can
// go on for ever while the other ends.
#include <memory>
#include <set>

#include "prove/relations.h"

namespace stagecraft::prove {
namespace {

constexpr unsigned kMostAttempts = 12;
/// Of the source for one transition. A step that has no choice to make counts only as a known one.
constexpr unsigned kMostOpenSteps = 6, kMostKnownSteps = 300;
constexpr unsigned kMostArrivals = 3, kMostSpareSteps = 3;
constexpr Bits kMostUnrolledTrips = 128;

/// How far the source goes along with a transition of the module.
struct Stride {
  std::uint32_t head = 0;  ///< Or kReturned or kFailed.
  unsigned arrivals = 0;
  unsigned spare_steps = 0;  ///< Beyond those to the first that may arrive.
};

struct Pair {
  std::uint32_t source = 0;
  std::uint32_t found_from = 0;
  std::vector<Relation> relations{};
  std::map<std::uint32_t, Stride> strides{};
};

/// The source, some way along.
struct Progress {
  Arrival arrival{};
  Term is_excluded = nullptr;
};

/// One transition of the module, from a pair whose relations are assumed.
struct Move {
  std::uint32_t from = 0;
  std::uint32_t to = 0;
  Term premise = nullptr;
  Term source_values = nullptr;
  Term module_values = nullptr;
  std::shared_ptr<Substitution> evident{};  ///< Puts true for the terms that the premise lists.
  unsigned unrolled_trips = 0;
};

/// If a loop's trip moves a variable by a constant, it may stand for that many of the source's.
unsigned least_long_step(Terms& terms, Term before, Term after) {
  Bits least = kMostUnrolledTrips + 1;
  for (std::size_t i = 0; i < before->operands.size(); ++i) {
    if (before->at(i)->width < 8) continue;
    const Term step = terms.sub(after->at(i), before->at(i));
    const Bits size = std::min(step->bits, -step->bits & ones(step->width));
    if (step->is_constant() && size > kMostArrivals) least = std::min(least, size);
  }
  return least > kMostUnrolledTrips ? 0 : static_cast<unsigned>(least);
}

std::shared_ptr<Substitution> evident_from(Terms& terms, Term premise) {
  auto evident = std::make_shared<Substitution>(terms, kInput | kOpen);
  std::set<Term> seen;
  for (TermList pending{premise}; !pending.empty();) {
    const Term fact = pending.back();
    pending.pop_back();
    if (!seen.insert(fact).second) continue;
    const bool is_negated = fact->kind == Kind::Xor && fact->at(1)->is(1);
    evident->set(is_negated ? fact->at(0) : fact, terms.truth(!is_negated));
    if (fact->kind == Kind::And) pending.insert(pending.end(), {fact->at(0), fact->at(1)});
  }
  return evident;
}

class Induction {
 public:
  Induction(const Comparison& comparison, const System& source, const System& module,
            Solver& solver, Precision precision)
      : c_(comparison),
        t_(c_.terms),
        solver_(solver),
        precision_(precision),
        source_(source),
        module_(module) {}

  bool run() {
    for (unsigned attempt = 0; attempt < kMostAttempts; ++attempt) {
      std::optional<std::uint32_t> culprit = try_pairs();
      if (!culprit) return true;
      while (*culprit != 0 && ++passed_over_[*culprit] >= partners_[*culprit]) {
        passed_over_[*culprit] = 0;
        culprit = pairs_.at(*culprit).found_from;
      }
      if (*culprit == 0) break;
    }
    return false;
  }

 private:
  std::optional<Model> solve(Term formula, const TermList& wanted = {}) {
    return solver_.solve(formula, wanted, precision_);
  }

  /// Gives the head of the module at which it failed, if it did.
  std::optional<std::uint32_t> try_pairs() {
    pairs_ = {{0, {}}};
    for (pending_ = {0}; !pending_.empty();) {
      const std::uint32_t head = pending_.extract(std::prev(pending_.end())).value();
      for (const Move& move : moves_from(head)) {
        if (move.to >= kReturned) continue;
        if (!(pairs_.contains(move.to) ? follow(move) : find_partner(move))) return head;
        if (pending_.contains(head)) break;
      }
    }
    for (auto pair = pairs_.rbegin(); pair != pairs_.rend(); ++pair) {
      for (const Move& move : moves_from(pair->first)) {
        if (move.to >= kReturned && !ends_alike(move)) return pair->first;
      }
    }
    return std::nullopt;
  }

  std::vector<Move> moves_from(std::uint32_t head) {
    const Pair& pair = pairs_.at(head);
    Substitution known(t_);
    const Term premise = t_.both(c_.assumed, assume(t_, pair.relations, known));
    const Term source_values = known(t_.tuple(source_[pair.source].variables));
    const Term before = known(t_.tuple(module_[head].variables));
    std::vector<Move> moves;
    for (const auto& [target, arrival] : step(t_, module_[head], {t_.truth(true), before})) {
      const Term taken = t_.both(premise, arrival.guard);
      Move move{head, target, taken, source_values, arrival.values, evident_from(t_, taken)};
      if (target == head) move.unrolled_trips = least_long_step(t_, before, arrival.values);
      // A loop's own trips weaken its relations soonest.
      moves.insert(target == head ? moves.begin() : moves.end(), move);
    }
    return moves;
  }

  Progress advance(const Move& move, const Stride& stride) {
    Progress done{{t_.truth(true), move.source_values}, t_.truth(false)};
    std::uint32_t start = pairs_.at(move.from).source;
    for (unsigned arrival = 0; arrival < stride.arrivals && done.arrival.values != nullptr;
         ++arrival) {
      Frontier running{{start, done.arrival}}, stopped;
      unsigned open = 0, spare = 0;
      for (unsigned steps = 0; !running.empty() && open < kMostOpenSteps && steps < kMostKnownSteps;
           ++steps) {
        if (stopped.contains(stride.head) && spare++ == stride.spare_steps) break;
        for (const auto& [head, here] : std::exchange(running, {})) {
          for (const auto& [target, there] : step(t_, source_[head], here)) {
            const Term guard = (*move.evident)(there.guard);
            if (guard->is(0)) continue;
            add_arrival(t_, target >= kReturned || target == stride.head ? stopped : running,
                        target, {guard, there.values});
          }
        }
        if (running.size() + stopped.size() - stopped.count(kFailed) > 1) ++open;
      }
      if (const auto failed = stopped.find(kFailed); failed != stopped.end()) {
        const Term is_excluded = has_status(t_, failed->second.values, status::kExcluded);
        done.is_excluded = t_.either(done.is_excluded, t_.both(failed->second.guard, is_excluded));
      }
      done.arrival =
          stopped.contains(stride.head) ? stopped[stride.head] : Arrival{t_.truth(false)};

      start = stride.head;
    }
    return done;
  }

  bool ends_alike(const Move& move) {
    for (unsigned spare = 0; spare <= kMostSpareSteps; ++spare) {
      const auto [source, is_excluded] = advance(move, {move.to, 1, spare});
      if (source.values == nullptr) return !solve(t_.both(move.premise, t_.invert(is_excluded)));
      const Term agree =
          t_.both(source.guard, endings_agree(t_, source.values, move.module_values));
      const auto model =
          solve(t_.both(move.premise, t_.invert(t_.either(agree, is_excluded))), {source.guard});
      if (!model) return true;
      if (model->at(source.guard) != 0) break;
    }
    return false;
  }

  Substitution values_after(const Move& move, std::uint32_t head, const Arrival& source) {
    Substitution after(t_);
    after.set(source_[head].variables, source.values);
    after.set(module_[move.to].variables, move.module_values);
    return after;
  }

  /// The relations that hold after the move, or nothing if the source may not get that far.
  std::optional<std::vector<Relation>> survivors(const Move& move, Stride& stride,
                                                 std::vector<Relation> relations) {
    for (; stride.spare_steps <= kMostSpareSteps; ++stride.spare_steps) {
      const auto [source, is_excluded] = advance(move, stride);
      if (source.values == nullptr) break;
      Substitution after = values_after(move, stride.head, source);
      std::erase_if(relations, [&](const Relation& each) { return after(each.holds)->is(0); });
      for (;;) {
        TermList wanted{source.guard};
        Term goal = t_.truth(true);
        for (const Relation& relation : relations) {
          const Term holds = after(relation.holds);
          if (!holds->is(1)) wanted.push_back(holds);
          goal = t_.both(goal, holds);
        }
        const Term is_fine = t_.either(t_.both(source.guard, goal), is_excluded);
        const auto model = solve(t_.both(move.premise, t_.invert(is_fine)), wanted);
        if (!model) return relations;
        if (model->at(source.guard) == 0) break;
        const auto fails = [&](const Relation& each) {
          return !after(each.holds)->is(1) && model->at(after(each.holds)) == 0;
        };
        if (std::erase_if(relations, fails) == 0) throw Undecided("Z3 gave a case that is none");
      }
      if (stride.arrivals == 0) break;
    }
    return std::nullopt;
  }

  /// How many variables of the source's head are matched with one of the module's.
  std::size_t count_matches(std::uint32_t head, const std::vector<Relation>& relations) const {
    std::set<Term> matched;
    for (const Relation& relation : relations) {
      if (!relation.is_match) continue;
      for (const Term part : parts_of({relation.holds}, kOpen)) matched.insert(part);
    }
    return std::ranges::count_if(source_[head].variables,
                                 [&](Term each) { return matched.contains(each); });
  }

  std::vector<Stride> strides_to(const Move& move, std::uint32_t head) const {
    std::vector<Stride> strides;
    if (move.to > move.from && head == pairs_.at(move.from).source) strides.push_back({head, 0});
    for (unsigned arrivals = 1; arrivals <= kMostArrivals; ++arrivals)
      strides.push_back({head, arrivals});
    if (move.unrolled_trips != 0) strides.push_back({head, move.unrolled_trips});
    return strides;
  }

  bool follow(const Move& move) {
    Pair& target = pairs_.at(move.to);
    std::map<std::uint32_t, Stride>& settled = pairs_.at(move.from).strides;

    std::vector<Stride> strides = strides_to(move, target.source);
    if (settled.contains(move.to)) strides.insert(strides.begin(), settled[move.to]);
    const std::size_t matches = count_matches(target.source, target.relations);
    std::optional<std::vector<Relation>> best;
    for (Stride& stride : strides) {
      auto left = survivors(move, stride, target.relations);
      if (!left ||
          (best && count_matches(target.source, *left) <= count_matches(target.source, *best)))
        continue;
      best = std::move(left);
      settled[move.to] = stride;
      if (count_matches(target.source, *best) == matches) break;
    }
    if (!best) return !solve(move.premise);
    if (best->size() < target.relations.size()) pending_.insert(move.to);
    target.relations = std::move(*best);
    return true;
  }

  /// Prefers the head at which the source has the module's values.
  bool find_partner(const Move& move) {
    if (!solve(move.premise)) return true;
    struct Option {
      std::tuple<std::size_t, unsigned, std::ptrdiff_t> rank;
      Stride stride;
      std::vector<Relation> equations;
    };
    std::vector<Option> options;
    for (std::uint32_t head = 1; head < source_.size(); ++head) {
      for (const Stride& stride : strides_to(move, head)) {
        const Arrival source = advance(move, stride).arrival;
        if (source.values == nullptr || stride.arrivals == kMostArrivals) break;
        Substitution first = values_after(move, head, source);
        std::vector<Relation> equations =
            guess_equations(t_, source_[head], module_[move.to], first);
        std::vector<Relation> evident = equations;
        std::erase_if(evident, [&](const Relation& each) { return !first(each.holds)->is(1); });
        const std::size_t matches = count_matches(head, evident);
        const std::size_t numbers = std::ranges::count_if(
            source_[head].variables, [](Term each) { return each->width != 0; });
        options.push_back(
            {{numbers - matches, stride.arrivals / 2, -static_cast<std::ptrdiff_t>(matches)},
             stride,
             std::move(equations)});
      }
    }
    std::ranges::stable_sort(options, {}, &Option::rank);
    unsigned seen = 0;
    partners_[move.to] = static_cast<unsigned>(options.size());
    for (auto& [rank, stride, relations] : options) {
      if (!survivors(move, stride, {}) || seen++ < passed_over_[move.to]) continue;
      const Head &ours = source_[stride.head], &theirs = module_[move.to];
      guess_links(t_, c_.links(ours.state, theirs.state), relations);
      guess_bounds(t_, source_comparisons_.at(t_, stride.head), ours, relations);
      guess_bounds(t_, module_comparisons_.at(t_, move.to), theirs, relations);
      for (const System* system : {&source_, &module_}) {
        const Term ends_at_once = ended(t_, system->front().transitions).guard;
        if (!ends_at_once->has(kChoice)) relations.push_back({t_.invert(ends_at_once)});
      }
      auto left = survivors(move, stride, std::move(relations));
      if (!left) continue;
      pairs_[move.to] = {stride.head, move.from, std::move(*left)};
      pairs_.at(move.from).strides[move.to] = stride;
      pending_.insert(move.to);
      return true;
    }
    passed_over_[move.to] = 0;
    return false;
  }

  const Comparison& c_;
  Terms& t_;
  Solver& solver_;
  Precision precision_;
  const System& source_;
  const System& module_;
  Comparisons source_comparisons_{source_, false};
  Comparisons module_comparisons_{module_, true};
  // By the module's head.
  std::map<std::uint32_t, Pair> pairs_;
  std::set<std::uint32_t> pending_;
  std::map<std::uint32_t, unsigned> partners_;
  std::map<std::uint32_t, unsigned> passed_over_;
};

}  // namespace

bool prove_by_induction(const Comparison& comparison, const System& source, const System& module,
                        Solver& solver) {
  return Induction(comparison, source, module, solver, Precision::Coarse).run() ||
         (solver.has_been_coarse() &&
          Induction(comparison, source, module, solver, Precision::Abstract).run());
}

}  // namespace stagecraft::prove
