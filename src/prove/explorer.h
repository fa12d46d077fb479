// Makes a finite graph of all that a machine can do.
//
// A machine runs from a state until paths may meet. States with one key share a join point, which
// keeps what they agree on and has a variable for the rest. If a variable that only ever stood for
// constants is then wished to be known, as an interpreter's pc is, it is pinned: its value joins
// the key, and exploring starts over. Pins decide only how large the graph is, never what it means.
#pragma once

#include <array>
#include <functional>

#include "prove/terms.h"

namespace stagecraft::prove {

/// What a machine may ask as it runs. It is run once for each path, and must ask the same until
/// it gets another answer.
class Path {
 public:
  virtual ~Path() = default;

  virtual bool decide(Term condition) = 0;
  /// That the term be a constant. It should have no more than `most` values.
  virtual void wish(Term term, std::size_t most) = 0;
  /// One of the values of a term that could be wished for.
  virtual std::optional<Bits> example(Term term) = 0;
  virtual Term choice(unsigned width) = 0;

  /// The last of these increasing starts that the unsigned value has reached, or else the first.
  std::size_t search(Terms& terms, Term value, const std::vector<Bits>& starts);
};

/// Where a run has stopped: a tuple of keys, numbers, memories and further tuples.
struct Stop {
  Term state = nullptr;
  Hash place = 0;  ///< In the code.
};

/// Thrown when a run is over. Its ending is a tuple of numbers, of which the first is 0 if it
/// returned.
struct Halt {
  Term ending = nullptr;
};

/// A null state starts it.
using Machine = std::function<Stop(Term state, Path& path)>;

/// A fork, a join point, or a jump to one.
struct Vertex {
  std::vector<std::uint32_t> next{};
  Term condition = nullptr;  ///< Of a fork, which takes next[0] if it holds.
  Term values = nullptr;     ///< Of a jump: a tuple, for the variables of its target.
  Term state = nullptr;      ///< Of a join point.
  TermList variables{};
  std::vector<Hash> places{};  ///< Of each variable in the state; the same at other join points.
};

inline constexpr std::uint32_t kReturnVertex = 0, kFailureVertex = 1, kStartVertex = 2;

std::vector<Vertex> explore(Terms& terms, const Machine& machine);

}  // namespace stagecraft::prove
