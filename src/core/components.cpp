// Apart from graph.cpp because Boost.Graph is slow to compile.
#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/graph/strong_components.hpp>

#include "core/graph.h"

namespace stagecraft {

Components strong_components(const Digraph& graph) {
  if (graph.size() == 0) return {};
  std::vector<Digraph::Edge> edges;
  for (std::uint32_t node = 0; node < graph.size(); ++node) {
    for (const std::uint32_t next : graph.successors(node)) edges.emplace_back(node, next);
  }
  const boost::compressed_sparse_row_graph<> rows(boost::edges_are_sorted, edges.begin(),
                                                  edges.end(), graph.size());

  // Tarjan's algorithm closes a component after all that it reaches, which is the order promised.
  Components components{std::vector<std::uint32_t>(graph.size()), {}};
  const auto numbers =
      boost::make_iterator_property_map(components.of_node.begin(), get(boost::vertex_index, rows));
  components.is_cyclic.resize(boost::strong_components(rows, numbers));
  for (const auto& [from, to] : edges) {
    const std::uint32_t component = components.of_node[from];
    if (component == components.of_node[to]) components.is_cyclic[component] = true;
  }
  return components;
}

}  // namespace stagecraft
