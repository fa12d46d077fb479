// Transactions whose cells are all known leave nothing in the residual. The cell heap is held as
// elements: the count first, then each cell's handle and value. The count and the handles have type
// Cell, which cannot be materialized, so paths that disagree on them send the cells to memory.
#include "specializer/widening/emit.h"
#include "specializer/widening/fold.h"

namespace stagecraft::widening {
namespace {

std::uint32_t handle_position(Bits index) { return 1 + 2 * static_cast<std::uint32_t>(index); }

Folded new_cell(const Step& step, Elements& cells) {
  const Bits count = cells.get(0).bits;
  if (count == step.attempt.job.allowances.known_cells)
    escape(step.attempt, kCellSite, kNone, "there are too many cells");
  const Partial handle =
      Partial::known(kCell, Bits{step.attempt.storage.cell_generation} << 32 | count);
  cells.set(0, Partial::known(kCell, count + 1));
  cells.set(handle_position(count), handle);
  cells.set(handle_position(count) + 1, step.operands[0]);
  return Folded::done(handle);
}

Folded access_cell(const Step& step, Elements& cells) {
  const Partial& operand = step.operands[0];
  if (operand.is_hole()) escape(step.attempt, kCellSite, kNone, "a cell is chosen at run time");
  const Bits count = cells.get(0).bits;
  if (step.instruction.op == Op::CellAt) {
    return operand.bits < count ? Folded::done(cells.get(handle_position(operand.bits)))
                                : Folded::raised(ErrorTag::Bounds);
  }
  const Bits index = operand.bits & UINT32_MAX;
  if (index >= count || !same(cells.get(handle_position(index)), operand)) {
    return Folded::raised(ErrorTag::StaleCell);
  }
  if (step.instruction.op == Op::CellRead)
    return Folded::done(cells.get(handle_position(index) + 1));
  cells.set(handle_position(index) + 1, step.operands[1]);
  return Folded::done();
}

}  // namespace

Elements no_cells(std::uint64_t room) {
  Elements cells(handle_position(room), Partial::unset());
  cells.set(0, Partial::known(kCell, 0));
  return cells;
}

Folded fold_cell_op(const Step& step) {
  if (step.path.heap->cells.empty()) return {};
  Heap& heap = unshare(step.path.heap);
  heap.may_have_holes |= !step.operands.empty() && step.operands.back().has_holes;
  std::vector<Elements>& cells = heap.cells;
  const Op op = step.instruction.op;
  switch (op) {
    case Op::TxnBegin: cells.push_back(cells.back()); return Folded::done();
    case Op::TxnCommit:
    case Op::TxnRollback:
      if (cells.size() == 1) escape(step.attempt, kCellSite, kNone, "a transaction ends twice");
      if (op == Op::TxnRollback) ++step.attempt.storage.cell_generation;
      cells.erase(cells.end() - (op == Op::TxnCommit ? 2 : 1));
      return Folded::done();
    case Op::CellCount: return Folded::done(Partial::known(kI64, cells.back().get(0).bits));
    case Op::CellNew: return new_cell(step, cells.back());
    case Op::CellRead:
    case Op::CellWrite:
    case Op::CellAt: return access_cell(step, cells.back());
    case STAGECRAFT_ANY(NON_CELL): break;
  }
  misrouted(op);
}

}  // namespace stagecraft::widening
