#include <gtest/gtest.h>

#include <algorithm>

#include "fixtures.h"
#include "tasks/describe.h"

namespace stagecraft::tasks {
namespace {

constexpr const char* kPrelude = R"(
host fn tick() -> i64;
fn noisy() -> i64 { tick() }
fn stored(x: i64) -> i64 { atomically { cell_read(cell_new(x)) } }
fn forever(x: i64) -> i64 { forever(x) + 1 }
proc bump(inout x: i64) { x += 1; }
proc look(x: i64) { check x >= 0; }
proc both(inout x: i64, y: i64) { x += y; }
proc forget(inout x: i64) { logged x = 0; }
proc signal(cell c: i64) { store(c, 1); }
proc again() { call again(); }
proc fork() { spawn t = fork(); join t; }
scope s(inout x: i64, inout a: [i64; 4], k: i64) { cell c: i64; cell d: [i64; 2];
)";
constexpr std::uint32_t kBodyLine = 14;

struct RefusedBody {
  const char* code;
  const char* body;
};

Diagnostic refusal_of_body(const std::string& body) {
  return refusal_of([&] { scope_from(kPrelude + body + "\n}"); });
}

void expect_refused(std::initializer_list<RefusedBody> cases) {
  for (const RefusedBody& refused : cases) {
    const Diagnostic found = refusal_of_body(refused.body);
    EXPECT_EQ(found.code, refused.code) << refused.body << "\n" << render(found);
    EXPECT_EQ(found.place.line, kBodyLine) << refused.body;
  }
}

std::string code_after_edit(Image image, const std::function<void(Image&)>& edit) {
  edit(image);
  return refusal_of([&] { const Scope loaded(image); }).code;
}

Statement& first_statement(Image& image, Opcode opcode) {
  return *std::ranges::find(image.code, opcode, &Statement::opcode);
}

TEST(TaskAcceptance, P02_OverlappingPlacesAreRefusedInSourceAndInAnImage) {
  const std::string text = example_text("workers");
  EXPECT_EQ(refusal_of([&] { scope_from(replaced(text, "data[4..8]", "data[3..7]")); }).code,
            "OverlappingPlaces");
  const Image image = image_from(text);
  ASSERT_TRUE(image.disjoint);
  EXPECT_EQ(code_after_edit(image, [](Image& edited) { edited.tasks[2].owned[0] = {3, 5}; }),
            "OverlappingPlaces");
  // The second child's claims are left as they are, but its code reaches into the first's half.
  EXPECT_EQ(code_after_edit(image,
                            [](Image& edited) {
                              for (Statement& statement : edited.code) {
                                if (statement.target.range.first == 7)
                                  statement.target.range.first = 0;
                              }
                            }),
            "MovedPlace");
}

TEST(TaskAcceptance, P12_EffectsAreRefusedBeforeAnyRun) {
  expect_refused({
      {"EffectInExpression", "x += noisy();"},
      {"EffectInExpression", "x += k + tick();"},
      {"EffectInExpression", "x += stored(k);"},
      {"EffectInExpression", "await c == k + 1;"},
      {"EffectInExpression", "await c == a[k];"},
  });
  const Diagnostic state = refusal_of_body("x += { a[k] = 1; 2 };");
  EXPECT_NE(state.code, "");
  EXPECT_EQ(state.place.line, kBodyLine);
}

TEST(TaskAcceptance, P12_EveryStaticRefusalIsNamedAndLocated) {
  expect_refused({
      {"UpdateReadsTarget", "x += x;"},
      {"UpdateReadsTarget", "a[k] ^= a[0];"},
      {"UpdateReadsTarget", "a[a[0]] += 1;"},
      {"UpdateReadsTarget", "x <=> a[x];"},
      {"UpdateReadsTarget", "a[a[1]] = load(c);"},
      {"UpdateReadsTarget", "local t = 1; retire t = t;"},
      {"UnloggedOverwrite", "x = 1;"},
      {"UnloggedDrop", "local t = 1; drop t;"},
      {"UnloggedDrop", "local t = 1;"},
      {"UnloggedDrop", "if k > 0 { local t = 1; }"},
      {"NotALocal", "retire x = 0;"},
      {"NotALocal", "local t = 1; if k > 0 { retire t = 1; }"},
      {"UnrecoverableBranch", "if x > 0 { x -= 1; }"},
      {"UnrecoverableBranch", "if x > 0 { } else { x = load(c); }"},
      {"LoopWithoutLimit", "logged while x > 0 { x -= 1; }"},
      {"LoopWithoutLimit", "while x > 0 limit 3 { x -= 1; }"},
      {"LoopWithoutLimit", "loop { }"},
      {"EarlyExit", "if k > 0 { return; }"},
      {"EarlyExit", "for i in 0..2 { break; }"},
      {"Recursion", "x += forever(k);"},
      {"OverlappingPlaces", "spawn t = bump(inout x); spawn u = look(x); join t; join u;"},
      {"OverlappingPlaces", "spawn t = look(x); spawn u = bump(inout x); join t; join u;"},
      {"OverlappingPlaces", "call both(inout x, x);"},
      {"MovedPlace", "spawn t = bump(inout x); a[0] += x; join t;"},
      {"MovedPlace", "spawn t = look(x); x += 1; join t;"},
      {"MovedPlace", "local l = 0; spawn t = bump(inout l); retire l = 0; join t;"},
      {"MovedPlace", "local l = 0; retire l = 0; x += l;"},
      {"ReadOnlyPlace", "k += 1;"},
      {"EscapingCell", "x += c;"},
      {"EscapingCell", "call bump(inout c);"},
      {"EscapingCell", "x += 1; cell e: i64;"},
      {"NotACell", "store(x, 1);"},
      {"AwaitNeedsOneCell", "await c == d[0];"},
      {"AwaitNeedsOneCell", "await k == 0;"},
      {"EscapingHandle", "spawn t = look(k); x += t; join t;"},
      {"EscapingHandle", "spawn t = look(k); call look(t); join t;"},
      {"NotAHandle", "join x;"},
      {"HandleNotJoinedOnce", "spawn t = look(k);"},
      {"HandleNotJoinedOnce", "spawn t = look(k); join t; join t;"},
      {"HandleNotJoinedOnce", "spawn t[0] = look(k); join t[1];"},
      {"DynamicTaskTree", "if k > 0 { spawn t = look(k); join t; }"},
      {"DynamicTaskTree", "spawn t = look(k); logged while k > 0 limit 1 { join t; }"},
      {"IrreversibleUncall", "uncall forget(inout x);"},
      {"IrreversibleUncall", "uncall signal(c);"},
      {"NotStatic", "for i in 0..k { }"},
      {"StaticError", "const z = 1 / 0;"},
      {"IndexOutOfRange", "a[4] += 1;"},
      {"NegativeLength", "local t: [i64; -1] = 0;"},
      {"TypeMismatch", "local t = true; t <=> x;"},
      {"WrongArgumentCount", "call look(k, k);"},
      {"UnknownName", "y += 1;"},
      {"SyntaxError", "x *= 2;"},
      {"ScopeTooLarge", "for i in 0..64 { spawn t[i] = look(k); }"},
      {"ScopeTooLarge", "for i in 0..100000 { x += 1; }"},
      {"ScopeTooLarge", "for i in 0..i64::MAX { }"},
      {"ScopeTooLarge", "local t: [i64; 1 << 40] = 0;"},
      {"ScopeTooLarge", "logged while k > 0 limit 1000000 { store(c, 1); }"},
  });
  EXPECT_EQ(refusal_of_body("call again();").code, "Recursion");
  EXPECT_EQ(refusal_of_body("call fork();").code, "Recursion");
  EXPECT_EQ(refusal_of([] { scope_from("scope s() disjoint { cell c: i64; }"); }).code,
            "CellInDisjointScope");
  EXPECT_EQ(refusal_of([] { scope_from("fn f() { spawn t = g(); } scope s() {}"); }).code,
            "TaskConstructOutsideScope");
  EXPECT_EQ(refusal_of([] { scope_from("scope s() {} scope t() {}"); }).code, "SecondScope");
}

TEST(TaskAcceptance, P17_AScopeCannotRunInsideAnExpressionOrAnUncall) {
  expect_refused({
      {"NestedScope", "x += s(x, a, k);"},
      {"NestedScope", "uncall s(inout x, inout a, k);"},
      {"NestedScope", "spawn t = s(inout x, inout a, k); join t;"},
      {"NestedScope", "scope inner() { }"},
  });
  const std::string text =
      "proc p() {} proc q() { spawn t = p(); join t; } scope s() { uncall q(); }";
  EXPECT_EQ(refusal_of([&] { scope_from(text); }).code, "IrreversibleUncall");
}

TEST(TaskLoader, DerivesRefusalsFromTheImageAlone) {
  Image image = image_from(example_text("bakery"), {2});
  image.labels = {};
  const auto after = [&](const std::function<void(Image&)>& edit) {
    return code_after_edit(image, edit);
  };
  EXPECT_EQ(after([](Image&) {}), "");
  EXPECT_EQ(after([](Image& i) { i.disjoint = true; }), "CellInDisjointScope");
  EXPECT_EQ(after([](Image& i) { first_statement(i, Opcode::If).logged = false; }),
            "UnrecoverableBranch");
  EXPECT_EQ(after([](Image& i) { first_statement(i, Opcode::Add).target.range.first = 2; }),
            "EscapingCell");
  EXPECT_EQ(after([](Image& i) { first_statement(i, Opcode::Load).other.range.first = 0; }),
            "NotACell");
  EXPECT_EQ(after([](Image& i) { first_statement(i, Opcode::Join).number = 0; }), "EscapingHandle");
  EXPECT_EQ(after([](Image& i) { first_statement(i, Opcode::Spawn).number = 0; }), "Recursion");
  EXPECT_EQ(after([](Image& i) { first_statement(i, Opcode::Check) = {}; }), "EarlyExit");
  EXPECT_EQ(after([](Image& i) { first_statement(i, Opcode::Else).opcode = Opcode::Repeat; }),
            "MalformedImage");
}

TEST(TaskLoader, AnImageWithOneWordChangedIsRefusedOrRunsBothWays) {
  const Image original = image_from(example_text("lost_update"));
  const Words words = encode_image(original);
  ASSERT_EQ(encode_image(decode_image(words)), words);
  int loaded = 0;
  for (std::size_t at = 0; at < words.size(); ++at) {
    for (const Word change : {Word{-1}, Word{1}, Word{2}, Word{1} << 20}) {
      Words edited = words;
      edited[at] += change;
      std::optional<Scope> scope;
      refusal_of([&] {
        Image image = decode_image(edited);
        image.functions = original.functions;
        scope.emplace(std::move(image));
      });
      if (!scope) continue;
      ++loaded;
      const MachineReply reply = call_reference(*scope, {Action::RoundTrip, zero_run(*scope)});
      ASSERT_EQ(reply.result.trap, Trap::None) << "word " << at;
      ASSERT_EQ(reply.run, zero_run(*scope)) << "word " << at;
    }
  }
  EXPECT_GT(loaded, 10);
}

TEST(TaskLanguage, LineEndsAndCommentsDoNotChangeTheScopeId) {
  const std::string text = example_text("bakery");
  std::string saved = "\xEF\xBB\xBF/* new */";
  for (const char c : text) saved += c == '\n' ? "\t\r\n" : std::string(1, c);
  EXPECT_EQ(scope_from(saved, {2}).id(), scope_from(text, {2}).id());
}

TEST(TaskLanguage, AFaultNamesTheErrorThatWasRaised) {
  const Scope scope = scope_from(R"(error Empty;
    fn is_big(x: i64) -> bool { if x == 0 { raise Empty; } x > 9 }
    scope s(x: i64) { local big = is_big(x); logged drop big; })");
  EXPECT_EQ(describe_failure(scope, finished_run(scope))->message, "root raises Empty here");
}

TEST(TaskLanguage, DeepNestingIsRefused) {
  std::string body;
  for (int i = 0; i < 5000; ++i) body += "if k > 0 {";
  EXPECT_EQ(refusal_of_body(body + std::string(5000, '}')).code, "NestingTooDeep");
}

TEST(TaskLanguage, UncallUndoesCall) {
  const Scope scope = scope_from(R"(
    proc p(inout x: i64, inout a: [i64]) {
        local t = a[0] +% 1;
        if x > 2 { x += 10; if t > 1 { a[1] += x; } else { a[1] ^= 5; } } else { x <=> a[2]; x <=> a[2]; } ensure x > 12;
        for i in 1..=2 { a[i] -= a[i - 1]; }
        retire t = a[0] +% 1;
    }
    scope s(inout x: i64, inout a: [i64; 3], inout seen: i64) disjoint {
        call p(inout x, inout a); seen += a[2]; uncall p(inout x, inout a);
    })");
  for (const auto& [input, seen] :
       {std::pair{Words{5, 1, 2, 3, 0}, -13}, {{5, 0, 2, 3, 0}, -4}, {{1, 1, 2, 3, 0}, 2}}) {
    Words expected = input;
    expected.back() = seen;
    EXPECT_EQ(
        parameters_of(scope, call_reference(scope, {Action::Forward, clean_run(scope, input)}).run),
        expected);
  }
}

}  // namespace
}  // namespace stagecraft::tasks
