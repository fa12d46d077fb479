/* What Lua needs and Debian 12's wasi-libc lacks. Clang turns calls of the first two into Wasm
 * exceptions. */
#pragma once

typedef struct Jump {
  void* invocation;
  unsigned label;
  struct {
    struct Jump* target;
    int value;
  } thrown;
} jmp_buf[1];

int setjmp(jmp_buf) __attribute__((returns_twice));
_Noreturn void longjmp(jmp_buf, int);

#define L_tmpnam 32
