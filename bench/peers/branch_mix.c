// branch_mix as one would write it by hand.
#include "module.h"

EXPORT("main") double branch_mix(const double* values, uint32_t length, int64_t passes) {
  int64_t state = 0;
  double total = 0.0;
  for (int64_t pass = 0; pass < passes; ++pass) {
    for (uint32_t index = 0; index < length; ++index) {
      state += 17;
      if (state >= 97) state -= 97;
      if (state < 48) {
        total += values[index];
      } else {
        total -= values[index];
      }
    }
  }
  return total;
}
