#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <span>

#include "core/value.h"

namespace stagecraft::testing::random_core {

/// Draws the same numbers under every standard library, which the distributions do not.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t bits() { return engine_(); }
  std::uint32_t below(std::size_t bound) { return static_cast<std::uint32_t>(bits() % bound); }
  bool percent(unsigned chance) { return below(100) < chance; }

  template <class T>
  T one_of(std::initializer_list<T> items) {
    return items.begin()[below(items.size())];
  }
  template <class T>
  T one_of(const std::vector<T>& items) {
    return items[below(items.size())];
  }

 private:
  std::mt19937_64 engine_;
};

/// Most indices are below this, and most arrays are long enough for them.
inline constexpr std::uint32_t kSafeIndices = 4;

/// A length at which an access at a safe index succeeds, also a load of 8 bytes.
std::uint32_t safe_length(Dice& dice, TypeId element);
Bits random_scalar(Dice& dice, TypeId type);
Value random_value(Dice& dice, const TypeTable& types, TypeId type);

}  // namespace stagecraft::testing::random_core
