#include <fmt/core.h>
#include <gtest/gtest.h>

#include <deque>

#include "core/codec.h"
#include "corevm/assembly.h"
#include "corevm/image.h"
#include "corevm/machine.h"
#include "corevm/package.h"
#include "engines/engines.h"
#include "random_bytecode.h"
#include "residual/erasure.h"
#include "support/files.h"
#include "wasm/emit.h"

namespace stagecraft::corevm {
namespace {

Package example_package(const std::string& name) {
  return make_package(
      assemble(testing::read_text(testing::source_path("examples/corevm/" + name + ".cvm"))));
}

Specialization specialize_package(const Package& package, const Policy& policy) {
  return specialize_program(package.interpreter.program, policy,
                            request_for(package, policy.defaults));
}

/// Holds programs against the reference VM: the interpreter and the residual at once, and the
/// modules in one batch per engine.
class Comparison {
 public:
  explicit Comparison(const Policy& policy) : policy_(policy) {}

  void add(const Bytecode& bytecode, std::uint64_t seed) {
    SCOPED_TRACE(disassemble(bytecode));
    Package package = make_package(bytecode);
    Program& interpreter = package.interpreter.program;
    const Program& residual =
        residuals_.emplace_back(specialize_package(package, policy_).residual);
    if (policy_.strategy == Strategy::Widening) {
      EXPECT_EQ(find_remaining_dispatch(interpreter, request_for(package, {}).slots, residual),
                std::nullopt);
    }
    jobs_.push_back({&residual, emit_module(residual)});
    expected_.emplace_back();
    listings_.push_back(disassemble(bytecode));
    for (std::uint64_t round = 0; round < 6; ++round) {
      std::vector<Value> arguments =
          random_vm_arguments(interpreter.types, bytecode, seed * 8 + round);
      const Outcome expected = execute(bytecode, arguments, 1500);
      if (expected.inconclusive()) continue;
      expect_same(expected, evaluate(residual, arguments), "the residual");
      jobs_.back().calls.push_back({arguments});
      expected_.back().push_back(expected);
      raised_ += expected.kind == Outcome::Kind::Raised ? 1 : 0;
      looped_ += expected.steps > bytecode.instructions.size() ? 1 : 0;
      arguments.insert(arguments.begin(), package.image);
      expect_same(expected, evaluate(interpreter, arguments), "the interpreter");
    }
  }

  void run_modules() const {
    for (const Engine engine : {Engine::Node, Engine::Bun}) {
      const std::vector<std::vector<Outcome>> outcomes = run_on_engine(engine, jobs_, 120);
      for (std::size_t job = 0; job < jobs_.size(); ++job) {
        SCOPED_TRACE(listings_[job]);
        for (std::size_t call = 0; call < expected_[job].size(); ++call) {
          expect_same(expected_[job][call], outcomes[job][call], engine_name(engine));
        }
      }
    }
  }

  int raised() const { return raised_; }
  int looped() const { return looped_; }

 private:
  void expect_same(const Outcome& expected, const Outcome& found, std::string_view who) const {
    const Program& any = residuals_.back();
    EXPECT_TRUE(same_outcome(expected, found)) << who << " gives " << print_outcome(any, found)
                                               << ", not " << print_outcome(any, expected);
  }

  const Policy& policy_;
  std::deque<Program> residuals_;
  std::vector<EngineJob> jobs_;
  std::vector<std::vector<Outcome>> expected_;
  std::vector<std::string> listings_;
  int raised_ = 0;
  int looped_ = 0;
};

/// Fills all 64 instructions, 8 arguments, 16 locals and 16 stack slots.
std::string full_capacity_text() {
  std::string text = ".args F64 F64 F64 F64 F64 F64 F64 F64\n";
  for (int i = 0; i < 16; ++i) text += fmt::format(".locals F64\nLoadArg {}\n", i % 8);
  for (int i = 0; i < 16; ++i) text += fmt::format("StoreLocal {}\n", i);
  for (int i = 0; i < 16; ++i) text += fmt::format("LoadLocal {}\n", i * 5 % 16);
  for (int i = 0; i < 15; ++i) text += i % 3 == 0 ? "AddF64\n" : "SubF64\n";
  return text + "ReturnF64\n";
}

/// Paths store 2^14 different sets of locals, from one shared value.
std::string conditional_stores_text() {
  std::string text = ".args Bool F64\n";
  for (int i = 0; i < 14; ++i) {
    text += fmt::format(
        ".locals F64\nLoadArg 0\nJumpIfFalse skip{0}\nLoadArg 1\nStoreLocal {0}\nskip{0}:\n", i);
  }
  return text + "LoadArg 1\nReturnF64\n";
}

std::vector<std::string> corner_programs() {
  const std::string read_into_unused =
      ".args ArrayF64 I64\n.locals F64\nLoadArg 0\nLoadArg 1\nArrayGetF64\nStoreLocal 0\n";
  return {
      full_capacity_text(),
      conditional_stores_text(),
      "ConstF64 -0.0\nConstF64 0.0\nSubF64\nReturnF64",
      ".locals ArrayF64 Bool\nConstF64 nan\nReturnF64",
      read_into_unused + "ConstF64 1\nReturnF64",
      ".args ArrayF64\nLoadArg 0\nConstI64 0x100000000\nArrayGetF64\nReturnF64",
      // An out-of-range read in a branch that is never taken.
      (".args ArrayF64\nConstI64 1\nConstI64 0\nCmpLtI64\nJumpIfFalse 8\nLoadArg 0\n"
       "ConstI64 -1\nArrayGetF64\nReturnF64\nConstF64 2\nReturnF64"),
      // Two arrays that change places, while a total stays on the stack.
      (".args ArrayF64 ArrayF64\n.locals a: ArrayF64 b: ArrayF64 i: I64\n"
       "LoadArg 0\nStoreLocal a\nLoadArg 1\nStoreLocal b\nConstI64 0\nStoreLocal i\nConstF64 0\n"
       "loop: LoadLocal a\nLoadLocal i\nArrayGetF64\nAddF64\n"
       "LoadLocal a\nLoadLocal b\nStoreLocal a\nStoreLocal b\n"
       "LoadLocal i\nConstI64 1\nAddI64\nStoreLocal i\n"
       "LoadLocal i\nLoadLocal a\nArrayLenF64\nCmpGeI64\nJumpIfFalse loop\nReturnF64"),
      // These never halt when the argument is false, or ever.
      ".args Bool\nLoadArg 0\nJumpIfFalse 4\nConstF64 1\nReturnF64\nJump 4",
      ".args Bool\nConstF64 0\nloop: ConstF64 1\nAddF64\nLoadArg 0\nJumpIfFalse loop\nReturnF64",
      ("ConstF64 0\nloop: ConstF64 1\nAddF64\n"
       "ConstI64 1\nConstI64 0\nCmpLtI64\nJumpIfFalse loop\nReturnF64"),
  };
}

class CoreVmUnder : public ::testing::TestWithParam<const char*> {};

TEST_P(CoreVmUnder, RandomProgramsAgreeEverywhere) {
  Comparison comparison(policy_named(GetParam()));
  for (std::uint64_t seed = 0; seed < 120; ++seed) comparison.add(random_bytecode(seed), seed);
  comparison.run_modules();
  EXPECT_GT(comparison.raised(), 20);
  EXPECT_GT(comparison.looped(), 40);
}

TEST_P(CoreVmUnder, CornerCasesAgreeEverywhere) {
  Comparison comparison(policy_named(GetParam()));
  for (const std::string& text : corner_programs()) comparison.add(assemble(text), 1);
  for (const char* name : {"bounds", "branch_mix"})
    comparison.add(example_package(name).bytecode, 2);
  comparison.run_modules();
}

// An audit starts from the interpreter's bytes, not from the form in which it was built.
TEST_P(CoreVmUnder, TheDecodedInterpreterGivesTheSameResult) {
  const Policy& policy = policy_named(GetParam());
  const Package package = example_package("branch_mix");
  Program decoded = decode_program(encode_program(package.interpreter.program));
  Request request = request_for(package, policy.defaults);
  request.slots[0] = make_image(decoded.types, package.bytecode);
  check_binding(package, decoded, request);
  EXPECT_EQ(binding_hash(policy, bind(package, specialize_program(decoded, policy, request))),
            binding_hash(policy, bind(package, specialize_package(package, policy))));
}

INSTANTIATE_TEST_SUITE_P(Policies, CoreVmUnder, ::testing::Values("r1-s3", "r1-s4"),
                         [](const auto& test) { return std::string(test.param).substr(3); });

TEST(CoreVmPackage, R1S3MakesOneVersionPerInstruction) {
  const Package package = make_package(assemble(conditional_stores_text()));
  const std::size_t others =
      1 + (package.bytecode.locals.size() + 1) + 3;  // main, declare, identities.
  EXPECT_EQ(specialize_package(package, policy_named("r1-s3")).usage[Counter::Variants],
            package.bytecode.instructions.size() + others);
}

TEST(CoreVmPackage, TheConstructionIsLocked) {
  const Package package = example_package("bounds");
  const Policy& policy = policy_named("r1-s3");
  const Specialization result = specialize_package(package, policy);
  EXPECT_EQ(package.construction, (Version{2, 0, 0}));
  EXPECT_EQ(to_hex(package.artifact_hash),
            "79c135eef4afed0596ccbd718ac386b2016db77719c0db729f6b13042baee26e");
  EXPECT_EQ(to_hex(result.residual_hash),
            "646e2030539c1e69897994ce93fbabec9e9b5bb8e8e660df0dddbabb2fd0fb1c");
  EXPECT_EQ(to_hex(binding_hash(policy, bind(package, result))),
            "fd1a9f39cc2dc45d0ea393b57be90a02823796c7161607760503987cf8719687");
}

TEST(CoreVmPackage, TheBindingTakesOnlyItsOwnInterpreterAndImage) {
  Package package = example_package("bounds");
  const Request own = request_for(package, {});
  Program& interpreter = package.interpreter.program;
  const auto verdict = [&](const Program& source,
                           std::vector<std::optional<Value>> slots) -> std::string {
    try {
      check_binding(package, source, {std::move(slots)});
      return "accepted";
    } catch (const Refusal& refusal) {
      return refusal.code();
    }
  };
  Bytecode sibling = package.bytecode;
  sibling.instructions[1].immediate = 1;
  EXPECT_EQ(make_package(sibling).artifact_hash, package.artifact_hash);
  const Value sibling_image = make_image(interpreter.types, sibling);
  const Value array = random_vm_arguments(interpreter.types, sibling, 0)[0];

  EXPECT_EQ(verdict(interpreter, own.slots), "accepted");
  EXPECT_EQ(verdict(example_package("branch_mix").interpreter.program, own.slots),
            "ArtifactMismatch");
  EXPECT_EQ(verdict(interpreter, {package.image}), "EntryShapeMismatch");
  EXPECT_EQ(verdict(interpreter, {sibling_image, std::nullopt}), "ProgramImageSlotMismatch");
  EXPECT_EQ(verdict(interpreter, {std::nullopt, std::nullopt}), "ProgramImageSlotMismatch");
  EXPECT_EQ(verdict(interpreter, {package.image, array}), "DynamicSlotMismatch");
}

}  // namespace
}  // namespace stagecraft::corevm
