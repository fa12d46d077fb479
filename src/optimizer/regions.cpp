#include "optimizer/regions.h"

#include <algorithm>
#include <utility>

#include "optimizer/editing.h"

namespace stagecraft::optimizer {
namespace {

// A use outside a region lies below exactly one "gate": a block outside the region whose immediate
// dominator is inside. Only gates need new parameters, so no walk over a live range is needed.
class RegionCloser {
 public:
  RegionCloser(Function& function, const Cfg& cfg, const Regions& regions)
      : function_(function),
        cfg_(cfg),
        homes_(defining_blocks(function, cfg)),
        region_of_(function.blocks.size(), kOutside),
        gates_(regions.size()) {
    for (std::uint32_t region = 0; region < regions.size(); ++region) {
      for (const BlockId block : regions[region]) region_of_[block] = region;
    }
    for (const BlockId block : cfg.order()) {
      if (block == kEntry) continue;
      const std::uint32_t above = region_of_[cfg.dominator(block)];
      if (above != kOutside && above != region_of_[block]) gates_[above].push_back(block);
    }
  }

  void run() {
    for (const BlockId block : cfg_.order()) {
      for_each_use(function_, block, [&](ValueId& value) { value = route(value, block); });
    }
    for (std::size_t next = 0; next < crossings_.size(); ++next) {
      const Crossing crossing = crossings_[next];
      add_parameter(function_, crossing.gate, function_.values[crossing.value].type);
      for (const EdgeRef edge : cfg_.predecessors(crossing.gate)) {
        edge_at(function_, edge).arguments.push_back(route(crossing.value, edge.from));
      }
    }
  }

 private:
  static constexpr std::uint32_t kOutside = UINT32_MAX;

  struct Crossing {
    BlockId gate;
    ValueId value;
  };

  /// The name of `value` in `block`. A parameter gets its number here, and `run` adds them in the
  /// same order.
  ValueId route(ValueId value, BlockId block) {
    while (homes_[value] != kNoBlock) {
      const std::uint32_t region = region_of_[homes_[value]];
      if (region == kOutside || region == region_of_[block]) break;
      const BlockId gate = gate_above(region, block);
      const std::uint64_t key = std::uint64_t{index_of(gate)} << 32 | index_of(value);
      const auto [found, is_new] = parameters_.try_emplace(key);
      if (is_new) {
        found->second = homes_.add(gate);
        crossings_.push_back({gate, value});
      }
      value = found->second;
    }
    return value;
  }

  BlockId gate_above(std::uint32_t region, BlockId block) const {
    const std::vector<BlockId>& gates = gates_[region];
    return *std::prev(std::partition_point(gates.begin(), gates.end(), [&](BlockId gate) {
      return cfg_.position(gate) <= cfg_.position(block);
    }));
  }

  Function& function_;
  const Cfg& cfg_;
  IdVector<ValueId, BlockId> homes_;
  IdVector<BlockId, std::uint32_t> region_of_;
  std::vector<std::vector<BlockId>> gates_;
  std::unordered_map<std::uint64_t, ValueId> parameters_;
  std::vector<Crossing> crossings_;
};

}  // namespace

void close_regions(Function& function, const Cfg& cfg, const Regions& regions) {
  if (!regions.empty()) RegionCloser(function, cfg, regions).run();
}

BlockId duplicate_target(Function& function, EdgeRef edge) {
  const BlockId original = edge_at(function, edge).target;
  const BlockId copy = Copier(function, function).copy({&original, 1});
  for (Edge& onward : function.blocks[copy].terminator.edges) {
    if (onward.target == copy) onward.target = original;
  }
  return edge_at(function, edge).target = copy;
}

BlockId Copier::copy(std::span<const BlockId> blocks) {
  for (const BlockId block : blocks) blocks_[block] = target_.blocks.add({});
  for (const BlockId original : blocks) {
    Block block = source_.blocks[original];
    for (ValueId& value : block.parameters) value = copy_value(value);
    for (ValueId& value : block.instructions) value = copy_value(value);
    flow::for_each_use(block.terminator, [&](ValueId& value) { value = (*this)(value); });
    for (Edge& edge : block.terminator.edges) edge.target = (*this)(edge.target);
    target_.blocks[blocks_[original]] = std::move(block);
  }
  return blocks_[blocks.front()];
}

ValueId Copier::copy_value(ValueId original) {
  Instruction instruction = source_.values[original];
  if (instruction.is_call()) {
    std::vector<ValueId> arguments = source_.argument_lists[instruction.bits];
    for (ValueId& argument : arguments) argument = (*this)(argument);
    instruction.bits = target_.argument_lists.size();
    target_.argument_lists.push_back(std::move(arguments));
  } else {
    for (unsigned i = 0; i < instruction.count; ++i) {
      instruction.inputs[i] = (*this)(instruction.inputs[i]);
    }
  }
  const ValueId copy = target_.values.add(instruction);
  target_.set_origin(copy, source_.origin_of(original));
  return values_[original] = copy;
}

ValueId Copier::operator()(ValueId original) {
  const auto found = values_.find(original);
  if (found != values_.end()) return found->second;
  const bool is_foreign = &source_ != &target_ && source_.values[original].kind == Kind::Constant;
  return is_foreign ? values_[original] = target_.values.add(source_.values[original]) : original;
}

BlockId Copier::operator()(BlockId original) const {
  const auto found = blocks_.find(original);
  return found == blocks_.end() ? original : found->second;
}

}  // namespace stagecraft::optimizer
