#include "residual/cliffs.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/analysis.h"
#include "core/warnings.h"

namespace stagecraft {
namespace {

/// Fewer copies than this cost little, however small the guest.
constexpr std::uint64_t kManyCopies = 4096;
/// A helper that each guest instruction calls a few times is still linear.
constexpr std::uint64_t kCopiesForEachElement = 8;
constexpr std::uint64_t kLargeRegion = 1000;
/// With more instructions than this for each way in, a region's entries cost little.
constexpr std::uint64_t kShortRun = 12;

/// The elements of its arrays and the nodes of its trees. A shared part counts once.
std::uint64_t count_elements(const std::vector<std::optional<Value>>& slots) {
  std::vector<Value> pending;
  for (const std::optional<Value>& slot : slots) pending.push_back(slot.value_or(Value{}));
  std::set<const Value*> seen;
  std::uint64_t count = 0;
  while (!pending.empty()) {
    const Value value = std::move(pending.back());
    pending.pop_back();
    const std::span<const Value> parts = value.fields();
    if (!parts.empty() && !seen.insert(parts.data()).second) continue;
    count += parts.empty() ? value.length() : 1;
    pending.insert(pending.end(), parts.begin(), parts.end());
  }
  return count;
}

/// Of one place in the source.
struct Copies {
  std::uint64_t count = 0;
  std::uint64_t cases = 0;  ///< Of all copies together, if it is a Switch.
};

void warn_of_multiplied_code(const Program& residual, std::uint64_t elements) {
  IdVector<OriginId, Copies> copies(residual.debug.origins.size());
  for (const Function& function : residual.functions) {
    for (const Block& block : function.blocks) {
      for (const Instruction& each : block.instructions) ++copies[each.origin].count;
      if (block.terminator.kind != Exit::Switch) continue;
      ++copies[block.terminator.origin].count;
      copies[block.terminator.origin].cases += block.terminator.targets.size();
    }
  }
  copies[OriginId{}] = {};
  const std::uint64_t many = std::max(kManyCopies, kCopiesForEachElement * elements);
  const auto place = [&](auto found) {
    return residual.debug.place(id_at<OriginId>(found - copies.begin()));
  };
  // A wide branch copies what follows it, so it is the cause wherever both are many.
  if (const auto branch = std::ranges::max_element(copies, {}, &Copies::cases);
      branch->cases >= many) {
    return warn(
        "CodeMultiplies",
        fmt::format("this makes {} cases in {} cop{}, for static values of {} elements",
                    branch->cases, branch->count, branch->count == 1 ? "y" : "ies", elements),
        place(branch),
        "use policy r1-s6; split a jump's target in one place that all guest instructions share, "
        "and "
        "a call's in its argument, as in `dynamic run(split(f, 0..n))`");
  }
  const auto most = std::ranges::max_element(copies, {}, &Copies::count);
  if (most->count < many) return;
  warn("CodeMultiplies",
       fmt::format("this is compiled {} times, for static values of {} elements", most->count,
                   elements),
       place(most),
       "pin fewer values, forget one with `dynamic(x)`, or keep a call with `dynamic f(x)`");
}

/// The blocks on cycles that have more than one way in, if those ways are close together. Without
/// the edges that go back to a dominator, only such cycles are left.
std::uint64_t count_irreducible_blocks(const Function& function) {
  const Digraph graph = block_graph(function);
  const DominatorTree dominators(graph);
  std::vector<Digraph::Edge> edges;
  for (const std::uint32_t from : dominators.preorder()) {
    for (const std::uint32_t to : graph.successors(from)) {
      if (!dominators.dominates(to, from)) edges.emplace_back(from, to);
    }
  }
  const Components cycles = strong_components(Digraph(graph.size(), edges));
  std::set<std::uint32_t> entries;
  for (const auto& [from, to] : edges) {
    const std::uint32_t cycle = cycles.of_node[to];
    if (cycles.is_cyclic[cycle] && cycles.of_node[from] != cycle) entries.insert(to);
  }
  std::uint64_t blocks = 0;
  std::uint64_t instructions = 0;
  for (const BlockId id : function.blocks.ids()) {
    if (!cycles.is_cyclic[cycles.of_node[index_of(id)]]) continue;
    ++blocks;
    instructions += function.blocks[id].instructions.size();
  }
  return instructions <= kShortRun * entries.size() ? blocks : 0;
}

void warn_of_irreducible_region(const Program& residual) {
  for (const Function& function : residual.functions) {
    if (function.blocks.size() < kLargeRegion) continue;
    const std::uint64_t blocks = count_irreducible_blocks(function);
    if (blocks < kLargeRegion) continue;
    const Terminator& widest =
        std::ranges::max_element(function.blocks, {}, [](const Block& block) {
          return block.terminator.targets.size();
        })->terminator;
    return warn(
        "IrreducibleRegion",
        fmt::format(
            "this leaves {} blocks in loops with several entries, which engines optimize poorly",
            blocks),
        residual.debug.place(widest.kind == Exit::Switch ? widest.origin : function.origin),
        "jump only to the targets that can occur, as in `split(x, targets) else { ... }`, and run "
        "a guest's call as `dynamic f(x)`");
  }
}

}  // namespace

void warn_of_cliffs(const Program& residual, const std::vector<std::optional<Value>>& slots) {
  warn_of_multiplied_code(residual, count_elements(slots));
  warn_of_irreducible_region(residual);
}

}  // namespace stagecraft
