#pragma once

#include <cstdint>
#include <vector>

#include "core/diagnostic.h"
#include "core/value.h"

namespace stagecraft {

/// The evaluator's transactional cells, with an undo journal.
class CellHeap {
 public:
  std::size_t count() const { return cells_.size(); }
  std::size_t footprint() const { return cells_.size() + journal_.size() + savepoints_.size(); }

  Bits handle_at(std::size_t index) const { return Bits{cells_[index].generation} << 32 | index; }
  bool is_live(Bits handle) const {
    return slot(handle) < count() && handle_at(slot(handle)) == handle;
  }
  Bits read(Bits handle) const { return cells_[slot(handle)].value; }

  Bits allocate(Bits value) {
    cells_.push_back({value, generation_});
    return handle_at(count() - 1);
  }

  void write(Bits handle, Bits value) {
    if (!savepoints_.empty()) journal_.push_back({slot(handle), read(handle)});
    cells_[slot(handle)].value = value;
  }

  void begin() { savepoints_.push_back({count(), journal_.size()}); }

  void commit() {
    close();
    if (savepoints_.empty()) journal_.clear();
  }

  void roll_back() {
    const Savepoint start = close();
    for (; journal_.size() > start.journal; journal_.pop_back()) {
      cells_[journal_.back().slot].value = journal_.back().old_value;
    }
    cells_.resize(start.cells);
    ++generation_;
  }

 private:
  struct Cell {
    Bits value;
    std::uint32_t generation;
  };
  struct Undo {
    std::uint32_t slot;
    Bits old_value;
  };
  struct Savepoint {
    std::size_t cells;
    std::size_t journal;
  };

  static std::uint32_t slot(Bits handle) { return static_cast<std::uint32_t>(handle); }

  Savepoint close() {
    if (savepoints_.empty()) refuse("InvalidTransaction", "a transaction ends that never began");
    const Savepoint innermost = savepoints_.back();
    savepoints_.pop_back();
    return innermost;
  }

  std::vector<Cell> cells_;
  std::vector<Undo> journal_;
  std::vector<Savepoint> savepoints_;
  std::uint32_t generation_ = 0;
};

}  // namespace stagecraft
