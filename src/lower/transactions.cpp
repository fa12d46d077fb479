// Cells and the undo journal are two tables of 16-byte rows, which move up the arena as they grow.
// A handle is a generation and a row number. Savepoints are rows of the journal, linked inside out.
#include "lower/runtime.h"

namespace stagecraft::flow {
namespace {

constexpr std::uint32_t kRowBytes = 16;
constexpr Bits kFirstCapacity = 64 * kRowBytes;

// A cell: its value, its generation, and where in the journal its last undo row ended.
constexpr std::uint32_t kCellValue = 0, kCellGeneration = 8, kCellLogged = 12;
// An undo row: the old value and the cell's position. A savepoint row has kNoCell there, and holds
// the savepoint outside it and the size of the cell table.
constexpr std::uint32_t kOldValue = 0, kUndoCell = 8;
constexpr std::uint32_t kOuterSavepoint = 0, kSavedSize = 4;
constexpr Bits kNoCell = UINT32_MAX;

/// Where the innermost savepoint's row ends, or 0 outside all transactions.
constexpr std::string_view kSavepoint = "savepoint";
constexpr std::string_view kGeneration = "generation";

/// The variables of a table. Sizes and positions are in bytes.
struct Table {
  std::string_view base;
  std::string_view size;
  std::string_view capacity;
};

constexpr Table kCells{"cells", "cells_size", "cells_capacity"};
constexpr Table kJournal{"journal", "journal_size", "journal_capacity"};

class CellCode {
 public:
  CellCode(Builder& builder, Runtime& runtime) : b_(builder), runtime_(runtime) {}

  Values lower(Op op, const Values& operands) {
    switch (op) {
      case Op::TxnBegin: return outlined("begin", {}, {}, &CellCode::begin);
      case Op::TxnCommit: return outlined("commit", {}, {}, &CellCode::commit);
      case Op::TxnRollback: return outlined("rollback", {}, {}, &CellCode::roll_back);
      case Op::CellNew: return outlined("cell_new", operands, {kU64}, &CellCode::add_cell);
      case Op::CellRead: return {b_.load(kI64, at(kCells, locate(operands[0]), kCellValue))};
      case Op::CellWrite:
        return outlined("cell_write", {locate(operands[0]), operands[1]}, {}, &CellCode::write);
      case Op::CellAt: return {handle_at(operands[0])};
      case Op::CellCount: return {b_.cast(kI64, cell_count())};
      case STAGECRAFT_ANY(NON_CELL): break;
    }
    misrouted(op);
  }

 private:
  using Routine = Values (CellCode::*)(const Values&);

  /// None of these raises an error that a handler can catch, so none needs a Try.
  Values outlined(const std::string& name, const Values& arguments,
                  const std::vector<TypeId>& results, Routine routine) {
    return runtime_.call(b_, name, arguments, results, [&](Builder& body, const Values& taken) {
      CellCode code(body, runtime_);
      body.give_back((code.*routine)(taken));
    });
  }

  ValueId get(std::string_view variable) { return runtime_.get(b_, variable); }
  void set(std::string_view variable, ValueId value) { runtime_.set(b_, variable, value); }
  ValueId row_before(ValueId end) { return b_.binary(Op::Sub, end, kRowBytes); }
  ValueId cell_count() { return b_.binary(Op::Div, get(kCells.size), kRowBytes); }

  Address at(const Table& table, ValueId position, std::uint32_t field) {
    return {get(table.base), position, field, kCellClass};
  }

  /// Gives the position of the new row.
  ValueId add_row(const Table& table) {
    const ValueId size = get(table.size);
    b_.when(b_.binary(Op::Eq, size, get(table.capacity)), [&] {
      const ValueId doubled = b_.binary(Op::Mul, b_.cast(kU64, size), 2);
      const ValueId capacity = b_.binary(Op::Max, doubled, kFirstCapacity);
      const ValueId base = runtime_.allocate(b_, capacity);
      runtime_.keep_arena(b_);
      b_.bulk(Kind::Copy, base, get(table.base), size, kCellClass);
      set(table.base, base);
      set(table.capacity, b_.cast(kU32, capacity));
    });
    set(table.size, b_.binary(Op::Add, size, kRowBytes));
    return size;
  }

  ValueId make_handle(ValueId generation, ValueId position) {
    const ValueId high = b_.binary(Op::Shl, b_.cast(kU64, generation), 32);
    return b_.binary(Op::Or, high, b_.cast(kU64, b_.binary(Op::Div, position, kRowBytes)));
  }

  ValueId locate(ValueId handle) {
    const ValueId row = b_.cast(kU32, handle);
    b_.require(b_.binary(Op::Lt, row, cell_count()), ErrorTag::StaleCell);
    const ValueId position = b_.binary(Op::Mul, row, kRowBytes);
    const ValueId generation = b_.load(kU32, at(kCells, position, kCellGeneration));
    const ValueId expected = b_.cast(kU32, b_.binary(Op::Shr, handle, 32));
    b_.require(b_.binary(Op::Eq, generation, expected), ErrorTag::StaleCell);
    return position;
  }

  ValueId handle_at(ValueId index) {
    const ValueId count = b_.cast(kU64, cell_count());
    b_.require(b_.binary(Op::Lt, b_.cast(kU64, index), count), ErrorTag::Bounds);
    const ValueId position = b_.binary(Op::Mul, b_.cast(kU32, index), kRowBytes);
    return make_handle(b_.load(kU32, at(kCells, position, kCellGeneration)), position);
  }

  Values add_cell(const Values& value) {
    const ValueId position = add_row(kCells);
    const ValueId generation = get(kGeneration);
    b_.store(at(kCells, position, kCellValue), value[0]);
    b_.store(at(kCells, position, kCellGeneration), generation);
    store_constant(kCells, position, kCellLogged, 0);
    return {make_handle(generation, position)};
  }

  void store_constant(const Table& table, ValueId position, std::uint32_t field, Bits bits) {
    const ValueId value = b_.constant(kU32, bits);
    b_.store(at(table, position, field), value);
  }

  Values write(const Values& operands) {
    const ValueId cell = operands[0];
    const ValueId savepoint = get(kSavepoint);
    const BlockId store = b_.add_block();
    skip_if(b_.binary(Op::Eq, savepoint, 0), store);
    skip_if_logged(cell, savepoint, store);
    const ValueId row = add_row(kJournal);
    const ValueId old_value = b_.load(kI64, at(kCells, cell, kCellValue));
    b_.store(at(kJournal, row, kOldValue), old_value);
    b_.store(at(kJournal, row, kUndoCell), cell);
    const ValueId row_end = get(kJournal.size);
    b_.store(at(kCells, cell, kCellLogged), row_end);
    b_.jump({store});
    b_.move_to(store);
    b_.store(at(kCells, cell, kCellValue), operands[1]);
    return {};
  }

  void skip_if(ValueId condition, BlockId target) {
    const BlockId otherwise = b_.add_block();
    b_.branch(condition, {target}, {otherwise});
    b_.move_to(otherwise);
  }

  /// One undo row for each cell and savepoint is enough. The cell's note of its row may be out of
  /// date, so it counts only if that row still exists and names the cell.
  void skip_if_logged(ValueId cell, ValueId savepoint, BlockId target) {
    const ValueId logged = b_.load(kU32, at(kCells, cell, kCellLogged));
    const ValueId is_recent = b_.binary(Op::Gt, logged, savepoint);
    const ValueId exists = b_.binary(Op::Le, logged, get(kJournal.size));
    b_.when(b_.binary(Op::And, is_recent, exists), [&] {
      const ValueId named = b_.load(kU32, at(kJournal, row_before(logged), kUndoCell));
      skip_if(b_.binary(Op::Eq, named, cell), target);
    });
  }

  Values begin(const Values& /*none*/) {
    const ValueId row = add_row(kJournal);
    const ValueId outer = get(kSavepoint);
    const ValueId size = get(kCells.size);
    b_.store(at(kJournal, row, kOuterSavepoint), outer);
    b_.store(at(kJournal, row, kSavedSize), size);
    store_constant(kJournal, row, kUndoCell, kNoCell);
    set(kSavepoint, get(kJournal.size));
    return {};
  }

  /// Leaves the innermost transaction and gives the position of its savepoint's row.
  ValueId close() {
    const ValueId savepoint = get(kSavepoint);
    // The verifier does not pair Begin with its end, and the row must not be read from nowhere.
    const BlockId unpaired = b_.add_block();
    skip_if(b_.binary(Op::Eq, savepoint, 0), unpaired);
    const ValueId row = row_before(savepoint);
    set(kSavepoint, b_.load(kU32, at(kJournal, row, kOuterSavepoint)));
    return row;
  }

  /// Undo rows stay for the transaction outside, which may yet roll back.
  Values commit(const Values& /*none*/) {
    const ValueId row = close();
    const ValueId is_outermost = b_.binary(Op::Eq, row, 0);
    const ValueId is_last = b_.binary(Op::Eq, row, row_before(get(kJournal.size)));
    b_.when(b_.binary(Op::Or, is_outermost, is_last), [&] { set(kJournal.size, row); });
    return {};
  }

  Values roll_back(const Values& /*none*/) {
    const ValueId savepoint_row = close();
    const ValueId end = get(kJournal.size);
    b_.for_each_step(b_.binary(Op::Sub, end, savepoint_row), kRowBytes, [&](ValueId undone) {
      const ValueId row = row_before(b_.binary(Op::Sub, end, undone));
      const ValueId cell = b_.load(kU32, at(kJournal, row, kUndoCell));
      b_.when(b_.binary(Op::Ne, cell, kNoCell), [&] {
        const ValueId old_value = b_.load(kI64, at(kJournal, row, kOldValue));
        b_.store(at(kCells, cell, kCellValue), old_value);
      });
    });
    set(kCells.size, b_.load(kU32, at(kJournal, savepoint_row, kSavedSize)));
    set(kJournal.size, savepoint_row);
    set(kGeneration, b_.binary(Op::Add, get(kGeneration), 1));
    return {};
  }

  Builder& b_;
  Runtime& runtime_;
};

}  // namespace

Values lower_cell_op(Builder& builder, Runtime& runtime, Op op, const Values& operands) {
  return CellCode(builder, runtime).lower(op, operands);
}

}  // namespace stagecraft::flow
