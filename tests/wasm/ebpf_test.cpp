// examples/ebpf.stage. The expected values are worked out by hand from RFC 9669.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

#include "comparison.h"
#include "staging.h"
#include "support/files.h"

namespace stagecraft::testing {
namespace {

struct Ebpf {
  std::uint8_t opcode = 0;
  std::uint8_t dst = 0;
  std::uint8_t src = 0;
  std::int16_t offset = 0;
  std::int32_t imm = 0;
};

constexpr Ebpf kExit{0x95};

Bytes encode_ebpf(const std::vector<Ebpf>& program) {
  Bytes bytes;
  for (const Ebpf& each : program) {
    const Bits word = each.opcode | Bits{each.dst} << 8 | Bits{each.src} << 12 |
                      normalize(kU16, each.offset) << 16 | normalize(kU32, each.imm) << 32;
    for (int shift = 0; shift < 64; shift += 8) bytes.push_back((word >> shift) & 255);
  }
  return bytes;
}

class EbpfExample : public ::testing::Test {
 protected:
  /// What the interpreter gives, which the residual and its module must give too.
  std::string run(const std::vector<Ebpf>& program, const Bytes& packet = {1, 2, 3, 0x84}) {
    const Bytes code = encode_ebpf(program);
    const Program& source = unit_.program;
    const HostScript host{.replies = {77}};
    const Outcome expected =
        evaluate(source, {bytes_for(source, 0, code), bytes_for(source, 1, packet)}, {}, host);
    Program residual = residual_for(unit_, code);
    const EngineCall call{{bytes_for(residual, 0, packet)}, host};
    const Outcome found = evaluate(residual, call.arguments, {}, host);
    EXPECT_EQ(print_outcome(source, expected), print_outcome(residual, found));
    comparison_.add_one(fmt::format("program {}", programs_++), std::move(residual), {call}, {});
    return expected.kind == Outcome::Kind::Returned ? fmt::format("{:#x}", expected.value.bits())
                                                    : error_name(source, expected.error);
  }

  /// Of one instruction, with `start` in r0 and -3 in r3.
  std::string after(Bits start, Ebpf instruction) {
    return run({{0x18, 0, 0, 0, static_cast<std::int32_t>(start)},
                {0, 0, 0, 0, static_cast<std::int32_t>(start >> 32)},
                {0xb7, 3, 0, 0, -3},
                instruction,
                kExit});
  }

  void TearDown() override { EXPECT_EQ(comparison_.expect_agreement({Engine::Node}), programs_); }

 private:
  Unit unit_ =
      compile_stage({"ebpf.stage", read_text(source_path("examples/ebpf.stage"))}, Profile::Wide);
  Comparison comparison_;
  std::size_t programs_ = 0;
};

TEST_F(EbpfExample, Computes) {
  constexpr Bits kMixed = 0x1122334455667788;
  EXPECT_EQ(after(5, {0x07, 0, 0, 0, -7}), "0xfffffffffffffffe");
  EXPECT_EQ(after(5, {0x04, 0, 0, 0, -7}), "0xfffffffe");
  EXPECT_EQ(after(kMixed, {0x37}), "0x0");
  EXPECT_EQ(after(kMixed, {0x97}), "0x1122334455667788");
  EXPECT_EQ(after(kMixed, {0x94}), "0x55667788");
  EXPECT_EQ(after(13, {0x3f, 0, 3, 0}), "0x0");
  EXPECT_EQ(after(13, {0x3f, 0, 3, 1}), "0xfffffffffffffffc");
  EXPECT_EQ(after(-13, {0x97, 0, 0, 1, 3}), "0xffffffffffffffff");
  EXPECT_EQ(after(Bits{1} << 63, {0x37, 0, 0, 1, -1}), "0x8000000000000000");
  EXPECT_EQ(after(Bits{1} << 63, {0x97, 0, 0, 1, -1}), "0x0");
  EXPECT_EQ(after(1, {0x67, 0, 0, 0, 65}), "0x2");
  EXPECT_EQ(after(0x80000000, {0xc4, 0, 0, 0, 36}), "0xf8000000");
  EXPECT_EQ(after(0x180, {0xbc, 0, 0, 8}), "0xffffff80");
  EXPECT_EQ(after(kMixed, {0xd4, 0, 0, 0, 16}), "0x7788");
  EXPECT_EQ(after(kMixed, {0xdc, 0, 0, 0, 32}), "0x88776655");
  EXPECT_EQ(after(kMixed, {0xd7, 0, 0, 0, 64}), "0x8877665544332211");
}

TEST_F(EbpfExample, JumpsAndCalls) {
  const auto skips = [&](std::uint8_t opcode) {
    return run({{0xb4, 3, 0, 0, -1}, {opcode, 3, 0, 1, 0}, kExit, {0xb7, 0, 0, 0, 1}, kExit});
  };
  EXPECT_EQ(skips(0x65), "0x1");
  EXPECT_EQ(skips(0x66), "0x0");
  EXPECT_EQ(skips(0x26), "0x1");
  EXPECT_EQ(run({{0x0f, 0, 2}, {0x17, 2, 0, 0, 1}, {0x55, 2, 0, -3}, kExit}), "0xa");
  EXPECT_EQ(run({{0x85, 0, 0, 0, 5}, kExit}), "0x4d");
  // The callee has its own r6 and its own frame.
  EXPECT_EQ(run({{0xb7, 6, 0, 0, 0x100},
                 {0x7a, 10, 0, -8, 0x20},
                 {0x85, 0, 1, 0, 4},
                 {0x79, 3, 10, -8},
                 {0x0f, 0, 3},
                 {0x0f, 0, 6},
                 kExit,
                 {0xb7, 6},
                 {0x7a, 10, 0, -8, 0},
                 {0xbf, 0, 2},
                 kExit}),
            "0x124");
  EXPECT_EQ(run({{0x85, 0, 1, 0, -1}, kExit}), "TooManyCalls");
}

TEST_F(EbpfExample, ReadsAndWritesMemory) {
  EXPECT_EQ(run({{0x61, 0, 1}, kExit}), "0x84030201");
  EXPECT_EQ(run({{0x91, 0, 1, 3}, kExit}), "0xffffffffffffff84");
  const auto atomic = [&](std::int32_t operation, std::int32_t r0) {
    return run({{0xb7, 0, 0, 0, r0},
                {0x7a, 10, 0, -8, 0x30},
                {0xdb, 10, 2, -8, operation},
                {0x79, 3, 10, -8},
                {0x67, 3, 0, 0, 8},
                {0x4f, 0, 3},
                {0x67, 2, 0, 0, 16},
                {0x4f, 0, 2},
                kExit});
  };
  EXPECT_EQ(atomic(0x00, 0), "0x43400");
  EXPECT_EQ(atomic(0x01, 0), "0x303400");
  EXPECT_EQ(atomic(0xe1, 0), "0x300400");
  EXPECT_EQ(atomic(0xf1, 0x30), "0x40430");
  EXPECT_EQ(atomic(0xf1, 7), "0x43030");
}

TEST_F(EbpfExample, RaisesOnBadPrograms) {
  EXPECT_EQ(run({{0x69, 0, 1, 3}, kExit}), "Fault");
  EXPECT_EQ(run({{0x72, 1}, kExit}), "Fault");
  EXPECT_EQ(run({{0x7a, 10, 0, -7}, kExit}), "Fault");
  EXPECT_EQ(run({{0xb7, 10}, kExit}), "IllegalInstruction");
  EXPECT_EQ(run({{0xe7}, kExit}), "IllegalInstruction");
  EXPECT_EQ(run({{0x05, 0, 0, 1}, kExit}), "JumpOutOfProgram");
}

TEST_F(EbpfExample, RunsSeededProgramsThatAreSplit) {
  constexpr std::array<std::uint8_t, 10> kArithmetic{0x0f, 0x1f, 0x2f, 0x3f, 0x4c,
                                                     0x7c, 0x9c, 0xaf, 0xac, 0x0c};
  constexpr std::array<std::uint8_t, 4> kLoads{0x71, 0x69, 0x61, 0x91},
      kJumps{0x2d, 0x4e, 0x6d, 0xde};
  for (const std::uint64_t seed : {1, 2}) {
    std::mt19937_64 random(seed);
    const auto pick = [&](const auto& list) { return list[random() % list.size()]; };
    const auto any = [&] { return static_cast<std::uint8_t>(2 + random() % 8); };
    const auto below = [&](unsigned end) { return static_cast<std::int16_t>(random() % end); };
    std::vector<Ebpf> program;
    for (int block = 0; block < 1'500; ++block) {
      program.insert(program.end(), {{pick(kLoads), any(), 1, below(200)},
                                     {pick(kJumps), any(), any(), below(4)},
                                     {pick(kArithmetic), any(), any()},
                                     {0x27, 0, 0, 0, 33},
                                     {0x0f, 0, any()}});
    }
    program.push_back(kExit);
    Bytes packet(204);
    for (std::uint8_t& byte : packet) byte = random() & 255;
    EXPECT_GT(run(program, packet).size(), 12U);
  }
}

}  // namespace
}  // namespace stagecraft::testing
