// Builds one function in SSA form from structured control flow.
//
// A slot is a variable that can change. An edge is a path that has ended for now: its open block
// and the values of the slots there. A join collects edges, and landing on it makes a parameter for
// just those slots whose values differ. After a path ends the builder is dead, and emits nothing
// until the next landing.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "lang/module.h"

namespace stagecraft::lang {

inline constexpr std::size_t kMaxSlots = 4096;

struct Slot {
  Operand value{};
  std::optional<Span> moved_at{};
};

struct Edge {
  BlockId block{};
  std::vector<Slot> slots{};
  std::vector<Operand> values{};
  std::optional<Span> raised_at{};  ///< If it takes a new error to a handler.
};

struct Join {
  std::size_t slots = 0;   ///< How many outlive it.
  std::size_t scopes = 0;  ///< Likewise.
  std::vector<Edge> edges{};
};

struct LoopHeader {
  BlockId block{};
  std::vector<std::size_t> assigned{};
  std::vector<Slot> on_entry{};
};

/// A function before clean-up. Every scope has a mark, since only its end shows whether it needs
/// one.
struct Draft {
  Function function{};
  std::set<LocalId> needed_marks{};
  std::set<LocalId> pinned{};
  StorageUse storage{};
  FunctionId kept = kNo<FunctionId>;  ///< Its own number, if it is a `dynamic fn`.
};

class FunctionBuilder {
 public:
  FunctionBuilder(Module& module, const Name& name, TypeId result);
  Draft finish();

  bool is_dead() const { return current_ == kNo<BlockId>; }
  TypeId type_of(const Operand& operand) const {
    return stagecraft::type_of(module_.program, draft_.function, operand);
  }
  Operand add_parameter(TypeId type, Span span);
  /// Names a local that has no name yet. If it is a parameter, it may be pinned too.
  void label(const Operand& operand, const std::string& name, bool is_pinned = false);
  std::string name_of(const Operand& operand) const;
  /// A scalar that has a name gets a new local, so that explanations can show the copy.
  Operand unnamed(const Operand& operand, Span span);

  /// Inside a handler's reach, an instruction that can raise gets a Try.
  Operand emit(Instruction instruction, TypeId type, Span span);
  Operand emit(Op op, std::vector<Operand> operands, TypeId type, Span span,
               Mode mode = Mode::Wrapping) {
    return emit({.op = op, .mode = mode, .operands = std::move(operands)}, type, span);
  }

  std::size_t add_slot(const Operand& value, const Name& name, bool is_pinned);
  Slot& slot(std::size_t index) { return slots_[index]; }
  /// The slot now holds storage that may be younger than the slot.
  void note_escape(std::size_t slot);
  void note_allocation(StorageUse use);

  Join join() const { return {slots_.size(), scopes_.size()}; }
  /// Leaves scopes on the way: commits transactions, and releases arrays unless a value needs them.
  void jump(Join& to, std::vector<Operand> values, Span span);
  /// Ends the block with a terminator that has `count` targets, and gives an edge into each. The
  /// values of a Case's edge are the fields.
  std::vector<Edge> fork(Exit kind, std::vector<Operand> operands, std::size_t count, Span span);
  void branch(const Operand& condition, Join& yes, Join& no, Span span);
  /// Goes on along one edge, and gives its values.
  std::vector<Operand> resume(Edge edge);
  /// Goes on where the edges meet, and gives their values. Without edges it stays dead.
  std::vector<Operand> land(Join& join, Span span);
  void leave_function(Exit kind, std::uint32_t index, std::vector<Operand> operands, Span span);

  LoopHeader begin_loop(std::vector<std::size_t> assigned, Span span);
  void repeat(const LoopHeader& header, Span span);

  enum class ScopeKind : std::uint8_t { Block, Try, Transaction };
  /// Errors in a Try or Transaction scope go to a join of its own.
  void open_scope(ScopeKind kind, Span span);
  /// Only once every path has jumped out of the scope. After a Block the builder stays dead; after
  /// the others it lands on the errors, with their arrays released, and gives the error.
  Operand close_scope(Span span);
  bool has_handler() const { return !handlers_.empty(); }
  /// Whether the slot is still there when an error reaches the innermost handler.
  bool outlives_handler(std::size_t slot) const { return slot < handlers_.back().slots; }
  /// Calls `watcher` wherever an error of the program's own may leave the function.
  void watch_errors(std::function<void()> watcher) { watchers_.push_back(std::move(watcher)); }
  /// Where a caught error was raised, if no jump to its handler says so.
  std::optional<Span> sole_raise_of(const Operand& error) const {
    return sole_raise_ && sole_raise_->values[0] == error ? sole_raise_->raised_at : std::nullopt;
  }
  void throw_to_handler(const Operand& error, Span span);

 private:
  struct Declaration {
    Name name{};
    bool is_pinned = false;
    std::size_t scopes = 0;
  };

  struct Scope {
    ScopeKind kind = ScopeKind::Block;
    Operand mark{};
    bool holds_storage = false;    ///< It made arrays that no inner scope released.
    bool touches_storage = false;  ///< It, an inner scope or a callee made arrays.
    bool assigns_outward = false;  ///< An outer variable may hold its arrays.
    bool yields_outward = false;   ///< A value that left it may hold its arrays.
  };

  BlockId add_block(Span span);
  Operand add_block_parameter(BlockId block, TypeId type, Span span);
  Operand add_slot_parameter(BlockId block, std::size_t slot, const Operand& like);
  void terminate(BlockId block, Terminator terminator, Span span);
  Edge take_edge(std::size_t slots, std::vector<Operand> values, Span span);
  bool may_raise(const Instruction& instruction) const;
  void note_error() const;
  void leave_scopes(std::size_t kept, const std::vector<Operand>& values, Span span);

  Module& module_;
  Draft draft_;
  BlockId current_ = kEntryBlock;
  std::vector<Slot> slots_;
  std::vector<Declaration> declarations_;
  std::vector<Scope> scopes_;
  std::vector<Join> handlers_;
  std::optional<Edge> sole_raise_;
  std::set<LocalId> pinnable_;
  std::vector<std::function<void()>> watchers_;
};

}  // namespace stagecraft::lang
