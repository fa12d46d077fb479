// Puts a function's blocks in a row and finds the `block`s and `loop`s that its edges need.
//
// An edge into the middle of a loop sets a label variable and goes to the loop's head, which passes
// it on. Only such loops have a dispatch, and no code is copied.
#pragma once

#include <vector>

#include "core/graph.h"
#include "flow/ir.h"

namespace stagecraft::wasm {

/// Keys from `first` up to the next run's go to `target`.
struct Run {
  Bits first = 0;
  std::uint32_t target = 0;
};

/// A block, or the head of a loop, which comes just before the loop's header.
struct Step {
  BlockId block = kNo<BlockId>;
  std::uint32_t loop_end = 0;   ///< Of a head: the step after the loop.
  std::vector<Run> dispatch{};  ///< Of an irreducible loop's head: from labels to steps.
  bool is_merged = false;       ///< Of a head: the loop around this one dispatches for both.
  std::uint32_t first_route = 0;
  /// The edge that is written last, and needs no branch if it leads to the next step.
  std::uint32_t last_edge = kNoNode;

  bool is_head() const { return block == kNo<BlockId>; }
  bool opens_loop() const { return is_head() && !is_merged; }
};

struct Route {
  std::uint32_t step = 0;         ///< An earlier one is the head of a loop.
  std::uint32_t label = kNoNode;  ///< What the label variable must be set to, if anything.
};

/// Around the steps from `start` up to `end`. A branch to it goes to a loop's start or a block's
/// end.
struct Scope {
  std::uint32_t start = 0;
  std::uint32_t end = 0;
  bool is_loop = false;
};

struct Layout {
  std::vector<Step> steps{};
  std::vector<Route> routes{};  ///< One for each edge.
  std::vector<Scope> scopes{};  ///< In the order in which they open.
  bool has_dispatch = false;

  const Route& route(std::uint32_t step, std::size_t edge) const {
    return routes[steps[step].first_route + edge];
  }
};

Layout lay_out(const flow::Function& function);

}  // namespace stagecraft::wasm
