#include "prove/compare.h"

#include <pthread.h>

#include <exception>

namespace stagecraft::prove {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kProverStackBytes = std::size_t{512} << 20;
/// The most trips before a run can first return, which a loop with a known count needs.
constexpr std::uint32_t kMostKnownTrips = 2'000;
constexpr std::uint32_t kMostOpenTrips = 16;
constexpr unsigned kDeepestRecursion = 9;
/// Once there is a bound, a higher one is worth only so much time.
constexpr auto kTimeForHigherBound = 10s;

/// Brings the deadline forward while it lives.
class TimeShare {
 public:
  TimeShare(Terms& terms, Clock::duration most) : terms_(terms), whole_(terms.deadline) {
    terms.deadline = std::min(whole_, Clock::now() + most);
  }
  TimeShare(const TimeShare&) = delete;
  ~TimeShare() { terms_.deadline = whole_; }

 private:
  Terms& terms_;
  Clock::time_point whole_;
};

/// All runs of a system, up to some number of jumps back.
class Unrolling {
 public:
  Unrolling(Terms& terms, const System& system) : t_(terms), system_(system) {
    frontier_[0] = {t_.truth(true), t_.tuple({})};
    for (go_round(); !frontier_.contains(kReturned) && !is_over() && trips_ < kMostKnownTrips;
         ++trips_)
      go_round();
    known_trips_ = trips_;
  }

  void extend(std::uint32_t open_trips) {
    for (; !is_over() && trips_ < known_trips_ + open_trips; ++trips_) go_round();
  }
  bool is_over() const { return frontier_.empty() || frontier_.begin()->first >= kReturned; }
  std::uint32_t trips() const { return is_over() ? UINT32_MAX : trips_; }
  Arrival endings() const { return ended(t_, frontier_); }

 private:
  void go_round() {
    Frontier later;
    while (!is_over()) {
      const auto node = frontier_.extract(frontier_.begin());
      for (const auto& [target, next] : step(t_, system_[node.key()], node.mapped()))
        add_arrival(t_, target <= node.key() ? later : frontier_, target, next);
    }
    frontier_.merge(later);
  }

  Terms& t_;
  const System& system_;
  Frontier frontier_;
  std::uint32_t trips_ = 0;
  std::uint32_t known_trips_ = 0;
};

class Comparer {
 public:
  Comparer(Session& session, const Comparison& comparison)
      : session_(session), t_(session.terms), c_(comparison) {}

  Proof run() {
    std::optional<TimeShare> share;
    try {
      for (unsigned depth = 2; depth <= kDeepestRecursion; depth += depth / 2) {
        const auto [source, module] = c_.make_systems(depth);
        if (source.size() > 1 && module.size() > 1) {
          if (session_.samples_refute()) return {Verdict::Refuted};
          if (depth == 2 && is_inductive(source, module)) return {.is_inductive = true};
        }
        Unrolling ours(t_, source), theirs(t_, module);
        for (std::uint32_t trips = 1; trips <= kMostOpenTrips; trips *= 2) {
          ours.extend(trips);
          theirs.extend(trips + 1);
          if (const std::optional<Proof> last = compare_runs(ours, theirs, depth)) return *last;
          if (!share && best_) share.emplace(t_, kTimeForHigherBound);
          if (is_too_deep_ ? trips >= depth : ours.is_over() && theirs.is_over()) break;
        }
        if (!is_too_deep_) break;
      }
      if (outlasts_ != nullptr && refutes(outlasts_, Precision::Abstract))
        return {Verdict::Refuted};
    } catch (const Undecided&) {
      if (!best_ || is_in_doubt_) throw;
    }
    if (!best_) throw Undecided("no run ends within the trips that were unrolled");
    return session_.samples_refute() ? Proof{Verdict::Refuted} : *best_;
  }

 private:
  bool is_inductive(const System& source, const System& module) {
    const TimeShare share(t_, (t_.deadline - Clock::now()) * 2 / 3);
    try {
      return prove_by_induction(c_, source, module, session_.solver);
    } catch (const Undecided& undecided) {
      no_induction_ = std::string("in the induction, ") + undecided.what();
      return false;
    }
  }

  /// Gives a verdict if that is final.
  std::optional<Proof> compare_runs(const Unrolling& ours, const Unrolling& theirs,
                                    unsigned depth) {
    const Arrival source = ours.endings(), module = theirs.endings();
    if (source.values == nullptr) return std::nullopt;
    const auto is_cut = [&](const Arrival& run) {
      return t_.both(run.guard, has_status(t_, run.values, status::kTooDeep));
    };
    const Term is_excluded =
        t_.both(source.guard, has_status(t_, source.values, status::kExcluded));
    const Term is_claimed = t_.both(c_.assumed, t_.invert(is_excluded));
    const Term source_ends = t_.both(is_claimed, t_.both(source.guard, t_.invert(is_cut(source))));
    outlasts_ = t_.both(source_ends, t_.invert(module.guard));
    if (module.values == nullptr) return std::nullopt;

    const Term both_end = t_.both(source_ends, t_.both(module.guard, t_.invert(is_cut(module))));
    if (is_refuted(both_end, source.values, module.values)) return Proof{Verdict::Refuted};
    const Term too_deep = t_.either(is_cut(source), is_cut(module));
    const Term goes_on = t_.either(too_deep, t_.truth(!ours.is_over() || !theirs.is_over()));
    if (!session_.solver.solve(t_.both(t_.both(is_claimed, goes_on), t_.invert(both_end)), {},
                               Precision::Coarse))
      return Proof{};
    is_too_deep_ = session_.solver.solve(t_.both(is_claimed, too_deep)).has_value();
    const std::uint32_t trips =
        std::min({ours.trips(), theirs.trips(), is_too_deep_ ? depth - 1 : UINT32_MAX});
    if (best_ && best_->trips > trips) return std::nullopt;
    best_ = {.verdict = Verdict::Bounded,
             .trips = trips,
             .cause = is_too_deep_ ? "a recursive call counts as a trip, and has no induction"
                                   : no_induction_};
    return std::nullopt;
  }

  /// False if the endings always agree. Throws Undecided if it can show neither.
  bool is_refuted(Term both_end, Term source, Term module) {
    const Term disagree = t_.both(both_end, t_.invert(endings_agree(t_, source, module)));
    const TermList wanted{source->at(0), module->at(0), source->at(1), module->at(1)};
    if (!session_.solver.solve(disagree, wanted, Precision::Coarse) ||
        !session_.solver.solve(disagree, wanted))
      return false;
    is_in_doubt_ = true;
    const Term followed = t_.both(was_followed(t_, source), was_followed(t_, module));
    const Term differ =
        t_.both(t_.both(both_end, followed), t_.invert(look_alike(t_, source, module)));
    if (refutes(differ, Precision::Abstract) || refutes(disagree, Precision::Abstract) ||
        session_.samples_refute()) {
      return true;
    }
    const auto stuck = session_.solver.solve(t_.both(both_end, t_.invert(followed)), wanted);
    const Precision precision =
        stuck || !has_abstraction(disagree) ? Precision::Abstract : Precision::Exact;
    const auto model = stuck ? stuck : session_.solver.solve(disagree, wanted, precision);
    is_in_doubt_ = model.has_value();
    if (!model) return false;
    if (precision == Precision::Exact && refutes(differ, precision)) return true;
    for (const Term side : {source, module}) {
      if (model->at(side->at(0)) >= status::kStuck)
        throw Undecided(c_.endings.cause(model->at(side->at(0))));
    }
    if (model->at(source->at(1)) + model->at(module->at(1)) != 0) throw Undecided(kStrayCause);
    if (model->at(module->at(0)) == status::kExhausted)
      throw Undecided("the module can run out of fuel, stack or memory where the source goes on");
    if (model->at(module->at(0)) == status::kTrap && model->at(source->at(0)) != status::kTrap)
      throw Undecided("the module may end in a way that the source and the ABI do not have");
    throw Undecided(c_.if_not_replayed);
  }

  bool refutes(Term formula, Precision precision) {
    if (!session_.solver.solve(formula, {}, precision)) return false;
    for (const Term condition : c_.replayable(formula)) {
      const Term narrowed = t_.both(formula, condition);
      TermList wanted = inputs_of(narrowed);
      for (const Term input : TermList(wanted)) {
        for (const Term operand : input->operands) {
          const Term number = operand->kind == Kind::Given ? operand->at(0) : operand;
          if (number->width != 0) wanted.push_back(number);
        }
      }
      const auto model = session_.solver.solve(narrowed, wanted, precision);
      if (model && c_.refutes(*model)) return true;
    }
    return false;
  }

  Session& session_;
  Terms& t_;
  const Comparison& c_;
  std::optional<Proof> best_;
  std::string no_induction_ = "no relations between the loops were found that last";
  Term outlasts_ = nullptr;  ///< The source has ended, and the module has not.
  bool is_too_deep_ = false;
  bool is_in_doubt_ =
      false;  ///< The solver has found a difference, which no lower bound should hide.
};

}  // namespace

Session::Session(const Means& means) : solver(terms, means.run_solver), means_(means) {
  terms.deadline = Clock::now() + std::chrono::duration_cast<Clock::duration>(
                                      std::chrono::duration<double>(means.seconds));
}

bool Session::samples_refute() {
  if (!samples_refute_) samples_refute_ = means_.samples_refute();
  return *samples_refute_;
}

Proof Session::compare(const Comparison& comparison) { return Comparer(*this, comparison).run(); }

Proof Session::conclude(const std::function<Proof()>& work) {
  Proof proof;
  std::exception_ptr failure;
  std::function<void()> body = [&] {
    try {
      proof = work();
    } catch (...) {
      failure = std::current_exception();
    }
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kProverStackBytes);
  pthread_t thread{};
  const auto start = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  const int error = pthread_create(&thread, &attributes, start, &body);
  pthread_attr_destroy(&attributes);
  if (error != 0) return {.verdict = Verdict::Unknown, .cause = "there is no memory for its stack"};
  pthread_join(thread, nullptr);
  try {
    if (failure) std::rethrow_exception(failure);
  } catch (const Undecided& undecided) {
    if (samples_refute()) return {Verdict::Refuted};
    return {.verdict = Verdict::Unknown, .cause = undecided.what()};
  }
  return proof;
}

}  // namespace stagecraft::prove
