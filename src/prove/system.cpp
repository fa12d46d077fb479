#include "prove/system.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "core/graph.h"

namespace stagecraft::prove {
namespace {

constexpr std::size_t kCommonEnding = 16, kManyJumps = 128, kManyVertices = 1000;

/// The code without loops that follows one head. Vertices go by their reverse postorder.
class Region {
 public:
  Region(Terms& terms, const std::vector<Vertex>& graph,
         const std::map<std::uint32_t, std::uint32_t>& targets)
      : t_(terms), graph_(graph), targets_(targets), in_region_(terms) {}

  Frontier transitions(std::uint32_t head) {
    std::map<std::uint32_t, std::vector<std::uint32_t>> jumps_out;
    visits_[head].reach = t_.truth(true);
    for (auto& [id, visit] : visits_) {
      const Vertex& vertex = graph_[id];
      if (vertex.state != nullptr && id != head) {
        const Arrival arrival = merge(visit.from);
        visit.reach = arrival.guard;
        in_region_.set(vertex.variables, arrival.values);
        if (visit.from.size() > kManyJumps) merge_truths(vertex, visit.from);
      }
      const auto go = [&, from = id, reach = visit.reach](std::uint32_t to, Term condition) {
        if (condition->is(0)) return;
        if (targets_.contains(to)) return jumps_out[targets_.at(to)].push_back(from);
        visits_[to].reach = t_.both(reach, condition);
        visits_[to].from.push_back(from);
      };
      visit.condition = vertex.condition == nullptr ? t_.truth(true) : in_region_(vertex.condition);
      go(vertex.next[0], visit.condition);
      go(vertex.next.back(), t_.invert(visit.condition));
    }
    Frontier found;
    Term goes_on = t_.truth(false);
    for (const auto& [target, jumps] : jumps_out) {
      Arrival& arrival = found[target] =
          target == kFailed ? Arrival{nullptr, merge_failures(jumps)} : merge(jumps);
      // Failures lie all over the code, so this is far simpler than their own guard.
      if (target == kFailed) arrival.guard = t_.invert(goes_on);
      goes_on = t_.either(goes_on, arrival.guard);
    }
    return found;
  }

 private:
  struct Visit {
    Term reach = nullptr;
    Term condition = nullptr;
    std::vector<std::uint32_t> from{};
  };

  /// Walks back to the vertex that dominates the jumps. The values then depend only on the forks
  /// since that one, and not on those whose other way goes elsewhere.
  Arrival merge(const std::vector<std::uint32_t>& jumps) {
    std::unordered_map<std::uint32_t, Arrival> onward;
    for (const std::uint32_t jump : jumps)
      onward[jump] = {t_.truth(true), in_region_(graph_[jump].values)};
    for (std::set pending(jumps.begin(), jumps.end());;) {
      const std::uint32_t id = pending.extract(std::prev(pending.end())).value();
      const Visit& visit = visits_.at(id);
      if (!onward.contains(id)) {
        const auto side = [&](std::uint32_t next) {
          return onward.contains(next) ? onward[next] : Arrival{t_.truth(false)};
        };
        const Arrival yes = side(graph_[id].next[0]), no = side(graph_[id].next.back());
        onward[id] = {t_.ite(visit.condition, yes.guard, no.guard),
                      t_.ite(visit.condition, yes.values == nullptr ? no.values : yes.values,
                             no.values == nullptr ? yes.values : no.values)};
      }
      if (pending.empty()) return {t_.both(visit.reach, onward[id].guard), onward[id].values};
      pending.insert(visit.from.begin(), visit.from.end());
    }
  }

  /// Where checks from all over the code meet, a solver does better with a case for each.
  void merge_truths(const Vertex& join, const std::vector<std::uint32_t>& jumps) {
    for (std::size_t i = 0; i < join.variables.size(); ++i) {
      if (join.variables[i]->width != 1) continue;
      Term holds = t_.truth(false);
      for (const std::uint32_t jump : jumps)
        holds = t_.either(holds,
                          t_.both(visits_.at(jump).reach, in_region_(graph_[jump].values->at(i))));
      in_region_.set(join.variables[i], holds);
    }
  }

  /// One rare ending would otherwise make the others depend on every fork before it.
  Term merge_failures(const std::vector<std::uint32_t>& jumps) {
    std::unordered_map<Term, std::size_t> counts;
    for (const std::uint32_t jump : jumps) ++counts[in_region_(graph_[jump].values)];
    std::vector<std::uint32_t> common, rare;
    // Many checks may also share one jump, which is then the hardest to reach.
    const std::uint32_t hardest = std::ranges::max(
        jumps, {}, [&](std::uint32_t jump) { return visits_.at(jump).reach->depth; });
    for (const std::uint32_t jump : jumps) {
      const bool is_common =
          jump == hardest || counts[in_region_(graph_[jump].values)] >= kCommonEnding;
      (is_common ? common : rare).push_back(jump);
    }
    if (rare.empty() || visits_.size() < kManyVertices) return merge(jumps).values;
    const Arrival unusual = merge(rare);
    return t_.ite(unusual.guard, unusual.values, merge(common).values);
  }

  Terms& t_;
  const std::vector<Vertex>& graph_;
  const std::map<std::uint32_t, std::uint32_t>& targets_;
  Substitution in_region_;
  std::map<std::uint32_t, Visit> visits_;
};

void drop_dead_variables(Terms& terms, System& system) {
  std::unordered_map<Term, TermList> sources;
  TermList pending;
  for (const Head& head : system) {
    for (const auto& [target, arrival] : head.transitions) {
      pending.push_back(arrival.guard);
      if (target >= kReturned) pending.push_back(arrival.values);
      for (std::size_t i = 0; target < kReturned && i < arrival.values->operands.size(); ++i)
        sources[system[target].variables[i]].push_back(arrival.values->at(i));
    }
  }
  std::unordered_set<Term> live;
  while (!pending.empty()) {
    const Term term = pending.back();
    pending.pop_back();
    if (!term->has(kOpen) || !live.insert(term).second) continue;
    const TermList& more = term->kind == Kind::Variable ? sources[term] : term->operands;
    pending.insert(pending.end(), more.begin(), more.end());
  }
  const auto keep_live = [&](const TermList& variables, auto items) {
    std::size_t kept = 0;
    for (std::size_t i = 0; i < variables.size(); ++i) {
      if (live.contains(variables[i])) items[kept++] = items[i];
    }
    items.resize(kept);
    return items;
  };
  for (Head& head : system) {
    for (auto& [target, arrival] : head.transitions) {
      if (target >= kReturned) continue;
      arrival.values = terms.tuple(keep_live(system[target].variables, arrival.values->operands));
    }
  }
  for (Head& head : system) {
    head.places = keep_live(head.variables, head.places);
    head.variables = keep_live(head.variables, head.variables);
  }
}

}  // namespace

System make_system(Terms& terms, const Machine& machine) {
  std::vector<Vertex> found = explore(terms, machine);
  std::vector<Digraph::Edge> edges;
  for (std::uint32_t id = 0; id < found.size(); ++id) {
    for (const std::uint32_t next : found[id].next) edges.emplace_back(id, next);
  }
  const std::vector<std::uint32_t> order =
      reverse_postorder(Digraph(found.size(), edges), kStartVertex);
  std::vector<std::uint32_t> position(found.size(), kNoNode);
  for (std::uint32_t at = 0; at < order.size(); ++at) position[order[at]] = at;

  std::vector<Vertex> graph;
  std::map<std::uint32_t, std::uint32_t> targets{{0, 0}};
  for (const std::uint32_t id : order) {
    for (std::uint32_t& next : graph.emplace_back(std::move(found[id])).next) {
      next = position[next];
      if (next < graph.size()) targets[next] = 0;
    }
  }
  std::vector<std::uint32_t> heads;
  for (auto& [vertex, head] : targets) {
    head = static_cast<std::uint32_t>(heads.size());
    heads.push_back(vertex);
  }
  targets[position[kReturnVertex]] = kReturned;
  targets[position[kFailureVertex]] = kFailed;

  System system;
  for (const std::uint32_t head : heads) {
    const Vertex& vertex = graph[head];
    system.push_back({vertex.state, vertex.variables, vertex.places,
                      Region(terms, graph, targets).transitions(head)});
  }
  drop_dead_variables(terms, system);
  return system;
}

void add_arrival(Terms& terms, Frontier& frontier, std::uint32_t target, const Arrival& arrival) {
  const auto [found, is_first] = frontier.emplace(target, arrival);
  if (is_first) return;
  Arrival& earlier = found->second;
  earlier = {terms.either(earlier.guard, arrival.guard),
             terms.ite(earlier.guard, earlier.values, arrival.values)};
}

Frontier step(Terms& terms, const Head& head, const Arrival& arrival) {
  Substitution here(terms);
  here.renews_choices = true;
  here.set(head.variables, arrival.values);
  Frontier next;
  for (const auto& [target, transition] : head.transitions) {
    const Term guard = terms.both(arrival.guard, here(transition.guard));
    if (!guard->is(0)) next[target] = {guard, here(transition.values)};
  }
  return next;
}

Arrival ended(Terms& terms, const Frontier& frontier) {
  Frontier over;
  for (auto each = frontier.lower_bound(kReturned); each != frontier.end(); ++each)
    add_arrival(terms, over, 0, each->second);
  return over.empty() ? Arrival{terms.truth(false)} : over[0];
}

}  // namespace stagecraft::prove
