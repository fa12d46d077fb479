// Finds the program counter of an interpreter that names none.
//
// A load that read the guest's bytes on one trip has a dynamic address on a later one. If what it
// reads steers the interpreter, whatever its address is computed from is the pc: a value that the
// loop carries, or a word of memory. That is pinned, and the job starts again. A pinned pc that is
// still dynamic is a computed jump, and is split over the guest's bytes.
#pragma once

#include <optional>

#include "specializer/widening/fold.h"

namespace stagecraft::widening {

/// Thrown to the loop that waits for it. The instruction's address is `scale * pc + bias`.
struct DynamicFetch {
  LocalId pc{};
  std::uint32_t scale = 1;
  std::uint32_t bias = 0;
  std::uint32_t width = 1;
  const ConstantMemory* guest = nullptr;
};

bool is_guest_address(const Attempt& attempt, const Partial& value);
/// The bits that a Peek gives, if the memory is constant. A fetch from elsewhere loses the guest.
std::optional<Bits> read_constant(const Step& step, std::uint64_t address);
/// Of a Peek with a dynamic address. It may end the attempt or the trip.
bool may_read_guest(const Step& step);
/// Of a Poke, with its place if that is known.
void note_store_of_pc(const Step& step, const std::optional<Word>& word);
/// The result of a call or load, as a region of its own if the interpreter keeps its state there.
Partial follow_result(const Step& step, const Partial& result);
void change_context(const Step& step);

/// Makes the loop's header one whose versions are keyed, and ends the attempt.
[[noreturn]] void pin_loop(Attempt& attempt, const Plan& plan, BlockId header);
/// Whether a trip round a pinned loop is in progress.
bool is_running_guest(const Attempt& attempt);
/// Lets the edges that leave the guest meet, by forgetting the pinned words in which they differ.
void forget_last_pc(const Attempt& attempt, std::vector<Edge>& exits);

}  // namespace stagecraft::widening
