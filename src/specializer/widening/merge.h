// What is known of a value, how paths meet, and why specialization ends.
//
// The lattice. A Partial is known, or is a tuple or one constructor of a sum with Partials as its
// fields, or is a hole, which stands for any value and is the top. An array that is held in
// variables has a Partial for each element. An edge has one for each live value, and such arrays.
//
// The merge. A *shape* is an edge that stands for several. It keeps what they agree on, constructor
// by constructor, and has a hole wherever they differ. It *covers* an edge that agrees with all
// that it keeps. Only edges with one key ever meet (keys.h), so a pinned value is never lost to a
// merge.
//
// Why it ends.
// - Code without loops is walked once for each key at each join.
// - Unrolling a loop or unfolding a recursion stops at an allowance (speculation.h).
// - A loop or function then has one version for each key, and past a number of them is refused.
// - A version is walked again only when its shape has widened. That turns a part into a hole and
//   never back, and a shape has finitely many parts.
// - An attempt starts again only when an allocation has moved to memory, and none moves back.
// Work that the source marks as static is bounded by the budget alone.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "specializer/widening/attempt.h"

namespace stagecraft::widening {

/// What an edge passes for a hole of a shape.
struct Binding {
  LocalId hole{};
  Partial value{};
};

/// Joins paths to one block into one. Values that they all hold in the same local stay there.
Edge merge_paths(Attempt& attempt, const Plan& plan, std::span<Edge> edges);

/// Whether the edges have the same arrays and transactions, so that they can share a shape.
bool same_layout(const Edge& left, const Edge& right);

/// Makes the shapes of the versions of one loop or function. Their code depends on no other
/// version's, so each can be rebuilt alone. Either every hole is a parameter of its version's
/// block, or all versions name the hole at one place by one variable.
class Shapes {
 public:
  Shapes(Attempt& attempt, const Plan& plan, bool has_variables)
      : attempt_(attempt), plan_(plan), has_variables_(has_variables) {}

  /// The shape that knows all that the edge does, in variables and without a block. It shares
  /// memory with `before`, the shape from which the edge came, if that is not null.
  Edge of(const Edge& edge, const Edge* before);
  /// A shape for both, with a block of its own.
  Edge widen(const Edge& shape, const Edge& edge);
  /// The first shape of a version, with a block of its own. It covers `hint` too, if there is one.
  Edge open(const Edge& edge, const Edge* before, const Edge* hint);

  bool covers(const Edge& shape, const Edge& edge) const;
  /// Leaves out each variable that keeps its value.
  std::vector<Binding> bindings(const Edge& shape, const Edge& edge) const;
  /// Ends the edge's block with a jump into the version.
  void jump(const Edge& shape, const Edge& edge) const;

 private:
  Attempt& attempt_;
  const Plan& plan_;
  bool has_variables_;
  std::map<std::pair<Trail, TypeId>, LocalId> variables_;
};

/// Ends the path's block by assigning the variables, all at once, and jumping to `target`.
void assign_and_jump(Attempt& attempt, const Path& path, std::span<const Binding> bindings,
                     BlockId target);

/// The edge with a hole for each parameter that no pin needs, and throughout each such array in
/// which it differs from `shape`. Widening by it spares a walk for each of them.
Edge without_details(Attempt& attempt, const Relevance& relevance, const Edge& shape, Edge edge);

}  // namespace stagecraft::widening
