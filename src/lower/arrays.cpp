#include "lower/arrays.h"

#include <algorithm>

#include "lower/arithmetic.h"

namespace stagecraft::flow {
// A negative index is a huge unsigned one, so one 64-bit comparison covers both ends.
ValueId ArrayCode::locate(Array array, ValueId index, std::uint32_t stride) {
  const ValueId wide_index = b_.cast(kU64, index);
  b_.require(b_.binary(Op::Lt, wide_index, b_.cast(kU64, array.length)), ErrorTag::Bounds);
  return b_.binary(Op::Mul, b_.cast(kU32, index), stride);
}

Address ArrayCode::locate_number(Array bytes, ValueId index, TypeId type) {
  const Bits extra = byte_width(type) - 1;
  if (const auto start = b_.known(index); start && *start <= UINT32_MAX) {
    locate(bytes, b_.constant(kI64, *start + extra), 1);
    return {bytes.address, b_.cast(kU32, index), 0, kUnassignedClass};
  }
  if (extra != 0) {
    bytes.length = b_.binary(Op::Sub, b_.binary(Op::Max, bytes.length, extra), extra);
  }
  return {bytes.address, locate(bytes, index, 1), 0, kUnassignedClass};
}

Values ArrayCode::load_element(const abi::ElementLayout& layout, ValueId base, ValueId position) {
  Values element;
  for (std::size_t leaf = 0; leaf < layout.leaves.size(); ++leaf) {
    const Address address{base, position, layout.offsets[leaf], kUnassignedClass};
    // The host may have written any byte for a Bool.
    element.push_back(layout.leaves[leaf] == kBool ? b_.binary(Op::Ne, b_.load(kU8, address), 0)
                                                   : b_.load(layout.leaves[leaf], address));
  }
  return element;
}

void ArrayCode::store_element(const abi::ElementLayout& layout, ValueId base, ValueId position,
                              const Values& element) {
  for (std::size_t leaf = 0; leaf < element.size(); ++leaf) {
    b_.store({base, position, layout.offsets[leaf], kUnassignedClass},
             layout.leaves[leaf] == kBool ? b_.cast(kU8, element[leaf]) : element[leaf]);
  }
}

Values ArrayCode::get(const abi::ElementLayout& layout, Array array, ValueId index) {
  return load_element(layout, array.address, locate(array, index, layout.stride));
}

void ArrayCode::set(const abi::ElementLayout& layout, Array array, ValueId index,
                    const Values& element) {
  store_element(layout, array.address, locate(array, index, layout.stride), element);
}

ValueId ArrayCode::size_in_bytes(const abi::ElementLayout& layout, ValueId length) {
  return b_.binary(Op::Mul, b_.cast(kU64, length), layout.stride);
}

ValueId ArrayCode::allocate(ValueId bytes, bool once) {
  if (const auto size = b_.known(bytes); size && once) {
    if (const auto address = runtime_.place_array(*size)) return b_.constant(kU32, *address);
  }
  return runtime_.allocate(b_, bytes);
}

Array ArrayCode::make(const abi::ElementLayout& layout, ValueId length, const Values& element,
                      bool once) {
  b_.require(b_.binary(Op::Le, b_.cast(kU64, length), Bits{kMaxArrayLength}), ErrorTag::Bounds);
  const ValueId count = b_.cast(kU32, length);
  const ValueId bytes = size_in_bytes(layout, count);
  const ValueId address = allocate(bytes, once);
  const ValueId size = b_.cast(kU32, bytes);
  if (std::ranges::all_of(element, [&](ValueId leaf) { return b_.known(leaf) == Bits{0}; })) {
    b_.bulk(Kind::Fill, address, b_.constant(kU8, 0), size, kUnassignedClass);
  } else if (layout.stride == 1) {
    b_.bulk(Kind::Fill, address, b_.cast(kU8, element[0]), size, kUnassignedClass);
  } else {
    b_.for_each_step(size, layout.stride,
                     [&](ValueId position) { store_element(layout, address, position, element); });
  }
  return {address, count};
}

Array ArrayCode::copy(const abi::ElementLayout& layout, Array source, bool once) {
  const ValueId bytes = size_in_bytes(layout, source.length);
  const ValueId address = allocate(bytes, once);
  b_.bulk(Kind::Copy, address, source.address, b_.cast(kU32, bytes), kUnassignedClass);
  return {address, source.length};
}

ValueId ArrayCode::find(Array array, ValueId wanted) {
  const TypeId type = b_.type(wanted);
  const BlockId next = b_.add_block();
  const BlockId test = b_.add_block();
  const BlockId done = b_.add_block();
  const ValueId index = b_.add_parameter(next, kU32);
  b_.jump({next, {b_.constant(kU32, 0)}});
  b_.move_to(next);
  b_.branch(b_.binary(Op::Lt, index, array.length), {test}, {done, {b_.constant(kI64, ~Bits{0})}});
  b_.move_to(test);
  const Address address{array.address, b_.binary(Op::Mul, index, byte_width(type)), 0,
                        kUnassignedClass};
  const ValueId is_found = b_.binary(Op::Eq, b_.load(type, address), wanted);
  const ValueId position = b_.cast(kI64, index);
  b_.branch(is_found, {done, {position}}, {next, {b_.binary(Op::Add, index, 1)}});
  b_.move_to(done);
  return b_.add_parameter(done, kI64);
}

ValueId ArrayCode::load_number(TypeId type, Array bytes, ValueId index, bool big_endian) {
  const Address address = locate_number(bytes, index, type);
  if (!big_endian) return b_.load(type, address);
  const ValueId bits = swap_bytes(b_, b_.load(unsigned_type(type), address));
  return type == kF64 ? b_.convert(Op::Bitcast, kF64, bits) : b_.cast(type, bits);
}

void ArrayCode::store_number(Array bytes, ValueId index, ValueId number, bool big_endian) {
  const TypeId type = b_.type(number);
  const Address address = locate_number(bytes, index, type);
  if (type == kF64) number = b_.convert(Op::Bitcast, kU64, number);
  b_.store(address, big_endian ? swap_bytes(b_, b_.cast(unsigned_type(type), number)) : number);
}

}  // namespace stagecraft::flow
