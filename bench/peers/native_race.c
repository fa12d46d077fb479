// Usage: native_race SAMPLES ARGUMENT...
// Times the contestants of a workload in turns. Prints for each its result and its seconds.
#include "native_race.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void) {
  struct timespec time;
  timespec_get(&time, TIME_UTC);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

size_t read_all(const char* path, void* bytes, size_t most) {
  FILE* const file = fopen(path, "rb");
  if (!file) exit(2);
  const size_t size = fread(bytes, 1, most, file);
  fclose(file);
  return size;
}

int main(int count, char** words) {
  if (count < 2) return 2;
  prepare(words + 2);
  for (int sample = atoi(words[1]); sample > 0; --sample) {
    for (const Contestant* next = contestants; next->name; ++next) {
      const double start = now();
      const uint64_t result = next->run();
      printf("%s %" PRIu64 " %.9f\n", next->name, result, now() - start);
    }
  }
}
