// The same gradients by ADOL-C. `problem` is a position in kProblems.
#pragma once

#include <vector>

namespace scalars {

/// Tapes the function with its values, and sweeps back once: ADOL-C's quickest way at a new path.
void adolc_recording(int problem, const std::vector<double>& x, std::vector<double>& gradient);
/// From the last tape. False if a branch goes the other way at x.
bool adolc_replay(int problem, const std::vector<double>& x, std::vector<double>& gradient);

}  // namespace scalars
