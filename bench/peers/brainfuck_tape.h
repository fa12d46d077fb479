// The tape of examples/brainfuck.stage: touching a cell outside it traps, and moving there does
// not.
#pragma once

#include "module.h"

IMPORT("env", "getchar") int32_t host_getchar(void);
IMPORT("env", "putchar") void host_putchar(int32_t byte);

static uint8_t tape[65536];

#define CELL tape[at < sizeof tape ? at : (__builtin_trap(), 0)]

static inline void clear_tape(void) { __builtin_memset(tape, 0, sizeof tape); }

static inline uint8_t read_byte(void) {
  const int32_t byte = host_getchar();
  return byte < 0 ? 0 : byte;
}
