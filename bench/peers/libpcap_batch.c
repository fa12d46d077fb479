// Usage: libpcap_batch BATCH ROUNDS SAMPLES < FILTER
// Runs libpcap's native interpreter over a batch. Prints the sum of the verdicts, then the seconds
// that each sample took.
#include <inttypes.h>
#include <pcap.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static struct bpf_insn code[4096];
static uint8_t batch[1 << 20];

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

static int64_t sum_verdicts(size_t size, int rounds) {
  int64_t sum = 0;
  for (int round = 0; round < rounds; ++round) {
    for (uint32_t at = 0, length = 0; at < size; at += 4 + length) {
      memcpy(&length, batch + at, 4);
      sum += bpf_filter(code, batch + at + 4, length, length);
    }
  }
  return sum;
}

int main(int count, char** words) {
  unsigned instructions = 0;
  if (count != 4 || scanf("%u", &instructions) != 1 || instructions > 4096) return 2;
  for (struct bpf_insn* next = code; next < code + instructions; ++next) {
    if (scanf("%hu %hhu %hhu %u", &next->code, &next->jt, &next->jf, &next->k) != 4) return 2;
  }
  FILE* file = fopen(words[1], "rb");
  if (!file) return 2;
  const size_t size = fread(batch, 1, sizeof batch, file);
  const int rounds = atoi(words[2]);
  printf("%" PRId64 "\n", sum_verdicts(size, rounds));
  for (int sample = atoi(words[3]); sample > 0; --sample) {
    const double start = now();
    sum_verdicts(size, rounds);
    printf("%.9f\n", now() - start);
  }
}
