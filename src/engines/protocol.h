// The conversation with a runner script, which knows Wasm's types and none of Core's. A message is
// a frame of JSON, in which a Wasm value is its bits in decimal.
//
//   Request                        Answer
//   load: signatures, and a frame  Nothing, or `failure` and `lacks_exceptions`
//   place: reset, and a frame      `address`, where `alloc` made room for the frame
//   read: [address, size]          A frame, which is short if the memory is
//   call: arguments, entry         `results`, `host_threw`, or `failure`, `error` and the like
//   payload: a tag's signature     The values that the last call threw with it, or null
//   globals: [[name, type]]        Their values, or null if one is missing
//
// Before it answers a call, the runner reports host calls as lists of [import, arguments, arrays],
// without waiting. An array is its bytes in hexadecimal. Those of a stream it holds back until a
// line feed, the 500th or any other message. When it has used up its `replies` it asks for more,
// and an empty list stands for -1 from then on.
#pragma once

#include <string>
#include <vector>

#include "core/abi.h"
#include "engines/engines.h"
#include "engines/process.h"

namespace stagecraft::engines {

/// Starts an engine's runner for the length of `work`, and refuses if it ends before that.
void with_runner(Engine engine, unsigned time_limit_seconds, const EngineTuning& tuning,
                 const std::function<void(Conversation&)>& work);

void check_argument_count(std::size_t wanted, std::size_t given);
/// Without a payload. ErrorCode::None stands for the error of a host function.
Outcome failure_of(abi::ErrorCode code, std::size_t error_id);

/// `name` stands for the module in refusals.
std::vector<Outcome> run_job(Conversation& runner, const EngineJob& job, const std::string& name);

}  // namespace stagecraft::engines
