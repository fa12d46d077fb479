// Turning partial values into residual code.
#pragma once

#include <span>
#include <string_view>

#include "specializer/widening/attempt.h"

namespace stagecraft::widening {

void append(Attempt& attempt, const Path& path, DraftInstruction instruction,
            std::span<const Operand> operands);
LocalId make_local(Attempt& attempt, const DraftLocal& local);
Partial make_aggregate(Attempt& attempt, TypeId type, std::uint32_t constructor,
                       std::span<const Partial> fields);
/// The first hole in a value that has one.
LocalId first_hole(const Store& store, Partial value);

/// Puts an allocation in memory, with the arena marks from `open_mark` outwards, and restarts.
/// `reason` outlives the job.
[[noreturn]] void escape(Attempt& attempt, const Site& site, std::uint32_t open_mark,
                         std::string_view reason);
[[noreturn]] void escape(Attempt& attempt, const HeapArray& array, std::string_view reason);
/// The same, but the attempt may first go on for a while to find more. Gives a stand-in till then.
Partial evict(Attempt& attempt, const Site& site, std::uint32_t open_mark, std::string_view reason);
Partial evict(Attempt& attempt, const HeapArray& array, std::string_view reason);

/// An operand that holds the value at run time. Aggregates are built in the path's block.
Operand materialize(Attempt& attempt, const Path& path, const Partial& value, OriginId origin);
std::vector<Operand> materialize(Attempt& attempt, const Path& path,
                                 std::span<const Partial> values, OriginId origin);

/// Emits the source instruction on other operands, and gives its result.
Partial emit_instruction(Attempt& attempt, const Frame& frame, const Path& path,
                         const Instruction& instruction, std::span<const Partial> operands,
                         std::uint32_t index);

}  // namespace stagecraft::widening
