// A packet filter as straight C. TRANSLATION has a labelled STEP for each instruction.
#include "bpf_step.h"

#define STEP(code, k, on_next, on_else) \
  switch (step(&machine, code, k)) {    \
    case kNext: on_next;                \
    case kElse: on_else;                \
    case kReturn: return machine.a;     \
  }

static uint32_t filter(const uint8_t* packet, uint32_t length) {
  uint32_t scratch[16];
  Machine machine = {packet, length, 0, 0, scratch};
  TRANSLATION
}
