// Arguments: a model, its number of features, and rows of doubles. LightGBM is called through the
// quickest way that its C interface has for one row.
#include <stdlib.h>
#include <string.h>

#include "guest.h"
#include "native_race.h"

enum { kRawScore = 1, kFloat64 = 1 };

int LGBM_BoosterCreateFromModelfile(const char* path, int* iterations, void** booster);
int LGBM_BoosterPredictForMatSingleRowFastInit(void* booster, int kind, int first, int iterations,
                                               int type, int32_t columns, const char* settings,
                                               void** predictor);
int LGBM_BoosterPredictForMatSingleRowFast(void* predictor, const void* row, int64_t* count,
                                           double* scores);

static double rows[1 << 20];
static size_t size, features;
static void* predictor;
static guest_instance instance;

void prepare(char** arguments) {
  features = (size_t)atoi(arguments[1]);
  size = read_all(arguments[2], rows, sizeof rows) / sizeof *rows;
  void* booster;
  int iterations;
  if (LGBM_BoosterCreateFromModelfile(arguments[0], &iterations, &booster) ||
      LGBM_BoosterPredictForMatSingleRowFastInit(booster, kRawScore, 0, -1, kFloat64,
                                                 (int32_t)features, "num_threads=1", &predictor)) {
    exit(2);
  }
  guest_init(&instance, NULL);
}

static uint64_t over_rows(int is_ours) {
  uint64_t digest = 0;
  for (const double* row = rows; row < rows + size; row += features) {
    double scores[16] = {0};
    int64_t count;
    if (is_ours ? guest_main(&instance, row, features, scores, 16)
                : LGBM_BoosterPredictForMatSingleRowFast(predictor, row, &count, scores)) {
      exit(2);
    }
    for (int at = 0; at < 3; ++at) {
      uint64_t bits;
      memcpy(&bits, &scores[at], sizeof bits);
      digest = digest * 31 + bits;
    }
  }
  return digest;
}

static uint64_t run_ours(void) { return over_rows(1); }
static uint64_t run_lightgbm(void) { return over_rows(0); }

const Contestant contestants[] = {{"ours", run_ours}, {"lightgbm", run_lightgbm}, {0}};
