// Loads at once a little-endian number that is put together from its bytes.
#include <algorithm>
#include <bit>

#include "optimizer/algebra.h"
#include "optimizer/editing.h"
#include "optimizer/passes.h"

namespace stagecraft::optimizer {
namespace {

constexpr std::size_t kMaxParts = 8;
constexpr int kMaxJoinDepth = 16;

/// An unsigned Load, so many bits up.
struct Part {
  ValueId load;
  Bits shift;
};

class LoadJoiner {
 public:
  explicit LoadJoiner(Function& function)
      : function_(function), builder_(function), times_(function.values.size()) {}

  bool run() {
    bool changed = false;
    for (const BlockId block : flow::reachable_blocks(function_)) {
      const auto is_or = [&](ValueId value) { return function_.values[value].is_scalar(Op::Or); };
      if (std::ranges::none_of(function_.blocks[block].instructions, is_or)) continue;
      builder_.move_to(block);
      ++now_;
      for (const ValueId value : take_instructions(function_, block)) {
        if (effects_of(function_, function_.values[value]).writes) ++now_;
        times_[value] = now_;
        changed |= is_or(value) && join(value);
        function_.blocks[block].instructions.push_back(value);
      }
    }
    return changed;
  }

 private:
  /// `room` is how many bits from `shift` on are kept by all the types on the way.
  bool collect(ValueId value, Bits shift, Bits room, int depth) {
    const Instruction& made = function_.values[value];
    if (!is_integer(made.type) || depth == 0) return false;
    room = std::min<Bits>(room, bit_width(made.type));
    if (made.kind == Kind::Load) {
      parts_.push_back({value, shift});
      return parts_.size() <= kMaxParts && !is_signed(made.type) && !made.is_wild &&
             room == bit_width(made.type) && times_[value] == now_;
    }
    if (made.is_scalar(Op::Or))
      return collect(made.inputs[0], shift, room, depth - 1) &&
             collect(made.inputs[1], shift, room, depth - 1);
    if (const auto count = constant_operand(function_, made, Op::Shl))
      return *count < room && collect(made.inputs[0], shift + *count, room - *count, depth - 1);
    if (!is_integral_cast(function_, made)) return false;
    const TypeId from = function_.values[made.inputs[0]].type;
    return (!is_signed(from) || bit_width(from) >= bit_width(made.type)) &&
           collect(made.inputs[0], shift, room, depth - 1);
  }

  bool join(ValueId value) {
    parts_.clear();
    if (!collect(value, 0, 64, kMaxJoinDepth)) return false;
    std::ranges::sort(parts_, {}, &Part::shift);
    Instruction wide = function_.values[parts_[0].load];
    const Location first = location_of(function_, wide);
    unsigned bytes = 0;
    for (const Part& part : parts_) {
      const Location own = location_of(function_, function_.values[part.load]);
      if (!own.is_comparable(first) || own.position.offset != first.position.offset + bytes ||
          part.shift != Bits{8} * bytes)
        return false;
      bytes += byte_width(own.type);
    }
    if (!std::has_single_bit(bytes)) return false;
    wide.type = bytes == 2 ? kU16 : bytes == 4 ? kU32 : kU64;
    const ValueId loaded = builder_.append(wide);
    times_.resize(function_.values.size(), now_);
    function_.values[value] = flow::scalar(Op::Cast, function_.values[value].type, loaded);
    return true;
  }

  Function& function_;
  Algebra builder_;
  /// Equal for instructions of one block with no write between them.
  IdVector<ValueId, std::uint32_t> times_;
  std::uint32_t now_ = 0;
  std::vector<Part> parts_;
};

}  // namespace

bool join_loads(Function& function, const Context& context) {
  return context.module.has_memory && LoadJoiner(function).run();
}

}  // namespace stagecraft::optimizer
