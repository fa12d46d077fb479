// Gives a freestanding C module the exports of one of Stagecraft's, so one runner drives both.
#pragma once

#include <stdint.h>

#ifdef __wasm__
#define EXPORT(name) __attribute__((export_name(name)))
#define IMPORT(module, name) __attribute__((import_module(module), import_name(name)))

EXPORT("alloc") void* allocate(uint32_t bytes) {
  const uint32_t page = 65536;
  return (void*)(__builtin_wasm_memory_grow(0, bytes / page + 1) * page);
}
#else
#define EXPORT(name)
#define IMPORT(module, name)
#endif
