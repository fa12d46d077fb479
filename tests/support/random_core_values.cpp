#include "support/random_core_values.h"

#include <limits>

#include "support/random_core.h"

namespace stagecraft::testing {
namespace random_core {
namespace {

double random_float(Dice& dice) {
  using Limits = std::numeric_limits<double>;
  if (dice.percent(70)) return (static_cast<double>(dice.below(81)) - 40) / 4;
  return dice.one_of({0.0, -0.0, -0.0, 0.1, -0.5, 2.5, 1e300, -1e300, 0x1p31, 0x1p32, 0x1p53,
                      0x1p63, -0x1p63, 0x1p64, Limits::denorm_min(), Limits::infinity(),
                      -Limits::infinity(), Limits::quiet_NaN()});
}

}  // namespace

std::uint32_t safe_length(Dice& dice, TypeId element) {
  return kSafeIndices + (element == kU8 ? 8 : 0) + dice.below(5);
}

Bits random_scalar(Dice& dice, TypeId type) {
  if (type <= kBool) return dice.below(index_of(type) + 1);
  if (type == kF64) return std::bit_cast<Bits>(random_float(dice));
  if (type == kF32) return float_bits(type, random_float(dice));
  if (dice.percent(65)) return dice.below(8);
  if (dice.percent(25)) return normalize(type, dice.bits());
  const Bits top = Bits{1} << (8 * byte_width(type) - 1);
  return normalize(type, dice.one_of<Bits>({top, top - 1, top + 1, ~Bits{0}, ~Bits{1},
                                            8 * Bits{byte_width(type)}, 255, Bits{1} << 31,
                                            Bits{1} << 32, (Bits{1} << 32) + 1}));
}

Value random_value(Dice& dice, const TypeTable& types, TypeId type) {
  if (is_leaf(type)) return {type, random_scalar(dice, type)};
  const Type& shape = types[type];
  std::vector<Value> parts;
  if (shape.kind == TypeKind::Array) {
    const std::uint32_t length =
        dice.percent(98) ? safe_length(dice, shape.element) : dice.below(2);
    while (parts.size() < length) parts.push_back(random_value(dice, types, shape.element));
    return Value::array(types, type, std::move(parts));
  }
  const std::uint32_t constructor =
      shape.kind == TypeKind::Sum ? dice.below(shape.constructors.size()) : 0;
  for (const Field& field : types.fields(type, constructor))
    parts.push_back(random_value(dice, types, field.type));
  return Value::aggregate(type, constructor, std::move(parts));
}

}  // namespace random_core

std::vector<Value> random_arguments(const Program& program, std::uint64_t seed, std::size_t index) {
  random_core::Dice dice(~seed);
  const Function& entry = program.functions[entries_of(program)[index].function];
  std::vector<Value> arguments;
  for (const LocalId parameter : entry.parameters()) {
    arguments.push_back(
        random_core::random_value(dice, program.types, entry.locals[parameter].type));
  }
  return arguments;
}

HostScript random_host(std::uint64_t seed, bool may_throw) {
  random_core::Dice dice(seed);
  HostScript host;
  for (std::uint32_t left = dice.below(12); left > 0; --left) {
    host.replies.push_back(static_cast<std::int64_t>(random_core::random_scalar(dice, kI64)));
  }
  for (std::uint64_t call = 0; may_throw && call < 16; ++call) {
    if (dice.percent(10)) host.throwing_calls.push_back(call);
  }
  return host;
}

}  // namespace stagecraft::testing
