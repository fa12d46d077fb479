// Cuts a function that is too large for engines into pieces of bounded size.
//
// The function itself becomes a small loop that calls one piece after another. A piece takes the
// number of its entry, and returns those of the next piece and its entry; values go through
// globals. So any control flow can be cut, deep or irreducible, and the stack grows by one frame.
#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <string>
#include <utility>

#include "flow/loop_order.h"
#include "optimizer/editing.h"
#include "optimizer/passes.h"
#include "optimizer/regions.h"
#include "optimizer/slots.h"
#include "optimizer/spilling.h"

namespace stagecraft::optimizer {
namespace {

/// What follows from the weight of a piece.
struct SplitLimits {
  std::size_t piece;
  std::size_t function = 6 * piece;
  std::size_t whole_loop = 2 * piece;
  std::size_t block = std::max<std::size_t>(piece / 4, 2);
  std::size_t cases = std::max<std::size_t>(piece / 8, 2);
  std::size_t cases_per_group = std::max<std::size_t>(cases / 4, 2);
};

constexpr std::size_t kMinDispatchedPieces = 3;
constexpr std::size_t kMaxDispatcherWeight = 64;
/// What it costs to cut an edge, where a value costs 1.
constexpr std::ptrdiff_t kEdgeCost = 4;

/// An engine's work also grows with the cases of a Switch, and with what edges pass.
std::size_t compiled_weight(const Block& block) {
  std::size_t arguments = 0;
  for (const Edge& edge : block.terminator.edges) arguments += edge.arguments.size();
  return block.instructions.size() + block.terminator.cases.size() + arguments / 4 + 1;
}

void cut_long_blocks(Function& function, std::size_t limit) {
  for (const BlockId block : function.blocks.ids()) {
    while (function.blocks[block].instructions.size() > limit) {
      const std::vector<ValueId>& values = function.blocks[block].instructions;
      std::size_t first = values.size() - limit;
      while (function.values[values[first]].is_call_output()) --first;
      if (first == 0) break;
      split_block(function, block, first);
    }
  }
}

/// The block's Switch looks only at the high bits, and new blocks each take a group of its cases.
void cut_switch(Function& function, BlockId block, std::size_t per_group) {
  const std::size_t count = function.blocks[block].terminator.cases.size();
  const BlockId otherwise = split_edge(function, {block, static_cast<std::uint32_t>(count)});
  Terminator wide = std::move(function.blocks[block].terminator);
  const TypeId type = unsigned_type(function.values[wide.operands[0]].type);
  std::vector<std::pair<Bits, std::size_t>> keys;
  for (std::size_t i = 0; i < count; ++i) keys.emplace_back(normalize(type, wide.cases[i]), i);
  std::ranges::sort(keys);
  Bits shift = 0;
  const auto starts_group = [&](std::size_t i) {
    return i == 0 || keys[i].first >> shift != keys[i - 1].first >> shift;
  };
  for (std::size_t groups = count; groups > (count + per_group - 1) / per_group;) {
    ++shift;
    groups = 0;
    for (std::size_t i = 0; i < count; ++i) groups += starts_group(i) ? 1 : 0;
  }
  flow::Builder builder(function);
  const ValueId key = builder.move_to(block).cast(type, wide.operands[0]);
  Terminator top{.kind = Exit::Switch, .operands = {builder.binary(Op::Shr, key, shift)}};
  for (std::size_t i = 0; i < count; ++i) {
    if (starts_group(i)) {
      top.cases.push_back(keys[i].first >> shift);
      top.edges.push_back({builder.add_block()});
      function.blocks.back().terminator = {.kind = Exit::Switch, .operands = wide.operands};
    }
    Terminator& group = function.blocks.back().terminator;
    group.cases.push_back(wide.cases[keys[i].second]);
    group.edges.push_back(std::move(wide.edges[keys[i].second]));
  }
  for (const Edge& edge : top.edges) {
    function.blocks[edge.target].terminator.edges.push_back({otherwise});
  }
  top.edges.push_back({otherwise});
  builder.finish(std::move(top));
}

void cut_wide_switches(Function& function, const SplitLimits& limits) {
  const std::size_t old_blocks = function.blocks.size();
  const auto cut_if_wide = [&](BlockId block) {
    const Terminator& end = function.blocks[block].terminator;
    if (end.kind == Exit::Switch && end.cases.size() > limits.cases)
      cut_switch(function, block, limits.cases_per_group);
  };
  for (const BlockId block : flow::reachable_blocks(function)) cut_if_wide(block);
  for (std::size_t i = old_blocks; i < function.blocks.size(); ++i) cut_if_wide(id_at<BlockId>(i));
}

/// The blocks in a row, with each loop together, and the places where the row is best cut.
class BlockRow {
 public:
  BlockRow(const Function& function, const Cfg& cfg, const SplitLimits& limits)
      : piece_weight_(limits.piece), order_(flow::order_by_loops(cfg.graph())) {
    for (std::size_t at = 0; at < order_.size(); ++at) {
      weight_before_.push_back(weight_before_.back() + compiled_weight(function.blocks[block(at)]));
    }
    find_costs(function, cfg);
    // A small loop stays whole, with its preheader, whether it has one entry or several.
    for (std::size_t at = 1; at < order_.size();) {
      const std::uint32_t loop_end = order_[at].loop_end;
      const bool stays_whole = loop_end != kNoNode && weight(at, loop_end) <= limits.whole_loop;
      const LoopId loop = cfg.loop_of(block(at));
      if (!stays_whole || loop == kNoLoop || cfg.loops()[loop].header != block(at)) {
        cuts_.push_back(at);
      }
      at = stays_whole ? loop_end : at + 1;
    }
    cuts_.push_back(order_.size());
  }

  std::size_t size() const { return order_.size(); }
  BlockId block(std::size_t at) const { return id_at<BlockId>(order_[at].node); }

  std::size_t end_of_piece(std::size_t start) const {
    auto cut = std::ranges::upper_bound(cuts_, start);
    std::size_t best = *cut;
    for (; cut != cuts_.end() && weight(start, *cut) <= piece_weight_; ++cut) {
      if (weight(start, best) < piece_weight_ / 2 || costs_[*cut] <= costs_[best]) best = *cut;
    }
    return best;
  }

 private:
  std::size_t weight(std::size_t start, std::size_t end) const {
    return weight_before_[end] - weight_before_[start];
  }

  // What spans more than a piece is cut anyway, and does not count.
  void find_costs(const Function& function, const Cfg& cfg) {
    IdVector<BlockId, std::size_t> positions(function.blocks.size());
    for (std::size_t at = 0; at < size(); ++at) positions[block(at)] = at;
    costs_.resize(size() + 1);
    const auto charge = [&](std::size_t one, std::size_t other, std::ptrdiff_t cost) {
      const auto [first, last] = std::minmax(one, other);
      if (weight(first + 1, std::max(first + 1, last)) > piece_weight_) return;
      costs_[first + 1] += cost;
      costs_[last + 1] -= cost;
    };
    IdVector<ValueId, std::size_t> last_uses(function.values.size());
    for (std::size_t at = 0; at < size(); ++at) {
      for_each_use(function, block(at), [&](ValueId value) { last_uses[value] = at; });
      for (const Edge& edge : function.blocks[block(at)].terminator.edges) {
        charge(at, positions[edge.target], kEdgeCost + std::ssize(edge.arguments));
      }
    }
    const IdVector<ValueId, BlockId> homes = defining_blocks(function, cfg);
    for (const ValueId value : homes.ids()) {
      if (homes[value] != kNoBlock && last_uses[value] != 0) {
        charge(positions[homes[value]], last_uses[value], 1);
      }
    }
    std::partial_sum(costs_.begin(), costs_.end(), costs_.begin());
  }

  std::size_t piece_weight_;
  std::vector<flow::OrderedNode> order_;
  std::vector<std::size_t> weight_before_{0};
  std::vector<std::ptrdiff_t> costs_;  ///< Of a cut before each position.
  std::vector<std::size_t> cuts_;      ///< The positions before which a cut may be.
};

class Splitter {
 public:
  Splitter(Module& module, FunctionId id, const SplitLimits& limits)
      : module_(module),
        id_(id),
        limits_(limits),
        cfg_(function()),
        places_(function().blocks.size()) {}

  /// The entry, `last` and the dispatchers stay in the function.
  void run(BlockId last) {
    form_pieces();
    keep_dispatchers();
    keep({last});
    for (Piece& piece : pieces_) {
      std::erase_if(piece.blocks, [&](BlockId block) { return &piece_of(block) != &piece; });
    }
    spill_across(module_, id_, cfg_, find_entries());
    for (Piece& piece : pieces_) take_in_new_blocks(piece);
    build_driver();
  }

 private:
  struct Piece {
    std::vector<BlockId> blocks{};
    bool stays = false;  ///< In the function. Then it has at most one entry.
    std::vector<BlockId> entries{};
    bool runs_into_entry = false;  ///< From inside, so that values would go through globals there.
  };

  struct Place {
    std::size_t piece = SIZE_MAX;
    std::size_t entry = 0;
  };

  Function& function() { return module_.functions[id_]; }
  const Piece& piece_of(BlockId block) const { return pieces_[places_[block].piece]; }

  void form_pieces() {
    const BlockRow row(function(), cfg_, limits_);
    for (std::size_t at = 1; at < row.size();) {
      pieces_.emplace_back();
      for (const std::size_t end = row.end_of_piece(at); at < end; ++at) {
        places_[row.block(at)].piece = pieces_.size() - 1;
        pieces_.back().blocks.push_back(row.block(at));
      }
    }
  }

  void keep(std::vector<BlockId> blocks) {
    for (const BlockId block : blocks) places_[block].piece = pieces_.size();
    pieces_.push_back({std::move(blocks), true});
  }

  /// A dispatcher is a Switch that leads to several pieces, with the blocks just before it. In the
  /// function itself, it makes a computed jump cost one call and not two.
  void keep_dispatchers() {
    std::size_t total = 0;
    for (BlockId block : cfg_.order()) {
      std::set<std::size_t> reached;
      for (const Edge& edge : function().blocks[block].terminator.edges) {
        reached.insert(places_[edge.target].piece);
      }
      if (reached.size() < kMinDispatchedPieces) continue;
      std::vector<BlockId> blocks;
      for (std::size_t weight = 0; block != kEntry && !piece_of(block).stays;) {
        weight += function().blocks[block].instructions.size() + 1;
        if (weight > kMaxDispatcherWeight) break;
        blocks.insert(blocks.begin(), block);
        total += function().blocks[block].terminator.edges.size() + weight;
        if (cfg_.predecessors(block).size() != 1) break;
        block = cfg_.dominator(block);
      }
      if (!blocks.empty()) keep(std::move(blocks));
      if (total > limits_.piece) break;
    }
  }

  std::vector<BlockId> find_entries() {
    std::vector<BlockId> entries;
    for (Piece& piece : pieces_) {
      for (const BlockId block : piece.blocks) {
        const auto is_inside = [&](EdgeRef edge) {
          return places_[edge.from].piece == places_[block].piece;
        };
        if (std::ranges::all_of(cfg_.predecessors(block), is_inside)) continue;
        piece.runs_into_entry |= std::ranges::any_of(cfg_.predecessors(block), is_inside);
        places_[block].entry = piece.entries.size();
        piece.entries.push_back(block);
        entries.push_back(block);
      }
    }
    return entries;
  }

  void take_in_new_blocks(Piece& piece) {
    for (const BlockId block : std::exchange(piece.blocks, {})) {
      piece.blocks.push_back(block);
      for (const Edge& edge : function().blocks[block].terminator.edges) {
        if (!places_.contains(edge.target)) piece.blocks.push_back(edge.target);
      }
    }
  }

  bool leaves(const Piece& piece, const Edge& edge) const {
    return places_.contains(edge.target) && &piece_of(edge.target) != &piece;
  }

  std::vector<ValueId> label_of(Function& user, BlockId block) const {
    return {add_constant(user, kU32, places_[block].piece),
            add_constant(user, kU32, places_[block].entry)};
  }

  Function piece_function(const Piece& piece, std::size_t number) {
    const Function& source = function();
    Function callee{.name = source.name + ".part" + std::to_string(number),
                    .results = {kU32, kU32}};
    const ValueId entry = add_parameter(callee, callee.blocks.add({}), kU32);
    Copier copier(source, callee);
    std::map<BlockId, BlockId> exits;
    for (const BlockId block : piece.blocks) {
      for (const Edge& edge : source.blocks[block].terminator.edges) {
        if (!leaves(piece, edge) || exits.contains(edge.target)) continue;
        const Terminator end{.kind = Exit::Return, .operands = label_of(callee, edge.target)};
        copier.redirect(edge.target, exits[edge.target] = callee.blocks.add({.terminator = end}));
      }
    }
    copier.copy(piece.blocks);
    std::vector<Edge> edges;
    for (const BlockId block : piece.entries) edges.push_back({copier(block)});
    callee.blocks[kEntry].terminator = dispatch_on(entry, std::move(edges));
    if (piece.runs_into_entry) hold_few_globals(module_, callee, first_global_);
    return callee;
  }

  void build_driver() {
    const BlockId loop = function().blocks.add({});
    const ValueId next_piece = add_parameter(function(), loop, kU32);
    const ValueId next_entry = add_parameter(function(), loop, kU32);
    std::vector<Edge> starts;
    std::size_t callees = 0;
    for (const Piece& piece : pieces_) {
      if (piece.stays || piece.entries.empty()) {
        starts.push_back({piece.entries.empty() ? function().blocks.add({}) : piece.entries[0]});
        continue;
      }
      const FunctionId callee = module_.functions.add(piece_function(piece, ++callees));
      const BlockId block = function().blocks.add({});
      const std::vector<ValueId> label =
          append_call(module_, id_, block, callee, {add_parameter(function(), block, kU32)});
      function().blocks[block].terminator = jump_along({loop, label});
      starts.push_back({block, {next_entry}});
    }
    for (const Piece& piece : pieces_) {
      if (!piece.stays) continue;
      for (const BlockId block : piece.blocks) {
        for (Edge& edge : function().blocks[block].terminator.edges) {
          if (!leaves(piece, edge)) continue;
          const ValueId entry = add_constant(function(), kU32, places_[edge.target].entry);
          edge = starts[places_[edge.target].piece];
          if (!edge.arguments.empty()) edge.arguments[0] = entry;
        }
      }
    }
    // Most returns are to the first dispatcher, and a comparison is cheaper than a table.
    flow::Builder builder(function());
    builder.move_to(loop);
    const std::size_t first_kept =
        std::ranges::find(pieces_, true, &Piece::stays) - pieces_.begin();
    if (first_kept + 1 < pieces_.size()) {
      const BlockId others = builder.add_block();
      builder.branch(builder.binary(Op::Eq, next_piece, first_kept), starts[first_kept], {others});
      builder.move_to(others);
    }
    builder.finish(dispatch_on(next_piece, std::move(starts)));
    Edge& first = edge_at(function(), {kEntry, 0});
    first = {loop, label_of(function(), first.target)};
  }

  Module& module_;
  FunctionId id_;
  SplitLimits limits_;
  std::uint32_t first_global_ = static_cast<std::uint32_t>(module_.globals.size());
  Cfg cfg_;
  std::vector<Piece> pieces_;
  IdVector<BlockId, Place> places_;
};

}  // namespace

bool split_function(Module& module, FunctionId id, const Context& context, bool is_recursive) {
  Function& function = module.functions[id];
  const SplitLimits limits{context.piece_weight};
  std::size_t weight = 0;
  for (const BlockId block : flow::reachable_blocks(function)) {
    weight += compiled_weight(function.blocks[block]);
  }
  if (weight <= limits.function) return false;
  split_block(function, kEntry, 0);
  cut_long_blocks(function, limits.block);
  cut_wide_switches(function, limits);
  const BlockId last = gather_returns(function);
  add_preheaders(function, Cfg(function));
  const auto first_global = static_cast<std::uint32_t>(module.globals.size());
  Splitter(module, id, limits).run(last);
  if (is_recursive) preserve_globals(module, id, first_global, context.errors_are_caught);
  return true;
}

}  // namespace stagecraft::optimizer
