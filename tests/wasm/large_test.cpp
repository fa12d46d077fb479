// Seeded programs that are cut into many pieces: right results, and linear code.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <boost/algorithm/string.hpp>
#include <random>

#include "comparison.h"
#include "staging.h"

namespace stagecraft::testing {
namespace {

using Random = std::mt19937_64;

std::string joined(int count, const std::function<std::string(int)>& part) {
  std::string text;
  for (int index = 0; index < count; ++index) text += part(index);
  return text;
}

/// Checks `make(size)` on engines, and that the module does not grow as the square of the size.
void expect_right_and_linear(const std::function<Program(int)>& make, int size,
                             const std::vector<EngineCall>& calls, bool exceptions = false) {
  const EmitOptions options{.exceptions = exceptions, .piece_weight = 256};
  const Program program = make(size);
  const std::string text = emit_flow_text(program, options);
  EXPECT_NE(text.find(".part4 "), std::string::npos) << "the program is too small to be split";
  EXPECT_LT(emit_module(program, options).size(), 3 * emit_module(make(size / 2), options).size());
  Comparison comparison;
  comparison.add_one("the program", program, calls, options);
  const std::vector<Engine> on = options.exceptions ? engines_with_exceptions() : engines();
  EXPECT_EQ(comparison.expect_agreement(on), on.size() * calls.size());
}

TEST(LargeFunctions, ThousandsOfLiveValues) {
  const auto make = [](int size) {
    const auto define = [](int i) { return fmt::format("let v{0} = ask() *% {0} ^ x;\n", i); };
    const auto use = [&](int i) { return fmt::format("s = s *% 3 ^ v{};\n", i * 7 % size); };
    return compile_text("host fn ask() -> i64; fn main(x: i64) -> i64 { let mut s = 0;" +
                        joined(size, define) + joined(size, use) + "s }");
  };
  expect_right_and_linear(make, 800, calls_on({-5}));
}

TEST(LargeFunctions, ASwitchWithClustersOfKeys) {
  const auto key = [](std::int64_t i) { return i % 3 == 0 ? i : i % 3 == 1 ? -i * i : i << 40; };
  const auto make = [&](int size) {
    const auto arm = [&](int i) { return fmt::format("{} => y *% {} ^ 5,\n", key(i), i); };
    return compile_text("fn main(x: i64) -> i64 { let y = x *% x; match x {" + joined(size, arm) +
                        "_ => -1 } }");
  };
  std::vector<std::int64_t> probes{INT64_MIN, INT64_MAX};
  for (int i = 0; i < 900; i += 23) probes.insert(probes.end(), {key(i), key(i) + 1});
  expect_right_and_linear(make, 900, calls_on(probes));
}

std::string random_tree(Random& random, int leaves) {
  if (leaves == 1) return fmt::format("{}.5", random() % 1000);
  const int left = 1 + static_cast<int>(random() % (leaves - 1));
  const std::string test = fmt::format("if table[at + {}] as f64 <= ", random() % 300);
  const std::string first = random_tree(random, left);
  const std::string second = random_tree(random, leaves - left);
  return fmt::format("{}{}.0 {{ {} }} else {{ {} }}", test, random() % 256, first, second);
}

TEST(LargeFunctions, AForestOverRowsThatMayBeShort) {
  const auto make = [](int size) {
    Random random(1);
    const auto tree = [&](int) { return "sum += " + random_tree(random, 16) + ";\n"; };
    return compile_text(
        "fn main(table: bytes) -> f64 { let mut sum = 0.0;"
        "for row in 0..len(table) / 299 { let at = row * 299;" +
        joined(size, tree) + "} sum }");
  };
  const Program program = make(1);
  Random random(2);
  std::vector<EngineCall> calls;
  for (const std::size_t length : {0, 299, 300, 598, 1'000}) {
    Bytes table(length);
    for (std::uint8_t& byte : table) byte = random() & 255;
    calls.push_back({{bytes_for(program, 0, table)}});
  }
  expect_right_and_linear(make, 60, calls);
}

TEST(LargeFunctions, RecursionThatRaisesAndCatches) {
  const auto make = [](int size) {
    const auto define = [](int i) { return fmt::format("let v{0} = n *% {0} ^ s;", i); };
    const auto step = [&](int i) {
      const std::string call = i == size / 3   ? "s ^= try { f(n - 1, s) } catch Odd(k) { k };"
                               : i == size / 2 ? "if s & 3 == 1 { raise Odd(s); } s ^= f(n - 2, s);"
                                               : "";
      return fmt::format("{} s = s *% 33 +% (v{} ^ s >> 7);\n", call, i % 40);
    };
    return compile_text(
        "error Odd(i64); fn main(n: i64) -> i64 { f(n, n) ^ f(1, 1) }"
        "fn f(n: i64, start: i64) -> i64 { if n <= 0 { return start; } let mut s = start;" +
        joined(40, define) + joined(size, step) + "s }");
  };
  expect_right_and_linear(make, 900, calls_on({0, 1, 2, 3, 4, 5, 6}), true);
}

constexpr std::string_view kJumpingMachine = R"(
  fn main(static code: bytes, x: u32) -> u32 {
    let mut r = [x; 16];
    let mut left = 300;
    let mut target = 0u32;
    let pin mut pc = 0;
    loop {
      if pc < 0 {
        left -= 1;
        if left < 0 { break; }
        pc = split((target % (len(code) / 4) as u32) as i64, 0..len(code) / 4) * 4;
        target = 0;
        continue;
      }
      if pc >= len(code) { pc = -1; continue; }
      let (op, a, b, c) = (code[pc] % 8, code[pc + 1] % 16, code[pc + 2] % 16, code[pc + 3]);
      pc += 4;
      match op {
        0 => { target = r[a] >> 3; pc = -1; }
        1 => r[a] = r[b],
        2 => if r[a] < r[b] { pc += 4 * (c % 8) as i64; },
        3 => if r[a] & 3 == 0 && left > 0 { left -= 1; pc = max(0, pc - 4 * c as i64); },
        _ => r[a] = (r[a] ^ r[b] >> 5) *% 0x9e3779b1 +% c as u32,
      }
    }
    let mut sum = 0u32;
    for i in 0..16 { sum = sum *% 31 +% r[i]; }
    sum
  })";

const std::vector<EngineCall> kJumpingCalls{{{Value(kU32, 1)}}, {{Value(kU32, 0xdeadbeef)}}};

/// A residual that does what the interpreter does.
Program jumping_guest(int instructions, std::string_view policy = "r1-s5") {
  Random random(3);
  Bytes code(4 * static_cast<std::size_t>(instructions));
  for (std::uint8_t& byte : code) byte = random() & 255;
  const Unit unit = compile_stage({"jumps.stage", std::string(kJumpingMachine)}, Profile::Wide);
  Program residual = residual_for(unit, code, policy);
  for (const EngineCall& call : kJumpingCalls) {
    const std::vector<Value> all{bytes_for(unit.program, 0, code), call.arguments[0]};
    EXPECT_TRUE(same_outcome(evaluate(unit.program, all), evaluate(residual, call.arguments)));
  }
  return residual;
}

TEST(LargeFunctions, ComputedJumpsToEveryInstruction) {
  for (const char* policy : {"r1-s5", "r1-s6"}) {
    SCOPED_TRACE(policy);
    expect_right_and_linear([&](int size) { return jumping_guest(size, policy); }, 500,
                            kJumpingCalls);
  }
}

TEST(LargeFunctions, AHugeSwitchIsCutBeforeMostPasses) {
  Comparison comparison;
  for (const std::size_t piece_weight : {8, 32}) {
    comparison.add_one("the guest", jumping_guest(400, piece_weight == 8 ? "r1-s6" : "r1-s5"),
                       kJumpingCalls,
                       {.verify_passes = piece_weight == 32, .piece_weight = piece_weight});
  }
  EXPECT_EQ(comparison.expect_agreement({Engine::Node}), 2 * kJumpingCalls.size());
}

TEST(LargeFunctions, IrreducibleLoopsDoNotNestDeeply) {
  const EmitOptions whole{.disabled_passes = {"split"}};
  const Program program = jumping_guest(300);
  std::vector<std::string> words;
  boost::split(words, emit_wat(program, whole), boost::is_space());
  std::vector<bool> is_loop;
  std::ptrdiff_t deepest = 0;
  for (const std::string& word : words) {
    if (word == "block" || word == "if" || word == "loop") is_loop.push_back(word == "loop");
    if (word == "end") is_loop.pop_back();
    if (word == "loop")
      deepest = std::max(deepest, std::count(is_loop.begin(), is_loop.end(), true));
  }
  EXPECT_GE(deepest, 2);
  EXPECT_LE(deepest, 8);
  Comparison comparison;
  comparison.add_one("the guest", program, kJumpingCalls, whole);
  EXPECT_EQ(comparison.expect_agreement({Engine::Node}), kJumpingCalls.size());
}

}  // namespace
}  // namespace stagecraft::testing
