// Searching sorted tables, and interpolating between their entries with lines or cubic splines.
//
// A table has *knots*, which are positions, and a value at each knot. An interpolated result can be
// differentiated by the knots, by the values, and by the points at which it is evaluated.
// arrays.hpp explains why the functions are templates.
#pragma once

#include "cotan/tensor.hpp"
#include "cotan/tree.hpp"

#pragma GCC visibility push(default)

namespace cotan {

/// Whether searchsorted places a value before the entries that equal it (left) or after them
/// (right).
enum class SearchSide : std::uint8_t { left, right };

/// For each of the values, returns the position at which inserting it would keep `sorted` in
/// ascending order. The result is i64, and has the shape of `values`. NaN counts as the largest
/// number.
///
///     const Tensor places = searchsorted(tensor({10, 20, 30}), tensor({5, 25}));  // [0 2]
///
/// Raises ShapeError unless `sorted` is a vector, and NumericError if it is found to be out of
/// order. If the table is far longer than the list of values, only evenly spaced entries are
/// checked for that.
template <class = void>
Tensor searchsorted(const Tensor& sorted, const Tensor& values, SearchSide side = SearchSide::left);

/// The options of interp.
struct InterpOptions {
  /// The results for points before the first knot and after the last. By default they are the
  /// values at those knots.
  Tensor left = {}, right = {};
  /// If set to a positive scalar, the function repeats with this period. The knots may then be in
  /// any order, and `left` and `right` must not be set.
  Tensor period = {};
};

/// Interpolates linearly between the points (knots[i], values[i]), and returns the results at x.
///
/// `knots` has the shape [n], and `values` has [n, ...]. x may have any shape. The result has the
/// axes of x, followed by the further axes of `values`.
///
///     const Tensor y = interp(tensor({0.5, 2}), tensor({0, 1, 3}), tensor({0, 2, 6}));  // [1 4]
///
/// A knot that is repeated makes a jump. The derivative at a knot is the slope on its right, except
/// at the last knot, where it is the slope on its left.
///
/// Raises NumericError if the knots descend or are not finite, ShapeError if the shapes do not fit,
/// and DTypeError if x or the knots are complex.
template <class = void>
Tensor interp(const Tensor& x, const Tensor& knots, const Tensor& values,
              const InterpOptions& options = {});

/// The conditions that can hold at an end of a cubic spline.
enum class SplineBoundary : std::uint8_t {
  not_a_knot,  ///< The two pieces nearest the end are the same cubic.
  natural,     ///< The second derivative is 0 at the end.
  clamped,     ///< The first derivative is 0 at the end.
  periodic,    ///< The spline repeats. The last value must equal the first.
};

/// The condition at one end of a spline: a SplineBoundary, or a given derivative such as
/// `{1, 0.5}`.
struct SplineEnd {
  SplineEnd(SplineBoundary boundary) : kind(boundary) {}
  /// Fixes the first derivative (order 1) or the second (order 2) at this end. `derivative` must
  /// broadcast to the shape of one value. Any other order raises NumericError.
  SplineEnd(detail::Whole<int> order, Tensor derivative);

  SplineBoundary kind;
  /// The first derivative if `kind` is `clamped`, and the second if it is `natural`.
  Tensor value = 0.0;
};

/// A curve made of cubic pieces that passes through given points, and has continuous first and
/// second derivatives. It follows SciPy's CubicSpline. It is a tree, so it can be an argument or a
/// result of any transform.
///
///     const Tensor knots = tensor({0, 1, 2, 4});
///     const CubicSpline spline(knots, pow(knots, 3));
///     const Tensor value = spline(3);              // 27
///     const Tensor area = spline.integrate(0, 2);  // 4
struct CubicSpline {
  CubicSpline() = default;

  /// Builds the spline through the points (at[i], through[i]) in O(n) time, with the same condition
  /// at both ends. `at` has the shape [n], and `through` has [n, ...].
  ///
  /// Raises ShapeError if the shapes do not fit or n is below 2. Raises NumericError unless the
  /// knots are finite and strictly increasing.
  CubicSpline(const Tensor& at, const Tensor& through,
              SplineBoundary boundary = SplineBoundary::not_a_knot);
  /// Builds the spline with a separate condition at each end. Raises NumericError if only one end
  /// is periodic.
  CubicSpline(const Tensor& at, const Tensor& through, const SplineEnd& first,
              const SplineEnd& last);

  /// Returns the spline's value at the points x, or its derivative of the given order. The result
  /// has the axes of x, followed by those of one value. Beyond the knots, the pieces at the ends
  /// are extended, or a periodic spline repeats. Raises NumericError if the order is negative.
  Tensor operator()(const Tensor& x, detail::Whole<int> order = 0) const;
  /// Returns the integral of the spline from a to b. The limits may be tensors, and broadcast.
  Tensor integrate(const Tensor& a, const Tensor& b) const;

  Tensor knots, values;
  Tensor slopes;   ///< The first derivative at each knot.
  Tensors period;  ///< It holds the period if the spline is periodic, and is empty otherwise.
};
COTAN_TREE(CubicSpline, knots, values, slopes, period)

}  // namespace cotan

#pragma GCC visibility pop
