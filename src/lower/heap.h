// The heap of a program that replaces arrays or keeps them in others. It needs no work on an
// access, none when an error unwinds, and no search of memory.
//
// A block counts the elements that hold it. Variables are not counted. Instead, a new block goes
// on a stack, the pool, and so does one that loses its last element. Before a function allocates,
// or calls one that may, it sweeps: it pools what its live variables hold, and frees the other
// blocks that have been pooled since it began. Types are not recursive, so blocks form no cycle.
//
// The owner of an array is the address of its block, or 0 if it has none. A slice has that of its
// whole.
#pragma once

#include <string_view>
#include <vector>

#include "flow/builder.h"

namespace stagecraft::flow {

class Runtime;

/// The alias class of the heap's own words, and that of stored arrays with such elements.
inline constexpr std::uint32_t kHeapClass = 1 << 20;
constexpr std::uint32_t stored_class(TypeId element) { return kHeapClass + 1 + index_of(element); }

/// Scalars that stand in freshly lowered code until `track_owners` and the alias classes have read
/// them: (address, owner) gives the address, (address) its owner, and (address, bytes) their sum.
inline constexpr Op kWithOwner = Op::ArrayOwn, kOwnerOf = Op::ArrayOpen, kWithin = Op::ArraySlice;

/// Where the elements of a block hold the addresses of others.
struct BlockKind {
  std::uint32_t alias = 0;
  std::uint32_t stride = 0;
  std::vector<std::uint32_t> offsets{};

  bool operator==(const BlockKind&) const = default;
};

struct Heap {
  static constexpr std::uint32_t kVariableBytes = 512, kHeaderBytes = 16;

  std::uint32_t variables = 0;  ///< Their address. They last from call to call.
  std::vector<BlockKind> kinds{BlockKind{}};

  static Bytes first_variables();
  /// As a header has it.
  std::uint32_t number_of(const BlockKind& kind);
  /// With its header. One element holds it, and its space is never used again.
  Bytes first_block(const Bytes& elements, const BlockKind& kind);
};

class HeapCode {
 public:
  /// Blocks that no sweep frees: those of `alloc`, and those that last until the next call.
  enum class List : std::uint8_t { Allocated, Run };

  HeapCode(Builder& builder, Runtime& runtime);

  /// A pooled block for the U64 count of bytes. Its elements must be set before the next sweep.
  ValueId make(ValueId bytes, const BlockKind& kind);
  ValueId make_listed(List list, ValueId bytes);
  void free_all(List list);

  /// An array of the state, at a fixed address, whose elements hold blocks.
  ValueId fixed_container(ValueId address);
  /// The array at `address`, which was read from an element of the array at `container`.
  ValueId inner(ValueId container, ValueId address);
  /// Counts the U32 number of elements that are about to hold the array, and gives what they store.
  ValueId enter(ValueId address, ValueId length, ValueId elements);
  /// The same for one element, which held `before`.
  ValueId replace(ValueId before, ValueId address, ValueId length);

  /// The top of the pool.
  ValueId mark();
  /// Only once all kinds are known.
  void sweep(ValueId mark, Values owners);

 private:
  Address variable(std::uint32_t offset);
  Address field(ValueId block, std::uint32_t offset);
  ValueId read(const Address& address) { return b_.load(kU32, address); }
  void write(const Address& address, Bits bits) { b_.store(address, b_.constant(kU32, bits)); }
  void unless_zero(ValueId value, const std::function<void()>& body);
  void repeat_while(const std::function<ValueId()>& condition, const std::function<void()>& body);
  template <class Body>
  Values outlined(const std::string& name, Values arguments, std::size_t results, const Body& body);

  ValueId take(ValueId bytes);
  void give_back(ValueId block);
  ValueId whole_owner(ValueId address, ValueId length);
  void add_count(ValueId owner, ValueId amount);
  void pool(ValueId block, const Address& link);
  void release(ValueId owner, const Address& link);
  void release_elements(ValueId block);
  void free_unheld(ValueId mark);

  Builder& b_;
  Runtime& runtime_;
  Heap& heap_;
};

/// Resolves kWithOwner and kOwnerOf in the functions before `first_runtime`, and adds their sweeps.
void track_owners(Module& module, Runtime& runtime, FunctionId first_runtime);

}  // namespace stagecraft::flow
