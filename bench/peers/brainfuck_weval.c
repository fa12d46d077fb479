// A Brainfuck interpreter for weval. A word holds a command and, for a bracket, its jump target.
#include "brainfuck_tape.h"
#include "weval_request.h"

static uint32_t interpret(const uint32_t* code, const uint8_t* data, uint32_t length) {
  uint32_t at = 0;
  uint32_t pc = 0;
  push_context(pc);
  for (;;) {
    const uint32_t word = code[pc];
    switch (word & 0xff) {
      case '>': ++at; break;
      case '<': --at; break;
      case '+': ++CELL; break;
      case '-': --CELL; break;
      case '.': host_putchar(CELL); break;
      case ',': CELL = read_byte(); break;
      case '[':
        if (CELL) break;
        SET_PC(pc, word >> 8);
        continue;
      case ']':
        if (!CELL) break;
        SET_PC(pc, word >> 8);
        continue;
      default: return 0;
    }
    SET_PC(pc, pc + 1);
  }
}

EXPORT("main") void run(void) {
  clear_tape();
  specialized(arguments.words, 0, 0);
}
