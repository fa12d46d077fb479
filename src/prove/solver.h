// Asks Z3 whether a truth value can be true.
#pragma once

#include <map>

#include "prove/prove.h"
#include "prove/script.h"

namespace stagecraft::prove {

using Model = std::unordered_map<Term, Bits>;

class Solver {
 public:
  Solver(Terms& terms, RunSolver run) : t_(terms), run_(std::move(run)) {}

  /// Values of `wanted` in one case in which the formula holds, or nothing if it never does.
  /// Throws Undecided at the deadline of the terms.
  std::optional<Model> solve(Term formula, const TermList& wanted = {},
                             Precision precision = Precision::Abstract);
  /// With any precision.
  bool is_impossible(Term formula);
  bool has_been_coarse() const { return has_been_coarse_; }

 private:
  std::optional<Model> solve_coarsely(Term formula, const TermList& wanted);
  std::optional<Model> ask(Term formula, const TermList& wanted, Precision precision);

  Terms& t_;
  RunSolver run_;
  bool has_been_coarse_ = false;
  std::map<std::tuple<Term, Term, Precision>, std::optional<Model>> answers_;
};

/// Whether the two precisions differ on it.
bool has_abstraction(Term formula);

/// From Z3's "((w0 #x1f) (w1 true) ...)".
Model read_values(const std::string& answer, const TermList& wanted);

}  // namespace stagecraft::prove
