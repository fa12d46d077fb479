// Tests a value for a constant before its bits are shuffled instead of after. Wasm has no byte
// swap, so this makes a comparison with a big-endian field as cheap as any other.
#include <array>
#include <utility>

#include "optimizer/algebra.h"
#include "optimizer/editing.h"
#include "optimizer/passes.h"

namespace stagecraft::optimizer {
namespace {

constexpr int kMaxShuffleDepth = 12;
constexpr int kMaxShuffleSteps = 128;

/// A value each of whose bits is zero or one bit of `source`.
struct Shuffle {
  static constexpr std::uint8_t kZero = 0;

  ValueId source = kNoValue;
  std::array<std::uint8_t, 64> bits{};  ///< One more than the position in the source.
  bool joins_parts = false;
};

class ShuffleReader {
 public:
  explicit ShuffleReader(const Function& function) : function_(function) {}

  Shuffle read(ValueId value, int depth = 0) {
    const Instruction& instruction = function_.values[value];
    if (depth < kMaxShuffleDepth && ++steps_ < kMaxShuffleSteps) {
      if (const std::optional<Shuffle> shuffle = read_operation(instruction, depth + 1))
        return *shuffle;
    }
    Shuffle itself{value};
    for (unsigned bit = 0; bit < bit_width(instruction.type); ++bit) {
      itself.bits[bit] = static_cast<std::uint8_t>(bit + 1);
    }
    return itself;
  }

 private:
  std::optional<Shuffle> read_operation(const Instruction& instruction, int depth) {
    const Bits all = mask_of(instruction.type);
    const ValueId left = instruction.inputs[0];
    const auto count = [&](Bits bits) {
      return static_cast<int>(bits % bit_width(instruction.type));
    };
    if (const auto mask = constant_operand(function_, instruction, Op::And)) {
      return moved(read(left, depth), 0, *mask & all);
    }
    if (const auto bits = constant_operand(function_, instruction, Op::Shl)) {
      return moved(read(left, depth), count(*bits), all);
    }
    if (const auto bits = constant_operand(function_, instruction, Op::Shr);
        bits && !is_signed(instruction.type)) {
      return moved(read(left, depth), -count(*bits), all);
    }
    if (is_integral_cast(function_, instruction)) {
      const TypeId from = function_.values[left].type;
      const bool extends_sign = is_signed(from) && bit_width(from) < bit_width(instruction.type);
      if (from != kBool && !extends_sign) return moved(read(left, depth), 0, all);
    }
    if (!instruction.is_scalar(Op::Or)) return std::nullopt;
    const Shuffle first = read(left, depth);
    return joined(first, read(instruction.inputs[1], depth));
  }

  static Shuffle moved(const Shuffle& shuffle, int distance, Bits kept) {
    Shuffle result{shuffle.source, {}, shuffle.joins_parts};
    for (int bit = 0; bit < 64; ++bit) {
      const int from = bit - distance;
      if ((kept >> bit & 1) != 0 && from >= 0 && from < 64) result.bits[bit] = shuffle.bits[from];
    }
    return result;
  }

  static std::optional<Shuffle> joined(Shuffle first, const Shuffle& second) {
    if (first.source != second.source) return std::nullopt;
    for (std::size_t bit = 0; bit < first.bits.size(); ++bit) {
      if (second.bits[bit] == Shuffle::kZero) continue;
      if (std::exchange(first.bits[bit], second.bits[bit]) != Shuffle::kZero) return std::nullopt;
    }
    first.joins_parts = true;
    return first;
  }

  const Function& function_;
  int steps_ = 0;
};

/// The shuffled value equals a constant exactly when `source & mask` is `expected`.
struct MaskedTest {
  Bits mask = 0;
  Bits expected = 0;
};

std::optional<MaskedTest> test_on_source(const Shuffle& shuffle, Bits constant) {
  MaskedTest test;
  for (std::size_t bit = 0; bit < shuffle.bits.size(); ++bit) {
    const bool is_set = (constant >> bit & 1) != 0;
    if (shuffle.bits[bit] == Shuffle::kZero) {
      if (is_set) return std::nullopt;
      continue;
    }
    const Bits origin = Bits{1} << (shuffle.bits[bit] - 1);
    if ((test.mask & origin) != 0) return std::nullopt;
    test.mask |= origin;
    if (is_set) test.expected |= origin;
  }
  return test;
}

bool unshuffle(Function& function, ValueId value, Algebra& builder) {
  const Instruction comparison = function.values[value];
  if (!comparison.is_scalar(Op::Eq) && !comparison.is_scalar(Op::Ne)) return false;
  const TypeId type = function.values[comparison.inputs[0]].type;
  const std::optional<Bits> constant = constant_of(function, comparison.inputs[1]);
  if (!constant || !is_integer(type)) return false;
  const Shuffle shuffle = ShuffleReader(function).read(comparison.inputs[0]);
  if (!shuffle.joins_parts) return false;
  const std::optional<MaskedTest> test = test_on_source(shuffle, *constant & mask_of(type));
  if (!test) return false;
  const ValueId masked = builder.binary(Op::And, shuffle.source, test->mask);
  const ValueId expected = builder.constant(function.values[masked].type, test->expected);
  function.values[value].inputs = {masked, expected};
  return true;
}

}  // namespace

bool simplify_bit_tests(Function& function, const Context& /*context*/) {
  Algebra builder(function);
  bool changed = false;
  for (const BlockId block : flow::reachable_blocks(function)) {
    builder.move_to(block);
    for (const ValueId value : take_instructions(function, block)) {
      changed |= unshuffle(function, value, builder);
      function.blocks[block].instructions.push_back(value);
    }
  }
  return changed;
}

}  // namespace stagecraft::optimizer
