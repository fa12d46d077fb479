// `run` and `check` where the input is a Wasm module, or a bundle that was made from one.
#pragma once

#include "audit/wasm_check.h"
#include "cli/command.h"
#include "driver/subject.h"

namespace stagecraft::cli {

/// Without a subject, the module's own code runs. That is never on an engine.
Report run_wasm(const Arguments& arguments, const Input& input, const Subject* subject,
                const WasmSettings& settings);

/// Also settles how many cases there are.
WasmCase read_check_case(const Arguments& arguments, const Input& input, CheckSettings& settings);
void add_wasm_disagreement(Report& report, const Input& input, const WasmDisagreement& found);

}  // namespace stagecraft::cli
