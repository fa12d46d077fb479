#include "specializer/widening/variable_removal.h"

#include <algorithm>
#include <map>
#include <utility>

#include "core/graph.h"

namespace stagecraft::widening {
namespace {

/// Where a variable is used. Nodes are positions in the order of blocks.
struct Accesses {
  std::vector<std::pair<std::uint32_t, LocalId>> writes;  ///< The last in each node.
  /// Those of a value from before the node, with their place in Draft::operands.
  std::vector<std::pair<std::uint32_t, std::uint32_t>> reads;
};

LocalId stand_in_for(Draft& draft, LocalId variable) {
  DraftLocal local = draft.locals[variable];
  local.is_variable = false;
  return draft.locals.add(local);
}

/// Renames what can be renamed within a block, and gives the rest.
std::map<LocalId, Accesses> rename_in_blocks(Draft& draft, const std::vector<BlockId>& order) {
  std::map<LocalId, Accesses> variables;
  std::vector<std::pair<LocalId, LocalId>> assigned;
  for (std::uint32_t node = 0; node < order.size(); ++node) {
    const auto read = [&](Span operands) {
      for (std::uint32_t at = operands.first; at < operands.first + operands.count; ++at) {
        Operand& operand = draft.operands[at];
        if (!operand.is_local() || !draft.locals[operand.local_id()].is_variable) continue;
        Accesses& found = variables[operand.local_id()];
        if (!found.writes.empty() && found.writes.back().first == node) {
          operand = Operand::local(found.writes.back().second);
        } else {
          found.reads.emplace_back(node, at);
        }
      }
    };
    const DraftBlock& block = draft.blocks[order[node]];
    for (std::uint32_t at = block.first; at != kNone; at = draft.instructions[at].next) {
      DraftInstruction& instruction = draft.instructions[at];
      read(instruction.operands);
      if (!draft.locals[instruction.result].is_variable) continue;
      assigned.emplace_back(instruction.result, stand_in_for(draft, instruction.result));
      instruction.result = assigned.back().second;
      if (instruction.index == 0) continue;
      for (const auto& [variable, local] : assigned) {
        auto& writes = variables[variable].writes;
        if (!writes.empty() && writes.back().first == node) writes.pop_back();
        writes.emplace_back(node, local);
      }
      assigned.clear();
    }
    read(block.operands);
  }
  return variables;
}

/// Cytron's placement, one variable at a time, with parameters made only as reads ask for them. A
/// variable thus costs time only near its own accesses.
class Joins {
 public:
  Joins(Draft& draft, const Digraph& graph)
      : draft_(draft),
        sources_(graph.reversed()),
        dominators_(graph),
        frontiers_(find_frontiers()),
        sizes_(graph.size(), 1),
        marks_(graph.size()),
        parameters_(graph.size()),
        arguments_(graph.size()) {
    for (std::size_t at = graph.size(); at-- > 1;) {
      const std::uint32_t node = dominators_.preorder()[at];
      sizes_[dominators_.parent(node)] += sizes_[node];
    }
  }

  void connect(LocalId variable, const Accesses& accesses) {
    variable_ = variable;
    find_regions(mark(accesses));
    for (const auto& [node, at] : accesses.reads) draft_.operands[at] = value_at_start(node);
    while (!unconnected_.empty()) {
      const std::uint32_t join = unconnected_.back();
      unconnected_.pop_back();
      for (const std::uint32_t source : sources_.successors(join)) {
        arguments_[source].push_back(value_at_end(source));
      }
    }
  }

  void finish(const std::vector<BlockId>& order) {
    for (std::uint32_t node = 0; node < order.size(); ++node) {
      DraftBlock& block = draft_.blocks[order[node]];
      extend(draft_.parameters, block.parameters, parameters_[node]);
      extend(draft_.operands, block.operands, arguments_[node]);
    }
  }

 private:
  struct Mark {
    LocalId variable = kNo<LocalId>;  ///< The one that the rest is about.
    LocalId written = kNo<LocalId>;
    LocalId parameter = kNo<LocalId>;
    bool is_join = false;
  };

  template <class T>
  static void extend(Pool<T>& pool, Span& span, std::vector<T>& more) {
    if (more.empty()) return;
    more.insert(more.begin(), pool[span].begin(), pool[span].end());
    span = pool.add(std::exchange(more, {}));
  }

  Digraph find_frontiers() const {
    std::vector<Digraph::Edge> edges;
    std::vector<std::uint32_t> latest(sources_.size(), kNoNode);
    for (std::uint32_t join = 0; join < sources_.size(); ++join) {
      for (std::uint32_t node : sources_.successors(join)) {
        for (; node != dominators_.parent(join) && std::exchange(latest[node], join) != join;
             node = dominators_.parent(node)) {
          edges.emplace_back(node, join);
        }
      }
    }
    return {sources_.size(), edges};
  }

  /// Gives the nodes that write the variable or where its values meet.
  std::vector<std::uint32_t> mark(const Accesses& accesses) {
    std::vector<std::uint32_t> marked;
    for (const auto& [node, local] : accesses.writes) {
      marks_[node] = {variable_, local};
      marked.push_back(node);
    }
    for (std::size_t next = 0; next < marked.size(); ++next) {
      for (const std::uint32_t join : frontiers_.successors(marked[next])) {
        if (marks_[join].variable != variable_) {
          marks_[join] = {variable_};
          marked.push_back(join);
        }
        marks_[join].is_join = true;
      }
    }
    return marked;
  }

  /// Cuts the dominators' preorder into runs with the same nearest marked dominator.
  void find_regions(std::vector<std::uint32_t> marked) {
    std::ranges::sort(marked, {}, [&](std::uint32_t node) { return dominators_.position(node); });
    regions_.clear();
    std::vector<std::uint32_t> open;
    const auto close_before = [&](std::uint32_t position) {
      while (!open.empty()) {
        const std::uint32_t end = dominators_.position(open.back()) + sizes_[open.back()];
        if (end > position) return;
        open.pop_back();
        regions_.emplace_back(end, open.empty() ? kNoNode : open.back());
      }
    };
    for (const std::uint32_t node : marked) {
      close_before(dominators_.position(node));
      open.push_back(node);
      regions_.emplace_back(dominators_.position(node), node);
    }
    close_before(kNoNode);
  }

  Operand value_at_start(std::uint32_t node) {
    Mark& mark = marks_[node];
    if (mark.variable != variable_ || !mark.is_join) return value_at_end(dominators_.parent(node));
    if (mark.parameter == kNo<LocalId>) {
      mark.parameter = stand_in_for(draft_, variable_);
      parameters_[node].push_back(mark.parameter);
      unconnected_.push_back(node);
    }
    return Operand::local(mark.parameter);
  }

  /// Every path to a read has assigned the variable, so there is a marked dominator.
  Operand value_at_end(std::uint32_t node) {
    const std::uint32_t nearest =
        std::prev(std::ranges::upper_bound(regions_, dominators_.position(node), {},
                                           &Digraph::Edge::first))
            ->second;
    const LocalId written = marks_[nearest].written;
    return written != kNo<LocalId> ? Operand::local(written) : value_at_start(nearest);
  }

  Draft& draft_;
  Digraph sources_;
  DominatorTree dominators_;
  Digraph frontiers_;
  std::vector<std::uint32_t> sizes_;  ///< How many nodes each dominates.
  std::vector<Mark> marks_;
  std::vector<std::vector<LocalId>> parameters_;
  std::vector<std::vector<Operand>> arguments_;
  LocalId variable_{};
  std::vector<Digraph::Edge> regions_;  ///< Where a run starts, and its dominator.
  std::vector<std::uint32_t> unconnected_;
};

}  // namespace

void VariableRemoval::run(const std::vector<BlockId>& order) {
  const std::map<LocalId, Accesses> variables = rename_in_blocks(draft_, order);
  if (variables.empty()) return;
  for (std::uint32_t node = 0; node < order.size(); ++node) nodes_[order[node]] = node;
  std::vector<Digraph::Edge> edges;
  for (const BlockId id : order) {
    for (const BlockId target : draft_.targets[draft_.blocks[id].targets]) {
      edges.emplace_back(nodes_[id], nodes_[target]);
    }
  }
  Joins joins(draft_, Digraph(order.size(), edges));
  for (const auto& [variable, accesses] : variables) {
    if (!accesses.reads.empty()) joins.connect(variable, accesses);
  }
  joins.finish(order);
}

}  // namespace stagecraft::widening
