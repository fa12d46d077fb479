#pragma once

#include "core/abi.h"
#include "lower/runtime.h"

namespace stagecraft::flow {

/// Both are U32.
struct Array {
  ValueId address{};
  ValueId length{};
};

/// Core's operations on arrays, as checks, loads and stores. Indices and lengths are I64.
class ArrayCode {
 public:
  ArrayCode(Builder& builder, Runtime& runtime) : b_(builder), runtime_(runtime) {}

  Values get(const abi::ElementLayout& layout, Array array, ValueId index);
  void set(const abi::ElementLayout& layout, Array array, ValueId index, const Values& element);
  /// With `once`, the instruction runs at most once in a call of `main`.
  Array make(const abi::ElementLayout& layout, ValueId length, const Values& element, bool once);
  Array copy(const abi::ElementLayout& layout, Array source, bool once);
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
  ValueId allocate(ValueId bytes, bool once);

  Builder& b_;
  Runtime& runtime_;
};

}  // namespace stagecraft::flow
