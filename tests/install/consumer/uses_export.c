#include "slope.h"

int main(void) {
  const double x[] = {1, 2};
  double y[2], work[SLOPE_WORK_BYTES / sizeof(double)];
  return slope(x, y, work) != 0 || y[0] != 3 || y[1] != 12;
}
