// The run-time support that a module carries, written in the flow graph like everything else.
//
// Memory holds, from low to high: constants, the state, arrays at fixed addresses, what the host
// took with `alloc`, and the arena, which starts afresh above that at each call of an entry.
// A heap, if there is one, takes the place of the last two.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/abi.h"
#include "core/program.h"
#include "flow/builder.h"
#include "lower/heap.h"
#include "lower/lower.h"

namespace stagecraft::flow {

inline constexpr std::uint32_t kPageBytes = 65'536;
/// The alias class of the transactional heap, and that of arrays until theirs are assigned.
inline constexpr std::uint32_t kCellClass = 1, kUnassignedClass = 2;

/// Adds functions and globals to a module as they are first asked for.
class Runtime {
 public:
  /// The functions of the program must have their places in `module` already.
  Runtime(Module& module, bool has_cells, const Target& target);

  const Target& target() const { return target_; }
  /// For debugging: an error from here on has this origin.
  void set_site(Builder& builder, OriginId origin);

  /// The address of constant bytes. All constants come before the first fixed array.
  std::uint32_t place_constant(const Bytes& bytes);
  /// After the constants. Gives the address of each variable.
  std::vector<std::uint32_t> place_state(const Program& program, const abi::PlaceArray& inner);
  /// A block of the heap that an element of the state holds from the start.
  std::uint32_t place_block(const Bytes& elements, const BlockKind& kind);
  /// The address of an array that is made at most once in a run, if there is room for it.
  std::optional<std::uint32_t> place_array(Bits bytes);

  /// Comes after the constants.
  void start_heap();
  Heap* heap() { return heap_ ? &*heap_ : nullptr; }
  /// The address of the heap's first block.
  ValueId heap_base(Builder& builder);
  /// Makes memory exist for a U64 count of bytes from `start`, and gives their aligned end.
  ValueId reach(Builder& builder, ValueId start, ValueId bytes);

  /// Takes the U64 count of bytes from the arena and gives their address. With a heap they last
  /// until the next call from the host.
  ValueId allocate(Builder& builder, ValueId bytes);
  ValueId mark(Builder& builder);
  void release(Builder& builder, ValueId mark);
  /// Keeps all that is in the arena now until `main` ends, whatever is released.
  void keep_arena(Builder& builder);
  void require_memory() { module_.has_memory = true; }
  /// The size of memory, as a U64.
  ValueId memory_bytes(Builder& builder);

  /// U32 variables, which are zero at each call of `main`.
  ValueId get(Builder& builder, std::string_view variable);
  void set(Builder& builder, std::string_view variable, ValueId value);

  using Body = std::function<void(Builder&, const Values& parameters)>;
  /// Calls the support function of that name, which `body` builds the first time.
  Values call(Builder& builder, const std::string& name, Values arguments,
              const std::vector<TypeId>& results, const Body& body);

  /// Once all else is lowered: adds what an entry does first.
  void start_call(Builder& entry);
  /// Exports `alloc` and `reset`.
  void finish();

 private:
  std::uint32_t global(std::string_view name);
  FunctionId define(const std::string& name, const std::vector<TypeId>& parameters,
                    const std::vector<TypeId>& results, const Body& body);
  ValueId bump(Builder& builder, std::string_view top, ValueId bytes);

  Module& module_;
  bool has_cells_;
  Target target_;
  std::optional<Heap> heap_;
  std::map<std::string, FunctionId> functions_;
};

/// One of Core's operations on transactions and cells. Gives its result, if it has one.
Values lower_cell_op(Builder& builder, Runtime& runtime, Op op, const Values& operands);

/// Replaces kUnassignedClass in a freshly lowered module, and fills in Module::hidden_classes.
/// Functions from `first_runtime` on are run-time support, whose results are fresh storage.
void assign_alias_classes(const Program& program, Module& module, FunctionId first_runtime);

}  // namespace stagecraft::flow
