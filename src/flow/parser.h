// Reads what the printer writes. One thing stands on a line, and `//` starts a comment.
//
//   import put(u8) -> (u32)      Declarations come first. The built-in errors need none.
//   global top: u32 = 1040
//   error Stuck(i64, bool)
//   memory 2048                  Module::static_bytes.
//   data 1024 "07ff"             Constant bytes at an address.
//   heap 1024                    Module::heap_address.
//   state 1032 8                 Its address and size.
//   array 1040 100               A StaticArray.
//   vectors                      Module::may_use_vectors.
//   hidden 1, 3                  Module::hidden_classes.
//   export alloc @runtime.alloc  With no such line, the function `main` is the one export.
//
//   fn main -> (u8)
//   entry(p: u32):               Blocks and values have any names. A label may follow the colon.
//     small: bool = lt p, 100
//     check small else Bounds
//     store 1040, p, 7u8 offset 0 class 3    A suffix gives a type that nothing implies.
//     c = host 1 @put
//     r: u32 = result c #0
//     e: HostError = caught c Host #0
//     try c                      A `switch` has the same form, and ends with `else`.
//       Host failed
//       ok done(r)
//   failed:
//     raise Stuck -1, true
//   done(x: u32):
//     ...
#pragma once

#include <string>
#include <string_view>

#include "flow/ir.h"

namespace stagecraft::flow {

/// Gives a verified module. Refuses with InvalidFlowText or InvalidFlowGraph, at a line of `file`.
Module parse_module(std::string_view text, const std::string& file = {});

}  // namespace stagecraft::flow
