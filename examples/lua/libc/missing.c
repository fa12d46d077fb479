#include <stdio.h>
#include <stdlib.h>

#include "setjmp.h"

void __wasm_setjmp(struct Jump* jump, unsigned label, void* invocation) {
  jump->invocation = invocation;
  jump->label = label;
}

unsigned __wasm_setjmp_test(struct Jump* jump, void* invocation) {
  return jump->invocation == invocation ? jump->label : 0;
}

void __wasm_longjmp(struct Jump* jump, int value) {
  jump->thrown.target = jump;
  jump->thrown.value = value == 0 ? 1 : value;
  __builtin_wasm_throw(1, &jump->thrown);
}

char* tmpnam(char* name) {
  snprintf(name, L_tmpnam, "lua_%08x", arc4random());
  return name;
}

FILE* tmpfile(void) {
  char name[L_tmpnam];
  FILE* file = fopen(tmpnam(name), "w+bx");
  if (file != NULL) remove(name);
  return file;
}

/* There is no shell. */
int system(const char* command) { return command == NULL ? 0 : -1; }
