// A module that is meant to have the ABI of docs/wasm-abi.md, and what holds between its calls.
//
// Memory is constants, other static memory, the host's space up to the global `top`, and the
// arena. Each argument's array is a region of its own. An access is taken for the region whose base
// its address has, and the proof includes that it stays inside.
#pragma once

#include "prove/boundary.h"
#include "prove/wasm_machine.h"

namespace stagecraft::prove {

inline constexpr std::size_t kStaticRegion = 0, kArenaRegion = 1, kFirstArrayRegion = 2;

/// Then the end of every array fits in 32 bits.
inline Term leaves_last_page(Terms& t, const WasmStore& store) {
  return t.below(store.pages, t.like(store.pages, lift::kMaxPages));
}

struct AbiModule {
  /// Refuses with WrongAbi.
  AbiModule(Terms& terms, const Program& source, const lift::Module& code);

  /// Throws Undecided if the module does not start as the source does, or if its `alloc` and
  /// `reset` are not shown to do their part and to keep `is_between_calls`.
  void check_start_and_allocator(Solver& solver);

  Terms& t;
  const Program& program;
  const lift::Module& module;
  std::vector<std::uint32_t> entries{};
  std::map<std::uint32_t, std::uint32_t> imports{};  ///< The source's, by function.
  std::uint32_t error = 0;
  std::uint32_t error_id = 0;
  std::optional<std::uint32_t> top_global{};
  Bits static_end = 0;  ///< Where the host's space starts.
  Bits state_address = 0;
  Bytes image{};
  bool entries_grow_memory = false;

  Term top = nullptr;
  WasmStore store{};  ///< At the start of any call, without the regions of arguments.
  Term is_between_calls = nullptr;
};

}  // namespace stagecraft::prove
