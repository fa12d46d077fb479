// Does the trips of a fill or a copy that lie inside its windows with one instruction. The loop
// then makes the last trip, or the one that fails.
#include "optimizer/array_loop.h"
#include "optimizer/editing.h"

namespace stagecraft::optimizer {
namespace {

/// Engines call a routine for the instruction, which costs about this many trips.
constexpr Bits kLeastTrips = 16;

bool has_equal_bytes(const LoopView& view, ValueId value, unsigned width) {
  const std::optional<Bits> bits = constant_of(view.function, value);
  const Bits mask = ~Bits{0} >> (64 - 8 * width);
  return width == 1 ? view.is_invariant(value)
                    : bits && (*bits & mask) == (*bits & 0xff) * (mask / 0xff);
}

bool use_one_instruction(const LoopView& view, const ArrayLoop& walk) {
  Function& function = view.function;
  const std::vector<ValueId>& accesses = walk.accesses();
  const Instruction store = function.values[accesses.back()];
  if (store.kind != Kind::Store || accesses.size() > 2 || !walk.tests().empty()) return false;
  const bool copies = accesses.size() == 2;
  if (copies ? as_shifted(function, store.inputs[2]) != Shifted{accesses[0], 0}
             : !has_equal_bytes(view, store.inputs[2], walk.width())) {
    return false;
  }
  Algebra builder(function);
  Edge entry = view.entry();
  const ValueId trips = walk.windows().count_trips(builder.in(view.preheader()));
  const auto start_of = [&](ValueId access) {
    return address_of(builder, walk.lowest(builder, access, entry.arguments, trips));
  };
  const ValueId size = builder.binary(Op::Mul, trips, Bits{walk.width()});
  Instruction bulk{.kind = Kind::Fill,
                   .count = 3,
                   .inputs = {start_of(accesses.back()), kNoValue, size},
                   .index = store.index};
  ValueId is_wanted = builder.binary(Op::Ge, trips, kLeastTrips);
  if (copies) {
    bulk.kind = Kind::Copy;
    bulk.inputs[1] = start_of(accesses[0]);
    bulk.bits = function.values[accesses[0]].index;
    // A loop that comes to what it has written repeats that, which the instruction does not.
    const ValueId lead = builder.binary(Op::Sub, bulk.inputs[walk.goes_down() ? 1 : 0],
                                        bulk.inputs[walk.goes_down() ? 0 : 1]);
    is_wanted = builder.binary(Op::And, is_wanted, builder.binary(Op::Ge, lead, size));
  } else if (const auto bits = constant_of(function, store.inputs[2])) {
    bulk.inputs[1] = builder.constant(kU8, *bits);
  } else {
    bulk.inputs[1] = builder.cast(kU8, view.remake(builder, store.inputs[2]));
  }
  const BlockId at_once = builder.add_block();
  const Edge onward{entry.target, walk.advance(builder.in(at_once), entry.arguments, trips)};
  builder.append(bulk);
  builder.jump(onward);
  builder.move_to(view.preheader()).branch(is_wanted, {at_once}, std::move(entry));
  return true;
}

}  // namespace

bool use_bulk_memory(Function& function, const Context& context) {
  return rewrite_array_loops(function, context, use_one_instruction);
}

}  // namespace stagecraft::optimizer
