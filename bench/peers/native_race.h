// What a workload gives to native_race.c. Each contestant's code is in an object of its own.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
  const char* name;
  uint64_t (*run)(void);  // Gives a digest of its results.
} Contestant;

extern const Contestant contestants[];  // The last has no name.
void prepare(char** arguments);

size_t read_all(const char* path, void* bytes, size_t most);
