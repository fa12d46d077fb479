// What R1-S6 leaves out while it writes a guest's basic block.
#include <random>

#include "staged.h"

namespace stagecraft {
namespace {

/// Two heads on one tape, which may be at the same cell. A bracket skips one command.
Staged on_two_heads(const std::string& guest) {
  return Staged(R"(
    fn main(static code: bytes, x: i64) -> i64 {
        let mut tape = [1u8; 16];
        let mut head = x & 15;
        let mut other = x >> 4;
        let pin mut pc = 0;
        while pc < len(code) {
            match code[pc] {
                '>' => head +%= 1,
                '<' => head -%= 1,
                '+' => tape[head] +%= 1,
                '-' => tape[head] -= 1,
                '=' => tape[other] = tape[head] *% 3,
                'w' => store_u16_le(inout tape, head, 0x0205),
                's' => { let old = head; head = other; other = old; }
                't' => try { tape[head] +%= 2; tape[other] -= 3; } catch { head +%= 1; },
                _ => if tape[head] & 1 == 0 { pc += 1; },
            }
            pc += 1;
        }
        load_u64_le(tape, 0) as i64 *% 31 +% load_u64_le(tape, 8) as i64 +% head
    })",
                guest, policy_named("r1-s6"));
}

TEST(StraightCode, ARunOfCommandsTouchesEachCellOnce) {
  const Staged staged = on_two_heads("+++>><<+>>++");
  EXPECT_EQ(staged.count(Op::ArrayGet), 2U);
  EXPECT_EQ(staged.count(Op::ArraySet), 2U);
  EXPECT_EQ(staged.run(0) - on_two_heads("").run(0), 31 * (4 + (2 << 16)) + 2);
}

TEST(StraightCode, KeepsRandomGuests) {
  constexpr std::string_view kCommands = "><><++-=wst[";
  std::size_t finished = 0;
  for (std::uint64_t seed = 0; seed < 150; ++seed) {
    std::mt19937_64 random(seed);
    std::string guest;
    while (guest.size() < 4 + seed % 20) guest += kCommands[random() % kCommands.size()];
    SCOPED_TRACE(guest);
    const Staged staged = on_two_heads(guest);
    for (const std::int64_t x : {0x00, 0x55, 0x56, 0x65, 0x8f, 0x107})
      finished += staged.outcome(x).kind == Outcome::Kind::Returned ? 1 : 0;
  }
  EXPECT_GT(finished, 300U);
}

}  // namespace
}  // namespace stagecraft
