#include "core/verifier.h"

#include <gtest/gtest.h>

#include <functional>

#include "core/codec.h"
#include "support/core_sketch.h"

namespace stagecraft {
namespace {

using testing::number;
using testing::Sketch;

/// Starts as `fn(x: i64, c: bool) -> i64 { return x }`, which `spoil` then changes.
struct Violation {
  const char* name;
  const char* code;
  std::function<void(Program&, Sketch&)> spoil;
};

TypeId option_type(Program& program) {
  return program.types.intern(
      {.kind = TypeKind::Sum, .name = "Option", .constructors = {{"None"}, {"Some", {{kI64}}}}});
}

void add_lets(Sketch& f, int count) {
  for (; count > 0; --count) f.let(Op::Use, kI64, {number(0)});
}

/// Makes the entry branch on `c` to two blocks that return 0.
std::vector<BlockId> add_branch(Sketch& f) {
  const std::vector<BlockId> arms{f.block(), f.block()};
  f.end(Exit::If, {f.parameter(1)}, arms);
  for (const BlockId arm : arms) f.in(arm).give(number(0));
  return arms;
}

/// Protects a division, and returns its result from the given arm.
void add_try(Program& program, Sketch& f, std::size_t arm_with_result) {
  program.error_type = make_error_type(program.types, {});
  const Operand quotient = f.let(Op::Div, kI64, {number(1), f.parameter(0)});
  const std::vector<BlockId> arms{f.block(), f.block({program.error_type})};
  f.end(Exit::Try, {}, arms);
  f.in(arms[arm_with_result]).give(quotient);
  f.in(arms[1 - arm_with_result]).give(number(0));
}

void expect_codes(Profile profile, const std::vector<Violation>& violations) {
  for (const Violation& violation : violations) {
    Program program{.profile = profile};
    Sketch f(program, {kI64, kBool}, kI64);
    f.give(f.parameter(0));
    violation.spoil(program, f);
    const Diagnostic found = testing::diagnostic_from([&] { verify(program); });
    EXPECT_EQ(found.code, violation.code) << violation.name << ": " << found.message;
  }
}

// clang-format off
std::vector<Violation> violations_of_any_profile() {
  return {
    {"nothing", "accepted", [](Program&, Sketch&) {}},
    {"entry", "MissingEntry", [](Program& p, Sketch&) { p.entry = FunctionId{1}; }},
    {"row order", "NonCanonicalOrder", [](Program&, Sketch& f) {
       f.function().effects = {ErrorTag::Bounds, ErrorTag::Overflow}; }},
    {"unused effect", "accepted", [](Program&, Sketch& f) {
       f.function().effects = {ErrorTag::Bounds}; }},
    {"empty sum", "InvalidType", [](Program& p, Sketch&) {
       Sketch(p, {p.types.intern({.kind = TypeKind::Sum, .name = "S"})}, kI64).give(number(0)); }},
    {"sibling's local", "UnboundLocal", [](Program&, Sketch& f) {
       const std::vector<BlockId> arms = add_branch(f);
       const Operand local = f.in(arms[0]).let(Op::Use, kI64, {number(1)});
       f.in(arms[1]).give(local); }},
    {"own binder", "UnboundLocal", [](Program&, Sketch& f) {
       f.let(Op::Use, kI64, {Operand::local(LocalId{2})}); }},
    {"let type", "TypeMismatch", [](Program&, Sketch& f) { f.let(Op::Use, kF64, {number(1)}); }},
    {"projected number", "TypeMismatch", [](Program&, Sketch& f) {
       f.let(Op::Project, kI64, {number(1)}); }},
    {"field", "InvalidType", [](Program& p, Sketch& f) {
       f.let(Op::Project, kI64, {f.let(Op::Tuple, p.types.tuple({}), {})}); }},
    {"constructor", "InvalidType", [](Program& p, Sketch& f) {
       f.let(Op::Construct, option_type(p), {}, 2); }},
    {"callee", "InvalidCall", [](Program&, Sketch& f) { f.let(Op::Call, kI64, {}, 9); }},
    {"argument count", "InvalidCall", [](Program&, Sketch& f) { f.end(Exit::TailCall, {}); }},
    {"argument type", "TypeMismatch", [](Program&, Sketch& f) {
       f.end(Exit::TailCall, {number(1), number(1)}); }},
    {"checked", "MissingEffect", [](Program&, Sketch& f) {
       f.let(Op::Add, kI64, {number(1), number(1)}, 0, Mode::Checked); }},
    {"callee's row", "MissingEffect", [](Program& p, Sketch& f) {
       Sketch callee(p, {}, kI64);
       callee.give(number(0));
       callee.function().effects = {ErrorTag::Bounds};
       f.end(Exit::TailCall, {}, {}, 1); }},
    {"scrutinee", "TypeMismatch", [](Program&, Sketch& f) { f.end(Exit::Case, {number(1)}); }},
    {"arms", "InvalidCase", [](Program& p, Sketch& f) {
       f.end(Exit::Case, {f.let(Op::Construct, option_type(p), {})}); }},
    {"result", "TypeMismatch", [](Program&, Sketch& f) { f.give(f.parameter(1)); }},
    {"literal", "TypeMismatch", [](Program&, Sketch& f) {
       f.let(Op::Use, kBool, {Operand::literal(kBool, 2)}); }},
    {"mode", "InvalidMode", [](Program&, Sketch& f) {
       f.let(Op::Lt, kBool, {number(1), number(1)}, 0, Mode::Checked); }},
    {"unreachable block", "InvalidBlock", [](Program&, Sketch& f) {
       f.in(f.block()).give(number(0)); }},
    {"shared arm", "InvalidBlock", [](Program&, Sketch& f) {
       const BlockId arm = f.block();
       f.end(Exit::If, {f.parameter(1)}, {arm, arm});
       f.in(arm).give(number(0)); }},
    {"doubling type", "StructuralLimit", [](Program& p, Sketch& f) {
       TypeId type = kI64;
       for (int level = 0; level < 100; ++level) type = p.types.tuple({type, type});
       f.function().add_local(type); }},
    {"deep type", "StructuralLimit", [](Program& p, Sketch& f) {
       TypeId type = kI64;
       for (int level = 0; level < 100'000; ++level) type = p.types.tuple({type});
       f.function().add_local(type); }},
  };
}

std::vector<Violation> violations_of_p1v0() {
  return {
    {"function order", "NonCanonicalOrder", [](Program& p, Sketch& f) {
       f.function().wire_id = 5;
       Sketch(p, {}, kI64).give(number(0)); }},
    {"region order", "NonCanonicalOrder", [](Program&, Sketch& f) {
       f.function().regions = {1, 0}; }},
    {"undeclared region", "InvalidType", [](Program& p, Sketch&) {
       Sketch(p, {p.types.tuple({p.types.array(kF64)})}, kI64).give(number(0)); }},
    {"array of i64", "UnsupportedProfileFeature", [](Program& p, Sketch&) {
       Sketch(p, {p.types.array(kI64)}, kI64).give(number(0)); }},
    {"operation", "UnsupportedProfileFeature", [](Program&, Sketch& f) {
       f.let(Op::Eq, kBool, {number(1), number(1)}); }},
    {"binder id", "DuplicateId", [](Program&, Sketch& f) {
       f.function().locals[f.let(Op::Use, kI64, {number(1)}).local_id()].wire_id = 0; }},
    {"depth 256", "accepted", [](Program&, Sketch& f) { add_lets(f, 256); }},
    {"depth 257", "StructuralLimit", [](Program&, Sketch& f) { add_lets(f, 257); }},
    {"depth 257 in an arm", "StructuralLimit", [](Program&, Sketch& f) {
       add_lets(f, 256);
       add_branch(f); }},
    {"1,000,001 terms", "StructuralLimit", [](Program& p, Sketch&) {
       for (int left = 4000; left > 0; --left) {
         Sketch more(p, {}, kI64);
         add_lets(more, 249);
         more.give(number(0));
       } }},
  };
}

std::vector<Violation> violations_of_wide_core() {
  return {
    {"long chain", "accepted", [](Program&, Sketch& f) { add_lets(f, 1000); }},
    {"try", "accepted", [](Program& p, Sketch& f) { add_try(p, f, 0); }},
    {"result in the handler", "UnboundLocal", [](Program& p, Sketch& f) { add_try(p, f, 1); }},
    {"jump to the entry", "InvalidBlock", [](Program&, Sketch& f) {
       f.end(Exit::Jump, {f.parameter(0), f.parameter(1)}, {kEntryBlock}); }},
    {"local of one path at a join", "UnboundLocal", [](Program&, Sketch& f) {
       const std::vector<BlockId> arms = add_branch(f);
       const Operand local = f.let(Op::Use, kI64, {number(1)});
       const BlockId join = f.block();
       for (const BlockId arm : arms) f.in(arm).end(Exit::Jump, {}, {join});
       f.in(join).give(local); }},
    {"label order", "NonCanonicalOrder", [](Program&, Sketch& f) {
       f.end(Exit::Switch, {f.parameter(0), number(0), number(-1)},
             {f.block(), f.block(), f.block()}); }},
    {"undeclared raise", "MissingEffect", [](Program&, Sketch& f) { f.end(Exit::Raise, {}); }},
    {"unknown error", "InvalidType", [](Program&, Sketch& f) { f.end(Exit::Raise, {}, {}, 9); }},
    {"write to a read-only array", "TypeMismatch", [](Program& p, Sketch&) {
       Sketch g(p, {p.types.array(kI64)}, kUnit);
       g.give(g.let(Op::ArraySet, kUnit, {g.parameter(0), number(0), number(0)})); }},
    {"constant's contents", "TypeMismatch", [](Program& p, Sketch&) {
       p.constants.push_back(Value::aggregate(option_type(p), 1, {Value::f64(1)})); }},
  };
}
// clang-format on

TEST(Verifier, NamesEachViolationOfP1V0) {
  expect_codes(Profile::P1V0, violations_of_any_profile());
  expect_codes(Profile::P1V0, violations_of_p1v0());
}

TEST(Verifier, NamesEachViolationOfWideCore) {
  expect_codes(Profile::Wide, violations_of_any_profile());
  expect_codes(Profile::Wide, violations_of_wide_core());
}

TEST(Verifier, CollectsAllViolations) {
  Program program{.profile = Profile::P1V0};
  Sketch(program, {}, kF64).give(number(0));
  Sketch twin(program, {}, kI64);
  twin.give(number(0));
  twin.function().wire_id = 0;
  std::vector<std::string> codes;
  try {
    verify(decode_program(encode_program(program)));
  } catch (const Refusal& refusal) {
    for (const Diagnostic& diagnostic : refusal.diagnostics()) codes.push_back(diagnostic.code);
  }
  EXPECT_EQ(codes, (std::vector<std::string>{"NonCanonicalOrder", "DuplicateId", "TypeMismatch"}));
}

}  // namespace
}  // namespace stagecraft
