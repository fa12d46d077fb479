// The programs whose results under R1-S4 and R1-S5 are locked. A case never changes once it is
// recorded, nor does what the generators give for its seed.
#pragma once

#include <cstdint>
#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "policy/policy.h"

namespace stagecraft::lock {

struct Case {
  std::string text{};                 ///< `.stage` source.
  std::vector<std::uint8_t> guest{};  ///< The first parameter, if it is static.
};

/// The starts of the request and residual hashes, or the code of the refusal.
std::string result_of(const Case& program, const Policy& policy);

/// Seeded programs of one kind.
struct Family {
  std::string name;
  std::uint64_t seeds;
  std::function<std::string(std::uint64_t seed)> result;
};

inline void PrintTo(const Family& family, std::ostream* out) { *out << family.name; }

std::vector<Family> families();

/// What `last` does when the threshold moves by one.
enum class Moves : std::uint8_t {
  Alike,
  Inversely,
  OnlyDown,  ///< The threshold cannot rise, or one more is less than a step of the program.
};

/// A program that grows with `size`. Up to `last` it stays within a threshold, and then passes it.
struct Boundary {
  std::string threshold;
  std::string policy;
  std::uint64_t last;
  std::function<Case(std::uint64_t size)> program;
  Moves moves = Moves::Alike;
};

inline void PrintTo(const Boundary& boundary, std::ostream* out) { *out << boundary.threshold; }

std::vector<Boundary> boundaries();

}  // namespace stagecraft::lock
