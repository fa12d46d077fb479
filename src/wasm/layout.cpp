#include "wasm/layout.h"

#include <algorithm>

#include "flow/analysis.h"
#include "flow/loop_order.h"

namespace stagecraft::wasm {
namespace {

/// With fewer, a small nest of a guest's loops would go through the large table around it.
constexpr std::uint32_t kInnerLevels = 3;

class LayoutBuilder {
 public:
  explicit LayoutBuilder(const flow::Function& function)
      : function_(function), arrivals_(function.blocks.size()) {}

  Layout build() {
    place_steps();
    route_edges();
    if (merge_dispatches()) route_edges();
    if (layout_.has_dispatch) add_dispatch();
    place_scopes();
    return std::move(layout_);
  }

 private:
  struct Transfer {
    std::uint32_t source;
    std::uint32_t target;  ///< Where it arrives in the end, after any dispatch.
  };

  std::uint32_t count() const { return static_cast<std::uint32_t>(layout_.steps.size()); }

  void place_steps() {
    const std::vector<flow::OrderedNode> order = flow::order_by_loops(flow::block_graph(function_));
    std::vector<std::uint32_t> step_at;
    for (const flow::OrderedNode& entry : order) {
      const auto block = id_at<BlockId>(entry.node);
      step_at.push_back(arrivals_[block] = count());
      if (entry.loop_end != kNoNode) layout_.steps.push_back({.loop_end = entry.loop_end});
      layout_.steps.push_back({.block = block});
    }
    step_at.push_back(count());
    for (std::uint32_t index = 0; index < count(); ++index) {
      Step& step = layout_.steps[index];
      step.first_route = static_cast<std::uint32_t>(transfers_.size());
      if (step.is_head()) {
        step.loop_end = step_at[step.loop_end];
        continue;
      }
      for (const flow::Edge& edge : function_.blocks[step.block].terminator.edges) {
        transfers_.push_back({index, arrivals_[edge.target]});
      }
    }
  }

  Digraph incoming_transfers() const {
    std::vector<Digraph::Edge> by_target;
    for (std::uint32_t edge = 0; edge < transfers_.size(); ++edge) {
      by_target.emplace_back(transfers_[edge].target, edge);
    }
    return {count(), by_target};
  }

  /// An edge goes to the head of the outermost loop that it enters.
  void route_edges() {
    struct OpenLoop {
      std::uint32_t head;
      std::uint32_t earliest_source = kNoNode;  ///< Of the edges to steps after its head.
    };
    std::vector<OpenLoop> loops;
    const auto note_source = [&](std::uint32_t source) {
      if (loops.empty()) return;
      loops.back().earliest_source = std::min(loops.back().earliest_source, source);
    };
    const Digraph incoming = incoming_transfers();
    layout_.routes.resize(transfers_.size());
    dispatches_.assign(count(), false);
    for (std::uint32_t index = 0; index < count(); ++index) {
      for (const std::uint32_t edge : incoming.successors(index)) {
        const std::uint32_t source = transfers_[edge].source;
        const auto entered = std::ranges::upper_bound(loops, source, {}, &OpenLoop::head);
        layout_.routes[edge].step = entered == loops.end() ? index : entered->head;
        if (source > index && !layout_.steps[index].opens_loop())
          layout_.routes[edge].step = loops.back().head;
        note_source(source);
      }
      if (layout_.steps[index].opens_loop()) loops.push_back({index});
      while (!loops.empty() && layout_.steps[loops.back().head].loop_end == index + 1) {
        const OpenLoop loop = loops.back();
        loops.pop_back();
        note_source(loop.earliest_source);
        if (loop.earliest_source < loop.head) dispatches_[loop.head] = layout_.has_dispatch = true;
      }
    }
  }

  /// Of irreducible loops that lie directly in each other, only the outermost and the last few
  /// stay. A jump would otherwise pass a dispatch at each of thousands of levels.
  bool merge_dispatches() {
    std::vector<std::pair<std::uint32_t, std::uint32_t>> nested;  // An outer head, and an inner.
    std::vector<std::uint32_t> loops;
    for (std::uint32_t index = 0; index < count(); ++index) {
      while (!loops.empty() && layout_.steps[loops.back()].loop_end == index) loops.pop_back();
      if (!layout_.steps[index].is_head()) continue;
      if (!loops.empty() && dispatches_[loops.back()] && dispatches_[index]) {
        nested.emplace_back(loops.back(), index);
      }
      loops.push_back(index);
    }
    bool has_merged = false;
    std::vector<std::uint32_t> levels_inside(count());
    for (; !nested.empty(); nested.pop_back()) {
      const auto [outer, inner] = nested.back();
      levels_inside[outer] = std::max(levels_inside[outer], levels_inside[inner] + 1);
      if (levels_inside[inner] >= kInnerLevels) layout_.steps[inner].is_merged = has_merged = true;
    }
    return has_merged;
  }

  /// Labels follow the order of the steps, so that those of each inner loop are one run.
  void add_dispatch() {
    std::vector<std::uint32_t> labels_before(count() + 1);
    for (std::size_t edge = 0; edge < transfers_.size(); ++edge) {
      if (dispatches_[layout_.routes[edge].step]) labels_before[transfers_[edge].target + 1] = 1;
    }
    for (std::uint32_t index = 0; index < count(); ++index) {
      labels_before[index + 1] += labels_before[index];
    }
    for (std::size_t edge = 0; edge < transfers_.size(); ++edge) {
      Route& route = layout_.routes[edge];
      if (dispatches_[route.step]) route.label = labels_before[transfers_[edge].target];
    }
    for (std::uint32_t head = 0; head < count(); ++head) {
      if (!dispatches_[head]) continue;
      Step& loop = layout_.steps[head];
      loop.dispatch.push_back({0, head + 1});
      for (std::uint32_t member = head + 2; member < loop.loop_end;) {
        const Step& step = layout_.steps[member];
        const std::uint32_t next = step.opens_loop() ? step.loop_end : member + 1;
        if (labels_before[next] > labels_before[member]) {
          loop.dispatch.push_back({labels_before[member], member});
        }
        member = next;
      }
    }
  }

  std::uint32_t choose_last_edge(std::uint32_t index, const flow::Terminator& exit) const {
    if (exit.kind == flow::Exit::Jump) return 0;
    if (exit.kind != flow::Exit::Branch) return kNoNode;
    return layout_.route(index, 0).step == index + 1 ? 0 : 1;
  }

  /// For each step, the first one that branches forward to it.
  std::vector<std::uint32_t> find_first_branches() {
    std::vector<std::uint32_t> first(count() + 1, kNoNode);
    for (std::uint32_t index = count(); index-- > 0;) {
      Step& step = layout_.steps[index];
      for (const Run& run : step.dispatch) first[run.target] = index;
      if (step.is_head()) continue;
      const flow::Terminator& exit = function_.blocks[step.block].terminator;
      step.last_edge = choose_last_edge(index, exit);
      for (std::uint32_t edge = 0; edge < exit.edges.size(); ++edge) {
        const std::uint32_t target = layout_.route(index, edge).step;
        const bool falls_through = edge == step.last_edge && target == index + 1;
        if (target > index && !falls_through) first[target] = index;
      }
    }
    return first;
  }

  /// A `block` opens as late as it can without cutting through a scope that is already closed.
  void place_scopes() {
    const std::vector<std::uint32_t> first_branches = find_first_branches();
    std::vector<Scope> outermost;
    const auto close = [&](Scope scope) {
      for (; !outermost.empty() && outermost.back().end > scope.start; outermost.pop_back()) {
        scope.start = std::min(scope.start, outermost.back().start);
      }
      outermost.push_back(scope);
      layout_.scopes.push_back(scope);
    };
    std::vector<std::uint32_t> open_loops;
    for (std::uint32_t index = 0; index <= count(); ++index) {
      for (; !open_loops.empty() && layout_.steps[open_loops.back()].loop_end == index;
           open_loops.pop_back()) {
        close({open_loops.back(), index, true});
      }
      if (first_branches[index] != kNoNode) close({first_branches[index], index, false});
      if (index < count() && layout_.steps[index].opens_loop()) open_loops.push_back(index);
    }
    std::ranges::reverse(layout_.scopes);
    std::ranges::stable_sort(layout_.scopes, {}, &Scope::start);
  }

  const flow::Function& function_;
  IdVector<BlockId, std::uint32_t> arrivals_;  ///< A block's step, or its head's if it has one.
  std::vector<Transfer> transfers_;
  std::vector<bool> dispatches_;
  Layout layout_;
};

}  // namespace

Layout lay_out(const flow::Function& function) { return LayoutBuilder(function).build(); }

}  // namespace stagecraft::wasm
