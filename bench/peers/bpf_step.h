// One classic BPF instruction, shared by the direct translation and the interpreter for weval. It
// covers loads, arithmetic, jumps and returns as libpcap does them, and traps on the rest.
#pragma once

#include "module.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

typedef enum { kNext, kElse, kReturn } Flow;

typedef struct {
  const uint8_t* packet;
  uint32_t length, a, x;
  uint32_t* scratch;  // Apart from the rest, so that the rest can stay in registers.
} Machine;

ALWAYS_INLINE Flow load(Machine* m, uint32_t* into, uint64_t at, uint32_t width) {
  if (at + width > m->length) return m->a = 0, kReturn;
  const uint8_t* p = m->packet + at;
  *into = width == 1   ? p[0]
          : width == 2 ? p[0] << 8 | p[1]
                       : (uint32_t)p[0] << 24 | p[1] << 16 | p[2] << 8 | p[3];
  return kNext;
}

ALWAYS_INLINE Flow step(Machine* m, uint32_t code, uint32_t k) {
  const uint32_t operand = code & 8 ? m->x : k;
  switch (code) {
    case 0x00: m->a = k; break;
    case 0x01: m->x = k; break;
    case 0x20: return load(m, &m->a, k, 4);
    case 0x28: return load(m, &m->a, k, 2);
    case 0x30: return load(m, &m->a, k, 1);
    case 0x40: return load(m, &m->a, (uint64_t)m->x + k, 4);
    case 0x48: return load(m, &m->a, (uint64_t)m->x + k, 2);
    case 0x50: return load(m, &m->a, (uint64_t)m->x + k, 1);
    case 0xb1:
      if (load(m, &m->x, k, 1) == kReturn) return kReturn;
      m->x = (m->x & 15) * 4;
      break;
    case 0x60: m->a = m->scratch[k]; break;
    case 0x61: m->x = m->scratch[k]; break;
    case 0x02: m->scratch[k] = m->a; break;
    case 0x07: m->x = m->a; break;
    case 0x87: m->a = m->x; break;
    case 0x04:
    case 0x0c: m->a += operand; break;
    case 0x14:
    case 0x1c: m->a -= operand; break;
    case 0x44:
    case 0x4c: m->a |= operand; break;
    case 0x54:
    case 0x5c: m->a &= operand; break;
    case 0x64: m->a <<= k; break;
    case 0x74: m->a >>= k; break;
    case 0x15:
    case 0x1d: return m->a == operand ? kNext : kElse;
    case 0x25:
    case 0x2d: return m->a > operand ? kNext : kElse;
    case 0x35:
    case 0x3d: return m->a >= operand ? kNext : kElse;
    case 0x45:
    case 0x4d: return m->a & operand ? kNext : kElse;
    case 0x06: return m->a = k, kReturn;
    case 0x16: return kReturn;
    default: __builtin_trap();
  }
  return kNext;
}

static uint32_t filter(const uint8_t* packet, uint32_t length);

#ifdef __wasm__
EXPORT("main") int64_t sum_verdicts(const uint8_t* batch, uint32_t size, int64_t rounds) {
  int64_t sum = 0;
  for (int64_t round = 0; round < rounds; ++round) {
    for (uint32_t at = 0, length = 0; at < size; at += 4 + length) {
      __builtin_memcpy(&length, batch + at, 4);
      sum += filter(batch + at + 4, length);
    }
  }
  return sum;
}
#endif
