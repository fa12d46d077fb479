#pragma once

#include "core/program.h"

namespace stagecraft {

struct JoinedFunction {
  /// Has no TailCall, and only reachable blocks. It is wide Core whatever the source's profile.
  Function function;
  /// For each of its locals, the function and local that it copies.
  IdVector<LocalId, Pin> sources;
};

/// `root` and all that it reaches by tail calls, as one function in which those calls are jumps.
JoinedFunction join_tail_calls(const Program& program, FunctionId root);

}  // namespace stagecraft
