#include "audit/samples.h"

#include <array>
#include <cmath>
#include <limits>

#include "core/diagnostic.h"
#include "core/ops.h"

namespace stagecraft {
namespace {

constexpr std::size_t kLongestByteSample = 96;
constexpr std::size_t kLongestSample = 12;
/// A longer array is only shortened, and in about this many ways at each step.
constexpr std::size_t kMostPartsTried = 128;

Bits sample_integer(TypeId type, std::mt19937_64& random) {
  const Bits top = Bits{1} << (8 * byte_width(type) - 1);
  const std::array<Bits, 6> corners{top, top - 1, ~Bits{0}, 0, Bits{1} << 32, 255};
  const Bits choice = random() % 8;
  if (choice == 0) return corners[random() % corners.size()];
  if (choice == 1 || (type == kU8 && choice < 5)) return random();
  return random() % 20 - (is_signed(type) ? 3 : 0);
}

double sample_float(std::mt19937_64& random) {
  using Limits = std::numeric_limits<double>;
  constexpr std::array<double, 8> kCorners{0.0,
                                           -0.0,
                                           Limits::quiet_NaN(),
                                           Limits::infinity(),
                                           -Limits::infinity(),
                                           Limits::max(),
                                           Limits::denorm_min(),
                                           0x1p63};
  if (random() % 24 == 0) return kCorners[random() % kCorners.size()];
  return (static_cast<double>(random() % 2001) - 1000) / 10;
}

/// `shortening` halves the lengths at each level, so that nested arrays stay small.
Value sample_within(const TypeTable& types, TypeId type, std::mt19937_64& random,
                    unsigned shortening) {
  if (is_float(type)) return {type, float_bits(type, sample_float(random))};
  if (is_integer(type)) return {type, normalize(type, sample_integer(type, random))};
  if (is_leaf(type)) return {type, type == kBool ? random() % 2 : 0};
  const Type& shape = types[type];
  std::vector<Value> parts;
  if (shape.kind == TypeKind::Array) {
    const std::size_t longest = shape.element == kU8 ? kLongestByteSample : kLongestSample;
    const std::size_t length = random() % ((longest >> shortening) + 1);
    while (parts.size() < length) {
      parts.push_back(sample_within(types, shape.element, random, shortening + 1));
    }
    return Value::array(types, type, std::move(parts));
  }
  const auto constructor = static_cast<std::uint32_t>(
      shape.kind == TypeKind::Sum ? random() % shape.constructors.size() : 0);
  for (const Field& field : types.fields(type, constructor)) {
    parts.push_back(sample_within(types, field.type, random, shortening));
  }
  return Value::aggregate(type, constructor, std::move(parts));
}

std::vector<Value> simpler_integers(const Value& value) {
  const bool negative = is_signed(value.type()) && value.as_i64() < 0;
  std::vector<Value> simpler;
  for (Bits step = negative ? 0 - value.bits() : value.bits(); step != 0; step /= 2) {
    simpler.emplace_back(value.type(), negative ? value.bits() + step : value.bits() - step);
  }
  return simpler;
}

std::vector<Value> simpler_floats(const Value& value) {
  const double number = float_of(value.type(), value.bits());
  const auto real = [&](double each) {
    return Value(value.type(), float_bits(value.type(), each));
  };
  if (value.bits() == 0) return {};
  if (number == 0 || number == 1) return {real(0)};
  std::vector<Value> simpler{real(0), real(1)};
  if (!std::isfinite(number)) return simpler;
  if (std::abs(number) > 2) simpler.push_back(real(std::trunc(number / 2)));
  if (std::trunc(number) != number) simpler.push_back(real(std::trunc(number)));
  return simpler;
}

/// The lists with a run of elements left out.
std::vector<std::vector<Value>> shorter_lists(const std::vector<Value>& list) {
  std::vector<std::vector<Value>> shorter;
  for (std::size_t run = list.size(); run != 0 && shorter.size() < kMostPartsTried; run /= 2) {
    for (std::size_t start = 0; start + run <= list.size(); start += run) {
      std::vector<Value>& kept = shorter.emplace_back(list.begin(), list.begin() + start);
      kept.insert(kept.end(), list.begin() + start + run, list.end());
    }
  }
  return shorter;
}

}  // namespace

Value sample_value(const TypeTable& types, TypeId type, std::mt19937_64& random) {
  if (types.holds_tree(type)) refuse("TreeAtRunTime", "a tree cannot be a run-time argument");
  return sample_within(types, type, random, 0);
}

std::vector<Value> simpler_values(const TypeTable& types, const Value& value) {
  const TypeId type = value.type();
  if (is_float(type)) return simpler_floats(value);
  if (is_leaf(type)) return simpler_integers(value);
  const bool is_array = types[type].kind == TypeKind::Array;
  std::vector<Value> parts;
  if (is_array) {
    for (std::size_t i = 0; i < value.length(); ++i) parts.push_back(value.element(i));
  } else {
    parts.assign(value.fields().begin(), value.fields().end());
  }
  std::vector<Value> simpler;
  const auto offer = [&](std::vector<Value> changed) {
    simpler.push_back(is_array ? Value::array(types, type, std::move(changed))
                               : Value::aggregate(type, value.constructor(), std::move(changed)));
  };
  if (is_array) {
    for (std::vector<Value>& shorter : shorter_lists(parts)) offer(std::move(shorter));
    if (parts.size() > kMostPartsTried) return simpler;
  }
  for (std::size_t i = 0; i < parts.size(); ++i) {
    for (const Value& part : simpler_values(types, parts[i])) {
      std::vector<Value> changed = parts;
      changed[i] = part;
      offer(std::move(changed));
    }
  }
  return simpler;
}

}  // namespace stagecraft
