// Jump threading, loop rotation and unrolling. Each gives an edge its own copy of a small block.
#include <algorithm>
#include <utility>

#include "optimizer/editing.h"
#include "optimizer/forms.h"
#include "optimizer/passes.h"
#include "optimizer/regions.h"

namespace stagecraft::optimizer {
namespace {

constexpr std::size_t kMaxThreadedInstructions = 6;
constexpr std::size_t kMaxThreadedParameters = 32;
constexpr std::size_t kMaxRotatedInstructions = 24;
constexpr std::size_t kMaxUnrolledLoops = 400;
constexpr std::size_t kMaxUnrolledInstructions = 10;
/// Engines unroll the result again. More copies here measured no faster.
constexpr int kUnrolledCopies = 2;

/// The value in `block` when it is entered along `edge`, if constant arguments settle it.
std::optional<Bits> value_after(const Function& function, const Block& block, const Edge& edge,
                                ValueId value) {
  const auto parameter = std::find(block.parameters.begin(), block.parameters.end(), value);
  if (parameter != block.parameters.end()) {
    return constant_of(function, edge.arguments[parameter - block.parameters.begin()]);
  }
  const Instruction& instruction = function.values[value];
  const bool is_here = std::count(block.instructions.begin(), block.instructions.end(), value) != 0;
  if (!is_here || instruction.kind != Kind::Scalar) return constant_of(function, value);
  const auto left = value_after(function, block, edge, instruction.inputs[0]);
  if (!left) return std::nullopt;
  const auto right =
      instruction.count == 1 ? left : value_after(function, block, edge, instruction.inputs[1]);
  if (!right) return std::nullopt;
  const TypeId type = function.values[instruction.inputs[0]].type;
  return apply_scalar(instruction.op, Mode::Wrapping, type, instruction.type, *left, *right).bits;
}

bool can_thread(const Function& function, const Cfg& cfg, BlockId id) {
  const Block& block = function.blocks[id];
  const Exit exit = block.terminator.kind;
  // Threading through a loop header would give the loop a second entry.
  return (exit == Exit::Branch || exit == Exit::Switch) && !cfg.starts_cycle(id) &&
         !block.parameters.empty() && block.parameters.size() <= kMaxThreadedParameters &&
         block.instructions.size() <= kMaxThreadedInstructions;
}

bool is_top_tested(const Function& function, const Cfg& cfg, const Loop& loop) {
  const auto can_exit = [&](BlockId block) {
    const std::vector<Edge>& edges = function.blocks[block].terminator.edges;
    return std::any_of(edges.begin(), edges.end(),
                       [&](const Edge& edge) { return !cfg.holds(loop, edge.target); });
  };
  const auto predecessors = cfg.predecessors(loop.header);
  return can_exit(loop.header) &&
         std::none_of(predecessors.begin(), predecessors.end(), [&](EdgeRef edge) {
           return cfg.holds(loop, edge.from) && can_exit(edge.from);
         });
}

/// Whether the loop of this one block does little but move a pointer that it must check.
bool is_short_scan(const Function& function, BlockId id) {
  const Block& block = function.blocks[id];
  const Terminator& branch = block.terminator;
  if (branch.kind != Exit::Branch || branch.edges[0].target == branch.edges[1].target ||
      block.instructions.size() > kMaxUnrolledInstructions) {
    return false;
  }
  bool checks_pointer = false;
  for (const ValueId value : block.instructions) {
    const Instruction& instruction = function.values[value];
    if (instruction.is_call()) return false;
    if (instruction.kind != Kind::Check) continue;
    const std::optional<RangeTest> test = as_range_test(function, instruction.inputs[0]);
    checks_pointer |=
        test && std::count(block.parameters.begin(), block.parameters.end(), test->root) != 0;
  }
  return checks_pointer;
}

}  // namespace

bool thread_jumps(Function& function, const Context& context) {
  const Cfg& cfg = context.cfg(function);
  Regions threaded;
  std::vector<std::pair<EdgeRef, std::size_t>> shortcuts;
  for (const BlockId& id : cfg.order()) {
    if (!can_thread(function, cfg, id)) continue;
    const Block& block = function.blocks[id];
    const std::size_t before = shortcuts.size();
    for (const EdgeRef edge : cfg.predecessors(id)) {
      const ValueId operand = block.terminator.operands[0];
      if (const auto bits = value_after(function, block, edge_at(function, edge), operand)) {
        shortcuts.emplace_back(edge, edge_taken(block.terminator, *bits));
      }
    }
    if (shortcuts.size() != before) threaded.emplace_back(&id, 1);
  }
  close_regions(function, cfg, threaded);
  for (const auto& [edge, taken] : shortcuts) {
    // Only the edge that is taken is copied, since a Switch may have thousands.
    const BlockId original = edge_at(function, edge).target;
    Terminator& terminator = function.blocks[original].terminator;
    Terminator whole = std::exchange(terminator, jump_along(terminator.edges[taken]));
    duplicate_target(function, edge);
    function.blocks[original].terminator = std::move(whole);
  }
  return !shortcuts.empty();
}

bool unroll_loops(Function& function, const Context& context) {
  const Cfg& cfg = context.cfg(function);
  Regions bodies;
  for (const Loop& loop : cfg.loops()) {
    if (loop.blocks == 1 && bodies.size() < kMaxUnrolledLoops &&
        is_short_scan(function, loop.header)) {
      bodies.emplace_back(&loop.header, 1);
    }
  }
  close_regions(function, cfg, bodies);
  for (const auto& body : bodies) {
    const BlockId header = body[0];
    const std::uint32_t back = edge_at(function, {header, 0}).target == header ? 0 : 1;
    BlockId next = header;
    for (int copies = 1; copies < kUnrolledCopies; ++copies) {
      const BlockId copy = Copier(function, function).copy(body);
      edge_at(function, {copy, back}).target = std::exchange(next, copy);
    }
    edge_at(function, {header, back}).target = next;
  }
  return !bodies.empty();
}

bool rotate_loops(Function& function, const Context& context) {
  const Cfg& cfg = context.cfg_with_preheaders(function);
  Regions headers;
  for (const Loop& loop : cfg.loops()) {
    const Block& header = function.blocks[loop.header];
    if (header.terminator.kind == Exit::Branch &&
        header.instructions.size() <= kMaxRotatedInstructions &&
        is_top_tested(function, cfg, loop)) {
      headers.emplace_back(&loop.header, 1);
    }
  }
  close_regions(function, cfg, headers);
  for (const auto& header : headers) duplicate_target(function, {cfg.dominator(header[0]), 0});
  return !headers.empty();
}

}  // namespace stagecraft::optimizer
