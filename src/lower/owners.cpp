// An array that may be in the heap takes its owner along, as one more parameter or result. So the
// others cost what they did, and nothing has to find a block from an address.
#include <algorithm>
#include <set>
#include <utility>

#include "flow/analysis.h"
#include "lower/address_flow.h"
#include "lower/runtime.h"

namespace stagecraft::flow {
namespace {

constexpr std::size_t kMostHeldInARow = 16;

std::vector<bool> reached_from(const std::vector<std::uint32_t>& sources, std::uint32_t nodes,
                               std::vector<Digraph::Edge> edges) {
  for (const std::uint32_t source : sources) edges.emplace_back(nodes, source);
  std::vector<bool> is_reached(nodes + 1);
  for (const std::uint32_t node : reverse_postorder({nodes + 1, edges}, nodes))
    is_reached[node] = true;
  return is_reached;
}

/// What all functions need to know of each other, from before any of them changed.
struct Ownership {
  Ownership(const Module& module, FunctionId first_runtime) : flow(module, first_runtime) {
    std::vector<std::uint32_t> sources;
    std::vector<std::uint32_t> results;
    std::vector<std::uint32_t> makers;
    std::vector<Digraph::Edge> callers;
    for (const FunctionId id : module.functions.ids()) {
      const Function& function = module.functions[id];
      if (function.name == "runtime.new" && id >= first_runtime) makers.push_back(index_of(id));
      if (id >= first_runtime) continue;
      for (const ValueId value : function.values.ids()) {
        const Instruction& each = function.values[value];
        if (each.is_scalar(kWithOwner)) sources.push_back(flow.node(id, value));
        if (each.kind == Kind::Result) results.push_back(flow.node(id, value));
        if (each.kind == Kind::Call) callers.emplace_back(each.index, index_of(id));
      }
    }
    allocates = reached_from(makers, static_cast<std::uint32_t>(module.functions.size()), callers);
    std::vector<Digraph::Edge> edges = flow.within_functions;
    edges.insert(edges.end(), flow.between_functions.begin(), flow.between_functions.end());
    has_owner = reached_from(sources, flow.size(), std::move(edges));
    std::ranges::copy_if(results, std::back_inserter(sources),
                         [&](std::uint32_t node) { return has_owner[node]; });
    is_own = reached_from(sources, flow.size(), flow.within_functions);

    for (std::uint32_t index = 0; index < index_of(first_runtime); ++index) {
      const auto id = id_at<FunctionId>(index);
      const Function& function = module.functions[id];
      Signature& signature = signatures.emplace_back(Signature{function.results.size()});
      for (std::size_t at = 0; at < function.parameters().size(); ++at) {
        if (has_owner[flow.node(id, function.parameters()[at])]) signature.parameters.push_back(at);
      }
      for (std::size_t at = 0; at < function.results.size(); ++at) {
        if (has_owner[flow.result(id, at)]) signature.results.push_back(at);
      }
    }
    for (const Export& each : module.exports) {
      if (each.function < first_runtime) signatures[index_of(each.function)] = {.is_export = true};
    }
  }

  /// The positions whose owners follow the other parameters and results.
  struct Signature {
    std::size_t result_count = 0;
    std::vector<std::size_t> parameters{};
    std::vector<std::size_t> results{};
    bool is_export = false;
  };

  AddressFlow flow;
  std::vector<bool> has_owner;  ///< By node.
  std::vector<bool> is_own;     ///< By node: it may be more than a parameter, which callers hold.
  std::vector<bool> allocates;  ///< By function.
  std::vector<Signature> signatures;
};

class OwnerTracking {
 public:
  OwnerTracking(const Ownership& facts, FunctionId id, Function& function, Runtime& runtime)
      : facts_(facts),
        id_(id),
        function_(function),
        b_(function),
        runtime_(runtime),
        signature_(facts.signatures[index_of(id)]),
        owners_(function.values.size(), kNo<ValueId>) {}

  void run() {
    const std::vector<BlockId> order = reachable_blocks(function_);
    const IdVector<BlockId, std::set<ValueId>> live = live_on_entry(order);
    IdVector<BlockId, std::vector<std::size_t>> passed(function_.blocks.size());
    for (const BlockId block : order) {
      const Values parameters = function_.blocks[block].parameters;
      for (std::size_t at = 0; at < parameters.size(); ++at) {
        if (!facts_.has_owner[node(parameters[at])]) continue;
        owners_[parameters[at]] = b_.add_parameter(block, kU32);
        passed[block].push_back(at);
      }
    }
    for (const BlockId block : order) {
      rewrite(block, held_at_calls(block, live));
      Terminator& exit = function_.blocks[block].terminator;
      for (Edge& edge : exit.edges) add_owners(edge.arguments, passed[edge.target]);
      if (exit.kind == Exit::Return) add_owners(exit.operands, signature_.results);
    }
    function_.results.resize(function_.results.size() + signature_.results.size(), kU32);
  }

 private:
  std::uint32_t node(ValueId value) const { return facts_.flow.node(id_, value); }
  bool is_own(ValueId value) const { return facts_.is_own[node(value)]; }
  ValueId owner(ValueId value) {
    return owners_[value] != kNo<ValueId> ? owners_[value] : b_.constant(kU32, 0);
  }
  void add_owners(Values& values, const std::vector<std::size_t>& positions) {
    for (const std::size_t at : positions) values.push_back(owner(values[at]));
  }
  bool allocates(const Instruction& each) const {
    return each.kind == Kind::Call && facts_.allocates[each.index];
  }

  IdVector<BlockId, std::set<ValueId>> live_on_entry(const std::vector<BlockId>& order) const {
    std::vector<std::uint32_t> homes(function_.values.size());
    std::vector<Digraph::Edge> reads;
    for (const BlockId id : order) {
      const Block& block = function_.blocks[id];
      const auto read = [&](ValueId value) {
        if (is_own(value)) reads.emplace_back(index_of(value), index_of(id));
      };
      for (const ValueId value : block.parameters) homes[index_of(value)] = index_of(id);
      for (const ValueId value : block.instructions) {
        homes[index_of(value)] = index_of(id);
        std::ranges::for_each(function_.operands(value), read);
      }
      for_each_use(block.terminator, read);
    }
    IdVector<BlockId, std::set<ValueId>> live(function_.blocks.size());
    for_each_live_range(block_graph(function_), homes, reads, [&](std::uint32_t value, auto nodes) {
      for (const std::uint32_t block : nodes)
        live[id_at<BlockId>(block)].insert(id_at<ValueId>(value));
      return true;
    });
    return live;
  }

  /// What is live at each call of the block that allocates, with its arguments. The last is first.
  std::vector<Values> held_at_calls(BlockId id,
                                    const IdVector<BlockId, std::set<ValueId>>& on_entry) const {
    const Block& block = function_.blocks[id];
    std::set<ValueId> live;
    const auto read = [&](ValueId value) {
      if (is_own(value)) live.insert(value);
    };
    for (const Edge& edge : block.terminator.edges)
      std::ranges::for_each(on_entry[edge.target], read);
    for_each_use(block.terminator, read);
    std::vector<Values> held;
    for (auto each = block.instructions.rbegin(); each != block.instructions.rend(); ++each) {
      live.erase(*each);
      std::ranges::for_each(function_.operands(*each), read);
      if (allocates(function_.values[*each])) held.emplace_back(live.begin(), live.end());
    }
    return held;
  }

  void rewrite(BlockId block, std::vector<Values> held) {
    const Values instructions = std::exchange(function_.blocks[block].instructions, {});
    b_.move_to(block);
    // Whatever the pool holds when the host calls is left over from the call before.
    if (block == kEntry && facts_.allocates[index_of(id_)])
      mark_ = signature_.is_export ? b_.constant(kU32, 0) : HeapCode(b_, runtime_).mark();
    for (const ValueId value : instructions) {
      if (allocates(function_.values[value])) {
        sweep_before(function_.values[value], block, held.back());
        held.pop_back();
      }
      function_.blocks[block].instructions.push_back(value);
      follow(value);
    }
  }

  void sweep_before(const Instruction& call, BlockId block, const Values& held) {
    // To make a block needs no sweep, and a long row of them would take quadratic code.
    const bool only_makes = call.index >= facts_.signatures.size();
    const bool repeats = cycles_.is_cyclic[cycles_.of_node[index_of(block)]];
    if (only_makes && !repeats && held.size() > kMostHeldInARow) return;
    std::set<ValueId> owners;
    for (const ValueId each : held) owners.insert(owner(each));
    HeapCode(b_, runtime_).sweep(mark_, {owners.begin(), owners.end()});
  }

  void follow(ValueId value) {
    const Instruction each = function_.values[value];
    const auto become = [&](ValueId same) {
      const ValueId zero = b_.constant(kU32, 0);
      function_.values[value] = scalar(Op::Add, kU32, same, zero);
    };
    if (each.is_scalar(kWithin)) {
      owners_[value] = owner(each.inputs[0]);
    } else if (each.is_scalar(kWithOwner)) {
      owners_[value] = each.inputs[1];
      become(each.inputs[0]);
    } else if (each.is_scalar(kOwnerOf)) {
      become(owner(each.inputs[0]));
    } else if (each.kind == Kind::Call && each.index < facts_.signatures.size()) {
      add_owners(function_.argument_lists[each.bits], facts_.signatures[each.index].parameters);
    } else if (each.kind == Kind::Result && facts_.has_owner[node(value)]) {
      const auto& callee = facts_.signatures[function_.values[each.inputs[0]].index];
      Instruction twin = each;
      twin.index = static_cast<std::uint32_t>(
          callee.result_count +
          (std::ranges::find(callee.results, each.index) - callee.results.begin()));
      owners_[value] = b_.append(twin);
    }
  }

  const Ownership& facts_;
  FunctionId id_;
  Function& function_;
  Builder b_;
  Runtime& runtime_;
  const Ownership::Signature& signature_;
  IdVector<ValueId, ValueId> owners_;
  Components cycles_ = strong_components(block_graph(function_));
  ValueId mark_{};
};

}  // namespace

void track_owners(Module& module, Runtime& runtime, FunctionId first_runtime) {
  const Ownership facts(module, first_runtime);
  for (std::uint32_t index = 0; index < index_of(first_runtime); ++index) {
    const auto id = id_at<FunctionId>(index);
    // The module gains functions meanwhile.
    Function function = std::move(module.functions[id]);
    OwnerTracking(facts, id, function, runtime).run();
    module.functions[id] = std::move(function);
  }
}

}  // namespace stagecraft::flow
