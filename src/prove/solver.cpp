#include "prove/solver.h"

#include <fmt/core.h>

#include <algorithm>

namespace stagecraft::prove {
namespace {

/// Neither way of writing numbers is always the quicker, so they take turns, each longer than the
/// last. The first grows with the script.
constexpr double kFirstTurnSeconds = 1, kTurnBytesPerSecond = 100'000, kTurnGrowth = 4;
constexpr std::size_t kManyFloatOperations = 100;

}  // namespace

Model read_values(const std::string& answer, const TermList& wanted) {
  Model model;
  std::size_t at = 0;
  for (const Term term : wanted) {
    at = answer.find_first_not_of(" \n", answer.find_first_of(" \n", answer.find("(w", at)));
    if (at == answer.npos) throw Undecided("Z3 gave no values: " + answer.substr(0, 200));
    const int base = answer[at] != '#' ? 10 : answer[at + 1] == 'x' ? 16 : 2;
    model[term] = answer[at] == 't'
                      ? 1
                      : std::strtoull(answer.c_str() + at + (base == 10 ? 0 : 2), nullptr, base);
  }
  return model;
}

bool has_abstraction(Term formula) {
  return std::ranges::any_of(parts_of({formula}), is_abstracted);
}

std::optional<Model> Solver::solve(Term formula, const TermList& wanted, Precision precision) {
  if (formula->is(0)) return std::nullopt;
  if (precision == Precision::Coarse) return solve_coarsely(formula, wanted);
  const std::tuple question(formula, t_.tuple(wanted), precision);
  if (!answers_.contains(question)) answers_.emplace(question, ask(formula, wanted, precision));
  return answers_.at(question);
}

std::optional<Model> Solver::solve_coarsely(Term formula, const TermList& wanted) {
  TermList floats = parts_of({formula});
  std::erase_if(floats,
                [](Term part) { return part->kind < Kind::FloatLess || part->kind > Kind::Float; });
  if (floats.size() < kManyFloatOperations) return solve(formula, wanted);
  has_been_coarse_ = true;
  Substitution coarse(t_, kInput | kOpen);
  for (const Term each : floats) coarse.set(each, t_.variable(each->width));
  const TermList asked = coarse(t_.tuple(wanted))->operands;
  std::optional<Model> model = solve(coarse(formula), asked);
  for (std::size_t i = 0; model && i < wanted.size(); ++i)
    model->emplace(wanted[i], model->at(asked[i]));
  return model;
}

std::optional<Model> Solver::ask(Term formula, const TermList& wanted, Precision precision) {
  bool is_loose = false;
  std::vector<std::string> scripts{write_with_bits(t_, formula, wanted, precision)};
  if (precision == Precision::Abstract)
    scripts.push_back(write_with_integers(t_, formula, wanted, is_loose));
  double turn = kFirstTurnSeconds + static_cast<double>(scripts[0].size()) / kTurnBytesPerSecond;
  for (std::size_t which = scripts.size() - 1;; which = (which + 1) % scripts.size()) {
    const double left = std::chrono::duration<double>(t_.deadline - Clock::now()).count();
    if (left <= 0) throw Undecided("the time ran out");
    const double seconds = scripts.size() == 1 ? left : std::min(left, turn);
    const std::string answer =
        run_(fmt::format("(set-option :timeout {:.0f})\n", 1 + 1000 * seconds) + scripts[which],
             seconds);
    // Z3 goes on after an error, so only a first line counts.
    const std::string line = answer.substr(0, answer.find('\n'));
    if (line == "unsat") return std::nullopt;
    if (line == "sat" && (which == 0 || !is_loose)) return read_values(answer, wanted);
    const bool is_late = line == "timeout" || line == "unknown";
    if (which == 1 && !is_late) scripts.pop_back();
    if (which == 0 && !is_late) throw Undecided("Z3 answered: " + line.substr(0, 200));
    if (which == 0 && scripts.size() == 1 && Clock::now() < t_.deadline)
      throw Undecided("Z3 gave up");
    if (which == 0) turn *= kTurnGrowth;
  }
}

bool Solver::is_impossible(Term formula) {
  return !solve(formula) || (has_abstraction(formula) && !solve(formula, {}, Precision::Exact));
}

}  // namespace stagecraft::prove
