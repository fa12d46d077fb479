#pragma once

#include <cstdint>
#include <string>

namespace stagecraft::testing {

/// A well-typed program that always ends, whose entry is
/// `main(a: i64, b: i64, c: u8, data: [i64], inout out: [i64]) -> i64`. With `handlers` it nests
/// `try` and `atomically` among its loops and calls. With `advice` it rotates, splits and advises
/// the specializer, which takes R1-S6.
std::string random_stage(std::uint64_t seed, bool handlers, bool advice = false);

}  // namespace stagecraft::testing
