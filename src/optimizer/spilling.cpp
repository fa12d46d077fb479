// A zone is what one border dominates up to the next, and a block where paths from several borders
// meet is a border too. A value that leaves its zone has one global for its whole life. It is
// stored where it is made and loaded where it is needed, so code grows with what a zone touches and
// not with what is alive. A parameter of a border shares the global of its arguments if it can.
#include "optimizer/spilling.h"

#include <algorithm>
#include <map>
#include <string>
#include <tuple>
#include <utility>

#include "optimizer/editing.h"
#include "optimizer/regions.h"
#include "optimizer/slots.h"

namespace stagecraft::optimizer {
namespace {

/// Past this many pairs of a zone and a value that is live there, values share no globals.
constexpr std::size_t kMaxLivePairs = 20'000'000;
/// So many stay in an engine's registers.
constexpr std::size_t kMaxHeldGlobals = 6;
constexpr std::uint32_t kNoGlobal = UINT32_MAX;

/// The zone of each block, named by its head.
IdVector<BlockId, BlockId> find_zones(const Cfg& cfg, const std::vector<BlockId>& borders) {
  const std::uint32_t root = cfg.graph().size();
  IdVector<BlockId, BlockId> zones(root, kNoBlock);
  std::vector<Digraph::Edge> edges{{root, index_of(kEntry)}};
  for (const BlockId border : borders) edges.emplace_back(root, index_of(zones[border] = border));
  for (const BlockId block : cfg.order()) {
    if (zones[block] == block) continue;
    for (const EdgeRef edge : cfg.predecessors(block)) {
      edges.emplace_back(index_of(edge.from), index_of(block));
    }
  }
  const DominatorTree tree(Digraph(root + 1, edges), root);
  for (const std::uint32_t node : std::span(tree.preorder()).subspan(1)) {
    const std::uint32_t parent = tree.parent(node);
    zones[id_at<BlockId>(node)] =
        parent == root ? id_at<BlockId>(node) : zones[id_at<BlockId>(parent)];
  }
  return zones;
}

/// The outermost loops that lie within one zone.
std::vector<const Loop*> unbroken_loops(const Cfg& cfg, const IdVector<BlockId, BlockId>& zones) {
  IdVector<LoopId, bool> is_broken(cfg.loops().size());
  for (const BlockId block : cfg.order()) {
    if (zones[block] != block) continue;
    for (LoopId id = cfg.loop_of(block); id != kNoLoop && !is_broken[id];) {
      is_broken[id] = true;
      id = cfg.loops()[id].parent;
    }
  }
  std::vector<const Loop*> loops;
  for (const LoopId id : cfg.loops().ids()) {
    const Loop& loop = cfg.loops()[id];
    if (!is_broken[id] && (loop.parent == kNoLoop || is_broken[loop.parent]))
      loops.push_back(&loop);
  }
  return loops;
}

/// Colours the values zone by zone, down the dominator tree.
class GlobalChooser {
 public:
  GlobalChooser(Module& module, const Function& function, const Cfg& cfg,
                const IdVector<BlockId, BlockId>& zones, const IdVector<ValueId, BlockId>& homes)
      : module_(module),
        function_(function),
        cfg_(cfg),
        zones_(zones),
        homes_(homes),
        is_spilled_(function.values.size()),
        last_readers_(function.values.size(), kNoBlock),
        globals_(function.values.size(), kNoGlobal) {}

  IdVector<ValueId, std::uint32_t> run() {
    for (const BlockId block : cfg_.order()) survey(block);
    std::vector<std::uint32_t> home_zones(homes_.size(), kNoNode);
    std::vector<Digraph::Edge> made;
    for (const ValueId value : homes_.ids()) {
      if (!is_spilled_[value]) continue;
      home_zones[index_of(value)] = index_of(zones_[homes_[value]]);
      made.emplace_back(home_zones[index_of(value)], index_of(value));
    }
    const Digraph made_in(zones_.size(), made);
    const Digraph live_in(zones_.size(), find_live_values(home_zones));
    const Digraph relatives(homes_.size(), moves_);
    for (const BlockId zone : cfg_.order()) {
      if (made_in.successors(index_of(zone)).empty()) continue;
      for (const std::uint32_t value : live_in.successors(index_of(zone))) {
        take(zone, id_at<ValueId>(value), globals_[id_at<ValueId>(value)]);
      }
      follow_relatives(zone, made_in.successors(index_of(zone)), relatives);
      take_free_globals(zone, made_in.successors(index_of(zone)));
    }
    return std::move(globals_);
  }

 private:
  void survey(BlockId block) {
    const BlockId zone = zones_[block];
    for_each_use(function_, block, [&](ValueId value) {
      if (homes_[value] == kNoBlock || zones_[homes_[value]] == zone) return;
      is_spilled_[value] = true;
      if (std::exchange(last_readers_[value], zone) == zone) return;
      reads_.emplace_back(index_of(value), index_of(zone));
    });
    for (const Edge& edge : function_.blocks[block].terminator.edges) {
      if (zones_[edge.target] != edge.target) continue;
      links_.emplace_back(index_of(zone), index_of(edge.target));
      for (std::size_t i = 0; i < edge.arguments.size(); ++i) {
        const ValueId parameter = function_.blocks[edge.target].parameters[i];
        is_spilled_[parameter] = true;
        if (edge.arguments[i] == parameter || homes_[edge.arguments[i]] == kNoBlock) continue;
        moves_.emplace_back(index_of(parameter), index_of(edge.arguments[i]));
        moves_.emplace_back(index_of(edge.arguments[i]), index_of(parameter));
      }
    }
  }

  /// Pairs of a zone and a value.
  std::vector<Digraph::Edge> find_live_values(const std::vector<std::uint32_t>& home_zones) {
    std::vector<Digraph::Edge> live;
    const auto note = [&](std::uint32_t value, std::span<const std::uint32_t> zones) {
      for (const std::uint32_t zone : zones) live.emplace_back(zone, value);
      if (live.size() > kMaxLivePairs) last_traced_ = value;
      return live.size() <= kMaxLivePairs;
    };
    for_each_live_range({zones_.size(), links_}, home_zones, reads_, note);
    return live;
  }

  /// Where a register is copied to another, the one with more edges in favour keeps the global.
  void follow_relatives(BlockId zone, std::span<const std::uint32_t> values,
                        const Digraph& relatives) {
    std::vector<std::tuple<int, ValueId, std::uint32_t>> wishes;
    for (const std::uint32_t value : values) {
      std::map<std::uint32_t, int> votes;
      for (const std::uint32_t other : relatives.successors(value)) {
        if (std::max(value, other) <= last_traced_) ++votes[globals_[id_at<ValueId>(other)]];
      }
      votes.erase(kNoGlobal);
      for (const auto& [global, count] : votes) {
        wishes.emplace_back(-count, id_at<ValueId>(value), global);
      }
    }
    std::ranges::sort(wishes);
    for (const auto& [count, value, global] : wishes) {
      if (globals_[value] == kNoGlobal && taken_in_[global] != zone) take(zone, value, global);
    }
  }

  void take_free_globals(BlockId zone, std::span<const std::uint32_t> values) {
    std::map<TypeId, std::size_t> passed;
    for (const std::uint32_t index : values) {
      const auto value = id_at<ValueId>(index);
      if (globals_[value] != kNoGlobal) continue;
      const TypeId type = function_.values[value].type;
      if (index > last_traced_) {
        take(zone, value, add_global(type));
        continue;
      }
      std::vector<std::uint32_t>& pool = pools_[type];
      std::size_t& next = passed[type];
      while (next < pool.size() && taken_in_[pool[next]] == zone) ++next;
      if (next == pool.size()) pool.push_back(add_global(type));
      take(zone, value, pool[next]);
    }
  }

  std::uint32_t add_global(TypeId type) {
    module_.globals.push_back({"spill" + std::to_string(module_.globals.size()), type});
    taken_in_.resize(module_.globals.size(), kNoBlock);
    return static_cast<std::uint32_t>(module_.globals.size() - 1);
  }

  void take(BlockId zone, ValueId value, std::uint32_t global) {
    globals_[value] = global;
    taken_in_[global] = zone;
  }

  Module& module_;
  const Function& function_;
  const Cfg& cfg_;
  const IdVector<BlockId, BlockId>& zones_;
  const IdVector<ValueId, BlockId>& homes_;
  IdVector<ValueId, bool> is_spilled_;
  IdVector<ValueId, BlockId> last_readers_;
  std::vector<Digraph::Edge> links_;  ///< From zone to zone.
  std::vector<Digraph::Edge> reads_;  ///< From a value to another zone that reads it.
  std::vector<Digraph::Edge> moves_;  ///< Between arguments and parameters, both ways.
  std::uint32_t last_traced_ = kNoNode;
  IdVector<ValueId, std::uint32_t> globals_;
  std::vector<BlockId> taken_in_;  ///< By global: the latest zone that needs it.
  std::map<TypeId, std::vector<std::uint32_t>> pools_;
};

class Spiller {
 public:
  Spiller(Module& module, Function& function, const Cfg& cfg, const std::vector<BlockId>& borders)
      : function_(function),
        cfg_(cfg),
        builder_(function),
        zones_(find_zones(cfg, borders)),
        preheaders_(function.blocks.size(), kNoBlock) {
    // An unbroken loop loads before it starts, and stores after it ends.
    Regions loops;
    for (const Loop* loop : unbroken_loops(cfg, zones_)) {
      loops.push_back(cfg.blocks_of(*loop));
      for (const BlockId block : loops.back()) preheaders_[block] = preheader_of(cfg, *loop);
    }
    close_regions(function, cfg, loops);
    homes_ = defining_blocks(function, cfg);
    globals_ = GlobalChooser(module, function, cfg, zones_, homes_).run();
    loads_.resize(function.values.size());
  }

  void run() {
    for (const BlockId block : cfg_.order()) {
      block_ = block;
      rewrite_instructions();
      rewrite_terminator();
    }
    for (const BlockId block : cfg_.order()) {
      if (is_border(block)) function_.blocks[block].parameters.clear();
    }
  }

 private:
  struct Loaded {
    ValueId value = kNoValue;
    BlockId block = kNoBlock;
  };

  bool is_border(BlockId block) const { return zones_[block] == block && block != kEntry; }

  void rewrite_instructions() {
    builder_.move_to(block_);
    unsaved_.clear();
    if (!is_border(block_)) unsaved_ = function_.blocks[block_].parameters;
    for (const ValueId value : std::exchange(function_.blocks[block_].instructions, {})) {
      if (!function_.values[value].is_call_output()) {
        for (const ValueId made : std::exchange(unsaved_, {})) save(made);
        for (std::size_t i = 0; i < function_.operands(value).size(); ++i) {
          const ValueId operand = fetch(function_.operands(value)[i]);
          function_.operands(value)[i] = operand;
        }
      }
      function_.blocks[block_].instructions.push_back(value);
      unsaved_.push_back(value);
    }
  }

  void rewrite_terminator() {
    Terminator end = std::move(function_.blocks[block_].terminator);
    if (end.kind != Exit::Try) {
      for (const ValueId made : unsaved_) save(made);
      for (ValueId& operand : end.operands) operand = fetch(operand);
    }
    for (std::size_t index = 0; index < end.edges.size(); ++index) {
      Edge& edge = end.edges[index];
      const bool has_moves = is_border(edge.target) && !edge.arguments.empty();
      const bool needs_block = end.kind == Exit::Try || (has_moves && end.kind != Exit::Jump);
      builder_.move_to(needs_block ? builder_.add_block() : block_);
      if (end.kind == Exit::Try) save_outputs(end, index);
      pass_arguments(edge);
      if (needs_block) builder_.jump(std::exchange(edge, {builder_.block()}));
    }
    function_.blocks[block_].terminator = std::move(end);
  }

  /// Those of a protected call that exist on one of its edges.
  void save_outputs(const Terminator& end, std::size_t edge) {
    for (const ValueId value : unsaved_) {
      const Instruction output = function_.values[value];
      const bool is_success = edge == end.cases.size();
      if (is_success ? output.kind == Kind::Result
                     : output.kind == Kind::Caught && output.bits == end.cases[edge]) {
        save(value);
      }
    }
  }

  /// All loads come before all stores, since an argument may lie in another's global.
  void pass_arguments(Edge& edge) {
    if (!is_border(edge.target)) {
      for (ValueId& argument : edge.arguments) argument = fetch(argument);
      return;
    }
    std::vector<std::pair<std::uint32_t, ValueId>> stores;
    for (std::size_t i = 0; i < edge.arguments.size(); ++i) {
      const std::uint32_t global = globals_[function_.blocks[edge.target].parameters[i]];
      if (globals_[edge.arguments[i]] != global)
        stores.emplace_back(global, fetch(edge.arguments[i]));
    }
    for (const auto& [global, value] : stores) builder_.set_global(global, value);
    edge = {edge.target};
  }

  void save(ValueId value) {
    if (globals_[value] != kNoGlobal) builder_.set_global(globals_[value], value);
  }

  ValueId fetch(ValueId value) {
    if (globals_[value] == kNoGlobal) return value;
    const BlockId home = homes_[value];
    const bool is_received = is_border(home) && function_.values[value].kind == Kind::Parameter;
    if (zones_[home] == zones_[block_] && !is_received) return value;
    Loaded& last = loads_[value];
    if (last.block != kNoBlock && zones_[last.block] == zones_[block_] &&
        cfg_.dominates(last.block, block_)) {
      return last.value;
    }
    const BlockId here = builder_.block();
    const BlockId site = here == block_ && preheaders_[here] != kNoBlock ? preheaders_[here] : here;
    const ValueId loaded =
        builder_.move_to(site).get_global(function_.values[value].type, globals_[value]);
    builder_.move_to(here);
    if (here == block_) last = {loaded, site};
    return loaded;
  }

  Function& function_;
  const Cfg& cfg_;
  flow::Builder builder_;
  IdVector<BlockId, BlockId> zones_;
  IdVector<BlockId, BlockId> preheaders_;  ///< Of the unbroken loop around each block.
  IdVector<ValueId, BlockId> homes_;
  IdVector<ValueId, std::uint32_t> globals_;
  IdVector<ValueId, Loaded> loads_;
  BlockId block_ = kEntry;
  std::vector<ValueId> unsaved_;  ///< Nothing may stand among parameters or a call's outputs.
};

}  // namespace

void spill_across(Module& module, FunctionId function, const Cfg& cfg,
                  const std::vector<BlockId>& borders) {
  Spiller(module, module.functions[function], cfg, borders).run();
}

// Every block takes every global as a parameter, and the needless ones go later.
void hold_few_globals(const Module& module, Function& piece, std::uint32_t first) {
  const auto is_spill = [&](const Instruction& access) {
    return (access.kind == Kind::GetGlobal || access.kind == Kind::SetGlobal) &&
           access.index >= first;
  };
  std::map<std::uint32_t, bool> is_written;
  for (const Instruction& access : piece.values) {
    if (is_spill(access)) is_written[access.index] |= access.kind == Kind::SetGlobal;
  }
  if (is_written.size() > kMaxHeldGlobals) return;
  const BlockId last = gather_returns(piece);
  flow::Builder builder(piece);
  Replacements replacements;
  for (const BlockId block : piece.blocks.ids()) {
    std::map<std::uint32_t, ValueId> contents;
    const std::vector<ValueId> instructions = std::exchange(piece.blocks[block].instructions, {});
    builder.move_to(block);
    for (const auto& [global, written] : is_written) {
      const TypeId type = module.globals[global].type;
      contents[global] =
          block == kEntry ? builder.get_global(type, global) : builder.add_parameter(block, type);
      if (block == last && written) builder.set_global(global, contents[global]);
    }
    for (const ValueId value : instructions) {
      const Instruction& access = piece.values[value];
      if (!is_spill(access)) {
        piece.blocks[block].instructions.push_back(value);
      } else if (access.kind == Kind::SetGlobal) {
        contents[access.index] = access.inputs[0];
      } else {
        replacements.set(value, contents[access.index]);
      }
    }
    for (Edge& edge : piece.blocks[block].terminator.edges) {
      for (const auto& [global, content] : contents) edge.arguments.push_back(content);
    }
  }
  replacements.apply(piece);
}

void preserve_globals(Module& module, FunctionId function, std::uint32_t first,
                      bool errors_are_caught) {
  Function& body = module.functions[function];
  Function wrapper{.name = body.name, .results = body.results};
  flow::Builder builder(wrapper);
  for (const ValueId parameter : body.parameters()) {
    builder.add_parameter(kEntry, body.values[parameter].type);
  }
  body.name += ".body";
  const FunctionId callee = module.functions.add(std::exchange(body, {}));
  std::vector<ValueId> saved;
  for (std::uint32_t global = first; global < module.globals.size(); ++global) {
    saved.push_back(builder.get_global(module.globals[global].type, global));
  }
  const ValueId call = builder.call(Kind::Call, index_of(callee), wrapper.parameters());

  // Each way out passes the one block that restores, with its number and its values.
  std::vector<Edge> ways;
  Slots slots;
  const auto add_way = [&](Terminator end, const std::vector<ValueId>& values) {
    const BlockId block = builder.add_block();
    for (const ValueId value : values) {
      end.operands.push_back(builder.add_parameter(block, builder.type(value)));
    }
    wrapper.blocks[block].terminator = std::move(end);
    slots.fit(wrapper, block);
    ways.push_back({block, values});
  };
  Terminator attempt{.kind = Exit::Try, .operands = {call}};
  for (std::uint32_t error = 0; errors_are_caught && error < module.errors.size(); ++error) {
    std::vector<ValueId> payload;
    for (const TypeId type : module.errors[error].payload) {
      const auto leaf = static_cast<std::uint32_t>(payload.size());
      payload.push_back(
          builder.append({Kind::Caught, Op::Use, 1, false, false, type, {call}, leaf, error}));
    }
    attempt.cases.push_back(error);
    add_way({.kind = Exit::Raise, .error = id_at<ErrorTag>(error)}, payload);
  }
  add_way({.kind = Exit::Return}, builder.results(call, wrapper.results));

  const BlockId restore = builder.add_block();
  std::vector<ValueId> state;
  for (const TypeId type : slots.types()) state.push_back(builder.add_parameter(restore, type));
  const ValueId way_taken = builder.add_parameter(restore, kU32);
  for (Edge& way : ways) {
    std::vector<ValueId> arguments = slots.pack(wrapper, way.arguments);
    arguments.push_back(builder.constant(kU32, attempt.edges.size()));
    attempt.edges.push_back({restore, std::move(arguments)});
    way.arguments = slots.unpack(wrapper, way.target, state);
  }
  builder.finish(errors_are_caught ? attempt : jump_along(attempt.edges[0]));
  builder.move_to(restore);
  for (std::uint32_t i = 0; i < saved.size(); ++i) builder.set_global(first + i, saved[i]);
  builder.finish(dispatch_on(way_taken, std::move(ways)));
  module.functions[function] = std::move(wrapper);
}

}  // namespace stagecraft::optimizer
