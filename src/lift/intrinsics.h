// The function imports of the modules `weval` and `stagecraft`, outside specialized code.
#pragma once

#include "lift/module.h"

namespace stagecraft::lift {

bool is_intrinsic(const WasmImport& import);

/// 2 if the module imports any of weval's read.global.N and write.global.N, and otherwise 0. These
/// mutable i64 globals follow the module's own, so number N has the index `globals.size() + N`.
/// The linker adds them, ahead of those in Additions.
std::uint32_t intrinsic_global_count(const Module& module);

/// The code that stands for an intrinsic, without an `end`.
struct Substitute {
  Bytes code{};
  bool reads_parameters = false;  ///< If not, it finds the arguments on the stack.
};

Substitute substitute_for(const Module& module, std::uint32_t function);

}  // namespace stagecraft::lift
