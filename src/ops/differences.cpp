// Differences and integrals of samples, from the two neighbours of each gap.

#include "core/exports.hpp"
#include "cotan/arrays.hpp"
#include "ops/support.hpp"

namespace cotan {

using namespace detail;

namespace {

std::pair<Tensor, Tensor> neighbours(In x, int axis) {
  const int64_t n = x.shape(axis), gaps = std::max<int64_t>(n - 1, 0);
  return {slice_along(x, axis, 0, gaps), slice_along(x, axis, n - gaps, n)};
}

/// The area over each gap.
Tensor trapezoids(const char* caller, In y, In x, int axis) {
  const bool is_vector = rank(x) == 1;
  if (rank(x) > 0 &&
      ((!is_vector && rank(x) != rank(y)) || dims(x)[is_vector ? 0 : axis] != dims(y)[axis])) {
    fail<ShapeError>(caller, ": the positions ", dims(x), " do not fit axis ", axis,
                     " of the samples ", dims(y),
                     "; give a scalar spacing, a vector, or as many axes as the samples have");
  }
  Tensor widths = x;
  if (rank(x) > 0) {
    Shape along = Shape::filled(rank(y), 1);
    along[axis] = dims(y)[axis];
    const Tensor positions = is_vector ? reshape(x, along) : x;
    broadcast_shapes(caller, dims(positions), dims(y));
    widths = diff(positions, 1, axis);
  }
  const auto [left, right] = neighbours(as_inexact(y), axis);
  return (0.5 * left + 0.5 * right) * widths;
}

}  // namespace

template <class>
Tensor diff(In x, Whole<int> order, Whole<int> axis) {
  axis = normal_axis("diff", axis, rank(x));
  if (order < 0) fail<NumericError>("diff: the order must not be negative, but is ", order);
  if (order >= dims(x)[axis]) return slice_along(x, axis, 0, 0);
  Tensor y = x;
  for (int i = 0; i < order; ++i) {
    const auto [left, right] = neighbours(y, axis);
    y = x.dtype() == DType::boolean ? right != left : right - left;
  }
  return y;
}
template COTAN_EXPORT Tensor diff<>(In, Whole<int>, Whole<int>);

template <class>
Tensor trapezoid(In y, In x, Whole<int> axis) {
  axis = normal_axis("trapezoid", axis, rank(y));
  return sum(trapezoids("trapezoid", y, x, axis), axis);
}
template COTAN_EXPORT Tensor trapezoid<>(In, In, Whole<int>);

template <class>
Tensor cumulative_trapezoid(In y, In x, Whole<int> axis, CumulativeOptions options) {
  axis = normal_axis("cumulative_trapezoid", axis, rank(y));
  const Tensor totals = cumsum(trapezoids("cumulative_trapezoid", y, x, axis), axis);
  return options.initial_zero && dims(y)[axis] > 0 ? pad_along(totals, axis, 1, 0) : totals;
}
template COTAN_EXPORT Tensor cumulative_trapezoid<>(In, In, Whole<int>, CumulativeOptions);

}  // namespace cotan
