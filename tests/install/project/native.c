#include <stagecraft/c.h>
#include <stdio.h>

#include "counting.h"

int main(void) {
  counter_instance instance;
  int32_t count = 0;
  if (!counter_init(&instance, NULL) || counter_main(&instance, 100, &count) != 0) return 1;
  printf("%d\n", count);
  return stagecraft_version()[0] == '\0';
}
