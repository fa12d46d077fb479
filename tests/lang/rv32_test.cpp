// examples/rv32.stage, on compiled C and on guests that are assembled here.
#include <gtest/gtest.h>

#include <algorithm>

#include "agreement.h"
#include "support/files.h"

namespace stagecraft::testing {
namespace {

using Word = std::uint32_t;
using Words = std::vector<Word>;
using Inputs = std::vector<std::pair<Word, Word>>;

enum Register : Word { kZero, kRa, kSp, kT0 = 5, kT1, kT2, kA0 = 10, kA1, kA7 = 17 };
enum Opcode : Word { kLoad = 3, kImmediate = 0x13, kAuipc = 0x17, kLui = 0x37, kJalr = 0x67 };
constexpr Word kEcall = 0x73, kRet = 0x8067, kCodeStart = 0x1000, kDataStart = 0x8000;

Word i_type(Opcode opcode, Word funct3, Register rd, Register rs1, Word immediate) {
  return immediate << 20 | rs1 << 15 | funct3 << 12 | rd << 7 | opcode;
}
Word r_type(Word funct7, Word funct3, Register rd, Register rs1, Register rs2) {
  return funct7 << 25 | rs2 << 20 | rs1 << 15 | funct3 << 12 | rd << 7 | 0x33;
}
Word s_type(Word funct3, Register base, Register source, Word offset) {
  return offset >> 5 << 25 | source << 20 | base << 15 | funct3 << 12 | (offset & 31) << 7 | 0x23;
}
Word skip_one_if(Word funct3) { return kT1 << 20 | kT0 << 15 | funct3 << 12 | 8 << 7 | 0x63; }
Word addi(Register rd, Register rs1, Word immediate) {
  return i_type(kImmediate, 0, rd, rs1, immediate);
}

/// An executable with these functions, of which the first is the entry.
std::string executable(const std::vector<Words>& functions, const Words& data = {}) {
  Words code;
  Words symbols;
  for (const Words& body : functions) {
    const auto address = static_cast<Word>(kCodeStart + 4 * code.size());
    symbols.insert(symbols.end(), {0, address, static_cast<Word>(4 * body.size()), 2});
    code.insert(code.end(), body.begin(), body.end());
  }
  Words file{0x464c457f, 0x010101, 0, 0, 243 << 16 | 2, 1, kCodeStart, 0, 0, 0, 0, 40 << 16, 3};
  Words headers;
  const auto add_section = [&](Word type, Word flags, Word address, const Words& contents) {
    headers.insert(headers.end(), {0, type, flags, address, static_cast<Word>(4 * file.size()),
                                   static_cast<Word>(4 * contents.size()), 0, 0, 0, 0});
    file.insert(file.end(), contents.begin(), contents.end());
  };
  add_section(1, 6, kCodeStart, code);
  add_section(1, 2, kDataStart, data);
  add_section(2, 0, 0, symbols);
  file[8] = static_cast<Word>(4 * file.size());
  file.insert(file.end(), headers.begin(), headers.end());
  return {reinterpret_cast<const char*>(file.data()), 4 * file.size()};
}

class Rv32Example : public ::testing::Test {
 protected:
  void TearDown() override { agreement_.check_on_engines(); }

  std::vector<Outcome> run(const std::string& elf, const Inputs& inputs) {
    const Slots slots{bytes_argument(unit_, 0, elf), {}, {}};
    std::vector<EngineCall> calls;
    for (const auto& [a0, a1] : inputs) {
      calls.push_back({{*slots[0], Value(kU32, a0), Value(kU32, a1)}, {.replies = {'x'}}});
    }
    return agreement_.add("rv32", unit_, slots, calls);
  }

  void expect(const std::string& elf, const Inputs& inputs, const std::vector<std::string>& shown) {
    std::vector<std::string> found;
    for (const Outcome& outcome : run(elf, inputs)) {
      found.push_back(print_outcome(unit_.program, outcome));
    }
    EXPECT_EQ(found, shown);
  }

  void expect_rejected(const std::string& elf, const std::string& error) {
    EXPECT_TRUE(is_rejected_with(unit_, bytes_argument(unit_, 0, elf), error, "r1-s6"));
  }

 private:
  Unit unit_ = compile_example("rv32");
  Agreement agreement_{false, "r1-s6"};
};

/// By funct3: the base operations, those of the M extension, and then `sub` and `sra`.
Words results_by_the_manual(Word a, Word b) {
  const std::int64_t left = static_cast<std::int32_t>(a);
  const std::int64_t right = static_cast<std::int32_t>(b);
  const auto low = [](auto wide) { return static_cast<Word>(wide); };
  // clang-format off
  return {a + b, a << b % 32, low(left < right), low(a < b), a ^ b, a >> b % 32, a | b, a & b,
          a * b, low(left * right >> 32), low(left * b >> 32), low(std::uint64_t{a} * b >> 32),
          b == 0 ? ~0U : low(left / right), b == 0 ? ~0U : a / b,
          b == 0 ? a : low(left % right), b == 0 ? a : a % b,
          a - b, low(left >> b % 32)};
  // clang-format on
}

TEST_F(Rv32Example, ComputesWhatTheManualSays) {
  constexpr Word kOperand = -29U;
  Words code{addi(kT0, kA0, 0), addi(kT1, kA1, 0), addi(kA7, kZero, 11), addi(kZero, kT0, 1)};
  const auto show = [&](Words words) {
    words.push_back(kEcall);
    code.insert(code.end(), words.begin(), words.end());
  };
  for (Word op = 0; op < 16; ++op) show({r_type(op / 8, op % 8, kA0, kT0, kT1)});
  for (const Word funct3 : {0, 5}) show({r_type(32, funct3, kA0, kT0, kT1)});
  for (Word funct3 = 0; funct3 < 8; ++funct3) {
    show({i_type(kImmediate, funct3, kA0, kT0, funct3 % 4 == 1 ? kOperand % 32 : kOperand)});
  }
  show({i_type(kImmediate, 5, kA0, kT0, 1024 + kOperand % 32)});
  for (const Word funct3 : {0, 1, 4, 5, 6, 7}) {
    show({addi(kA0, kZero, 1), skip_one_if(funct3), addi(kA0, kZero, 0)});
  }
  code.push_back(s_type(2, kSp, kT0, -44U));
  for (const Word funct3 : {0, 1, 2, 4, 5}) show({i_type(kLoad, funct3, kA0, kSp, -44U)});
  show({s_type(0, kSp, kT1, -44U), s_type(1, kSp, kT1, -42U), i_type(kLoad, 2, kA0, kSp, -44U)});
  show({0xfffffU << 12 | kA0 << 7 | kLui});
  show({addi(kA7, kZero, 12), kEcall, addi(kA7, kZero, 11)});
  code.push_back(kRet);

  const Inputs inputs{{0, 0},           {7, 0},   {1U << 31, ~0U},       {~0U, 1U << 31},
                      {0x89abcdef, 33}, {-7U, 2}, {0x12345678, -0x9876U}};
  const std::vector<Outcome> outcomes = run(executable({code}), inputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto [a, b] = inputs[i];
    Words expected = results_by_the_manual(a, b);
    const Word less = expected[2];
    const Word below = expected[3];
    const Word equal = a == b ? 1 : 0;
    const Words immediate = results_by_the_manual(a, kOperand);
    expected.insert(expected.end(), immediate.begin(), immediate.begin() + 8);
    expected.insert(expected.end(),
                    {immediate.back(), equal, 1 - equal, less, 1 - less, below, 1 - below,
                     (a & 255) - (a & 128) * 2, (a & 65535) - (a & 32768) * 2, a, a & 255,
                     a & 65535, b << 16 | (a & 0xff00) | (b & 255), 0xfffff000, 'x'});
    Words shown;
    for (const HostEvent& event : outcomes[i].host_calls) {
      if (!event.arguments.empty()) shown.push_back(static_cast<Word>(event.arguments[0].bits()));
    }
    EXPECT_EQ(shown, expected) << a << ", " << b;
  }
}

// The results are those of guest.c compiled for the host.
TEST_F(Rv32Example, RunsCompiledC) {
  expect(read_text(source_path("examples/rv32/guest.elf")),
         {{0, 10}, {1, 6}, {2, 100}, {3, 20}, {3, 21}, {4, 30}, {5, 3}},
         {"55", "4", "25", "522021056", "1610108217", "133", "3165"});
}

TEST_F(Rv32Example, FollowsComputedJumpsOnlyToAddressesThatTheGuestNames) {
  const Words entry{i_type(kJalr, 0, kZero, kA0, 0), addi(kA0, kA1, 1), kRet};
  // A far jump, with a link in another register than `ra`.
  const Words far{kT0 << 7 | kAuipc, i_type(kJalr, 0, kT2, kT0, 8)};
  const Words target{addi(kA0, kT2, 0), kRet};
  expect(executable({entry, far, target}, {kCodeStart + 4, kCodeStart + 12}),
         {{kCodeStart + 5, 6}, {kCodeStart + 12, 0}, {kCodeStart + 8, 0}, {0, 0}},
         {"7", "4116", "error UnknownTarget(4104)", "error UnknownTarget(0)"});
}

TEST_F(Rv32Example, StopsAGuestThatGoesWrong) {
  expect(executable({{addi(kRa, kA0, 0), i_type(kLoad, 2, kA0, kA1, 0), kRet}}, {77}),
         {{0, kDataStart}, {8, 0}, {0, (4 << 20) - 3}},
         {"77", "error UnpairedReturn(8)", "error Bounds"});
  expect(executable({{addi(kA7, kA1, 0), addi(kT0, kA0, 0), skip_one_if(0), kEcall, ~0U}}),
         {{0, 0}, {1, 93}},
         {"error IllegalInstruction(4112, 4294967295)", "error UnknownService(93)"});
}

TEST_F(Rv32Example, RejectsWhatItCannotRun) {
  const std::string good = executable({{kRet}});
  const auto with_byte = [&](std::size_t at, char byte) {
    return std::string(good).replace(at, 1, 1, byte);
  };
  expect_rejected("#!/bin/sh\n", "NotRv32imExecutable");
  expect_rejected(with_byte(4, 2), "NotRv32imExecutable");   // 64 bits.
  expect_rejected(with_byte(36, 1), "NotRv32imExecutable");  // Compressed instructions.
  expect_rejected(with_byte(48, 2), "NoSymbols");
  expect_rejected(with_byte(good.size() - 105, 1), "TooLarge");
  expect_rejected(good.substr(0, 60), "Bounds");
}

}  // namespace
}  // namespace stagecraft::testing
