/* Times one generated function, which is in an object file of its own. compare.py defines NAME, and
   for CasADi's code CASADI. */
#define _POSIX_C_SOURCE 199309L
#include <time.h>

static double work[1 << 16];

#ifdef CASADI
int NAME(const double** inputs, double** outputs, long long* integers, double* work, int memory);
static int call(const double* x, double* y) { return NAME(&x, &y, 0, work, 0); }
#else
int NAME(const double* x, double* y, void* work);
static int call(const double* x, double* y) { return NAME(x, y, work); }
#endif

/* For each call; negative if one fails. */
double seconds(const double* x, double* y, int calls) {
  struct timespec start, end;
  int status = 0;
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (int k = 0; k < calls; ++k) status |= call(x, y);
  clock_gettime(CLOCK_MONOTONIC, &end);
  if (status != 0) return -1;
  return ((double)(end.tv_sec - start.tv_sec) + 1e-9 * (double)(end.tv_nsec - start.tv_nsec)) / calls;
}
