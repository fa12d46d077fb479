// bench/programs/arrays.stage without its bounds checks. JOB picks the loop.
#include "module.h"

enum { kSize = 4096 };

EXPORT("main") int64_t run(const uint8_t* text, int length) {
  uint8_t out[kSize] = {0};
  const int count = length < kSize ? length : kSize;
  int64_t sum = 0;
  for (int round = 0; round < 100; ++round) {
    if (JOB == 0) {
      for (int i = 0; i < count; ++i) out[i] = round;
    } else if (JOB == 1) {
      for (int i = round; i < count; ++i) out[i - round] = text[i];
    } else if (JOB == 2) {
      int i = round;
      while (text[i] != 0) ++i;
      sum += i;
    } else {
      for (int i = 0; i < count; ++i) {
        const uint8_t more = out[i] + text[i];
        out[i] = (more < 200 ? more : 200) ^ round;
      }
    }
    sum += out[text[round]];
  }
  return sum;
}
