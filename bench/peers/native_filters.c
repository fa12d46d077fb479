// Arguments: a batch of packets, and a filter as `tcpdump -ddd` prints it.
#include <pcap.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "guest.h"
#include "native_race.h"

enum { kRounds = 200 };

uint32_t translated(const uint8_t* packet, uint32_t length);

static struct bpf_insn code[4096];
static uint8_t batch[1 << 20];
static size_t size;
static guest_instance instance;

void prepare(char** arguments) {
  size = read_all(arguments[0], batch, sizeof batch);
  FILE* const file = fopen(arguments[1], "r");
  unsigned count = 0;
  if (!file || fscanf(file, "%u", &count) != 1 || count > 4096) exit(2);
  for (struct bpf_insn* next = code; next < code + count; ++next) {
    if (fscanf(file, "%hu %hhu %hhu %u", &next->code, &next->jt, &next->jf, &next->k) != 4) exit(2);
  }
  guest_init(&instance, NULL);
}

static inline uint32_t ours(const uint8_t* packet, uint32_t length) {
  uint32_t verdict;
  return guest_main(&instance, packet, length, length, &verdict) == 0 ? verdict : 0;
}

static inline uint32_t libpcap(const uint8_t* packet, uint32_t length) {
  return bpf_filter(code, packet, length, length);
}

#define OVER_BATCH(filter)                                         \
  static uint64_t run_##filter(void) {                             \
    uint64_t sum = 0;                                              \
    for (int round = 0; round < kRounds; ++round) {                \
      for (uint32_t at = 0, length; at < size; at += 4 + length) { \
        memcpy(&length, batch + at, 4);                            \
        sum += filter(batch + at + 4, length);                     \
      }                                                            \
    }                                                              \
    return sum;                                                    \
  }

OVER_BATCH(ours)
OVER_BATCH(translated)
OVER_BATCH(libpcap)

const Contestant contestants[] = {
    {"ours", run_ours}, {"translated", run_translated}, {"libpcap", run_libpcap}, {0}};
