// Loads, stores and the module's own instructions: what they tell of memory, and what they spoil.
#pragma once

#include "specializer/widening/fold.h"

namespace stagecraft::widening {

/// Any operation of the class MEMORY. It may leave Tracking::doubts, for the caller to settle.
Folded fold_memory_op(const Step& step);

Partial start_pointee(const Step& step, std::uint32_t region, const Partial& pointer);
/// Makes plain numbers of the arguments of a call, and forgets what the callee may write.
void pass_to_callee(Attempt& attempt, Path& path, std::span<Partial> arguments);

/// Emits a load of the word, whatever is known of it.
Partial reload(Attempt& attempt, const Path& path, const Word& word, TypeId type);
/// Emits the Bool of whether the doubted words still have their values.
Operand test_doubts(Attempt& attempt, const Path& path, const std::vector<Doubt>& doubts);
void restore_doubts(Path& path, const std::vector<Doubt>& doubts);

/// Sends the path on to a copy of the interpreter, which finds its frames in memory.
void give_up_guest(Attempt& attempt, Path& path, OriginId origin);
/// The function that has this frame has returned.
void close_frame(Path& path, std::uint32_t region);
/// Makes removable each store to a private frame that nothing reads.
void drop_unread_stores(Attempt& attempt);

}  // namespace stagecraft::widening
