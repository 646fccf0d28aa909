// Everyday functions of arrays, with the names and meanings that they have in NumPy and SciPy.
//
// Many programs have a `cross` or a `diff` of their own. That is why some functions here are
// templates although they have no parameter to fill in. C++ prefers a plain function to a template,
// so a call goes to the program's own function and is not ambiguous. To pass one of these to a
// transform, wrap it in a lambda.
#pragma once

#include "cotan/tensor.hpp"

#pragma GCC visibility push(default)

namespace cotan {

/// Returns the cross products of the 3-vectors that lie along `axis` in a and in b. The other axes
/// broadcast. Raises ShapeError unless that axis has length 3 in both.
template <class = void>
Tensor cross(const Tensor& a, const Tensor& b, detail::Whole<int> axis = -1);

/// Returns the differences x[i + 1] - x[i] along the axis, which becomes shorter by one. This is
/// repeated `order` times. For a mask, it returns whether the neighbours differ. Raises
/// NumericError if the order is negative.
///
///     const Tensor steps = diff(tensor({1, 4, 9}));  // [3 5]
template <class = void>
Tensor diff(const Tensor& x, detail::Whole<int> order = 1, detail::Whole<int> axis = -1);

/// Integrates the samples y along the axis by the trapezoidal rule, and removes that axis.
///
/// If x is a scalar, it is the spacing of the samples. Otherwise it holds their positions, either
/// as a vector or with as many axes as y. Raises ShapeError if those do not fit y.
///
///     const Tensor area = trapezoid(tensor({0, 2, 2}), tensor({0, 1, 3}));  // 5
template <class = void>
Tensor trapezoid(const Tensor& y, const Tensor& x = 1.0, detail::Whole<int> axis = -1);

/// The options of cumulative_trapezoid.
struct CumulativeOptions {
  /// Starts the result with 0, so that it is as long as y.
  bool initial_zero = false;
};
/// Returns the integrals from the first sample to each later one, so the axis becomes shorter by
/// one. The arguments and errors are those of trapezoid().
template <class = void>
Tensor cumulative_trapezoid(const Tensor& y, const Tensor& x = 1.0, detail::Whole<int> axis = -1,
                            CumulativeOptions options = {});

/// The options of vander.
struct VanderOptions {
  /// Orders the powers from 0 upward, instead of down to 0.
  bool increasing = false;
};

/// Returns the Vandermonde matrix of x. A new last axis holds each element's powers, from
/// `columns - 1` down to 0. Raises ShapeError if `columns` is negative.
///
///     const Tensor powers = vander(tensor({2, 3}), 3);  // [[4 2 1] [9 3 1]]
template <class = void>
Tensor vander(const Tensor& x, detail::Whole<std::int64_t> columns, VanderOptions options = {});
/// Returns the square Vandermonde matrix of a vector. Raises ShapeError if x is not a vector.
template <class = void>
Tensor vander(const Tensor& x, VanderOptions options = {});

/// What pad puts beyond the ends of an axis. Each line shows `a b c` with two elements added at
/// each end.
enum class PadMode : std::uint8_t {
  zeros,      ///< 0 0 | a b c | 0 0
  edge,       ///< a a | a b c | c c
  reflect,    ///< c b | a b c | b a
  symmetric,  ///< b a | a b c | c b
  wrap,       ///< b c | a b c | a b
};

/// Extends axis k of x by `low[k]` elements before it and `high[k]` after it, which `mode` fills. A
/// margin may be longer than its axis.
///
/// Raises ShapeError unless both lists have an entry for each axis. With any mode but `zeros`, a
/// negative margin or a margin on an empty axis raises it too.
Tensor pad(const Tensor& x, const Shape& low, const Shape& high, PadMode mode);

/// Sums the rows of `values` by group. Row s of the result is the sum of the rows i for which
/// `segments(i)` is s, or 0 if there are none. Masks and i32 are summed as i64.
///
/// `segments` holds integers in any order, and has the shape of one or more leading axes of
/// `values`. In the result, one axis of length `count` replaces those axes.
///
///     const Tensor group = from_vector(std::vector{2, 0, 2});
///     const Tensor totals = segment_sum(tensor({1, 2, 4}), group, 3);  // [2 0 5]
///
/// Raises ShapeError if the shapes do not fit, or if a segment is not from 0 to `count - 1`.
template <class = void>
Tensor segment_sum(const Tensor& values, const Tensor& segments, detail::Whole<std::int64_t> count);
/// Returns the mean of each group, or NaN for an empty one. The arguments and errors are those of
/// segment_sum().
template <class = void>
Tensor segment_mean(const Tensor& values, const Tensor& segments,
                    detail::Whole<std::int64_t> count);
/// Returns the maximum of each group, with the arguments and errors of segment_sum(). An empty
/// group gives -inf, or for integers the lowest value. A NaN in a group gives NaN, and tied
/// elements share the derivative.
template <class = void>
Tensor segment_max(const Tensor& values, const Tensor& segments, detail::Whole<std::int64_t> count);
/// Returns the minimum of each group, as segment_max() does the maximum. An empty group gives inf,
/// or for integers the highest value.
template <class = void>
Tensor segment_min(const Tensor& values, const Tensor& segments, detail::Whole<std::int64_t> count);

}  // namespace cotan

#pragma GCC visibility pop
