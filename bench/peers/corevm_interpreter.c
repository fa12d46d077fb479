// A switch interpreter of verified CoreVM0 bytecode, with untagged values. PROGRAM is the bytecode.
#include "module.h"

typedef enum {
  ConstI64,
  ConstF64,
  LoadArg,
  LoadLocal,
  StoreLocal,
  AddI64,
  SubI64,
  AddF64,
  SubF64,
  CmpLtI64,
  CmpGeI64,
  ArrayLenF64,
  ArrayGetF64,
  Jump,
  JumpIfFalse,
  ReturnF64,
} Opcode;

typedef union {
  int64_t integer;
  double real;
  struct {
    const double* elements;
    uint32_t length;
  } array;
} Slot;

typedef struct {
  Opcode opcode;
  Slot immediate;
} Instruction;

Instruction program[] = {PROGRAM};

EXPORT("main") double interpret(const double* values, uint32_t length, int64_t passes) {
  const Slot arguments[] = {{.array = {values, length}}, {.integer = passes}};
  Slot locals[16];
  Slot stack[17];
  Slot* top = stack;
  for (const Instruction* next = program;;) {
    const Instruction* now = next++;
    switch (now->opcode) {
      case ConstI64:
      case ConstF64: *++top = now->immediate; break;
      case LoadArg: *++top = arguments[now->immediate.integer]; break;
      case LoadLocal: *++top = locals[now->immediate.integer]; break;
      case StoreLocal: locals[now->immediate.integer] = *top--; break;
      case AddI64: --top, top->integer = (uint64_t)top->integer + top[1].integer; break;
      case SubI64: --top, top->integer = (uint64_t)top->integer - top[1].integer; break;
      case AddF64: --top, top->real += top[1].real; break;
      case SubF64: --top, top->real -= top[1].real; break;
      case CmpLtI64: --top, top->integer = top->integer < top[1].integer; break;
      case CmpGeI64: --top, top->integer = top->integer >= top[1].integer; break;
      case ArrayLenF64: top->integer = top->array.length; break;
      case ArrayGetF64:
        --top;
        if ((uint64_t)top[1].integer >= top->array.length) __builtin_trap();
        top->real = top->array.elements[top[1].integer];
        break;
      case Jump: next = program + now->immediate.integer; break;
      case JumpIfFalse:
        if (!(top--)->integer) next = program + now->immediate.integer;
        break;
      case ReturnF64: return top->real;
    }
  }
}
