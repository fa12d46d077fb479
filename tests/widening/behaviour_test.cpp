#include <fmt/format.h>

#include "hashing/hash_index.h"
#include "staged.h"

namespace stagecraft {
namespace {

/// The rendered refusal, or an empty string.
std::string refusal_of(const std::string& text, const std::optional<std::string>& guest = {}) {
  try {
    const Staged staged(text, guest);
  } catch (const Refusal& refusal) {
    return render(refusal.diagnostics().front());
  }
  return {};
}

void expect_mentions(const std::string& text, std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) {
    EXPECT_NE(text.find(part), std::string::npos) << "no \"" << part << "\" in:\n" << text;
  }
}

std::string repeated(const std::string& text, int times) {
  std::string all;
  for (int at = 0; at < times; ++at) all += text;
  return all;
}

// Two-byte instructions on ten registers; the operand is a digit.
constexpr const char* kRegisterMachine = R"(
fn step(op: u8, n: i64, at: i64, inout regs: [i64]) -> i64 {
    match op {
        'i' => regs[n] += 1,
        'd' => regs[n] -= 1,
        'a' => regs[0] +%= regs[n],
        'x' => regs[0] = regs[regs[n]],
        's' => return at + if regs[n] == 0 { 4 } else { 2 },
        'j' => return 2 * n,
        'c' => return 2 * split(regs[n], 0..4),
        'w' => return regs[n],
        _ => {}
    }
    at + 2
}
fn main(static code: bytes, input: i64) -> i64 {
    let mut regs = [0; 10];
    regs[1] = input;
    let pin mut pc = 0;
    loop {
        let n = (code[pc + 1] - '0') as i64;
        if code[pc] == 'r' { return regs[n] +% code[pc + 1] as i64 -% 48 -% n; }
        pc = step(code[pc], n, pc, inout regs);
    }
})";

TEST(Widening, RegistersBecomeVariablesAndHelpersKeepThePcKnown) {
  const Staged sum(kRegisterMachine, "s1j3r0a1d1j0");
  EXPECT_EQ(sum.run(100), 5050);
  EXPECT_EQ(sum.count(Op::ArrayGet) + sum.count(Op::ArraySet) + sum.count(Op::Call), 0U);
  EXPECT_EQ(sum.count(Exit::If), 1U);
  EXPECT_TRUE(sum.is_erased());
  expect_mentions(sum.remarks(), {"6 versions", "`regs` is not pinned"});
}

TEST(Widening, EachHaltKeepsItsOwnOperand) {
  const Staged halts(kRegisterMachine, "i2s1r1r2");
  EXPECT_EQ(halts.run(7), 7);
  EXPECT_EQ(halts.run(0), 1);
  EXPECT_EQ(halts.count(Op::ArrayGet), 0U);
}

TEST(Widening, KeysThatHashAlikeStayApart) {
  constexpr std::int64_t kOne = -8481163447523780671;
  constexpr std::int64_t kOther = 8770789787704092022;
  ASSERT_EQ(mix(1, static_cast<Bits>(kOne)), mix(1, kOther));
  const std::string values = fmt::format("const A: i64 = {}; const B: i64 = {};", kOne, kOther);
  const Staged loop(values + R"(fn main(x: i64) -> i64 {
    let mut left = x;
    let pin mut pc = if x > 9 { A } else { B };
    while left > 0 { left -= 1; pc ^= A ^ B; }
    pc
  })");
  EXPECT_EQ(loop.run(3), kOne);
  const Staged calls(values + R"(
    fn f(pin at: i64, n: i64) -> i64 { if n == 0 { at } else { f(at ^ A ^ B, n - 1) ^ 0 } }
    fn main(x: i64) -> i64 { f(A, x) })");
  EXPECT_EQ(calls.run(3), kOther);
}

TEST(Widening, ADynamicIndexMovesTheArrayToMemory) {
  const Staged indexed(kRegisterMachine, "i5i5x1r0");
  EXPECT_EQ(indexed.run(5), 2);
  EXPECT_EQ(indexed.outcome(10).error, ErrorTag::Bounds);
  EXPECT_TRUE(indexed.is_erased());
  expect_mentions(indexed.remarks(), {"lives in memory"});
}

TEST(Widening, SplitGivesComputedJumps) {
  const Staged computed(kRegisterMachine, "c1i0i0r0");
  EXPECT_EQ(computed.run(1), 2);
  EXPECT_EQ(computed.run(3), 0);
  EXPECT_EQ(computed.outcome(4).error, ErrorTag::Bounds);
  EXPECT_EQ(computed.count(Exit::Switch), 1U);
}

TEST(Widening, AGuestThatNeverHaltsCompilesAtOnce) {
  const Staged endless(kRegisterMachine, "i0j0");
  EXPECT_LT(endless.nodes(), 20U);
  EXPECT_LT(endless.work(), 2'000'000U);
}

TEST(Widening, BranchesInARowGiveLinearCodeAndWork) {
  const Staged small(kRegisterMachine, repeated("s1i0d1", 100) + "r0");
  const Staged large(kRegisterMachine, repeated("s1i0d1", 1000) + "r0");
  EXPECT_EQ(large.run(3), 999);
  EXPECT_LT(large.nodes(), 11 * small.nodes());
  EXPECT_LT(large.work(), 11 * small.work());
}

TEST(Widening, SplitsInARowMeetAgain) {
  const Staged staged("const T: [i64] = [3, 1, 0, 2]; fn main(mut x: i64) -> i64 {" +
                      repeated("x = T[split(x, 0..4)];", 40) + "x }");
  EXPECT_EQ(staged.run(0), 3);
  EXPECT_EQ(staged.count(Exit::Switch), 40U);
}

TEST(Widening, ADeepNestOfDynamicLoopsSettlesQuickly) {
  const Staged nest("fn main(n: i64) -> i64 { let mut total = 0;" +
                    repeated("for i in 0..n {", 40) + "total += 1;" + repeated("}", 40) +
                    "total }");
  EXPECT_EQ(nest.run(1), 1);
  EXPECT_LT(nest.work(), 500'000U);
}

TEST(Widening, HelpersThatDoubleStayCalls) {
  std::string text = "fn f0(x: i64) -> i64 { x *% x +% 1 }";
  for (int level = 1; level <= 40; ++level) {
    const std::string lower = "f" + std::to_string(level - 1);
    text +=
        "fn f" + std::to_string(level) + "(x: i64) -> i64 { " + lower + "(" + lower + "(x)) +% 1 }";
  }
  EXPECT_LT(Staged(text + "fn main(x: i64) -> i64 { f40(x) }").nodes(), 1'000'000U);
}

TEST(Widening, StaticRecursionUnfoldsAndDynamicRecursionStays) {
  const std::string fib =
      "fn fib(n: i64) -> i64 { if n < 2 { n } else { fib(n - 1) + fib(n - 2) } }";
  const Staged folded(fib + "fn main(x: i64) -> i64 { fib(15) + x }");
  EXPECT_EQ(folded.run(0), 610);
  EXPECT_EQ(folded.count(Op::Call), 0U);
  const Staged kept(fib + "fn main(x: i64) -> i64 { if x < 0 { fib(90) } else { fib(x) } }");
  EXPECT_EQ(kept.run(20), 6765);
  EXPECT_LE(kept.residual().functions.size(), 3U);
}

TEST(Widening, StaticWorkRunsPastTheAllowance) {
  const std::string sum = "fn sum(n: i64) -> i64 { let mut s = 0; for i in 0..n { s += i; } s }";
  const Staged marked(sum + "fn main(x: i64) -> i64 { static sum(500000) + x }");
  EXPECT_EQ(marked.run(0), 124999750000);
  EXPECT_EQ(marked.count(Exit::If), 0U);
  const Staged unmarked(sum + "fn main(x: i64) -> i64 { sum(500000) + x }");
  EXPECT_EQ(unmarked.run(0), 124999750000);
  expect_mentions(unmarked.remarks(), {"past the allowance"});
}

TEST(Widening, ALoopWithPinsRunsOnlyBriefly) {
  const auto countdown = [](int trips) {
    return Staged("fn main(x: i64) -> i64 { let mut n = " + std::to_string(trips) +
                  "; let mut sum = 0; let pin mut pc = 0;"
                  "while pc < 2 { if pc == 0 { sum += n; n -= 1; pc = 1; }"
                  "else if n > 0 { pc = 0; } else { pc = 2; } } sum + x }");
  };
  const Staged brief = countdown(100);
  EXPECT_EQ(brief.run(0), 5050);
  EXPECT_EQ(brief.count(Exit::If), 0U);
  const Staged lengthy = countdown(10'000);
  EXPECT_EQ(lengthy.run(0), 50'005'000);
  expect_mentions(lengthy.remarks(), {"past the allowance"});
}

TEST(Widening, AssertStaticLooksIntoArrays) {
  expect_mentions(refusal_of("fn main(x: i64) -> i64 { assert_static(([1, x], 2)).1 }"),
                  {"NotStatic"});
  EXPECT_EQ(refusal_of("fn main(x: i64) -> i64 { let mut a = [0; 2]; a[1] = 3;"
                       "assert_static(a)[1] + x }"),
            "");
}

TEST(Widening, CellsMadeOnBothSidesOfABranchStayKnown) {
  const Staged staged(
      "fn main(x: i64) -> i64 { atomically {"
      "let cell = if x > 0 { cell_new(1) } else { cell_new(2) }; cell_read(cell) } }");
  EXPECT_EQ(staged.run(1), 1);
  EXPECT_EQ(staged.run(0), 2);
  EXPECT_EQ(staged.count(Op::CellNew), 0U);
}

TEST(Widening, AStaticValueThatIsTooDeepIsRefused) {
  const Unit unit = compile_stage(
      {"test.stage", "enum List { End, More(List) } fn main(list: List) {}"}, Profile::Wide);
  const TypeId list = parameter_type(unit.program, 0);
  Value value = Value::aggregate(list, 0, {});
  for (int level = 0; level < 300'000; ++level) value = Value::aggregate(list, 1, {value});
  const Policy& policy = policy_named("r1-s5");
  try {
    specialize_program(unit.program, policy, {.slots = {value}, .budgets = policy.defaults});
    ADD_FAILURE() << "it was admitted";
  } catch (const Refusal& refusal) {
    EXPECT_EQ(refusal.diagnostics().front().code, "NestingTooDeep");
  }
}

TEST(Widening, AGuestCopiedToMemoryIsNotErased) {
  const Staged staged(
      "fn main(code: bytes, x: i64) -> i64 { let mut ram = [0u8; 4096];"
      "for i in 0..len(code) { ram[512 + i] = code[i]; } let mut pc = 512; let mut acc = x;"
      "loop { match ram[pc] { '+' => acc += 1, 's' => ram[acc] = 1, _ => return acc } pc += 1; } }",
      "+s+");
  EXPECT_EQ(staged.run(1), 3);
  EXPECT_FALSE(staged.is_erased());
}

TEST(Widening, TheChainNamesAnAssignmentFromAnArray) {
  expect_mentions(refusal_of("fn main(x: i64) -> i64 { let stack = [x; 2]; let pin mut pc = 0;\n"
                             "while pc < 3 {\npc = stack[1];\n} 0 }"),
                  {"test.stage:3:", "PinnedValueDynamic"});
}

TEST(Widening, AStaticErrorUnderDynamicControlStaysInPlace) {
  const Staged staged(
      "fn div(a: i64, b: i64) -> i64 { a / b }"
      "fn main(x: i64) -> i64 { if x > 0 { static div(1, 0) } else { 5 } }");
  EXPECT_EQ(staged.run(0), 5);
  EXPECT_EQ(staged.outcome(1).error, ErrorTag::DivisionByZero);
}

TEST(Widening, TreesWithLongStatementListsUnfold) {
  const Staged staged(R"(
enum Node { Add(i64), Double, Stop, Repeat(Node), Block([Node]) }
fn parse(text: bytes) -> Node {
    let mut nodes = [Node::Double; len(text)];
    for i in 0..len(text) {
        nodes[i] = match text[i] { 's' => Node::Stop, 'r' => Node::Repeat(Node::Add(1)), _ => Node::Add(i) };
    }
    Node::Block(nodes)
}
fn exec(node: Node, inout env: [i64]) -> bool {
    match node {
        Node::Add(n) => env[0] += n,
        Node::Double => env[0] *= 2,
        Node::Stop => return env[0] < 0,
        Node::Repeat(body) => { while env[0] % 8 != 0 { exec(body, inout env); } }
        Node::Block(nodes) => { for item in nodes { if exec(item, inout env) { return true; } } }
    }
    false
}
fn main(static text: bytes, x: i64) -> i64 {
    let mut env = [x];
    exec(static parse(text), inout env);
    env[0]
})",
                      repeated("asr", 400));
  EXPECT_EQ(staged.run(-5), -5);
  EXPECT_EQ(staged.run(1) % 8, 0);
  EXPECT_EQ(staged.count(Op::Call) + staged.count(Op::ArrayGet), 0U);
}

TEST(Widening, ALeftLeaningTreeTakesLinearWork) {
  const std::string text = R"(
enum Node { Step(i64), Then(Node, Node) }
fn parse(text: bytes) -> Node {
    let mut tree = Node::Step(0);
    for i in 0..len(text) { tree = Node::Then(tree, Node::Step(i)); }
    tree
}
fn exec(node: Node, x: i64) -> i64 {
    match node {
        Node::Step(n) => x +% n,
        Node::Then(first, second) => { let y = exec(first, x); if y < 0 { y } else { exec(second, y) } }
    }
}
fn main(static text: bytes, x: i64) -> i64 { exec(static parse(text), x) })";
  const Staged small(text, repeated(".", 200));
  const Staged large(text, repeated(".", 2000));
  EXPECT_EQ(large.run(1), 1999001);
  EXPECT_LT(large.work(), 11 * small.work());
}

TEST(Widening, AKnownRaiseBecomesAJumpAndKnownCellsGo) {
  const Staged staged(R"(
error Low(i64); error High;
fn check(x: i64) { if x < 0 { raise Low(x); } if x > 9 { raise High; } }
fn main(x: i64) -> i64 {
    let cell = atomically { cell_new(1) };
    let bonus = try { atomically { cell_write(cell, x); check(x); } 0 } catch Low(n) { n } catch High { 100 };
    bonus +% atomically { cell_read(cell) }
})");
  EXPECT_EQ(staged.run(5), 5);
  EXPECT_EQ(staged.run(-3), -2);
  EXPECT_EQ(staged.run(10), 101);
  EXPECT_EQ(staged.count(Exit::Try) + staged.count(Exit::Case) + staged.count(Op::TxnBegin), 0U);
}

TEST(Widening, ACellThatHoldsZeroHoldsAnInteger) {
  EXPECT_EQ(Staged("fn main(x: i64) -> i64 { atomically { cell_read(cell_new(0)) - 2 } }").run(0),
            -2);
}

TEST(Widening, ADynamicUnitSettlesInALoop) {
  const Staged staged(
      "fn main(n: i64, u: ()) -> i64 { let mut v = (u, 1); let mut i = 0;"
      "while i < n { v = (u, 1); i += 1; } i }");
  EXPECT_LT(staged.work(), 1000U);
}

TEST(Widening, AHandlerStaysAroundACallThatStays) {
  const Staged staged(
      "fn depth(n: i64) -> i64 { if n == 0 { 0 } else { depth(n -% 1) +% 1 } }"
      "fn main(n: i64) -> i64 { try { depth(n) } catch StackExhausted { -1 } }");
  EXPECT_EQ(staged.run(10), 10);
  EXPECT_EQ(staged.count(Exit::Try), 1U);
}

TEST(Widening, WithoutThePinDispatchRemains) {
  std::string text = kRegisterMachine;
  text.erase(text.find("pin "), 4);
  const Staged unpinned(text, "s1j3r0a1d1j0");
  EXPECT_EQ(unpinned.run(4), 10);
  EXPECT_FALSE(unpinned.is_erased());
}

TEST(WideningExplains, APinThatTurnsDynamic) {
  expect_mentions(refusal_of(kRegisterMachine, "i0a1w0"),
                  {"PinnedValueDynamic", "`pc`", "pc=4", "test.stage:6",
                   "`input` is a dynamic parameter", "split("});
}

TEST(WideningExplains, APinThatNeverRepeats) {
  expect_mentions(refusal_of("fn main(n: i64) -> i64 { let pin mut count = 0; while count < n { "
                             "count += 1; } count }"),
                  {"VariantBudgetExceeded", "`count` never repeats", "test.stage:1"});
}

TEST(WideningExplains, AFailedAssertion) {
  expect_mentions(refusal_of("fn main(n: i64) -> i64 {\n let mut k = 0;\n while k < n { k += 1; "
                             "}\n assert_static(k) }"),
                  {"NotStatic", "test.stage:4", "`k` is not pinned"});
}

TEST(WideningExplains, ARejectedGuest) {
  expect_mentions(
      refusal_of(
          "error Bad(at: i64); static fn check(text: bytes) { if text[1] == '!' { raise Bad(1); } }"
          "fn main(static text: bytes, x: i64) -> i64 { check(text); x }",
          "a!"),
      {"GuestRejected", "Bad(", "1)"});
}

}  // namespace
}  // namespace stagecraft
