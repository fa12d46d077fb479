// The rules of R1-S6. Growth is judged by the meter, never by a clock.
#include <fmt/format.h>

#include <functional>
#include <random>

#include "staged.h"

namespace stagecraft {
namespace {

Staged latest(const std::string& text, const std::optional<std::string>& guest = {}) {
  return Staged(text, guest, policy_named("r1-s6"));
}

/// The pattern `count` times, with {0} as the number of the copy and {1} as that of the next.
std::string times(int count, std::string_view pattern) {
  std::string text;
  for (int at = 0; at < count; ++at) text += fmt::format(fmt::runtime(pattern), at, at + 1);
  return text;
}

std::string random_bytes(std::uint64_t seed, std::size_t length) {
  std::mt19937_64 random(seed);
  std::string bytes(length, 0);
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

std::vector<std::size_t> switch_sizes(const Staged& staged) {
  std::vector<std::size_t> sizes;
  for (const Block& block : entry_of(staged.residual()).blocks) {
    if (block.terminator.kind == Exit::Switch) sizes.push_back(block.terminator.targets.size() - 1);
  }
  return sizes;
}

void expect_linear(const std::function<Staged(int)>& make, int size, std::int64_t argument) {
  const Staged small = make(size);
  const Staged large = make(4 * size);
  EXPECT_LT(large.work(), 6 * small.work());
  EXPECT_LT(large.nodes(), 6 * small.nodes());
  EXPECT_FALSE(large.outcome(argument).inconclusive());
}

// Any bytes are a program, three to an instruction. It jumps through registers, links calls, keeps
// tagged values and a pinned stack, and halts after a number of jumps.
constexpr const char* kJumpingMachine = R"(
enum Value { Nil, Int(i64), Pair(i64, i64) }
struct Stack { slots: [i64], pin height: i64 }
fn main(static code: bytes, x: i64) -> i64 {
    let count = len(code) / 3;
    let mut r = [0; 6];
    let mut stack = Stack { slots: [0; 2], height: 0 };
    let (mut last, mut jumps, mut target) = (Value::Nil, x & 63, 0);
    r[0] = x;
    let pin mut pc = 0;
    while pc < count {
        if pc < 0 {
            jumps -= 1;
            if jumps < 0 { break; }
            pc = split(target % (count + 1), 0..count) else { count - 1 };
            target = 0;
            continue;
        }
        let (op, a, b) = (code[3 * pc] % 16, code[3 * pc + 1] as i64, code[3 * pc + 2] as i64);
        let (d, s) = (a % 6, b % 6);
        pc += 1;
        match op {
            0 => r[d] = b,
            1 => { let old = r[d]; r[d] = r[s]; r[s] = old; }
            2 => r[d] = r[d] *% 31 +% r[s],
            3 => if r[d] < r[s] { pc += b % 4; },
            4 => if r[d] & 1 == 0 && jumps > 0 { jumps -= 1; pc = b % count; },
            5 | 6 => { target = r[d] & 1023; pc = -1; }
            7 => { r[5] = pc; pc += b % 8; }
            8 => last = if a < 128 { Value::Int(r[s]) } else { Value::Pair(b, r[d]) },
            9 => r[d] +%= match last { Value::Nil => 1, Value::Int(v) => v, Value::Pair(u, v) => u ^ v },
            10 => for i in 0..r[s] & 3 { r[d] +%= i ^ r[s]; },
            11 => if stack.height < 2 { stack.slots[stack.height] = r[d]; stack.height += 1; },
            12 => if stack.height > 0 { stack.height -= 1; r[d] = stack.slots[stack.height]; },
            13 => r[d] = try { r[d] * r[s] } catch Overflow { b },
            14 => if a < 16 { return r[d]; },
            _ => r[d] ^= x,
        }
    }
    r[0] +% 3 *% r[1] +% 5 *% r[2] +% 7 *% r[3] +% 11 *% r[4] +% 13 *% r[5]
})";

TEST(LargeGuests, ComputedJumpsAgreeWithTheInterpreter) {
  Policy eager = policy_named("r1-s6");
  eager.allowances.fast_jump_targets = 3;
  eager.allowances.walks_before_forgetting = 3;
  for (std::uint64_t seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const bool is_large = seed % 8 == 0;
    const Staged staged(kJumpingMachine, random_bytes(seed, 3 * (is_large ? 100 : 6 + seed % 24)),
                        is_large ? policy_named("r1-s6") : eager);
    for (const std::int64_t argument : {63, 1000, -77, 123'456'831}) {
      ASSERT_FALSE(staged.outcome(argument).inconclusive());
    }
  }
}

// 'c' calls the function at 0 and links, 'r' returns, and '+' is straight-line code.
constexpr const char* kLinkingMachine = R"(
fn main(static code: bytes, x: i64) -> i64 {
    let (mut sum, mut link) = (x, x);
    let pin mut pc = -1;
    loop {
        if pc < 0 { pc = split(link, 0..len(code)); continue; }
        match code[pc] {
            '+' => { sum = sum *% 3 +% 1; pc += 1; }
            'c' => { link = pc + 1; pc = 0; }
            'r' => pc = -1,
            _ => return sum,
        }
    }
})";

TEST(LargeGuests, OnlyLikelyTargetsStartFastPaths) {
  const Staged staged = latest(kLinkingMachine, "++r" + times(10, "+++++++++c") + "h");
  // The function, the code after it and ten return addresses; then all that cold code may reach.
  EXPECT_EQ(switch_sizes(staged), (std::vector<std::size_t>{12, 93}));
  EXPECT_TRUE(staged.is_erased());
  for (std::int64_t start = 3; start <= 104; ++start) {
    EXPECT_FALSE(staged.outcome(start).inconclusive());
  }
}

// The same, with an operand after '+' and 'c', and with return addresses in memory.
constexpr const char* kStackingMachine = R"(
fn main(static code: bytes, x: i64) -> i64 {
    let (mut sum, mut stack, mut height) = (x, [x; 8], 1 + (x >> 20));
    let pin mut pc = -1;
    loop {
        if pc < 0 { pc = split(stack[height], 0..len(code)); continue; }
        match code[pc] {
            '+' => { sum = sum *% 3 +% code[pc + 1] as i64; pc += 2; }
            'c' => { stack[height] = pc + 2; pc = (code[pc + 1] % 2) as i64; }
            'r' => pc = RETURN,
            'h' => return sum,
            _ => pc += 1,
        }
    }
})";

TEST(LargeGuests, TheMiddleOfAnInstructionIsNotLikely) {
  const std::string guest = "+1r" + times(10, "+1+2+3+4c0") + "h";
  const Staged staged = latest(std::string("const RETURN: i64 = -1;") + kStackingMachine, guest);
  EXPECT_EQ(switch_sizes(staged).front(), 12U);
  for (std::int64_t start = 3; start <= 104; ++start) {
    EXPECT_FALSE(staged.outcome(start).inconclusive());
  }
}

TEST(LargeGuests, AJumpTableMakesTargetsLikelyThoughTheyAreRunInto) {
  const std::string table{20, 0, 0, 0, 30, 0, 0, 0, 40, 0, 0, 0};
  const Staged staged = latest(kLinkingMachine, std::string(99, '+') + "h" + table);
  // The start and the three, and the table's own bytes, which nothing reaches.
  EXPECT_EQ(switch_sizes(staged).front(), 4 + table.size());
  EXPECT_NE(staged.remarks().find("run in slow code"), std::string::npos);
}

TEST(LargeGuests, ASplitAtEachReturnGetsNoColdCopies) {
  std::string machine = kStackingMachine;
  machine.replace(machine.find("RETURN"), 6, "split(stack[height], 0..len(code))");
  const Staged staged = latest(machine, "+1r" + times(10, "+1+2+3+4c0") + "h+1r");
  EXPECT_EQ(switch_sizes(staged), std::vector<std::size_t>(3, 107));
  EXPECT_FALSE(staged.outcome(3).inconclusive());
}

TEST(LargeGuests, ASplitMayHaveOver65536Cases) {
  const Staged staged = latest(kLinkingMachine, std::string(70'000, '+') + "h");
  EXPECT_EQ(staged.run(69'999), 3 * 69'999 + 1);
}

/// Each byte is a function, which calls the one that its argument chooses.
Staged calling_machine(std::string_view callee, std::size_t functions) {
  return latest(fmt::format(R"(
    static fn evens(count: i64) -> [i64] {{
      let mut all = [0; count / 2];
      for i in 0..len(all) {{ all[i] = 2 * i; }}
      all
    }}
    fn run(code: bytes, ids: [i64], pin function: i64, x: i64) -> i64 {{
      let step = code[function] as i64;
      if x < 8 {{ return x + step; }}
      let next = (x + step) % (len(code) + 1) & -2;
      step +% 3 *% run(code, ids, {}, x / 2)
    }}
    fn main(static code: bytes, x: i64) -> i64 {{
      try {{ run(code, evens(len(code)), 0, x) }} catch Bounds {{ -1 }}
    }})",
                            callee),
                random_bytes(functions, functions));
}

TEST(LargeGuests, DynamicCallsShareADispatcher) {
  for (const char* callee :
       {"split(next, 0..len(code))", "split(next, ids)", "ids[split(next / 2, 0..len(ids))]",
        "split(next as u8, 0..len(code) as u8) as i64 ^ 1"}) {
    SCOPED_TRACE(callee);
    expect_linear([&](int size) { return calling_machine(callee, size); }, 40, 1'000'000);
    for (const std::size_t functions : {4, 8, 10, 20}) {
      const Staged staged = calling_machine(callee, functions);
      for (std::int64_t x = 0; x < 3000; x += 97) EXPECT_FALSE(staged.outcome(x).inconclusive());
    }
  }
}

TEST(LargeGuests, ArraysThatAnErrorLeavesBehindStayKnown) {
  const Staged staged = latest(R"(
    fn go(count: i64, x: i64) -> i64 {
      let mut jumps = [0; count];
      for i in 0..count { jumps[i] = i + 1; }
      let mut a = x;
      let pin mut pc = 0;
      while pc < count { a += 1; pc = jumps[pc]; }
      a
    }
    fn main(n: i64) -> i64 { try { go(3, n * 37) + go(5, n) } catch { -1 } })");
  EXPECT_EQ(staged.run(2), 84);
  EXPECT_EQ(staged.run(INT64_MAX), -1);
}

TEST(LargeGuests, ARecursionThatDoesNotPayIsGivenUpOnce) {
  const auto make = [](int size) {
    return latest(R"(
      fn run(code: bytes, pin at: i64, x: i64, y: i64) -> i64 {
        if x < 1 { return y; }
        run(code, (at + 1) % len(code), x - 1, y + 1) +% run(code, code[at] as i64 % len(code), x - 1, y)
      }
      fn main(static code: bytes, x: i64) -> i64 { run(code, 0, x, 0) })",
                  random_bytes(2, size));
  };
  expect_linear(make, 50, 6);
  EXPECT_LT(make(200).work(), 200 * 1000U);
}

TEST(LargeGuests, AJumpCostsOnlyTheRegistersThatChange) {
  const auto make = [](int registers) {
    return latest(fmt::format(R"(
      fn main(static code: bytes, x: i64) -> i64 {{
        let mut r = [x; {}];
        let pin mut pc = 0;
        while pc < len(code) {{
          let a = (code[pc] % 16) as i64;
          pc += 1;
          if a == 0 {{ if r[1] < r[2] {{ pc += 2; }} }} else {{ r[a] = r[a - 1] *% 5 ^ r[a]; }}
        }}
        r[15]
      }})",
                              registers),
                  random_bytes(3, 2000));
  };
  const Staged many = make(256);
  EXPECT_LT(many.usage(Counter::DynamicParameters),
            make(16).usage(Counter::DynamicParameters) + 256);
  EXPECT_FALSE(many.outcome(7).inconclusive());
}

TEST(LargeGuests, ValuesThatWidenOneByOneTakeLinearWork) {
  expect_linear(
      [](int size) {
        return latest("fn main(x: i64) -> i64 {" + times(size + 1, "let mut v{0} = {0};") +
                      "for i in 0..x {" + times(size, "v{0} = v{0} ^ v{1} ^ {1};") +
                      fmt::format("v{} = i; }} v0 }}", size));
      },
      100, 500);
  expect_linear(
      [](int size) {
        return latest(
            fmt::format("fn main(x: i64) -> i64 {{ let mut a = [0; {0} + 1]; for i in 0..x {{"
                        "for k in 0..{0} {{ a[k] = a[k + 1]; }} a[{0}] = i; }} a[0] }}",
                        size));
      },
      100, 410);
}

TEST(LargeGuests, AnyNumberOfArraysMoveBesideATableThatAPinReads) {
  const auto around = [](std::string_view array) {
    return [=](int size) {
      return latest("fn main(x: i64) -> i64 { let mut next = [0; 3]; next[0] = 2; next[2] = 3;" +
                    times(size, array) + "let pin mut pc = 0; while pc < 3 { pc = next[pc]; } pc" +
                    times(size, " + a{0}[1]") + "}");
    };
  };
  expect_linear(around("let mut a{0} = [0; 4]; a{0}[x] = {0};"), 100, 1);
  // Each of these still costs an attempt, so they reach the last resort.
  EXPECT_EQ(around("let mut a{0} = if x > {0} {{ [1; 2] }} else {{ [0; 3] }};")(70).run(5), 8);
}

TEST(LargeGuests, ASparseArrayStaysInMemoryAndADenseOneBecomesAConstant) {
  const auto filled = [](int length, int writes) {
    return latest(fmt::format(
        "fn main(x: i64) -> i64 {{ let mut m = [0u8; {}]; let mut sum = 0;"
        "for i in 0..{} {{ m[i] = 9; }} for pin i in 0..6 {{ sum += m[x + i] as i64; }} sum }}",
        length, writes));
  };
  const Staged sparse = filled(1 << 24, 6);
  EXPECT_LT(sparse.usage(Counter::PartialValueNodes), 1000U);
  EXPECT_EQ(sparse.run(2), 36);
  const Staged dense = filled(1 << 14, 1 << 10);
  EXPECT_EQ(dense.count(Op::ArrayNew), 0U);
  EXPECT_EQ(dense.run(1020), 36);
}

}  // namespace
}  // namespace stagecraft
