#include "lower/heap.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "lower/runtime.h"

namespace stagecraft::flow {
namespace {

// The header before a block's first element. The link leads to the next block of the pool, of a
// List, or of the free ones of its size. The word at kKind has the size's number in its low byte.
constexpr std::uint32_t kHeaderBytes = Heap::kHeaderBytes;
constexpr std::uint32_t kCount = 0, kLink = 4, kBytes = 8, kKind = 12;
// In the pool, a link has flags.
constexpr Bits kPooled = 1, kHeld = 2, kLinkAddress = ~Bits{3};

// The variables. kSwept is the mark of the last sweep, unless a block has been pooled since. Each
// size has a list of free blocks.
constexpr std::uint32_t kPoolTop = 0, kSwept = 4, kUsed = 8, kLists = 12, kFreeLists = 20;
constexpr Bits kNoMark = 1;

}  // namespace

Bytes Heap::first_variables() {
  Bytes all(kVariableBytes);
  all[kVariableBytes - kHeaderBytes + kLink] = kPooled;
  return all;
}

std::uint32_t Heap::number_of(const BlockKind& kind) {
  const auto found = std::ranges::find(kinds, kind);
  const auto position = static_cast<std::uint32_t>(found - kinds.begin());
  if (found == kinds.end()) kinds.push_back(kind);
  return position << 8;
}

Bytes Heap::first_block(const Bytes& elements, const BlockKind& kind) {
  Bytes block(kHeaderBytes + elements.size());
  store_scalar(kU32, 1, &block[kCount], false);
  store_scalar(kU32, elements.size(), &block[kBytes], false);
  store_scalar(kU32, number_of(kind), &block[kKind], false);
  std::ranges::copy(elements, block.begin() + kHeaderBytes);
  return block;
}

HeapCode::HeapCode(Builder& builder, Runtime& runtime)
    : b_(builder), runtime_(runtime), heap_(*runtime.heap()) {}

Address HeapCode::variable(std::uint32_t offset) {
  return {b_.constant(kU32, heap_.variables), b_.constant(kU32, 0), offset, kHeapClass};
}

Address HeapCode::field(ValueId block, std::uint32_t offset) {
  return {b_.binary(Op::Sub, block, kHeaderBytes), b_.constant(kU32, 0), offset, kHeapClass};
}

void HeapCode::unless_zero(ValueId value, const std::function<void()>& body) {
  b_.when(b_.binary(Op::Ne, value, 0), body);
}

void HeapCode::repeat_while(const std::function<ValueId()>& condition,
                            const std::function<void()>& body) {
  const BlockId head = b_.add_block();
  const BlockId inside = b_.add_block();
  const BlockId after = b_.add_block();
  b_.jump({head});
  b_.move_to(head);
  b_.branch(condition(), {inside}, {after});
  b_.move_to(inside);
  body();
  b_.jump({head});
  b_.move_to(after);
}

template <class Body>
Values HeapCode::outlined(const std::string& name, Values arguments, std::size_t results,
                          const Body& body) {
  return runtime_.call(b_, name, std::move(arguments), std::vector(results, kU32),
                       [&](Builder& inside, const Values& taken) {
                         HeapCode code(inside, runtime_);
                         inside.give_back(body(code, taken));
                       });
}

// There are four sizes for each doubling, and blocks are neither split nor joined.
ValueId HeapCode::take(ValueId bytes) {
  const ValueId last = b_.binary(Op::Add, b_.binary(Op::Max, bytes, 1), kHeaderBytes - 1);
  b_.require(b_.binary(Op::Le, last, UINT32_MAX), kOutOfMemory);
  const ValueId shift =
      b_.binary(Op::Sub, b_.constant(kU64, 61), b_.unary(Op::Clz, b_.binary(Op::Or, last, 64)));
  const ValueId units = b_.binary(Op::Add, b_.binary(Op::Shr, last, shift), 1);
  const ValueId size =
      b_.cast(kU32, b_.binary(Op::Add, b_.binary(Op::Mul, b_.binary(Op::Sub, shift, 4), 4), units));
  Address list = variable(kFreeLists);
  list.position = b_.binary(Op::Mul, size, 4);
  b_.when(b_.binary(Op::Eq, read(list), 0), [&] {
    const ValueId base = runtime_.heap_base(b_);
    const ValueId start = b_.binary(Op::Add, base, read(variable(kUsed)));
    const ValueId end = runtime_.reach(b_, start, b_.binary(Op::Shl, units, shift));
    b_.store(variable(kUsed), b_.binary(Op::Sub, end, base));
    const ValueId fresh = b_.binary(Op::Add, start, kHeaderBytes);
    write(field(fresh, kLink), 0);
    b_.store(list, fresh);
  });
  const ValueId block = read(list);
  b_.store(list, read(field(block, kLink)));
  b_.store(field(block, kKind), size);
  // Storage may pass to another alias class only where a global is set.
  runtime_.set(b_, "last_block", block);
  return block;
}

void HeapCode::give_back(ValueId block) {
  Address list = variable(kFreeLists);
  list.position = b_.binary(Op::Mul, b_.binary(Op::And, read(field(block, kKind)), 0xff), 4);
  b_.store(field(block, kLink), read(list));
  b_.store(list, block);
}

ValueId HeapCode::make(ValueId bytes, const BlockKind& kind) {
  const ValueId number = b_.constant(kU32, heap_.number_of(kind));
  const ValueId made = outlined("new", {bytes, number}, 1, [](HeapCode& h, const Values& taken) {
    const ValueId block = h.take(taken[0]);
    h.write(h.field(block, kCount), 0);
    h.b_.store(h.field(block, kBytes), h.b_.cast(kU32, taken[0]));
    const Address word = h.field(block, kKind);
    h.b_.store(word, h.b_.binary(Op::Or, h.read(word), taken[1]));
    h.pool(block, h.variable(kPoolTop));
    return Values{block};
  })[0];
  return b_.append(scalar(kWithOwner, kU32, made, made));
}

ValueId HeapCode::make_listed(List list, ValueId bytes) {
  const ValueId block = take(bytes);
  const Address first = variable(kLists + 4 * index_of(list));
  b_.store(field(block, kLink), read(first));
  b_.store(first, block);
  return block;
}

void HeapCode::free_all(List list) {
  const Address first = variable(kLists + 4 * index_of(list));
  repeat_while([&] { return b_.binary(Op::Ne, read(first), 0); },
               [&] {
                 const ValueId block = read(first);
                 b_.store(first, read(field(block, kLink)));
                 give_back(block);
               });
}

// Its owner is a header at the end of the variables, which looks pooled and is never swept.
ValueId HeapCode::fixed_container(ValueId address) {
  const ValueId owner = b_.constant(kU32, heap_.variables + Heap::kVariableBytes);
  return b_.append(scalar(kWithOwner, kU32, address, owner));
}

// A block holds only blocks, and a constant or an array of the host's holds none.
ValueId HeapCode::inner(ValueId container, ValueId address) {
  const ValueId is_block = b_.binary(Op::Ne, b_.append(scalar(kOwnerOf, kU32, container)), 0);
  const ValueId owner = b_.select(is_block, address, b_.constant(kU32, 0));
  return b_.append(scalar(kWithOwner, kU32, address, owner));
}

// The verifier does not know a slice or a constant from a whole block.
ValueId HeapCode::whole_owner(ValueId address, ValueId length) {
  const ValueId owner = b_.append(scalar(kOwnerOf, kU32, address));
  const ValueId is_whole = b_.binary(Op::Eq, owner, address);
  b_.require(b_.binary(Op::Or, is_whole, b_.binary(Op::Eq, length, 0)), kOutOfMemory);
  return owner;
}

void HeapCode::add_count(ValueId owner, ValueId amount) {
  const Address count = field(owner, kCount);
  b_.store(count, b_.binary(Op::Add, read(count), amount));
}

ValueId HeapCode::enter(ValueId address, ValueId length, ValueId elements) {
  const ValueId owner = whole_owner(address, length);
  unless_zero(owner, [&] { add_count(owner, elements); });
  return owner;
}

ValueId HeapCode::replace(ValueId before, ValueId address, ValueId length) {
  const ValueId differs = b_.binary(Op::Ne, before, address);
  b_.when(differs, [&] {
    outlined("replace", {before, whole_owner(address, length)}, 0,
             [](HeapCode& h, const Values& owners) {
               h.unless_zero(owners[1], [&] { h.add_count(owners[1], h.b_.constant(kU32, 1)); });
               h.release(owners[0], h.variable(kPoolTop));
               return Values{};
             });
  });
  return b_.select(differs, b_.append(scalar(kOwnerOf, kU32, address)), before);
}

/// Puts the block into the pool, right after `link`.
void HeapCode::pool(ValueId block, const Address& link) {
  b_.store(field(block, kLink), b_.binary(Op::Or, read(link), kPooled));
  b_.store(link, b_.binary(Op::Or, block, kPooled));
  write(variable(kSwept), kNoMark);
}

void HeapCode::release(ValueId owner, const Address& link) {
  unless_zero(owner, [&] {
    add_count(owner, b_.constant(kU32, ~Bits{0}));
    const ValueId count = read(field(owner, kCount));
    const ValueId is_loose =
        b_.binary(Op::Eq, b_.binary(Op::Or, count, read(field(owner, kLink))), 0);
    b_.when(is_loose, [&] { pool(owner, link); });
  });
}

// Fuel may run out in any trip of a loop, so each trip leaves a heap that a later call can use.
void HeapCode::release_elements(ValueId block) {
  const Address bytes = field(block, kBytes);
  const ValueId number = b_.binary(Op::Shr, read(field(block, kKind)), 8);
  for (std::size_t index = 1; index < heap_.kinds.size(); ++index) {
    const BlockKind& kind = heap_.kinds[index];
    b_.when(b_.binary(Op::Eq, number, index), [&] {
      repeat_while([&] { return b_.binary(Op::Ne, read(bytes), 0); },
                   [&] {
                     const ValueId position = b_.binary(Op::Sub, read(bytes), kind.stride);
                     b_.store(bytes, position);
                     for (const std::uint32_t offset : kind.offsets)
                       release(read({block, position, offset, kind.alias}), field(block, kLink));
                   });
    });
  }
}

void HeapCode::free_unheld(ValueId mark) {
  const BlockId head = b_.add_block();
  const BlockId inside = b_.add_block();
  const BlockId held = b_.add_block();
  const BlockId unheld = b_.add_block();
  const BlockId after = b_.add_block();
  const ValueId cursor = b_.add_parameter(head, kU32);
  const Address link{cursor, b_.constant(kU32, 0), 0, kHeapClass};
  b_.jump({head, {b_.constant(kU32, heap_.variables + kPoolTop)}});
  b_.move_to(head);
  const ValueId block = b_.binary(Op::And, read(link), kLinkAddress);
  b_.branch(b_.binary(Op::Ne, block, mark), {inside}, {after});
  b_.move_to(inside);
  const Address next = field(block, kLink);
  b_.branch(b_.binary(Op::Ne, b_.binary(Op::And, read(next), kHeld), 0), {held}, {unheld});
  b_.move_to(held);
  b_.store(next, b_.binary(Op::And, read(next), ~kHeld));
  b_.jump({head, {b_.binary(Op::Add, next.base, kLink)}});
  b_.move_to(unheld);
  const ValueId is_free = b_.binary(Op::Eq, read(field(block, kCount)), 0);
  b_.when(is_free, [&] { release_elements(block); });
  b_.store(link, read(next));
  write(next, 0);
  b_.when(is_free, [&] { give_back(block); });
  b_.jump({head, {cursor}});
  b_.move_to(after);
  b_.store(variable(kSwept), mark);
}

ValueId HeapCode::mark() { return b_.binary(Op::And, read(variable(kPoolTop)), kLinkAddress); }

void HeapCode::sweep(ValueId mark, Values owners) {
  // One function for each count would make a module quadratic in the largest.
  if (owners.size() > 4) owners.resize(std::bit_ceil(owners.size()), b_.constant(kU32, 0));
  const std::string name = fmt::format("sweep{}", owners.size());
  owners.push_back(mark);
  outlined(name, std::move(owners), 0, [](HeapCode& h, Values taken) {
    Builder& b = h.b_;
    const ValueId bottom = taken.back();
    taken.pop_back();
    const auto for_each_link = [&](const auto& visit) {
      for (const ValueId owner : taken)
        h.unless_zero(owner, [&] { visit(owner, h.field(owner, kLink)); });
    };
    for_each_link([&](ValueId owner, const Address& link) {
      b.when(b.binary(Op::Eq, h.read(link), 0), [&] { h.pool(owner, h.variable(kPoolTop)); });
    });
    const ValueId has_blocks = b.binary(Op::Ne, h.mark(), bottom);
    b.when(b.binary(Op::And, has_blocks, b.binary(Op::Ne, h.read(h.variable(kSwept)), bottom)),
           [&] {
             for_each_link([&](ValueId, const Address& link) {
               b.store(link, b.binary(Op::Or, h.read(link), kHeld));
             });
             h.outlined("free_unheld", {bottom}, 0, [](HeapCode& inside, const Values& until) {
               inside.free_unheld(until[0]);
               return Values{};
             });
           });
    return Values{};
  });
}

}  // namespace stagecraft::flow
