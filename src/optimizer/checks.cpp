// Widens each range check to cover those that are sure to follow it with the same error, so that
// one comparison guards p - 3, p and p + 9. The error then comes sooner, but nothing that anyone
// can see lies between the two places.
#include <algorithm>
#include <unordered_map>
#include <utility>

#include "optimizer/algebra.h"
#include "optimizer/editing.h"
#include "optimizer/passes.h"

namespace stagecraft::optimizer {
namespace {

constexpr std::size_t kMaxDemands = 8;

/// Every path from here raises `error` unless the test holds.
struct Demand {
  RangeTest test;
  std::uint32_t error;
  ValueId check = kNoValue;  ///< The check that demands it, if that is in the current block.
};

class CheckMerger {
 public:
  CheckMerger(Function& function, const Context& context)
      : function_(function),
        context_(context),
        cfg_(context.cfg(function)),
        at_start_(function.blocks.size()) {}

  bool run() {
    bool changed = false;
    for (auto block = cfg_.order().rbegin(); block != cfg_.order().rend(); ++block) {
      std::vector<Demand> demands = demands_at_end(*block);
      const std::vector<ValueId>& values = function_.blocks[*block].instructions;
      for (auto value = values.rbegin(); value != values.rend(); ++value)
        step_back(*value, demands);
      for (Demand& demand : demands) demand.check = kNoValue;
      at_start_[*block] = std::move(demands);
      if (rewrites_.empty()) continue;
      rewrite(*block);
      changed = true;
    }
    return changed;
  }

 private:
  static auto find_demand(std::vector<Demand>& demands, ValueId root) {
    return std::find_if(demands.begin(), demands.end(),
                        [&](const Demand& demand) { return demand.test.root == root; });
  }

  // An edge that leads back finds no demands yet, so none passes a loop that may not end.
  std::vector<Demand> demands_at_end(BlockId block) {
    const std::vector<Edge>& edges = function_.blocks[block].terminator.edges;
    if (edges.empty()) return {};
    std::vector<Demand> demands = at_start_[edges[0].target];
    for (const Edge& edge : edges) {
      std::vector<Demand>& others = at_start_[edge.target];
      std::vector<Demand> common;
      for (Demand demand : demands) {
        const auto other = find_demand(others, demand.test.root);
        if (other == others.end() || other->error != demand.error) continue;
        demand.test.allowed = demand.test.allowed.join(other->test.allowed);
        common.push_back(demand);
      }
      demands = std::move(common);
    }
    return demands;
  }

  void step_back(ValueId value, std::vector<Demand>& demands) {
    const Instruction& instruction = function_.values[value];
    if (instruction.kind != Kind::Check) {
      if (!demands.empty() && !context_.error_may_pass(function_, instruction)) demands.clear();
      return;
    }
    std::erase_if(demands, [&](const Demand& demand) { return demand.error != instruction.index; });
    std::optional<RangeTest> test = as_range_test(function_, instruction.inputs[0]);
    if (!test) return;
    if (const auto later = find_demand(demands, test->root); later != demands.end()) {
      if (const auto both = test->allowed.exact_meet(later->test.allowed)) {
        if (later->check != kNoValue) rewrites_[later->check] = std::nullopt;
        if (std::exchange(test->allowed, *both) != *both) rewrites_[value] = test;
      }
      demands.erase(later);
    }
    if (demands.size() == kMaxDemands) demands.erase(demands.begin());
    demands.push_back({*test, instruction.index, value});
  }

  void rewrite(BlockId block) {
    Algebra builder(function_);
    builder.move_to(block);
    for (const ValueId value : take_instructions(function_, block)) {
      if (const auto found = rewrites_.find(value); found != rewrites_.end()) {
        const std::optional<RangeTest> test = found->second;
        rewrites_.erase(found);
        if (!test) continue;
        const ValueId condition = builder.test(*test);
        function_.values[value].inputs[0] = condition;
      }
      function_.blocks[block].instructions.push_back(value);
    }
  }

  Function& function_;
  const Context& context_;
  const Cfg& cfg_;
  IdVector<BlockId, std::vector<Demand>> at_start_;
  /// The new test of a check in the current block, or nothing if the check goes.
  std::unordered_map<ValueId, std::optional<RangeTest>> rewrites_;
};

}  // namespace

bool merge_checks(Function& function, const Context& context) {
  return CheckMerger(function, context).run();
}

}  // namespace stagecraft::optimizer
