// Adaptive integration by Dormand and Prince's 5(4) pair: Hairer, Nørsett and Wanner, Solving
// Ordinary Differential Equations I, sections II.4 and II.5.
#pragma once

#include "transforms/solvers/problem.hpp"

namespace cotan::detail {

struct InitialValueProblem {
  std::function<Tensor(In y, In t)> slope;
  Tensor start;
};

struct StepControl {
  double rtol, atol;
  int64_t max_steps;  ///< from one time to the next
  bool checkpoint;

  bool operator==(const StepControl&) const = default;
};

/// A row of x for each time, NaN from where it fails. The steps land on the times exactly.
///
/// The errors of `pilot`, which must have no derivative, choose the steps. If there is a `follower`
/// it takes the accepted ones, x is its solution, and derivatives go through it and the times.
VectorSolution integrate(const InitialValueProblem& pilot, In times, const StepControl& control,
                         const InitialValueProblem* follower = nullptr);

}  // namespace cotan::detail
