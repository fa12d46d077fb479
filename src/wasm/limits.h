// The least of what V8 (wasm-limits.h), JavaScriptCore (WasmLimits.h) and Wasmtime (wasmparser's
// limits.rs) accept. The assembler keeps `br_table` short, and no module has a table.
#pragma once

#include <fmt/core.h>

#include "core/diagnostic.h"

namespace stagecraft::wasm {

struct Limit {
  std::size_t most;
  const char* unit;
  const char* remedy = "";
  const char* code = "ModuleTooLarge";

  /// A long name is cut.
  void check(std::size_t count, std::string_view kind = "", std::string_view name = "") const {
    if (count <= most) return;
    const std::string subject =
        kind.empty() ? "the module" : fmt::format("{} '{:.60}'", kind, name);
    refuse(code,
           fmt::format("{} has {} {}, and Wasm engines accept {}", subject, count, unit, most), {},
           remedy);
  }
};

/// Parameters, results, or a tag's payload.
inline constexpr Limit kRowLimit{1'000, "scalar values in a row", "pass the data in an array",
                                 "SignatureTooWide"};
inline constexpr Limit kLocalLimit{50'000, "values alive at once",
                                   "keep some of them in an array that a dynamic index reaches",
                                   "FunctionTooLarge"};

inline constexpr Limit kBodyLimit{7'654'321, "bytes of code",
                                  "leave on the clean-up pass that splits large functions",
                                  "FunctionTooLarge"};

}  // namespace stagecraft::wasm
