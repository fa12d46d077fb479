#pragma once

#include "core/abi.h"
#include "lower/runtime.h"
#include "lower/shapes.h"

namespace stagecraft::flow {

/// Both are U32.
struct Array {
  ValueId address{};
  ValueId length{};
};

/// The element whose index was checked last.
struct Located {
  BlockId block = kNo<BlockId>;
  ValueId length{};
  ValueId index{};
  std::uint32_t stride = 0;
  ValueId position{};
};

BlockKind block_kind(Shapes& shapes, TypeId element);

/// Core's operations on arrays, as checks, loads and stores. Indices and lengths are I64.
class ArrayCode {
 public:
  /// With `last`, a store to the element that was just read makes no second check.
  ArrayCode(Builder& builder, Runtime& runtime, Located* last = nullptr)
      : b_(builder), runtime_(runtime), last_(last) {}

  /// The arrays are of a type whose addresses pass through memory, so none has a fixed place.
  void set_stored(Shapes& shapes, TypeId element);

  Values get(const abi::ElementLayout& layout, Array array, ValueId index);
  void set(const abi::ElementLayout& layout, Array array, ValueId index, Values element);
  /// With `once`, the instruction runs at most once in a call of `main`.
  Array make(const abi::ElementLayout& layout, ValueId length, Values element, bool once);
  Array copy(const abi::ElementLayout& layout, Array source, bool once);
  Array slice(const abi::ElementLayout& layout, Array whole, ValueId first, ValueId end);
  void fill(const abi::ElementLayout& layout, Array array, const Values& element);
  void move(const abi::ElementLayout& layout, Array target, Array source);
  /// The first position of an integer, or -1.
  ValueId find(Array array, ValueId wanted);
  ValueId load_number(TypeId type, Array bytes, ValueId index, bool big_endian);
  void store_number(Array bytes, ValueId index, ValueId number, bool big_endian);

  /// Without a check. The position is a U32 count of bytes.
  Values load_element(const abi::ElementLayout& layout, ValueId base, ValueId position);
  void store_element(const abi::ElementLayout& layout, ValueId base, ValueId position,
                     const Values& element);
  /// The size of the array, as a U64.
  ValueId size_in_bytes(const abi::ElementLayout& layout, ValueId length);

 private:
  ValueId locate(Array array, ValueId index, std::uint32_t stride);
  Address locate_number(Array bytes, ValueId index, TypeId type);
  ValueId allocate(const abi::ElementLayout& layout, ValueId length, bool once);

  Builder& b_;
  Runtime& runtime_;
  Located* last_;
  std::uint32_t alias_ = kUnassignedClass;
  std::span<const std::uint32_t> addresses_;  ///< As in the element's Shape.
  BlockKind kind_;
};

}  // namespace stagecraft::flow
