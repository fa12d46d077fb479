#include <fmt/core.h>
#include <gtest/gtest.h>

#include <boost/algorithm/string.hpp>

#include "core/codec.h"
#include "corevm/assembly.h"
#include "corevm/image.h"
#include "corevm/machine.h"
#include "random_bytecode.h"
#include "support/files.h"

namespace stagecraft::corevm {
namespace {

std::string example_text(const std::string& name) {
  return testing::read_text(testing::source_path("examples/corevm/" + name + ".cvm"));
}

/// Each diagnostic as "Code@line", or nothing if `run` is not refused.
template <class Run>
std::string faults_of(const Run& run) {
  std::string text;
  try {
    run();
  } catch (const Refusal& refusal) {
    for (const Diagnostic& fault : refusal.diagnostics()) {
      text += fmt::format("{}{}@{}", text.empty() ? "" : " ", fault.code, fault.place.line);
    }
  }
  return text;
}

std::string repeated(const std::string& text, int times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

TEST(CoreVmFormat, ExamplesHaveThePublishedHashes) {
  const Bytecode bounds = assemble(example_text("bounds"));
  EXPECT_EQ(to_hex(program_hash(bounds)),
            "f44da961b0335c097119a7ed12f941a1c0cbc4fea42813f989e6996fdeae2c5f");
  EXPECT_EQ(to_hex(sha256(encode_image(bounds))),
            "a6f9bb6cecb949b2485e9c025b1fdb21d2cdffe421d58f295555e2be2afb0be4");
  const Bytecode mix = assemble(example_text("branch_mix"));
  EXPECT_EQ(to_hex(program_hash(mix)),
            "9770cd0fb20fefaebba063674e02b1881173a817b73b9f910c9ba8e025a9b2d5");
  EXPECT_EQ(to_hex(sha256(encode_image(mix))),
            "732cc709778d757988b34b1efcf5c376b1b1443e6cebec3bb61375d1f8fa1142");
}

TEST(CoreVmFormat, TextMaySpellAProgramInManyWays) {
  const std::string text = example_text("branch_mix");
  const auto with = [&](const char* from, const char* to) {
    return boost::replace_all_copy(text, from, to);
  };
  for (const std::string& variant :
       {with("\n", "\r\n"), with("\n", "\r"), with("\n", " \n\n"), with(" ", "\t"), with(";", "#"),
        with(";", "//"), with("Load", "load_"), with("17\n", "+0x11\n"), with("done:\n", "done : "),
        "\xef\xbb\xbf" + text, boost::to_upper_copy(text), boost::to_lower_copy(text),
        boost::trim_copy(text), text + ".max_stack 3"}) {
    EXPECT_EQ(assemble(variant), assemble(text)) << variant;
  }
}

TEST(CoreVmFormat, FaultsAreNamedAtTheirLines) {
  const std::string done = "ConstF64 0\nReturnF64\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "EmptyProgram@0"},
      {"Push 1\nJump nowhere\nConstI64 1.5\n",
       "UnknownInstruction@1 UnknownName@2 InvalidNumber@3"},
      {"ConstI64 9223372036854775808\nConstF64 1e999\nConstF64 --1\nJump -1",
       "InvalidNumber@1 InvalidNumber@2 InvalidNumber@3 InvalidNumber@4"},
      {"ConstF64 1,5\nAddF64 2\nJump\n", "OperandCount@1 OperandCount@2 OperandCount@3"},
      {"a:\r\nA:\r\n3:\r\n", "DuplicateName@2 InvalidName@3"},
      {".args x: Text\n.locals y:\n", "UnknownType@1 UnknownType@2"},
      {repeated("ConstF64 0\n", 65), "ProgramTooLarge@65"},
      {repeated(".args I64\n", 9) + done, "TooManyArguments@0"},
      {repeated(".locals I64\n", 17) + done, "TooManyLocals@0"},
      {repeated("ConstF64 0\n", 17) + repeated("AddF64\n", 16) + "ReturnF64", "InvalidMaxStack@0"},
      {"LoadArg 0\nReturnF64", "InvalidArgument@1"},
      {"LoadLocal 0\nReturnF64", "InvalidLocal@1"},
      {"Jump 1", "InvalidBranchTarget@1"},
      {"ReturnF64", "StackUnderflow@1"},
      {"ConstI64 0\nReturnF64", "StackTypeMismatch@2"},
      {".args Bool\nLoadArg 0\nJumpIfFalse 3\nConstF64 0\n" + done, "StackJoinMismatch@5"},
      {".args Bool\n.locals F64\nLoadArg 0\nJumpIfFalse 4\nConstF64 0\nStoreLocal 0\nLoadLocal "
       "0\nReturnF64",
       "LocalUninitialized@7"},
      {"ConstI64 0\n" + done, "ReturnStackMismatch@3"},
      {"ConstF64 0", "Fallthrough@1 MissingReturn@1"},
      {done + done, "UnreachableInstruction@3"},
      {".max_stack 2\n" + done, "MaxStackMismatch@2"},
      {repeated(";", (1 << 20) + 1), "AssemblyTooLarge@0"},
  };
  for (const auto& test : cases) {
    EXPECT_EQ(faults_of([&] { assemble(test.first); }), test.second) << test.first.substr(0, 200);
  }
}

TEST(CoreVmFormat, EveryFormRoundTrips) {
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    const Bytecode bytecode = random_bytecode(seed);
    EXPECT_EQ(assemble(disassemble(bytecode)), bytecode) << seed;
    EXPECT_EQ(decode_bytecode(encode_bytecode(bytecode)), bytecode) << seed;
    EXPECT_EQ(decode_image(encode_image(bytecode)), bytecode) << seed;
  }
}

TEST(CoreVmFormat, DamagedBytesAreRefusedOrMeanAnotherProgram) {
  const Bytes bytes = encode_bytecode(assemble(example_text("branch_mix")));
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    EXPECT_EQ(faults_of([&] { decode_bytecode(ByteSpan(bytes).first(at)); }), "MalformedBytes@0")
        << at;
    Bytes damaged = bytes;
    damaged[at] ^= 0x81;
    faults_of([&] {
      const Bytecode decoded = decode_bytecode(damaged);
      EXPECT_EQ(encode_bytecode(decoded), damaged) << at;
      verify_bytecode(decoded);
    });
  }
}

TEST(CoreVmFormat, HavingTheImageTypeDoesNotMakeAnImage) {
  TypeTable types;
  const Value image = make_image(types, assemble(example_text("bounds")));
  std::vector<Value> fields(image.fields().begin(), image.fields().end());
  fields[static_cast<std::size_t>(ImageField::InstructionCount)] = Value::i64(3);
  const Bytes forged = encode_value(types, Value::aggregate(image.type(), 0, fields));
  EXPECT_EQ(faults_of([&] { decode_image(forged); }), "InvalidProgramImage@0");
}

TEST(CoreVmMachine, CountsStepsAndReportsWhereItStops) {
  TypeTable types;
  const auto array = [&](std::vector<Value> elements) {
    return Value::array(types, core_type(types, VmType::ArrayF64), std::move(elements));
  };
  const Value powers = array({Value::f64(1), Value::f64(2), Value::f64(4), Value::f64(8)});
  EXPECT_EQ(execute(assemble(example_text("branch_mix")), {powers, Value::i64(2)}).value.as_f64(),
            4.0);

  const Bytecode bounds = assemble(example_text("bounds"));
  const Outcome failed = execute(bounds, {array({})});
  EXPECT_EQ(failed.kind, Outcome::Kind::Raised);
  EXPECT_EQ(failed.error, ErrorTag::Bounds);
  EXPECT_EQ(failed.steps, 3U);
  EXPECT_EQ(execute(bounds, {powers}, 4).kind, Outcome::Kind::Returned);
  EXPECT_EQ(execute(bounds, {powers}, 3).kind, Outcome::Kind::Exhausted);
  EXPECT_EQ(faults_of([&] { execute(bounds, {Value::i64(1)}); }), "InvalidArguments@0");
  EXPECT_EQ(faults_of([&] { execute(bounds, {}); }), "InvalidArguments@0");
}

}  // namespace
}  // namespace stagecraft::corevm
