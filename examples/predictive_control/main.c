/* Catches a falling pole and carries it two metres, by model-predictive control. This is plain C,
   and links only libm. */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "advance.h"
#include "plan.h"

static double plan_work[PLAN_WORK_BYTES / sizeof(double)];
static double advance_work[ADVANCE_WORK_BYTES / sizeof(double)];

int main(void) {
  enum { kTicks = 160 };
  const double goal = 2;
  double state[PLAN_IN0_SIZE] = {0, 0.4, 0, 0}, moves[PLAN_IN2_SIZE] = {0};
  const clock_t start = clock();
  puts("time  position   angle   force");
  for (int tick = 0; tick < kTicks; ++tick) {
    double force, next_moves[PLAN_OUT1_SIZE], next_state[ADVANCE_OUT0_SIZE];
    if (plan(state, &goal, moves, &force, next_moves, plan_work) != 0 ||
        advance(state, &force, next_state, advance_work) != 0) {
      fprintf(stderr, "the controller failed at tick %d\n", tick);
      return 1;
    }
    if (tick % 20 == 0) printf("%4.1f  %8.3f  %6.3f  %6.2f\n", tick * 0.05, state[0], state[1], force);
    memcpy(moves, next_moves, sizeof moves);
    memcpy(state, next_state, sizeof state);
  }
  printf("Each plan took %.0f microseconds and %d bytes of workspace.\n",
         1e6 * (double)(clock() - start) / CLOCKS_PER_SEC / kTicks, PLAN_WORK_BYTES);
  const int has_arrived = fabs(state[0] - goal) < 0.01 && fabs(state[1]) < 0.01;
  puts(has_arrived ? "The pole stands at the goal." : "The pole has not come to rest at the goal.");
  return !has_arrived;
}
