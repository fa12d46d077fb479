/* One instruction set, interpreted in each of the styles that people and compilers produce. Every
 * export takes (code, length, input). An instruction is an opcode and up to three bytes. */
#include <stagecraft/guest.h>

#define EXPORT(name)                                                                      \
  __attribute__((export_name(#name))) uint32_t name(const uint8_t* code, uint32_t length, \
                                                    uint32_t input)
#define APART static __attribute__((noinline))

__attribute__((import_module("env"), import_name("put"))) void put(uint32_t value);

/* A style defines BYTE(n), the nth operand; NEXT(n), GO(place), HERE(n), STOP(value); and its
 * state. */
#define A REG(BYTE(0) & 7)
#define B REG(BYTE(1) & 7)
#define PLACE(n) (BYTE(n) | BYTE((n) + 1) << 8)
#define PLAIN_INSTRUCTIONS(X)                                                        \
  X(SET, A = BYTE(1); NEXT(2))                                                       \
  X(ADD, A += B; NEXT(2))                                                            \
  X(SUB, A -= B; NEXT(2))                                                            \
  X(MIX, A = (A ^ B >> 3) * 2654435761U; NEXT(2))                                    \
  X(DIVIDE, A = (uint32_t)((int32_t)A / (int32_t)(B | 1)); NEXT(2))                  \
  X(SCALE, A = (uint32_t)((float)(A & 0xffff) * 0.37F + (float)(B & 0xff)); NEXT(2)) \
  X(LOAD, A = CELLS[B & 31]; NEXT(2))                                                \
  X(STORE, CELLS[B & 31] = A; NEXT(2))                                               \
  X(PRINT, put(A); NEXT(1))                                                          \
  X(PUSH, if (SP == 32) STOP(1); STACK[SP++] = A; NEXT(1))                           \
  X(POP, if (SP == 0) STOP(2); A = STACK[--SP]; NEXT(1))                             \
  X(SKIP, NEXT(A & 1 ? 4 : 1))                                                       \
  X(JUMP, GO(PLACE(0)))                                                              \
  X(LOOP, if (--A != 0) GO(PLACE(1)); else NEXT(3))
#define INSTRUCTIONS(X)                                               \
  PLAIN_INSTRUCTIONS(X)                                               \
  X(CALL, if (SP == 32) STOP(3); STACK[SP++] = HERE(2); GO(PLACE(0))) \
  X(RETURN, if (SP == 0) STOP(4); GO(STACK[--SP]))

#define NAME(name, body) name,
enum { HALT, INSTRUCTIONS(NAME) };
#define CASE(name, body) \
  case name: body; break;
#define SWITCH(op, list) \
  switch (op) { list(CASE) default : STOP(REG(0)); }

#define REG(n) registers[n]
#define CELLS cells
#define STACK stack
#define SP sp
#define STOP(value) return value
#define LOCALS uint32_t registers[8] = {input}, cells[32] = {0}, stack[32], sp = 0

#define BYTE(n) code[pc + (n)]
#define NEXT(n) pc += (n)
#define GO(place) pc = (place)
#define HERE(n) (pc + (n))

EXPORT(by_index) {
  LOCALS;
  for (uint32_t pc = 0; pc < length;) SWITCH(code[pc++], INSTRUCTIONS)
  return 0;
}

#ifdef CATCHING
/* An error unwinds to the interpreter's own start. */
static jmp_buf on_error;
APART void fail(uint32_t value) { longjmp(on_error, (int)value); }

EXPORT(catching) {
  LOCALS;
  if (setjmp(on_error) != 0) return 77;
  for (uint32_t pc = 0;;) {
    if (code[pc] == PRINT && REG(0) % 3 == 2) fail(1);
    SWITCH(code[pc++], INSTRUCTIONS)
  }
}
#endif

/* The compiler moves the fetch to the end of the loop. */
EXPORT(rotated) {
  LOCALS;
  uint32_t pc = 0;
  for (uint8_t op; (op = code[pc++]) != HALT;) SWITCH(op, INSTRUCTIONS)
  return REG(0);
}

#define ADDRESS(name, body) &&do_##name,
#define LABEL(name, body) \
  do_##name : body;       \
  goto* labels[code[pc++] % (RETURN + 1)];
EXPORT(threaded) {
  static const void* const labels[] = {&&halt, INSTRUCTIONS(ADDRESS)};
  LOCALS;
  uint32_t pc = 0;
  goto* labels[code[pc++] % (RETURN + 1)];
  INSTRUCTIONS(LABEL)
halt:
  return REG(0);
}

APART uint32_t call(const uint8_t* code, uint32_t pc, uint32_t* registers, uint32_t* cells) {
  uint32_t stack[32], sp = 0;
  for (;;) {
    uint8_t op = code[pc++];
    if (op == RETURN) return 0;
    if (op == CALL) {
      call(code, PLACE(0), registers, cells);
      NEXT(2);
    } else {
      SWITCH(op, PLAIN_INSTRUCTIONS)
    }
  }
}

EXPORT(recursive) {
  uint32_t registers[8] = {input}, cells[32] = {0};
  return call(code, 0, registers, cells);
}

#ifdef ANNOTATED
EXPORT(annotated) {
  LOCALS;
  for (uint32_t pc = 0;;) {
    pc = stagecraft_pin(pc);
    if (pc + 4 > length) return 5;
    if (code[pc] != RETURN) {
      SWITCH(code[pc++], INSTRUCTIONS)
    } else if (sp == 0) {
      return 4;
    } else {
      pc = stagecraft_split(stack[--sp], 0, length);
    }
  }
}

#define WEVAL(name) __attribute__((import_module("weval"), import_name(name)))
WEVAL("push.context") void push_context(uint32_t key);
WEVAL("update.context") void update_context(uint32_t key);
WEVAL("specialize.value") uint32_t specialize_value(uint32_t value, uint32_t low, uint32_t high);
APART void go_on_at(uint32_t pc) { update_context(pc); }

/* One annotation for all the ways to the next instruction, in a helper, and a range from 1. */
EXPORT(with_contexts) {
  LOCALS;
  push_context(0);
  for (uint32_t pc = 0;; go_on_at(pc)) {
    if (pc + 4 > length) return 5;
    if (code[pc] != RETURN) {
      SWITCH(code[pc++], INSTRUCTIONS)
    } else if (sp == 0) {
      return 4;
    } else {
      pc = specialize_value(stack[--sp], 1, length - 1);
    }
  }
}
#endif

#undef BYTE
#undef GO
#undef HERE
#define BYTE(n) pc[n]
#define GO(place) pc = code + (place)
#define HERE(n) (uint32_t)(pc + (n) - code)

EXPORT(by_pointer) {
  LOCALS;
  for (const uint8_t* pc = code;;) SWITCH(*pc++, INSTRUCTIONS)
}

typedef struct {
  const uint8_t* code;
  uint32_t pc, sp, result, is_running;
  uint32_t registers[8], cells[32], stack[32];
} Machine;

#undef REG
#undef CELLS
#undef STACK
#undef SP
#undef STOP
#undef BYTE
#undef NEXT
#undef GO
#undef HERE
#define REG(n) machine->registers[n]
#define CELLS machine->cells
#define STACK machine->stack
#define SP machine->sp
#define STOP(value) return (void)(machine->result = (value), machine->is_running = 0)
#define BYTE(n) machine->code[machine->pc + (n)]
#define NEXT(n) machine->pc += (n)
#define GO(place) machine->pc = (place)
#define HERE(n) (machine->pc + (n))

APART uint8_t fetch(Machine* machine) { return machine->code[machine->pc++]; }
APART void step(Machine* machine) { SWITCH(fetch(machine), INSTRUCTIONS) }

static uint32_t run(Machine* machine, const uint8_t* code, uint32_t input) {
  *machine = (Machine){.code = code, .is_running = 1, .registers = {input}};
  while (machine->is_running) step(machine);
  return machine->result;
}

EXPORT(in_frame) {
  Machine machine;
  return run(&machine, code, input);
}

#define HANDLER(name, body) \
  static void do_##name(Machine* machine) { body; }
#define POINTER(name, body) do_##name,
INSTRUCTIONS(HANDLER)
HANDLER(HALT, STOP(REG(0)))

EXPORT(by_handlers) {
  static void (*const handlers[])(Machine*) = {do_HALT, INSTRUCTIONS(POINTER)};
  Machine machine = {.code = code, .is_running = 1, .registers = {input}};
  while (machine.is_running) handlers[fetch(&machine) % (RETURN + 1)](&machine);
  return machine.result;
}

Machine shared;
EXPORT(in_global) { return run(&shared, code, input); }

Machine* volatile somewhere = &shared;
EXPORT(behind_pointer) { return run(somewhere, code, input); }
