// A packet-filter interpreter for weval. An instruction is four words: code, jt, jf and k.
#include "bpf_step.h"
#include "weval_request.h"

static uint32_t interpret(const uint32_t* code, const uint8_t* packet, uint32_t length) {
  uint32_t scratch[16];
  Machine machine = {packet, length, 0, 0, scratch};
  uint32_t pc = 0;
  push_context(pc);
  for (;;) {
    const uint32_t* now = code + 4 * pc;
    switch (step(&machine, now[0], now[3])) {
      case kNext: SET_PC(pc, pc + 1 + now[1]); break;
      case kElse: SET_PC(pc, pc + 1 + now[2]); break;
      case kReturn: return machine.a;
    }
  }
}

static uint32_t filter(const uint8_t* packet, uint32_t length) {
  return specialized(arguments.words, packet, length);
}
