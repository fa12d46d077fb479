// Cuts a function that is too large for engines into pieces of bounded size.
//
// The function itself becomes a small loop that calls one piece after another. A piece takes the
// number of its entry and the live values, and returns the same for the next piece. So any control
// flow can be cut, deep or irreducible, and the stack grows by one frame only.
#include <algorithm>
#include <string>
#include <utility>

#include "flow/loop_order.h"
#include "optimizer/editing.h"
#include "optimizer/passes.h"
#include "optimizer/regions.h"
#include "optimizer/slots.h"

namespace stagecraft::optimizer {
namespace {

/// Optimizing tiers take more than linear time, so the limit is far below the size they refuse.
constexpr std::size_t kMaxFunctionWeight = 12'000;
constexpr std::size_t kPieceWeight = 4'000;
constexpr std::size_t kMaxBlockInstructions = 1'000;
/// Past this many pairs of a block and a value that is live there, the function stays whole.
constexpr std::size_t kMaxLivePairs = 20'000'000;

void cut_long_blocks(Function& function) {
  for (const BlockId block : function.blocks.ids()) {
    while (function.blocks[block].instructions.size() > kMaxBlockInstructions) {
      const std::vector<ValueId>& values = function.blocks[block].instructions;
      std::size_t first = values.size() - kMaxBlockInstructions / 2;
      while (function.values[values[first]].is_call_output()) --first;
      if (first == 0) break;
      split_block(function, block, first);
    }
  }
}

/// Makes the one block that returns.
BlockId gather_returns(Function& function) {
  const BlockId last = function.blocks.add({});
  for (const TypeId type : function.results) add_parameter(function, last, type);
  for (Block& block : function.blocks) {
    Terminator& end = block.terminator;
    if (end.kind == Exit::Return) end = jump_along({last, end.operands});
  }
  function.blocks[last].terminator = {.kind = Exit::Return,
                                      .operands = function.blocks[last].parameters};
  return last;
}

class Splitter {
 public:
  /// The entry and `last` stay in the function, as piece 0.
  Splitter(Module& module, FunctionId id, BlockId last)
      : module_(module),
        id_(id),
        last_(last),
        cfg_(function()),
        homes_(defining_blocks(function(), cfg_)),
        places_(function().blocks.size()),
        live_in_(function().blocks.size()) {}

  bool run() {
    form_pieces();
    find_entries();
    find_heads();
    if (!find_live_values()) return false;
    pass_live_values();
    for (const Piece& piece : pieces_) {
      for (const BlockId entry : piece.entries) slots_.fit(function(), entry);
    }
    std::vector<FunctionId> callees;
    for (std::size_t i = 1; i < pieces_.size(); ++i) {
      callees.push_back(module_.functions.add(piece_function(i)));
    }
    build_driver(callees);
    return true;
  }

 private:
  static constexpr std::size_t kNoEntry = SIZE_MAX;

  struct Piece {
    std::vector<BlockId> blocks{};
    std::vector<BlockId> entries{};
  };

  struct Place {
    std::size_t piece = 0;
    std::size_t entry = kNoEntry;
    BlockId head = kNoBlock;  ///< The highest block of the piece that dominates this one.
  };

  Function& function() { return module_.functions[id_]; }

  // A loop that fits in a piece is never cut, whether it has one entry or several, so only loops
  // with large bodies pay for calls.
  void form_pieces() {
    const std::vector<flow::OrderedNode> order = flow::order_by_loops(cfg_.graph());
    std::vector<std::size_t> weight_before{0};
    for (const flow::OrderedNode& each : order) {
      const Block& block = function().blocks[id_at<BlockId>(each.node)];
      weight_before.push_back(weight_before.back() + block.instructions.size() + 1);
    }
    pieces_ = {{.entries = {last_}}, {}};
    places_[last_].entry = 0;
    std::size_t piece_start = 0;
    for (std::size_t at = 0; at < order.size();) {
      const std::uint32_t loop_end = order[at].loop_end;
      const bool stays_whole =
          loop_end != kNoNode && weight_before[loop_end] - weight_before[at] <= kPieceWeight;
      const std::size_t end = stays_whole ? loop_end : at + 1;
      const bool is_returning = id_at<BlockId>(order[at].node) == last_;
      if (!is_returning && !pieces_.back().blocks.empty() &&
          weight_before[end] - weight_before[piece_start] > kPieceWeight) {
        pieces_.emplace_back();
        piece_start = at;
      }
      for (; at < end; ++at) {
        const auto block = id_at<BlockId>(order[at].node);
        if (block == kEntry || block == last_) continue;
        places_[block].piece = pieces_.size() - 1;
        pieces_.back().blocks.push_back(block);
      }
    }
  }

  void find_entries() {
    for (std::size_t i = 1; i < pieces_.size(); ++i) {
      for (const BlockId block : pieces_[i].blocks) {
        const auto edges = cfg_.predecessors(block);
        const auto is_inside = [&](EdgeRef edge) { return places_[edge.from].piece == i; };
        if (std::all_of(edges.begin(), edges.end(), is_inside)) continue;
        places_[block].entry = pieces_[i].entries.size();
        pieces_[i].entries.push_back(block);
      }
    }
  }

  /// A head is an entry, or a block where paths from several entries meet.
  void find_heads() {
    const auto root = static_cast<std::uint32_t>(places_.size());
    std::vector<Digraph::Edge> edges{{root, index_of(kEntry)}};
    for (const BlockId block : cfg_.order()) {
      if (places_[block].entry != kNoEntry) {
        edges.emplace_back(root, index_of(block));
        continue;
      }
      for (const EdgeRef edge : cfg_.predecessors(block)) {
        edges.emplace_back(index_of(edge.from), index_of(block));
      }
    }
    const DominatorTree tree(Digraph(root + 1, edges), root);
    for (const std::uint32_t node : std::span(tree.preorder()).subspan(1)) {
      const std::uint32_t parent = tree.parent(node);
      places_[id_at<BlockId>(node)].head =
          parent == root ? id_at<BlockId>(node) : places_[id_at<BlockId>(parent)].head;
    }
  }

  /// Lists at each block, in increasing order, the live values that need a parameter there. Heads
  /// are enough, except in a piece that both makes a value and is entered with it.
  bool find_live_values() {
    std::vector<Digraph::Edge> reads;
    for (const BlockId block : cfg_.order()) {
      for_each_use(function(), block, [&](ValueId value) {
        if (homes_[value] != kNoBlock) reads.emplace_back(index_of(value), index_of(block));
      });
    }
    std::vector<std::uint32_t> homes;
    for (const BlockId home : homes_) homes.push_back(index_of(home));
    std::size_t total = 0;
    for_each_live_range(cfg_.graph(), homes, reads, [&](std::uint32_t value, auto nodes) {
      const auto place = [&](std::uint32_t node) { return places_[id_at<BlockId>(node)]; };
      const std::size_t home = place(homes[value]).piece;
      const bool returns_home = std::ranges::any_of(nodes, [&](std::uint32_t node) {
        return place(node).entry != kNoEntry && place(node).piece == home;
      });
      for (const std::uint32_t node : nodes) {
        if (index_of(place(node).head) == node || (returns_home && place(node).piece == home)) {
          live_in_[id_at<BlockId>(node)].push_back(id_at<ValueId>(value));
        }
      }
      return (total += nodes.size()) <= kMaxLivePairs;
    });
    return total <= kMaxLivePairs;
  }

  void pass_live_values() {
    for (const BlockId block : cfg_.order()) {
      for (Edge& edge : function().blocks[block].terminator.edges) {
        const std::vector<ValueId>& passed = live_in_[edge.target];
        edge.arguments.insert(edge.arguments.end(), passed.begin(), passed.end());
      }
      for (const ValueId value : live_in_[block]) {
        add_parameter(function(), block, function().values[value].type);
      }
      for_each_use(function(), block, [&](ValueId& value) {
        if (homes_[value] == block || take_parameter(block, value)) return;
        take_parameter(places_[block].head, value);
      });
    }
  }

  /// Replaces the value by the parameter that stands for it in the block, if there is one.
  bool take_parameter(BlockId block, ValueId& value) {
    const std::vector<ValueId>& live = live_in_[block];
    const auto found = std::ranges::lower_bound(live, value);
    if (found == live.end() || *found != value) return false;
    value = *(function().blocks[block].parameters.end() - (live.end() - found));
    return true;
  }

  /// Adds a block's parameters: `labels` numbers of entries, then the slots.
  std::vector<ValueId> add_state(Function& target, BlockId block, std::size_t labels) const {
    for (std::size_t i = 0; i < labels; ++i) add_parameter(target, block, kU32);
    for (const TypeId type : slots_.types()) add_parameter(target, block, type);
    return target.blocks[block].parameters;
  }

  /// (entry, slots...) -> (piece, entry, slots...).
  Function piece_function(std::size_t number) {
    const Function& source = function();
    Function callee{.name = source.name + ".part" + std::to_string(number),
                    .results = {kU32, kU32}};
    callee.results.insert(callee.results.end(), slots_.types().begin(), slots_.types().end());
    const std::vector<ValueId> state = add_state(callee, callee.blocks.add({}), 1);
    Copier copier(source, callee);
    std::vector<BlockId> targets;
    for (const BlockId block : pieces_[number].blocks) {
      for (const Edge& edge : source.blocks[block].terminator.edges) {
        if (places_[edge.target].piece != number) targets.push_back(edge.target);
      }
    }
    std::sort(targets.begin(), targets.end());
    targets.erase(std::unique(targets.begin(), targets.end()), targets.end());
    for (const BlockId target : targets) {
      const Place place = places_[target];
      copier.redirect(target,
                      add_return(callee, source, target, {place.piece, place.entry}, slots_));
    }
    copier.copy(pieces_[number].blocks);
    std::vector<Edge> edges;
    for (const BlockId entry : pieces_[number].entries) {
      edges.push_back({copier(entry), slots_.unpack(source, entry, std::span(state).subspan(1))});
    }
    callee.blocks[kEntry].terminator = dispatch_on(state[0], std::move(edges));
    return callee;
  }

  void build_driver(const std::vector<FunctionId>& callees) {
    const BlockId loop = function().blocks.add({});
    const std::vector<ValueId> state = add_state(function(), loop, 2);
    std::vector<Edge> edges{{last_, slots_.unpack(function(), last_, std::span(state).subspan(2))}};
    for (const FunctionId callee : callees) {
      const BlockId block = function().blocks.add({});
      const std::vector<ValueId> next =
          append_call(module_, id_, block, callee, {state.begin() + 1, state.end()});
      function().blocks[block].terminator = jump_along({loop, next});
      edges.push_back({block});
    }
    function().blocks[loop].terminator = dispatch_on(state[0], std::move(edges));

    Edge& start = edge_at(function(), {kEntry, 0});
    const Place place = places_[start.target];
    start = {loop, slots_.pack(function(), start.arguments)};
    start.arguments.insert(start.arguments.begin(), {add_constant(function(), kU32, place.piece),
                                                     add_constant(function(), kU32, place.entry)});
  }

  Module& module_;
  FunctionId id_;
  BlockId last_;
  Cfg cfg_;
  IdVector<ValueId, BlockId> homes_;
  std::vector<Piece> pieces_;
  IdVector<BlockId, Place> places_;
  IdVector<BlockId, std::vector<ValueId>> live_in_;
  Slots slots_;
};

}  // namespace

bool split_function(Module& module, FunctionId id) {
  Function& function = module.functions[id];
  if (weight_of(function) <= kMaxFunctionWeight) return false;
  split_block(function, kEntry, 0);
  cut_long_blocks(function);
  return Splitter(module, id, gather_returns(function)).run();
}

}  // namespace stagecraft::optimizer
