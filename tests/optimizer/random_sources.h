// Seeded `.stage` programs of the shapes that the loop and memory passes look for. Some never end.
#pragma once

#include <cstdint>
#include <string>

namespace stagecraft::testing {

/// `main(inout shown: [T], start: i64) -> T` moves a pointer over a short tape, often off its ends.
/// The tape is `shown` or an array of its own. With `handlers`, `main` catches the errors.
std::string random_tape_source(std::uint64_t seed, int statements, bool handlers);

/// `main(a: T, b: T, c: U) -> (...)` runs counted loops and branches on integers near their limits.
std::string random_counting_source(std::uint64_t seed);

/// `main(inout a: [T], inout b: [T], from: i64, to: i64, x: T) -> i64` fills, copies, maps and
/// scans the arrays between two indices, which may lie outside them.
std::string random_array_source(std::uint64_t seed);

/// `main(a: u64, b: u64) -> (...)` runs a loop that a cycling state steers, and computes on the low
/// halves of its words.
std::string random_cycling_source(std::uint64_t seed);

/// `main(a: u32, b: u32) -> (...)` calls functions that call each other, as a guest's would. They
/// share registers in an array, a struct, and tagged values.
std::string random_call_source(std::uint64_t seed, int functions, bool handlers);

}  // namespace stagecraft::testing
