#ifndef STAGECRAFT_SUPPORT
#define STAGECRAFT_SUPPORT

#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "This code needs a little-endian machine."
#endif
_Static_assert(UINT_MAX == UINT32_MAX && (int32_t)UINT32_MAX >> 1 == -1 && sizeof(bool) == 1,
               "This code needs a 32-bit int in two's complement, and a bool of one byte.");

#ifdef __GNUC__
#define STAGECRAFT_RARELY(condition) __builtin_expect(condition, 0)
#define STAGECRAFT_APART __attribute__((noinline))
#else
#define STAGECRAFT_RARELY(condition) (condition)
#define STAGECRAFT_APART
#endif

/* Each float passes through this, so that no option can fuse its rounding with the next one. */
#if defined(__GNUC__) && defined(__SSE2_MATH__)
#define STAGECRAFT_ROUND(type, x) __asm__("" : "+x"(x))
#elif defined(__GNUC__) && defined(__aarch64__)
#define STAGECRAFT_ROUND(type, x) __asm__("" : "+w"(x))
#else
#define STAGECRAFT_ROUND(type, x) \
  volatile type kept = x;         \
  x = kept
#endif

#define STAGECRAFT_ACCESS(n)                          \
  static inline uint##n##_t load##n(const void* at) { \
    uint##n##_t x;                                    \
    memcpy(&x, at, sizeof x);                         \
    return x;                                         \
  }                                                   \
  static inline void store##n(void* at, uint##n##_t x) { memcpy(at, &x, sizeof x); }

#define STAGECRAFT_NUMBERS(n, real)                                           \
  static inline uint##n##_t divide##n(uint##n##_t a, uint##n##_t b) {         \
    return b + 1 == 0 ? 0 - a : (uint##n##_t)((int##n##_t)a / (int##n##_t)b); \
  }                                                                           \
  static inline uint##n##_t modulo##n(uint##n##_t a, uint##n##_t b) {         \
    return b + 1 == 0 ? 0 : (uint##n##_t)((int##n##_t)a % (int##n##_t)b);     \
  }                                                                           \
  static inline uint##n##_t rotate##n(uint##n##_t x, uint##n##_t count) {     \
    return x << count % n | x >> (0 - count) % n;                             \
  }                                                                           \
  static inline real rounded##n(real x) {                                     \
    STAGECRAFT_ROUND(real, x);                                                \
    return x;                                                                 \
  }                                                                           \
  static inline real fromBits##n(uint##n##_t bits) {                          \
    real x;                                                                   \
    memcpy(&x, &bits, sizeof x);                                              \
    return x;                                                                 \
  }                                                                           \
  static inline uint##n##_t toBits##n(real x) { return load##n(&x); }

STAGECRAFT_ACCESS(16)
STAGECRAFT_ACCESS(32)
STAGECRAFT_ACCESS(64)
STAGECRAFT_NUMBERS(32, float)
STAGECRAFT_NUMBERS(64, double)

static inline double lesser(double a, double b) {
  return a != a || b != b ? a + b : a < b || (a == b && signbit(a)) ? a : b;
}

static inline double greater(double a, double b) { return -lesser(-a, -b); }

static inline int64_t clampSigned(double x, int64_t most) {
  return x != x ? 0 : x >= (double)most ? most : x <= (double)(-most - 1) ? -most - 1 : (int64_t)x;
}

static inline uint64_t clampUnsigned(double x, uint64_t most) {
  return x >= (double)most ? most : x > 0 ? (uint64_t)x : 0;
}

static inline uint32_t ones(uint64_t x) {
#ifdef __GNUC__
  return (uint32_t)__builtin_popcountll(x);
#else
  uint32_t count = 0;
  for (; x != 0; x &= x - 1) ++count;
  return count;
#endif
}

static inline uint32_t leadingZeros(uint64_t x, uint32_t width) {
#ifdef __GNUC__
  return x == 0 ? width : (uint32_t)__builtin_clzll(x) + width - 64;
#else
  for (; x != 0; x >>= 1) --width;
  return width;
#endif
}

static inline uint32_t trailingZeros(uint64_t x, uint32_t width) {
#ifdef __GNUC__
  return x == 0 ? width : (uint32_t)__builtin_ctzll(x);
#else
  return x == 0 ? width : ones(~x & (x - 1));
#endif
}

/* The code computes with 32-bit addresses. Those of its own memory count up from 0. For the length
 * of a call, each of the caller's arrays is lent a range of them, from the top down. */
struct Loan {
  unsigned char* data;
  uint32_t address;
};

struct Loans {
  struct Loan* all;
  size_t count;
  size_t capacity;
  uint32_t lowest;
};

static inline bool lend(struct Loans* loans, uint32_t owned, const void* data, size_t count,
                        size_t stride) {
  if (STAGECRAFT_RARELY(count > (loans->lowest - owned) / (stride == 0 ? 1 : stride))) return false;
  loans->lowest -= (uint32_t)(count * stride);
  loans->all[loans->count++] = (struct Loan){(unsigned char*)data, loans->lowest};
  return true;
}

/* For an address that may lie anywhere. */
static inline unsigned char* resolve(unsigned char* memory, const struct Loans* loans,
                                     uint32_t address) {
  if (address < loans->lowest) return memory + address;
  size_t first = 0;
  for (size_t last = loans->count - 1; first < last;) {
    const size_t middle = (first + last) / 2;
    if (loans->all[middle].address <= address) {
      last = middle;
    } else {
      first = middle + 1;
    }
  }
  return loans->all[first].data + (address - loans->all[first].address);
}

/* Gives the number of pages before, or UINT32_MAX. */
static inline uint32_t grow(unsigned char** memory, uint32_t* pages, uint32_t* capacity,
                            uint32_t more, uint32_t limit) {
  const uint32_t before = *pages;
  if (more > limit / 65536 - before) return UINT32_MAX;
  if (before + more > *capacity) {
    const uint32_t roomy = before + more + (before < 4096 ? before : 4096);
    const uint32_t wanted = roomy < 65535 ? roomy : 65535;
    unsigned char* const moved = realloc(*memory, (size_t)wanted * 65536);
    if (moved == NULL) return UINT32_MAX;
    *memory = moved;
    *capacity = wanted;
  }
  memset(*memory + (size_t)before * 65536, 0, (size_t)more * 65536);
  *pages += more;
  return before;
}

/* Elements that hold arrays have another form inside, so they are converted into such space. */
struct Scrap {
  struct Scrap* next;
  max_align_t items[];
};

static inline void* scratch(void** scraps, size_t count, size_t size) {
  if (count > (SIZE_MAX - sizeof(struct Scrap)) / size) return NULL;
  struct Scrap* const scrap = malloc(sizeof(struct Scrap) + count * size);
  if (scrap == NULL) return NULL;
  scrap->next = *scraps;
  *scraps = scrap;
  return scrap->items;
}

static inline void freeScraps(void** scraps) {
  for (struct Scrap* scrap; (scrap = *scraps) != NULL; free(scrap)) *scraps = scrap->next;
}

static inline bool makeRoom(struct Loans* loans, void** scraps) {
  if (loans->count < loans->capacity) return true;
  struct Loan* const all = scratch(scraps, loans->capacity *= 2, sizeof(struct Loan));
  if (all != NULL) loans->all = memcpy(all, loans->all, loans->count * sizeof(struct Loan));
  return all != NULL;
}

#endif
