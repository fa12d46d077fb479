#include "lower/arrays.h"

#include <algorithm>
#include <tuple>

#include "lower/arithmetic.h"

namespace stagecraft::flow {

BlockKind block_kind(Shapes& shapes, TypeId element) {
  if (!shapes.types().holds_array(element)) return {};
  const abi::ElementLayout& layout = shapes.layout(element);
  BlockKind kind{stored_class(element), layout.stride};
  for (const std::uint32_t leaf : shapes.of(element).addresses)
    kind.offsets.push_back(layout.offsets[leaf]);
  return kind;
}

void ArrayCode::set_stored(Shapes& shapes, TypeId element) {
  alias_ = stored_class(element);
  addresses_ = shapes.of(element).addresses;
  kind_ = block_kind(shapes, element);
}

// A negative index is a huge unsigned one, so one 64-bit comparison covers both ends.
ValueId ArrayCode::locate(Array array, ValueId index, std::uint32_t stride) {
  if (last_ != nullptr && std::tie(last_->index, last_->length, last_->stride, last_->block) ==
                              std::tuple(index, array.length, stride, b_.block()))
    return last_->position;
  const ValueId wide_index = b_.cast(kU64, index);
  b_.require(b_.binary(Op::Lt, wide_index, b_.cast(kU64, array.length)), ErrorTag::Bounds);
  const ValueId position = b_.binary(Op::Mul, b_.cast(kU32, index), stride);
  if (last_ != nullptr) *last_ = {b_.block(), array.length, index, stride, position};
  return position;
}

Address ArrayCode::locate_number(Array bytes, ValueId index, TypeId type) {
  const Bits extra = byte_width(type) - 1;
  if (const auto start = b_.known(index); start && *start <= UINT32_MAX) {
    locate(bytes, b_.constant(kI64, *start + extra), 1);
    return {bytes.address, b_.cast(kU32, index), 0, alias_};
  }
  if (extra != 0) {
    bytes.length = b_.binary(Op::Sub, b_.binary(Op::Max, bytes.length, extra), extra);
  }
  return {bytes.address, locate(bytes, index, 1), 0, alias_};
}

Values ArrayCode::load_element(const abi::ElementLayout& layout, ValueId base, ValueId position) {
  Values element;
  for (std::size_t leaf = 0; leaf < layout.leaves.size(); ++leaf) {
    const Address address{base, position, layout.offsets[leaf], alias_};
    // The host may have written any byte for a Bool.
    element.push_back(layout.leaves[leaf] == kBool ? b_.binary(Op::Ne, b_.load(kU8, address), 0)
                                                   : b_.load(layout.leaves[leaf], address));
  }
  return element;
}

void ArrayCode::store_element(const abi::ElementLayout& layout, ValueId base, ValueId position,
                              const Values& element) {
  for (std::size_t leaf = 0; leaf < element.size(); ++leaf) {
    b_.store({base, position, layout.offsets[leaf], alias_},
             layout.leaves[leaf] == kBool ? b_.cast(kU8, element[leaf]) : element[leaf]);
  }
}

Values ArrayCode::get(const abi::ElementLayout& layout, Array array, ValueId index) {
  Values element = load_element(layout, array.address, locate(array, index, layout.stride));
  for (const std::uint32_t leaf : addresses_)
    element[leaf] = HeapCode(b_, runtime_).inner(array.address, element[leaf]);
  return element;
}

void ArrayCode::set(const abi::ElementLayout& layout, Array array, ValueId index, Values element) {
  const ValueId position = locate(array, index, layout.stride);
  for (const std::uint32_t leaf : addresses_) {
    const Address address{array.address, position, layout.offsets[leaf], alias_};
    element[leaf] =
        HeapCode(b_, runtime_).replace(b_.load(kU32, address), element[leaf], element[leaf + 1]);
    // At once, since the fuel may run out at the next leaf.
    b_.store(address, element[leaf]);
    b_.store({array.address, position, layout.offsets[leaf + 1], alias_}, element[leaf + 1]);
  }
  store_element(layout, array.address, position, element);
}

ValueId ArrayCode::size_in_bytes(const abi::ElementLayout& layout, ValueId length) {
  return b_.binary(Op::Mul, b_.cast(kU64, length), layout.stride);
}

ValueId ArrayCode::allocate(const abi::ElementLayout& layout, ValueId length, bool once) {
  const ValueId bytes = size_in_bytes(layout, length);
  if (const auto size = b_.known(bytes); size && once && alias_ == kUnassignedClass) {
    if (const auto address = runtime_.place_array(*size)) return b_.constant(kU32, *address);
  }
  if (runtime_.heap() == nullptr) return runtime_.allocate(b_, bytes);
  const ValueId block = HeapCode(b_, runtime_).make(bytes, kind_);
  // The fuel may run out before the elements are set, and the next call frees what they hold.
  if (!addresses_.empty()) fill(layout, {block, length}, {});
  return block;
}

Array ArrayCode::make(const abi::ElementLayout& layout, ValueId length, Values element, bool once) {
  b_.require(b_.binary(Op::Le, b_.cast(kU64, length), Bits{kMaxArrayLength}), ErrorTag::Bounds);
  const ValueId count = b_.cast(kU32, length);
  const Array made{allocate(layout, count, once), count};
  for (const std::uint32_t leaf : addresses_)
    element[leaf] = HeapCode(b_, runtime_).enter(element[leaf], element[leaf + 1], count);
  fill(layout, made, element);
  return made;
}

void ArrayCode::fill(const abi::ElementLayout& layout, Array array, const Values& element) {
  const ValueId size = b_.cast(kU32, size_in_bytes(layout, array.length));
  if (std::ranges::all_of(element, [&](ValueId leaf) { return b_.known(leaf) == Bits{0}; })) {
    b_.bulk(Kind::Fill, array.address, b_.constant(kU8, 0), size, alias_);
  } else if (layout.stride == 1) {
    b_.bulk(Kind::Fill, array.address, b_.cast(kU8, element[0]), size, alias_);
  } else {
    b_.for_each_step(size, layout.stride, [&](ValueId position) {
      store_element(layout, array.address, position, element);
    });
  }
}

Array ArrayCode::copy(const abi::ElementLayout& layout, Array source, bool once) {
  // A copy would share its inner arrays without counting them.
  if (!addresses_.empty()) b_.require(b_.binary(Op::Eq, source.length, 0), kOutOfMemory);
  const Array made{allocate(layout, source.length, once), source.length};
  move(layout, made, source);
  return made;
}

Array ArrayCode::slice(const abi::ElementLayout& layout, Array whole, ValueId first, ValueId end) {
  const ValueId wide_end = b_.cast(kU64, end);
  b_.require(b_.binary(Op::Le, wide_end, b_.cast(kU64, whole.length)), ErrorTag::Bounds);
  if (b_.known(first) == Bits{0}) return {whole.address, b_.cast(kU32, end)};
  b_.require(b_.binary(Op::Le, b_.cast(kU64, first), wide_end), ErrorTag::Bounds);
  const ValueId start = b_.cast(kU32, first);
  const ValueId offset = b_.binary(Op::Mul, start, layout.stride);
  return {b_.append(scalar(kWithin, kU32, whole.address, offset)),
          b_.binary(Op::Sub, b_.cast(kU32, end), start)};
}

void ArrayCode::move(const abi::ElementLayout& layout, Array target, Array source) {
  if (target.length != source.length)
    b_.require(b_.binary(Op::Eq, target.length, source.length), ErrorTag::Bounds);
  const ValueId size = b_.cast(kU32, size_in_bytes(layout, source.length));
  b_.bulk(Kind::Copy, target.address, source.address, size, alias_);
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
  const Address address{array.address, b_.binary(Op::Mul, index, byte_width(type)), 0, alias_};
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
  return is_float(type) ? b_.convert(Op::Bitcast, type, bits) : b_.cast(type, bits);
}

void ArrayCode::store_number(Array bytes, ValueId index, ValueId number, bool big_endian) {
  const TypeId type = b_.type(number);
  const Address address = locate_number(bytes, index, type);
  if (is_float(type)) number = b_.convert(Op::Bitcast, unsigned_type(type), number);
  b_.store(address, big_endian ? swap_bytes(b_, b_.cast(unsigned_type(type), number)) : number);
}

}  // namespace stagecraft::flow
