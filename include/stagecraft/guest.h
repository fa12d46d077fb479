/* Annotations for an interpreter in C or C++ that is compiled to Wasm and given to `specialize`.
 * Most interpreters need none. They change no value, and outside Wasm they compile to nothing.
 * docs/wasm-input.md has the rules. */
#ifndef STAGECRAFT_GUEST_H
#define STAGECRAFT_GUEST_H

#include <stdint.h>

#ifdef __wasm32__

#define STAGECRAFT_IMPORT(name) __attribute__((import_module("stagecraft"), import_name(name)))
#ifdef __cplusplus
extern "C" {
#endif
STAGECRAFT_IMPORT("constant") void stagecraft_constant(const void* start, uintptr_t bytes);
STAGECRAFT_IMPORT("request")
void stagecraft_request_(void* result, uintptr_t function, uintptr_t first, const char* name);
STAGECRAFT_IMPORT("pin") uintptr_t stagecraft_pin_(uintptr_t value);
STAGECRAFT_IMPORT("split")
uintptr_t stagecraft_split_(uintptr_t value, uintptr_t low, uintptr_t high);
STAGECRAFT_IMPORT("assert_static") uintptr_t stagecraft_assert_static_(uintptr_t value);
STAGECRAFT_IMPORT("dynamic") uintptr_t stagecraft_dynamic_(uintptr_t value);
STAGECRAFT_IMPORT("registers") uintptr_t stagecraft_registers_(uintptr_t start, uintptr_t bytes);
STAGECRAFT_IMPORT("forget") void stagecraft_forget(const void* start, uintptr_t bytes);
#ifdef __cplusplus
}
#endif
#define STAGECRAFT_AS(value, call) ((__typeof__((value) + 0))(call))
#define STAGECRAFT_REQUEST(result, function, first, name) \
  stagecraft_request_(result, (uintptr_t)(function), (uintptr_t)(first), name)

#else

#define stagecraft_constant(start, bytes) ((void)(start), (void)(bytes))
#define stagecraft_forget(start, bytes) ((void)(start), (void)(bytes))
#define STAGECRAFT_AS(value, call) (value)
#define STAGECRAFT_REQUEST(result, function, first, name) \
  ((void)(result), (void)(function), (void)(first), (void)(name))

#endif

/* During start-up.
 *
 * stagecraft_constant(start, bytes): this memory will not change once start-up has ended.
 *
 * Asks for `function` with its first argument fixed. `*result`, a pointer to a function of the same
 * type, is set when start-up has ended. `name` is for profilers, and may be null. */
#define stagecraft_request(result, function, first, name) \
  STAGECRAFT_REQUEST(result, function, first, name)

/* In the interpreter. Each takes an integer or a pointer of at most 32 bits, and gives it back. */

/* The loop gets one version for each value of this, such as the pc. */
#define stagecraft_pin(value) STAGECRAFT_AS(value, stagecraft_pin_((uintptr_t)(value)))
/* One case for each value from `low` to below `high`. Any other value traps. */
#define stagecraft_split(value, low, high) \
  STAGECRAFT_AS(value, stagecraft_split_((uintptr_t)(value), low, high))
/* Specialization is refused unless the value is known. */
#define stagecraft_assert_static(value) \
  STAGECRAFT_AS(value, stagecraft_assert_static_((uintptr_t)(value)))
/* Forgets what is known of the value. */
#define stagecraft_dynamic(value) STAGECRAFT_AS(value, stagecraft_dynamic_((uintptr_t)(value)))
/* The guest's registers lie here, or have moved here. Only pointers that are computed from the
 * result write them, unless stagecraft_forget(start, bytes) on such a pointer follows. */
#define stagecraft_registers(start, bytes) \
  STAGECRAFT_AS(start, stagecraft_registers_((uintptr_t)(start), bytes))

#endif
