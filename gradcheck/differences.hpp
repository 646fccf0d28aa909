// Central differences, and how far they can be trusted.
#pragma once

#include "numbers.hpp"

namespace cotan::detail::check {

/// The normwise error that a derivative of that order may have, when f computes in that dtype.
double tolerance(DType precision, int order);

/// The precision that f shows by its rounding noise near x, whatever dtypes it declares.
DType precision_by_noise(const Function& f, const Tensors& x, const Tensors& direction);

/// The derivative of f at x along one direction, or the mixed one along two.
class Differences {
 public:
  Differences(Function f, Tensors x, std::vector<Tensors> directions, DType precision);

  const Tensors& value() const { return best_.value; }
  /// A bound on the error of any entry of value().
  double uncertainty() const { return best_.uncertainty; }
  /// Tries other steps, keeps the one that agrees best with its neighbour, and takes that
  /// disagreement as the uncertainty. It never sees the derivative under test.
  void refine();

 private:
  struct Estimate {
    Tensors value;
    double uncertainty = 0;
  };
  Estimate with_step(double step) const;
  double usual_step() const;

  Function f_;
  Tensors x_;
  std::vector<Tensors> directions_;
  double epsilon_;
  Estimate best_;
  bool refined_ = false;
};

}  // namespace cotan::detail::check
