#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace stagecraft::testing {

/// A program of effects, handlers and generics, whose entry is `main(a: i64, b: i64) -> i64`.
struct EffectProgram {
  std::string text;
  /// What it gives, or nothing for an error. This keeps a stack of handlers while it runs, and so
  /// shares nothing with the front end.
  std::function<std::optional<std::uint64_t>(std::uint64_t, std::uint64_t)> meaning;
};

EffectProgram random_effects(std::uint64_t seed);

}  // namespace stagecraft::testing
