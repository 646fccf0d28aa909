// A user's function of a tree, as a function of one vector.
#pragma once

#include <cmath>
#include <functional>

#include "cotan/detail/function_ref.hpp"
#include "cotan/tensor.hpp"

namespace cotan::detail {

/// Re<a, b>, under which a complex vector is a real one of twice the length.
double real_inner(const Tensor& a, const Tensor& b);
/// The largest modulus of an entry; NaN if there is one.
double max_norm(const Tensor& x);

struct SearchPoint {
  Tensor x, gradient;
  double value = NAN;
  double gradient_norm = NAN;

  bool finite() const { return std::isfinite(value) && std::isfinite(gradient_norm); }
};

class Objective {
 public:
  Objective(FunctionRef<Tensor(const TensorList&)> f, const TensorList& start,
            bool compiles = false);
  Objective(const Objective&) = delete;
  Objective& operator=(const Objective&) = delete;

  SearchPoint at_start();
  /// A NumericError from f gives a point that is not finite.
  SearchPoint try_at(const Tensor& x);
  /// Every leaf, the fixed ones too.
  TensorList leaves(const Tensor& x) const;

  int evaluations() const { return evaluations_; }
  /// Of the coarsest leaf, and never below a double's: the searches steer by doubles.
  double epsilon() const { return epsilon_; }

 private:
  SearchPoint at(const Tensor& x);
  TensorList with_fixed(const TensorList& free) const;

  FunctionRef<Tensor(const TensorList&)> f_;
  /// The value and the gradient at a vector.
  std::function<std::pair<Tensor, Tensor>(const Tensor&)> both_;
  TensorList start_, free_;
  double epsilon_;
  int evaluations_ = 0;
};

}  // namespace cotan::detail
