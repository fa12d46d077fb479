// What the runner scripts read and write: JSON, one entry for each job. All knowledge of Core's
// types stays on this side. A number crosses as its bits in decimal, and bytes cross as hex.
//
// A job holds the module, the Wasm signatures of `main`, the imports and the tags, and its calls.
// The arrays of a call come as one image laid out from address 0. The runner allocates room for it
// and adds that base to the arguments and image words that are listed as relocated.
//
// The response to a call holds its results or its failure, its host calls and, if the job asks, the
// image or the whole memory as the call left it, less any trailing zeros. A job that cannot
// start has a failure of its own, and says if its module met an engine without Wasm exceptions.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engines/engines.h"

namespace stagecraft::engines {

std::string write_request(const std::vector<EngineJob>& jobs);

std::vector<std::vector<Outcome>> read_response(Engine engine, const std::vector<EngineJob>& jobs,
                                                std::string_view response);

}  // namespace stagecraft::engines
