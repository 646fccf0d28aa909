// Which derivative of a function on Reals is meant.
//
// The function takes one vector and gives one. Each step makes another function that gives one
// vector, and takes the earlier operands and one more:
//
// - a forward step takes the tangents of the active operands, joined, and gives the result's;
// - a reverse step takes the result's cotangent, and gives those of the active operands, joined.
//
// So the Hessian times v is a reverse and then a forward step, both by operand 0, at (x, 1, v).
#pragma once

#include "core/dims.hpp"

namespace cotan::detail::scalar {

struct Step {
  bool is_reverse = false;
  /// After the cotangent it takes one more operand: its usage, as in ad/singular.hpp.
  bool takes_usage = false;
  /// Its result goes on through slopes that may be zero, and would then hide a pole.
  bool meets_curves = false;
  /// Bit i for operand i.
  std::uint64_t active = 0;

  static constexpr int kMostOperands = 60;
  bool is_active(int operand) const { return ((active >> operand) & 1U) != 0; }
  int new_operands() const { return takes_usage ? 2 : 1; }

  int64_t code() const {
    return static_cast<int64_t>(active << 3 | (meets_curves ? 4U : 0U) | (takes_usage ? 2U : 0U) |
                                (is_reverse ? 1U : 0U));
  }
  static Step of(int64_t code) {
    return {(code & 1) != 0, (code & 2) != 0, (code & 4) != 0,
            static_cast<std::uint64_t>(code) >> 3};
  }
};

struct Request {
  /// The code of each step.
  const Dims& steps;
  /// The length of each operand.
  Dims lengths;

  /// How many operands the function has before that step.
  int operands_before(int step) const {
    int count = 1;
    for (int k = 0; k < step; ++k) count += Step::of(steps[k]).new_operands();
    return count;
  }
  /// How often it differentiates by the function's argument. The other operands enter linearly.
  int order() const {
    int count = 0;
    for (const int64_t code : steps) count += Step::of(code).is_active(0) ? 1 : 0;
    return count;
  }
  /// From that of the function itself.
  int64_t result_length(int64_t results) const {
    for (const int64_t code : steps) {
      const Step step = Step::of(code);
      if (!step.is_reverse) continue;
      results = 0;
      for (int i = 0; i < length(lengths); ++i) results += step.is_active(i) ? lengths[i] : 0;
    }
    return results;
  }
};

}  // namespace cotan::detail::scalar
