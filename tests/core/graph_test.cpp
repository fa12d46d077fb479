#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "core/analysis.h"
#include "support/core_sketch.h"

namespace stagecraft {
namespace {

std::vector<bool> reached_without(const Digraph& graph, std::uint32_t start,
                                  std::uint32_t removed) {
  std::vector<bool> reached(graph.size());
  std::vector<std::uint32_t> pending{start};
  while (!pending.empty()) {
    const std::uint32_t node = pending.back();
    pending.pop_back();
    if (node == removed || reached[node]) continue;
    reached[node] = true;
    for (const std::uint32_t next : graph.successors(node)) pending.push_back(next);
  }
  return reached;
}

Digraph random_graph(unsigned seed) {
  std::mt19937 random(seed);
  const std::size_t nodes = 1 + random() % 40;
  std::vector<Digraph::Edge> edges(nodes + random() % (2 * nodes));
  for (Digraph::Edge& edge : edges) {
    edge.first = static_cast<std::uint32_t>(random() % nodes);
    edge.second = static_cast<std::uint32_t>(
        (edge.first + 1 + random() % (random() % 4 == 0 ? nodes : 2)) % nodes);
  }
  return {nodes, edges};
}

TEST(Graph, DominatorsMatchTheirDefinition) {
  for (unsigned seed = 0; seed < 1500; ++seed) {
    const Digraph graph = random_graph(seed);
    const DominatorTree tree(graph);
    ASSERT_EQ(std::ssize(tree.preorder()),
              std::ranges::count(reached_without(graph, 0, kNoNode), true));
    for (const std::uint32_t above : tree.preorder()) {
      const std::vector<bool> reached = reached_without(graph, 0, above);
      for (const std::uint32_t below : tree.preorder())
        ASSERT_EQ(tree.dominates(above, below), !reached[below]) << seed;
    }
  }
}

TEST(Graph, ComponentsMatchTheirDefinition) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    const Digraph graph = random_graph(seed);
    const Components components = strong_components(graph);
    for (std::uint32_t from = 0; from < graph.size(); ++from) {
      bool is_cyclic = false;
      for (const std::uint32_t to : graph.successors(from)) {
        const bool returns = reached_without(graph, to, kNoNode)[from];
        ASSERT_EQ(components.of_node[to] == components.of_node[from], returns);
        ASSERT_LE(components.of_node[to], components.of_node[from]);
        is_cyclic = is_cyclic || returns;
      }
      ASSERT_EQ(components.is_cyclic[components.of_node[from]], is_cyclic);
    }
  }
}

TEST(Graph, HandlesALadderOfAMillionNodes) {
  constexpr std::uint32_t kRungs = 500'000;
  std::vector<Digraph::Edge> edges;
  for (std::uint32_t rung = 0; rung < kRungs; ++rung) {
    edges.insert(edges.end(),
                 {{0, kRungs + 1 + rung}, {rung, rung + 1}, {kRungs, kRungs + 1 + rung}});
  }
  edges.emplace_back(0, 1);
  const Digraph graph(2 * kRungs + 1, edges);
  const DominatorTree tree(graph);
  EXPECT_EQ(tree.parent(kRungs), kRungs - 1);
  EXPECT_EQ(tree.parent(2 * kRungs), 0U);
  EXPECT_EQ(strong_components(graph).is_cyclic.size(), graph.size());
}

TEST(Graph, OrdersEarlierSuccessorsFirst) {
  EXPECT_EQ(reverse_postorder(Digraph(5, {{0, 2}, {0, 1}, {2, 3}, {1, 3}})),
            (std::vector<std::uint32_t>{0, 2, 1, 3}));
}

TEST(Graph, KeepsALocalLiveAroundALoop) {
  Program program;
  testing::Sketch f(program, {kI64, kBool, kF64}, kI64);
  const BlockId head = f.block({kI64});
  const BlockId body = f.block();
  const BlockId exit = f.block();
  f.end(Exit::Jump, {testing::number(0)}, {head});
  f.in(head).end(Exit::If, {f.parameter(1)}, {body, exit});
  f.in(body).end(Exit::Jump, {f.parameter(0, head)}, {head});
  f.in(exit).give(f.parameter(0));
  using Locals = std::vector<LocalId>;
  const auto live = live_in(f.function());
  EXPECT_EQ(live[kEntryBlock], Locals{});
  EXPECT_EQ(live[head], (Locals{LocalId{0}, LocalId{1}}));
  EXPECT_EQ(live[body], (Locals{LocalId{0}, LocalId{1}, LocalId{3}}));
  EXPECT_EQ(live[exit], Locals{LocalId{0}});
}

}  // namespace
}  // namespace stagecraft
