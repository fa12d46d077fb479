/* A stack machine with calls, written with no thought of being specialized. An instruction is one
 * byte, and some have a 16-bit operand after it. */
#include <stdint.h>

enum { HALT, PUSH, ADD, SUB, LESS, DUP, SWAP, DROP, JUMP, JUMP_IF, CALL, RETURN };
enum { DEPTH = 256 };

__attribute__((export_name("run"))) int32_t run(const uint8_t* code, int32_t input) {
  int32_t stack[DEPTH];
  uint32_t returns[DEPTH];
  uint32_t pc = 0, sp = 0, calls = 0;
  stack[sp++] = input;
  for (;;) {
    uint8_t op = code[pc++];
    uint32_t operand = 0;
    if (op == PUSH || op == JUMP || op == JUMP_IF || op == CALL) {
      operand = code[pc] | code[pc + 1] << 8;
      pc += 2;
    }
    switch (op) {
      case HALT: return stack[sp - 1];
      case PUSH:
      case DUP:
        if (sp == DEPTH) return -1;
        stack[sp] = op == PUSH ? (int16_t)operand : stack[sp - 1];
        sp++;
        break;
      case ADD: sp--, stack[sp - 1] += stack[sp]; break;
      case SUB: sp--, stack[sp - 1] -= stack[sp]; break;
      case LESS: sp--, stack[sp - 1] = stack[sp - 1] < stack[sp]; break;
      case SWAP: {
        int32_t top = stack[sp - 1];
        stack[sp - 1] = stack[sp - 2];
        stack[sp - 2] = top;
        break;
      }
      case DROP: sp--; break;
      case JUMP: pc = operand; break;
      case JUMP_IF:
        if (stack[--sp]) pc = operand;
        break;
      case CALL:
        if (calls == DEPTH) return -1;
        returns[calls++] = pc;
        pc = operand;
        break;
      case RETURN: pc = returns[--calls]; break;
      default: return -1;
    }
  }
}
