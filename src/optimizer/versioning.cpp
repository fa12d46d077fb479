// Gives a loop a fast version without the tests that its windows settle, behind one test of the
// windows. Where that fails, an unchanged copy of the loop takes over, so a check that only some
// paths reach still raises only on those paths.
#include "optimizer/editing.h"
#include "optimizer/passes.h"
#include "optimizer/windows.h"

namespace stagecraft::optimizer {
namespace {

constexpr std::size_t kMaxVersionedWeight = 1'500;

/// If an exit is settled too, the spare copy makes the last trip. That should be a short one.
Windows windows_for(const LoopView& view) {
  return {view, view.loop.height == 1 ? Windows::Exits::OnCheckedValues : Windows::Exits::None};
}

bool is_worth_versioning(const LoopView& view) {
  // Next to a call, a check costs nothing.
  if (view.is_cold() || !weighs_at_most(view.function, view.cfg, view.loop, kMaxVersionedWeight) ||
      view.has_call()) {
    return false;
  }
  const Windows windows = windows_for(view);
  return !windows.leaves_inner_test() &&
         windows.saved_tests() > (windows.moving() == 0 ? 0 : windows.size());
}

void make_versions(const LoopView& view) {
  const Windows windows = windows_for(view);
  Function& function = view.function;
  Algebra builder(function);
  const std::vector<ValueId> sizes = windows.make_sizes(builder.in(view.preheader()));
  const BlockId spare = copy_as_cold(function, view.cfg.blocks_of(view.loop));
  Copier itself(function, function);
  windows.remove_tests(itself);
  BlockId guarded = view.preheader();
  std::vector<ValueId> arguments = view.entry().arguments;
  if (windows.moving() != 0) {
    guarded = view.loop.header;
    arguments = view.carried();
    split_block(function, guarded, 0);
  }
  const ValueId is_inside = windows.are_inside(builder.in(guarded), arguments, sizes);
  builder.branch(is_inside, edge_at(function, {guarded, 0}), {spare, arguments});
}

}  // namespace

bool version_loops(Function& function, const Context& context) {
  return rewrite_outermost(function, context.cfg_with_preheaders(function), kMaxGrowth,
                           is_worth_versioning, make_versions);
}

}  // namespace stagecraft::optimizer
