// Gives a loop a fast version without its range checks, behind one test that implies them all.
// Where that test fails, an unchanged copy of the loop takes over, so a check that only some paths
// reach still raises only on those paths.
#include <algorithm>

#include "optimizer/algebra.h"
#include "optimizer/editing.h"
#include "optimizer/passes.h"
#include "optimizer/regions.h"

namespace stagecraft::optimizer {
namespace {

constexpr std::size_t kMaxVersionedWeight = 600;
constexpr std::size_t kMaxVersioningGrowth = 20'000;
constexpr std::size_t kMaxGuards = 2;

struct Versioning {
  const Loop* loop;
  std::vector<RangeTest> guards{};
  std::vector<ValueId> covered{};
  bool tests_each_iteration = false;

  bool cover(ValueId check, const RangeTest& test) {
    const auto guard = std::find_if(guards.begin(), guards.end(), [&](const RangeTest& other) {
      return other.root == test.root;
    });
    if (guard != guards.end()) {
      const std::optional<Range> both = guard->allowed.exact_meet(test.allowed);
      if (!both) return false;
      guard->allowed = *both;
    } else {
      if (guards.size() == kMaxGuards) return false;
      guards.push_back(test);
    }
    covered.push_back(check);
    return true;
  }
};

std::optional<Versioning> plan_versioning(const Function& function, const Cfg& cfg, LoopId id,
                                          const IdVector<ValueId, BlockId>& homes) {
  const Loop& loop = cfg.loops()[id];
  Versioning plan{&loop};
  for (const BlockId block : cfg.blocks_of(loop)) {
    for (const ValueId value : function.blocks[block].instructions) {
      const Instruction& instruction = function.values[value];
      // Next to a call, a check costs nothing.
      if (instruction.is_call()) return std::nullopt;
      if (instruction.kind != Kind::Check) continue;
      const std::optional<RangeTest> test = as_range_test(function, instruction.inputs[0]);
      if (!test) continue;
      const bool is_carried =
          homes[test->root] == loop.header && function.values[test->root].kind == Kind::Parameter;
      if ((is_carried || !cfg.holds(loop, homes[test->root])) && plan.cover(value, *test)) {
        plan.tests_each_iteration |= is_carried;
      } else if (cfg.loop_of(block) != id) {
        return std::nullopt;  // The inner loop has more to gain.
      }
    }
  }
  const std::size_t cost = plan.tests_each_iteration ? plan.guards.size() : 0;
  if (plan.covered.size() <= cost) return std::nullopt;
  return plan;
}

void apply_versioning(Function& function, const Cfg& cfg, const Versioning& plan) {
  const Loop& loop = *plan.loop;
  const BlockId slow = Copier(function, function).copy(cfg.blocks_of(loop));
  for (const BlockId block : cfg.blocks_of(loop)) {
    std::erase_if(function.blocks[block].instructions, [&](ValueId value) {
      return std::count(plan.covered.begin(), plan.covered.end(), value) != 0;
    });
  }
  BlockId guarded = preheader_of(cfg, loop);
  std::vector<ValueId> arguments = edge_at(function, {guarded, 0}).arguments;
  if (plan.tests_each_iteration) {
    guarded = loop.header;
    arguments = function.blocks[guarded].parameters;
    split_block(function, guarded, 0);
  }
  Algebra builder(function);
  ValueId is_safe = builder.move_to(guarded).constant(kBool, 1);
  for (const RangeTest& guard : plan.guards) {
    is_safe = builder.binary(Op::And, is_safe, builder.test(guard));
  }
  function.blocks[guarded].terminator =
      branch_on(is_safe, edge_at(function, {guarded, 0}), {slow, arguments});
}

}  // namespace

bool version_loops(Function& function, const Context& context) {
  const Cfg& cfg = context.cfg_with_preheaders(function);
  const IdVector<ValueId, BlockId> homes = defining_blocks(function, cfg);
  IdVector<LoopId, bool> is_copied(cfg.loops().size());
  std::vector<Versioning> plans;
  Regions regions;
  std::size_t growth = 0;
  for (std::size_t i = cfg.loops().size(); i-- > 0 && growth < kMaxVersioningGrowth;) {
    const auto id = id_at<LoopId>(i);
    const Loop& loop = cfg.loops()[id];
    is_copied[id] = loop.parent != kNoLoop && is_copied[loop.parent];
    if (is_copied[id] || !weighs_at_most(function, cfg, loop, kMaxVersionedWeight)) continue;
    if (std::optional<Versioning> plan = plan_versioning(function, cfg, id, homes)) {
      plans.push_back(std::move(*plan));
      regions.push_back(cfg.blocks_of(loop));
      is_copied[id] = true;
      growth += weight_of(function, cfg.blocks_of(loop));
    }
  }
  close_regions(function, cfg, regions);
  // Closing renames what one loop takes from another, and so the roots of the guards.
  const IdVector<ValueId, BlockId> new_homes = defining_blocks(function, cfg);
  for (Versioning& plan : plans) {
    const LoopId id = cfg.loop_of(plan.loop->header);
    plan = plan_versioning(function, cfg, id, new_homes).value_or(Versioning{plan.loop});
  }
  for (const Versioning& plan : plans) apply_versioning(function, cfg, plan);
  return !plans.empty();
}

}  // namespace stagecraft::optimizer
