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

/// `main(a: u32, b: u32) -> (...)` calls functions that call each other, as a guest's would. They
/// share registers in an array, a struct, and tagged values.
std::string random_call_source(std::uint64_t seed, int functions, bool handlers);

}  // namespace stagecraft::testing
