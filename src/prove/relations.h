// Guesses at how the variables of two loop heads are related. None is trusted: the induction drops
// those that do not last.
#pragma once

#include "prove/compare.h"

namespace stagecraft::prove {

struct Relation {
  Term holds = nullptr;
  /// If set, it can be assumed by putting `definition` for this variable. A definition has only
  /// variables that earlier relations define, if any does.
  Term variable = nullptr;
  Term definition = nullptr;
  Term first = nullptr;  ///< If set, only `count` bytes of a memory are defined, from here.
  Term count = nullptr;
  bool is_match = false;  ///< It equates a variable of each side.
};

/// The comparisons that a system makes, with the places of their variables.
class Comparisons {
 public:
  /// The source's must not read a memory, which `guess_links` may replace by a similar one.
  Comparisons(const System& system, bool may_read_memory);

  /// Those that can be put in the variables of this head, its own first.
  TermList at(Terms& terms, std::uint32_t head) const;

 private:
  const System& system_;
  std::vector<TermList> by_head_;
};

/// Each variable as a constant, or as an earlier one, widened and plus a constant. `first` gives
/// their values at the first arrival.
std::vector<Relation> guess_equations(Terms& terms, const Head& source, const Head& module,
                                      Substitution& first);
void guess_links(Terms& terms, const std::vector<MemoryLink>& links, std::vector<Relation>& into);
void guess_bounds(Terms& terms, const TermList& comparisons, const Head& head,
                  std::vector<Relation>& into);

/// Makes `known` put each defined variable's definition for it, and gives what else holds.
Term assume(Terms& terms, const std::vector<Relation>& relations, Substitution& known);

}  // namespace stagecraft::prove
