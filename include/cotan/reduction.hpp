// Reductions such as sum and max, running totals, softmax and sorting.
//
// Each reduction has two forms. Without axes, it reduces the whole tensor to a scalar. With one
// axis or a list of them, it removes those axes from the shape. An axis that is out of range or is
// listed twice raises ShapeError.
//
//   const Tensor a = tensor({{1, 2, 3}, {4, 5, 6}});
//   const Tensor total = sum(a);                        // 21
//   const Tensor columns = sum(a, 0);                   // [5 7 9]
//   const Tensor rows = sum(a, 1, {.keepdims = true});  // [[6] [15]]
//
// The functions that compare elements, and logsumexp, softmax and log_softmax, raise DTypeError for
// complex numbers.
#pragma once

#include <concepts>

#include "cotan/tensor.hpp"
#include "cotan/tree.hpp"

#pragma GCC visibility push(default)

namespace cotan {

/// The options of a reduction.
struct ReduceOptions {
  /// Keeps each reduced axis with length 1, so that the result broadcasts against the operand.
  bool keepdims = false;
};

/// Returns the sum of all elements. Masks and i32 are summed as i64. The terms are added in blocks,
/// so the rounding error grows only with the logarithm of their number.
Tensor sum(const Tensor& x);
/// Returns the sums along the given axes.
Tensor sum(const Tensor& x, const Axes& axes, ReduceOptions options = {});
/// Returns the product of all elements. Masks and i32 are multiplied as i64.
Tensor prod(const Tensor& x);
/// Returns the products along the given axes.
Tensor prod(const Tensor& x, const Axes& axes, ReduceOptions options = {});
/// Returns the mean of all elements. Masks and integers give f64.
Tensor mean(const Tensor& x);
/// Returns the means along the given axes.
Tensor mean(const Tensor& x, const Axes& axes, ReduceOptions options = {});
/// Returns the variance of all elements, which is the mean of |x - mean(x)|². It divides by their
/// number n, not by n - 1.
Tensor var(const Tensor& x);
/// Returns the variances along the given axes.
Tensor var(const Tensor& x, const Axes& axes, ReduceOptions options = {});
/// Returns log(sum(exp(x))) over all elements, without overflow.
Tensor logsumexp(const Tensor& x);
/// Returns log(sum(exp(x))) along the given axes.
Tensor logsumexp(const Tensor& x, const Axes& axes, ReduceOptions options = {});
/// Returns whether every element is true, as a boolean scalar. A number is true if it is not zero.
Tensor all(const Tensor& x);
/// Returns whether every element along the given axes is true.
Tensor all(const Tensor& x, const Axes& axes, ReduceOptions options = {});
/// Returns whether at least one element is true, as a boolean scalar.
Tensor any(const Tensor& x);
/// Returns whether at least one element along the given axes is true.
Tensor any(const Tensor& x, const Axes& axes, ReduceOptions options = {});

namespace detail {
Tensor max_of(const Tensor& x);
Tensor max_of(const Tensor& x, const Axes& axes, ReduceOptions options);
Tensor min_of(const Tensor& x);
Tensor min_of(const Tensor& x, const Axes& axes, ReduceOptions options);
}  // namespace detail

// max and min are templates so that a mistaken call does not compile or find the wrong function:
// max(x, 1e-12) and min(16, n) must not become reductions, nor max(x, y) become std::max.

/// Returns the largest element, or NaN if any element is NaN. Tied elements share the derivative
/// evenly. Raises ShapeError if x is empty. To compare two tensors, use maximum().
template <std::same_as<Tensor> T>
Tensor max(const T& x) {
  return detail::max_of(x);
}
/// Returns the largest elements along the given axes. Raises ShapeError if one of them is empty.
template <std::same_as<Tensor> T>
Tensor max(const T& x, const Axes& axes, ReduceOptions options = {}) {
  return detail::max_of(x, axes, options);
}
template <std::same_as<Tensor> T>
void max(const T&, const T&) = delete;  // use maximum
/// Returns the smallest element, and is otherwise like max(). To compare two tensors, use
/// minimum().
template <std::same_as<Tensor> T>
Tensor min(const T& x) {
  return detail::min_of(x);
}
/// Returns the smallest elements along the given axes. Raises ShapeError if one of them is empty.
template <std::same_as<Tensor> T>
Tensor min(const T& x, const Axes& axes, ReduceOptions options = {}) {
  return detail::min_of(x, axes, options);
}
template <std::same_as<Tensor> T>
void min(const T&, const T&) = delete;  // use minimum

/// Returns the position of the largest element along the axis, as i64, and removes that axis. Among
/// equal elements it picks the first, and if there is a NaN it picks the first NaN. Raises
/// ShapeError if the axis is empty.
Tensor argmax(const Tensor& x, detail::Whole<int> axis);
/// Returns the position of the smallest element along the axis, and is otherwise like argmax().
Tensor argmin(const Tensor& x, detail::Whole<int> axis);

/// Returns the running sums along the axis, in the shape of x. Masks and i32 give i64.
Tensor cumsum(const Tensor& x, detail::Whole<int> axis);
/// Returns the running products along the axis, in the shape of x. Masks and i32 give i64.
Tensor cumprod(const Tensor& x, detail::Whole<int> axis);
/// Returns exp(x) divided by its sum along the axis, in the shape of x and without overflow.
Tensor softmax(const Tensor& x, detail::Whole<int> axis);
/// Returns the logarithm of softmax(), which stays finite where softmax itself underflows.
Tensor log_softmax(const Tensor& x, detail::Whole<int> axis);

/// Returns x sorted along the axis in ascending order, with NaN last. Equal elements keep their
/// order.
Tensor sort(const Tensor& x, detail::Whole<int> axis);
/// Returns the positions along the axis that would sort x, as i64 in the shape of x.
Tensor argsort(const Tensor& x, detail::Whole<int> axis);

/// The result of top_k: the elements, and their positions as i64.
struct [[nodiscard]] TopK {
  Tensor values, indices;
};
COTAN_TREE(TopK, values, indices)

/// Returns the k largest elements along the axis in descending order, with their positions. Both
/// have the shape of x, but with length k along that axis. Of equal elements, the earlier comes
/// first.
///
///     const auto [values, positions] = top_k(tensor({3, 9, 5}), 2);  // [9 5] and [1 2]
///
/// Raises ShapeError if k is negative or exceeds the length of the axis.
TopK top_k(const Tensor& x, detail::Whole<std::int64_t> k, detail::Whole<int> axis = -1);

}  // namespace cotan

#pragma GCC visibility pop
