// Watching the ops that lie between a function's inputs and its results.
#pragma once

#include "ad/op.hpp"
#include "numbers.hpp"

namespace cotan::detail::check {

/// One application of an op.
struct Step {
  const Op& op;
  const Attrs& attrs;
  Inputs x, y;
  std::span<const bool> varies;  ///< for each operand, whether it depends on f's inputs
};

/// Calls f(x), and `visit` after each op that has an operand which depends smoothly on x.
void observe(const Function& f, const Tensors& x, FunctionRef<void(const Step&)> visit);

/// What one run of f shows about it.
struct Survey {
  DType precision = DType::mp;  ///< the coarsest on the way
  std::string coarsest_op;      ///< the first op to give it, unless the inputs had it
  double magnitude = 0;         ///< the largest finite entry on the way, which scales its rounding
  bool has_user_op = false;     ///< or a loop: either runs code that is not seen from here
};
Survey survey(const Function& f, const Tensors& x);

}  // namespace cotan::detail::check
