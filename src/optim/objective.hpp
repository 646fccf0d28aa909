// The function that a search sees: of one vector, perhaps within bounds, with its calls counted.
#pragma once

#include <cmath>
#include <optional>

#include "cotan/optim.hpp"
#include "optim/flat_derivatives.hpp"

namespace cotan::detail {

/// Re<a, b>, under which a complex vector is a real one of twice the length.
double real_inner(const Tensor& a, const Tensor& b);
/// The largest modulus of an entry; NaN if there is one.
double max_norm(const Tensor& x);
double two_norm(const Tensor& x);

struct SearchPoint {
  Tensor x, gradient;
  double value = NAN;
  double gradient_norm = NAN;  ///< without the entries that press on a bound

  bool finite() const { return std::isfinite(value) && std::isfinite(gradient_norm); }
};

/// What the monitor reads of any problem.
struct SearchSpace {
  /// Of the coarsest leaf, and never below a double's: the searches steer by doubles.
  double epsilon() const { return std::max(coordinates.epsilon(), cotan::epsilon(DType::f64)); }

  Coordinates coordinates;
  int evaluations = 0;
};

struct Box {
  Tensor nearest(const Tensor& x) const;
  /// The entries of x that are on a bound, and that this direction would take across it.
  Tensor blocks(const Tensor& x, const Tensor& direction) const;

  Tensor lower, upper;
};

class Objective : public SearchSpace {
 public:
  Objective(ScalarFunction f, const TensorList& start, const optim::MinimizeOptions& options = {});
  Objective(const Objective&) = delete;
  Objective& operator=(const Objective&) = delete;

  SearchPoint at_start();
  /// At the nearest point within the bounds. A NumericError from f gives a point that is not
  /// finite.
  SearchPoint try_at(const Tensor& x);
  Tensor hessian_times(const Tensor& x, const Tensor& v);

  const std::optional<Box>& box() const { return box_; }

 private:
  SearchPoint at(const Tensor& wanted);

  FlatDerivatives derivatives_;
  std::optional<Box> box_;
};

}  // namespace cotan::detail
