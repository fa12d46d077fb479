// What is said of a residual: where dispatch remains, and which shapes will be slow.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "agreement.h"
#include "core/warnings.h"
#include "residual/cliffs.h"
#include "residual/erasure.h"

namespace stagecraft::testing {
namespace {

std::string dispatch_in(const std::string& text, const std::string& guest = "abca") {
  const Unit unit = compile_text(text);
  const Slots slots{bytes_argument(unit, 0, guest), {}};
  return find_remaining_dispatch(unit.program, slots, residual_of(unit, slots)).value_or("erased");
}

TEST(RemainingDispatch, NamesTheLineAndTheVariable) {
  EXPECT_EQ(dispatch_in(R"(fn main(static code: bytes, pc: u32) -> u8 {
    code[pc +% 1]
  })"),
            "the residual reads the static data [97, 98, 99, 97] at run time (line 2 of "
            "test.stage), because `pc` is not known");
}

constexpr const char* kSquares = R"(
  fn squares(n: i64) -> [i64] { let mut t = [0; n]; for pin i in 0..n { t[i] = i * i; } t })";

TEST(RemainingDispatch, IsNotSaidOfTheInterpretersOwnTable) {
  EXPECT_EQ(dispatch_in(R"(fn main(static code: bytes, x: i64) -> i64 {
    if code[0] == 1 { return 0; }
    let mut table = [0; 16];
    for pin i in 0..16 { table[i] = i * i; }
    table[x]
  })"),
            "erased");
  // No run on a blank guest gets to this call.
  EXPECT_EQ(dispatch_in(std::string(R"(fn main(static code: bytes, x: i64) -> i64 {
    if code[0] == 'a' { (static squares(16))[x] } else { 0 }
  })") + kSquares),
            "erased");
}

TEST(RemainingDispatch, IsSaidOfATableThatTheGuestShapes) {
  for (const char* fill : {"table[i] = code[i] as i64;", "if code[i] == 'a' { table[i] = 7; }"}) {
    const std::string found =
        dispatch_in(fmt::format(R"(fn main(static code: bytes, x: i64) -> i64 {{
      let mut table = [0; 16];
      for pin i in 0..min(len(code), 16) {{ {} }}
      table[x]
    }})",
                                fill));
    EXPECT_TRUE(found.ends_with("(line 4 of test.stage), because `x` is not known")) << found;
  }
  EXPECT_NE(dispatch_in(std::string(R"(fn main(static code: bytes, x: i64) -> i64 {
    (static squares(len(code)))[x]
  })") + kSquares),
            "erased");
}

TEST(RemainingDispatch, IsNotSaidOfTheTableOfAComputedJump) {
  constexpr const char* kText = R"(fn main(static code: bytes, x: i64) -> i64 {{
    let mut table = [-1i32; len(code)];
    for pin i in 0..len(code) {{ {} }}
    split(table[x] as i64, 0..4)
  }})";
  EXPECT_EQ(dispatch_in(fmt::format(kText, "if code[i] == 'a' { table[i] = i as i32; }"), "abab"),
            "erased");
  EXPECT_NE(dispatch_in(fmt::format(kText, "table[i] = code[i] as i32 & 3;"), "abab"), "erased");
  EXPECT_NE(
      dispatch_in("fn main(static code: bytes, x: i64) -> u8 { split(code[x], 97..100) }", "abc"),
      "erased");
}

/// Each warning as its code and line.
std::string cliffs_in(const std::string& text, const std::string& guest) {
  const Unit unit = compile_text(text);
  const Slots slots{bytes_argument(unit, 0, guest), {}};
  const WarningLog log;
  warn_of_cliffs(residual_of(unit, slots), slots);
  std::string found;
  for (const Diagnostic& warning : log.warnings()) {
    EXPECT_NE(warning.remedy, "");
    found += fmt::format("{}:{} ", warning.code, warning.place.line);
  }
  return found;
}

TEST(Cliffs, ASplitInEachInstructionMultiplies) {
  const std::string text = R"(fn main(static code: bytes, mut x: i64) -> i64 {
    for pin pc in 0..len(code) {
      x = x *% code[split(x & 127, 0..len(code))] as i64;
    }
    x
  })";
  EXPECT_EQ(cliffs_in(text, std::string(100, 'a') + "b"), "CodeMultiplies:3 ");
  EXPECT_EQ(cliffs_in(text, "abcabc"), "");
}

TEST(Cliffs, ASecondPinMultipliesButALongGuestDoesNot) {
  constexpr const char* kText = R"(fn main(static code: bytes, mut x: i64) -> i64 {{
    for pin i in 0..{} {{ for pin pc in 0..len(code) {{
      x = x *% x;
    }} }}
    x
  }})";
  EXPECT_EQ(cliffs_in(fmt::format(kText, 100), std::string(50, 'a')), "CodeMultiplies:3 ");
  EXPECT_EQ(cliffs_in(fmt::format(kText, 1), std::string(5000, 'a')), "");
}

TEST(Cliffs, AJumpIntoALargeLoopIsIrreducible) {
  constexpr const char* kText = R"(fn main(static code: bytes, mut x: i64) -> i64 {{
    let pin mut pc = {};
    while x != 0 {{
      x = x *% x +% code[pc] as i64;
      pc = (pc + 1) % len(code);
    }}
    pc
  }})";
  const std::string guest(600, 'a');
  EXPECT_EQ(cliffs_in(fmt::format(kText, "split(x, 0..len(code))"), guest), "IrreducibleRegion:2 ");
  EXPECT_EQ(cliffs_in(fmt::format(kText, "split(x, 0..len(code))"), "abc"), "");
  EXPECT_EQ(cliffs_in(fmt::format(kText, "0"), guest), "");
}

}  // namespace
}  // namespace stagecraft::testing
