#include <fmt/format.h>
#include <gtest/gtest.h>

#include <array>
#include <boost/algorithm/hex.hpp>
#include <nlohmann/json.hpp>
#include <random>
#include <set>

#include "agreement.h"
#include "residual/erasure.h"
#include "support/files.h"
#include "wasm/emit.h"

namespace stagecraft::testing {
namespace {

struct BpfInstruction {
  std::uint32_t code, jt, jf, k;
};

using BpfProgram = std::vector<BpfInstruction>;

/// Works on the bit fields of an opcode, where the example has a table of whole ones.
class ReferenceBpf {
 public:
  ReferenceBpf(const std::string& packet, std::uint32_t wire_length)
      : packet_(packet), wire_length_(wire_length) {}

  std::uint32_t run(const BpfProgram& program) {
    for (std::uint32_t pc = 0; !rejected_; ++pc) {
      const auto [code, jt, jf, k] = program[pc];
      const std::uint32_t operand = (code & 8) != 0 ? x_ : k;
      switch (code & 7) {
        case 0: a_ = load(code, k); break;
        case 1: x_ = load(code, k); break;
        case 2: scratch_[k] = a_; break;
        case 3: scratch_[k] = x_; break;
        case 4: a_ = compute(code, operand); break;
        case 5: pc += code == 5 ? k : holds(code, operand) ? jt : jf; break;
        case 6: return code == 6 ? k : a_;
        default: a_ = x_ = code == 7 ? a_ : x_;
      }
    }
    return 0;
  }

 private:
  std::uint32_t read(std::uint64_t at, std::uint64_t width) {
    rejected_ = at + width > packet_.size();
    std::uint32_t value = 0;
    for (; !rejected_ && width > 0; --width)
      value = value << 8 | static_cast<unsigned char>(packet_[at++]);
    return value;
  }

  std::uint32_t load(std::uint32_t code, std::uint32_t k) {
    const std::uint64_t width = 4U >> (code >> 3 & 3);
    switch (code >> 5) {
      case 0: return k;
      case 1: return read(k, width);
      case 2: return read(std::uint64_t{x_} + k, width);
      case 3: return scratch_[k];
      case 4: return wire_length_;
      default: return 4 * (read(k, 1) % 16);
    }
  }

  std::uint32_t compute(std::uint32_t code, std::uint32_t b) {
    const std::uint32_t operation = code >> 4;
    rejected_ = (operation == 3 || operation == 9) && b == 0;
    const bool shifts_out = (code & 8) != 0 && b > 31;
    const std::uint32_t divisor = std::max(b, 1U);
    return std::array{a_ + b,
                      a_ - b,
                      a_ * b,
                      a_ / divisor,
                      a_ | b,
                      a_ & b,
                      shifts_out ? 0 : a_ << b % 32,
                      shifts_out ? 0 : a_ >> b % 32,
                      0 - a_,
                      a_ % divisor,
                      a_ ^ b}[operation];
  }

  bool holds(std::uint32_t code, std::uint32_t b) const {
    return std::array{a_ == b, a_ > b, a_ >= b, (a_ & b) != 0}[(code >> 4) - 1];
  }

  const std::string& packet_;
  std::uint32_t wire_length_;
  std::uint32_t a_ = 0;
  std::uint32_t x_ = 0;
  std::array<std::uint32_t, 16> scratch_{};
  bool rejected_ = false;
};

/// Random instructions in a loop that scratch word 15 counts down, closed by a backward jump.
BpfProgram random_filter(std::mt19937_64& random) {
  constexpr auto kCodes = std::to_array<std::uint32_t>(
      {0x00, 0x20, 0x28, 0x30, 0x40, 0x48, 0x50, 0x60, 0x80, 0x01, 0x61, 0x81,
       0xb1, 0x02, 0x03, 0x04, 0x0c, 0x14, 0x1c, 0x24, 0x2c, 0x34, 0x3c, 0x44,
       0x4c, 0x54, 0x5c, 0x64, 0x6c, 0x74, 0x7c, 0x84, 0x94, 0x9c, 0xa4, 0xac,
       0x05, 0x15, 0x1d, 0x25, 0x2d, 0x35, 0x3d, 0x45, 0x4d, 0x07, 0x87});
  constexpr auto kOperands =
      std::to_array<std::uint32_t>({0, 1, 2, 3, 7, 12, 31, 32, 33, 0xfffffffe});
  constexpr std::uint32_t kBody = 8;
  BpfProgram program{{0x00, 0, 0, 3}, {0x02, 0, 0, 15}, {0xb1, 0, 0, 0}, {0x20, 0, 0, 1}};
  for (std::uint32_t left = kBody; left > 0; --left) {
    const auto below = [&](std::size_t count) {
      return static_cast<std::uint32_t>(random() % count);
    };
    BpfInstruction next{kCodes[below(kCodes.size())], below(left), below(left),
                        kOperands[below(10)]};
    if (next.code == 0x05) next.k %= left;
    if ((next.code & 0xfe) == 0x02 || (next.code & 0xfe) == 0x60) next.k %= 15;
    program.push_back(next);
  }
  program.insert(program.end(), {{0x02, 0, 0, 14},
                                 {0x60, 0, 0, 15},
                                 {0x14, 0, 0, 1},
                                 {0x02, 0, 0, 15},
                                 {0x15, 2, 0, 0},
                                 {0x60, 0, 0, 14},
                                 {0x05, 0, 0, 0 - (kBody + 7)},
                                 {0x60, 0, 0, 14},
                                 {0xac, 0, 0, 0},
                                 {0x16, 0, 0, 0}});
  return program;
}

/// A row of loops with two entries each, inside one that runs twice. It is large enough to be
/// split, and its bytes are read once and stay live throughout.
BpfProgram long_irreducible_filter(std::mt19937_64& random) {
  BpfProgram program{{0x00, 0, 0, 2}, {0x02, 0, 0, 15}};
  for (int loop = 0; loop < 2000; ++loop) {
    const auto offset = static_cast<std::uint32_t>(random() % 35);
    program.insert(program.end(), {{0x30, 0, 0, offset},
                                   {0x25, 0, 1, 127},
                                   {0x04, 0, 0, 1},
                                   {0x74, 0, 0, 1},
                                   {0x25, 0, 1, 9},
                                   {0x05, 0, 0, 0U - 4},
                                   {0x0c, 0, 0, 0},
                                   {0x07, 0, 0, 0}});
  }
  program.insert(program.end(),
                 {{0x60, 0, 0, 15}, {0x14, 0, 0, 1}, {0x02, 0, 0, 15}, {0x15, 1, 0, 0}});
  const auto to_start = static_cast<std::uint32_t>(1 - program.size());
  program.insert(program.end(), {{0x05, 0, 0, to_start}, {0x87, 0, 0, 0}, {0x16, 0, 0, 0}});
  return program;
}

void compare_filter(const Unit& unit, const BpfProgram& program, std::mt19937_64& random,
                    Agreement& agreement) {
  std::string text = fmt::format("\xEF\xBB\xBF{}\r\n", program.size());
  for (const auto& each : program)
    text += fmt::format("{} {} {}\t{}\r\n", each.code, each.jt, each.jf, each.k);
  const Slots slots{bytes_argument(unit, 0, text), {}, {}};
  std::vector<EngineCall> calls;
  std::vector<std::uint32_t> expected;
  for (const std::size_t length : {0, 5, 14, 35, 100, 100}) {
    std::string packet;
    while (packet.size() < length) packet += static_cast<char>(random());
    calls.push_back({{*slots[0], bytes_argument(unit, 1, packet), Value(kU32, 40)}});
    expected.push_back(ReferenceBpf(packet, 40).run(program));
  }
  const std::vector<Outcome> outcomes = agreement.add(text, unit, slots, calls);
  for (std::size_t i = 0; i < calls.size(); ++i) {
    EXPECT_EQ(print_outcome(unit.program, outcomes[i]), std::to_string(expected[i])) << text;
  }
  EXPECT_EQ(find_remaining_dispatch(unit.program, slots, agreement.residual()), std::nullopt);
}

TEST(BpfExample, ALongIrreducibleFilterIsSplitIntoCompactCode) {
  const Unit unit = compile_example("bpf");
  std::mt19937_64 random(1);
  Agreement agreement(false);
  const BpfProgram program = long_irreducible_filter(random);
  compare_filter(unit, program, random, agreement);
  const Bytes module = emit_module(agreement.residual());
  EXPECT_NE(as_text(module).find(".part2"), std::string_view::npos);
  EXPECT_LT(module.size(), 30 * program.size());
  agreement.check_on_engines();
}

TEST(BpfExample, AgreesWithAnIndependentInterpreter) {
  const Unit unit = compile_example("bpf");
  std::mt19937_64 random(1);
  Agreement agreement(false);
  for (int round = 0; round < 60; ++round) {
    compare_filter(unit, random_filter(random), random, agreement);
  }
  agreement.check_on_engines();
}

TEST(BpfExample, RejectsBadProgramsInItsOwnWords) {
  const Unit unit = compile_example("bpf");
  for (const auto& [text, reason] : std::vector<std::pair<std::string, std::string>>{
           {"", "ExpectedNumber(line: 1)"},
           {"1\nret #0\n", "ExpectedNumber(line: 2)"},
           {"1\n6 0 0 4294967296\n", "NumberTooLarge(line: 2)"},
           {"4294967295\n6 0 0 0\n", "WrongInstructionCount(declared: 4294967295, found: 1)"},
           {"1\n255 0 0 0\n", "UnknownOpcode(pc: 0, code: 255)"},
           {"2\n21 0 1 0\n6 0 0 0\n", "JumpOutOfProgram(pc: 0, target: 2)"},
           {"2\n96 0 0 16\n6 0 0 0\n", "NoSuchScratchWord(pc: 0, word: 16)"},
           {"1\n0 0 0 0\n", "MissingFinalReturn"}}) {
    EXPECT_TRUE(is_rejected_with(unit, bytes_argument(unit, 0, text), reason));
  }
}

TEST(BpfCorpus, EveryFilterGivesTheVerdictsOfLibpcapAsWasm) {
  const std::optional<std::string> text = read_shared("corpus/bpf/cases.json");
  if (!text) GTEST_SKIP() << "the corpus is absent";
  const nlohmann::json corpus = nlohmann::json::parse(*text);
  const Unit unit = compile_example("bpf");
  std::deque<Unit> residuals;
  std::vector<EngineJob> jobs;
  for (const nlohmann::json& filter : corpus["filters"]) {
    const Slots slots{bytes_argument(unit, 0, filter["program"].get<std::string>()), {}, {}};
    const Unit& residual = residuals.emplace_back(Unit{residual_of(unit, slots)});
    EXPECT_EQ(find_remaining_dispatch(unit.program, slots, residual.program), std::nullopt);
    jobs.push_back({&residual.program, emit_module(residual.program)});
    for (const nlohmann::json& packet : corpus["packets"]) {
      const std::string bytes = boost::algorithm::unhex(packet["hex"].get<std::string>());
      jobs.back().calls.push_back(
          {{bytes_argument(residual, 0, bytes), Value(kU32, packet["wire_length"].get<Bits>())}});
    }
  }
  ASSERT_FALSE(jobs.empty());
  const std::vector<std::vector<Outcome>> results = run_on_engine(Engine::Node, jobs);
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    const nlohmann::json& filter = corpus["filters"][job];
    const auto accepted = filter["accepts"].get<std::set<std::size_t>>();
    for (std::size_t i = 0; i < results[job].size(); ++i) {
      ASSERT_EQ(print_outcome(*jobs[job].program, results[job][i]),
                accepted.contains(i) ? corpus["accept_value"].dump() : "0")
          << filter["expression"] << " on packet " << i;
    }
  }
}

}  // namespace
}  // namespace stagecraft::testing
