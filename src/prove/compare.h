// From two systems to a verdict.
#pragma once

#include "prove/endings.h"
#include "prove/solver.h"
#include "prove/system.h"

namespace stagecraft::prove {

/// A guess that a memory of the source lies in one of the module's, at some pair of loop heads.
struct MemoryLink {
  Term source = nullptr;
  Term module = nullptr;
  Term offset = nullptr;  ///< Of the source's first byte in the module's memory.
  Term size = nullptr;
  /// Whether the source cannot tell them apart, at a position that may be any.
  Term look_alike = nullptr;
  Term is_identical = nullptr;  ///< Likewise, byte for byte.
};

/// One entry of a claim, as `compare` needs it.
struct Comparison {
  Terms& terms;
  Endings& endings;
  Term assumed = nullptr;  ///< Of the inputs.
  /// Source and module. They follow a recursion that may not end only so deep.
  std::function<std::pair<System, System>(unsigned depth)> make_systems{};
  std::function<std::vector<MemoryLink>(Term source_state, Term module_state)> links{};
  /// Further conditions under which an input for this formula can be replayed, the best first.
  std::function<TermList(Term formula)> replayable{};
  /// The model has every input of the formula, and the operands of each.
  std::function<bool(const Model&)> refutes{};
  std::string if_not_replayed = "the two may differ, but not on any input that could be replayed";
};

/// What the entries of a claim share.
class Session {
 public:
  explicit Session(const Means& means);

  /// Runs `work` on a stack that the deepest term fits. Undecided there is the verdict Unknown.
  Proof conclude(const std::function<Proof()>& work);
  Proof compare(const Comparison& comparison);
  bool samples_refute();

  Terms terms;
  Solver solver;

 private:
  const Means& means_;
  std::optional<bool> samples_refute_;
};

/// Whether relations at the loop heads were found that hold for good, and make the two agree.
bool prove_by_induction(const Comparison& comparison, const System& source, const System& module,
                        Solver& solver);

}  // namespace stagecraft::prove
