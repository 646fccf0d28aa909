// Functions that rearrange the elements of tensors: reshaping, transposing, joining, splitting and
// padding.
//
// Transposes, broadcasts, flips and diagonals are *views*: they share the memory of their operand,
// and copy nothing. Every function here raises ShapeError if its axes or shapes do not fit.
#pragma once

#include "cotan/tensor.hpp"

#pragma GCC visibility push(default)

namespace cotan {

/// Returns the elements of x, in row-major order, in another shape of the same size. One length may
/// be -1, and is then worked out from the others.
///
///     const Tensor a = reshape(arange(6), {2, -1});  // [[0 1 2] [3 4 5]]
Tensor reshape(const Tensor& x, const Shape& shape);
/// Returns the same values, stored in row-major order without gaps, as Tensor::span needs.
Tensor contiguous(const Tensor& x);

/// Reverses the order of all the axes. For a batch of matrices, use matrix_transpose().
Tensor transpose(const Tensor& x);
/// Reorders the axes, so that axis i of the result is axis `permutation[i]` of x. The permutation
/// must list every axis once.
Tensor transpose(const Tensor& x, const Axes& permutation);
/// Moves the axes in `source` to the positions in `destination`. The other axes keep their order.
Tensor moveaxis(const Tensor& x, const Axes& source, const Axes& destination);
/// Swaps the last two axes, so that the shape [..., m, n] becomes [..., n, m].
Tensor matrix_transpose(const Tensor& x);
/// Returns the conjugate transpose: it swaps the last two axes, and conjugates each element.
Tensor adjoint(const Tensor& x);

/// Repeats x to fill the given shape. The shapes are aligned at their last axes, and each axis of x
/// must have length 1 or the length that is asked for.
Tensor broadcast_to(const Tensor& x, const Shape& shape);

/// Repeats x to fill the given shape, so that axis i of x becomes axis `placed_at[i]` of the
/// result.
///
///     const Tensor a = broadcast_in_dim(tensor({1, 2}), {2, 3}, {0});  // [[1 1 1] [2 2 2]]
Tensor broadcast_in_dim(const Tensor& x, const Shape& shape, const Axes& placed_at);
/// Inserts an axis of length 1, which has the position `axis` in the result.
Tensor expand_dims(const Tensor& x, detail::Whole<int> axis);
/// Removes the given axis, which must have length 1.
Tensor squeeze(const Tensor& x, detail::Whole<int> axis);
/// Reverses the order of the elements along each of the given axes.
Tensor flip(const Tensor& x, const Axes& axes);
/// Moves the elements `shift` places forward along the axis. Those that pass the end come back at
/// the start. A negative shift moves them backward.
Tensor roll(const Tensor& x, detail::Whole<std::int64_t> shift, detail::Whole<int> axis);

/// Joins one or more tensors along an existing axis. Their other axes must have equal lengths, and
/// their dtypes are promoted.
///
///     const Tensor a = tensor({1, 2}), b = tensor({3, 4});
///     const Tensor joined = concatenate({a, b});  // [1 2 3 4]
///     const Tensor stacked = stack({a, b});       // [[1 2] [3 4]]
Tensor concatenate(const Tensors& parts, detail::Whole<int> axis = 0);
/// Joins one or more tensors of the same shape along a new axis, which has the position `axis` in
/// the result. Their dtypes are promoted.
Tensor stack(const Tensors& parts, detail::Whole<int> axis = 0);
/// Cuts x along the axis into `sections` parts of equal length. That number must divide the length
/// of the axis.
template <detail::Integer T>
[[nodiscard]] Tensors split(const Tensor& x, T sections, detail::Whole<int> axis = 0);
/// Cuts x along the axis before each of the positions. For example, {2, 5} gives the three parts
/// that Python writes as `x[:2]`, `x[2:5]` and `x[5:]`.
[[nodiscard]] Tensors split(const Tensor& x, const Shape& positions, detail::Whole<int> axis = 0);
/// Does the same, for positions that are written in braces.
[[nodiscard]] inline Tensors split(const Tensor& x,
                                   std::initializer_list<detail::AnyInteger> positions,
                                   detail::Whole<int> axis = 0) {
  return split(x, Shape(positions), axis);
}

/// Returns the lower triangle of each matrix in x, which has the shape [..., m, n]. The elements
/// above the k-th diagonal become 0. The main diagonal has k = 0, and those above it have k > 0.
Tensor tril(const Tensor& x, detail::Whole<std::int64_t> k = 0);
/// Returns the upper triangle of each matrix in x. The elements below the k-th diagonal become 0.
Tensor triu(const Tensor& x, detail::Whole<std::int64_t> k = 0);
/// Returns the diagonal of each matrix in x, so that the shape [..., m, n] becomes
/// [..., min(m, n)].
Tensor diagonal(const Tensor& x);
/// Returns the elements whose positions along the two axes are equal. Those axes are removed, and
/// the diagonal becomes the last axis.
Tensor diagonal(const Tensor& x, detail::Whole<int> axis1, detail::Whole<int> axis2);
/// Makes a diagonal matrix from each vector in x, so that the shape [..., n] becomes [..., n, n].
Tensor diag_embed(const Tensor& x);
/// Does the same, but the matrices lie along the two given axes of the result.
Tensor diag_embed(const Tensor& x, detail::Whole<int> axis1, detail::Whole<int> axis2);
/// Returns the sum of the diagonal of each matrix in x, which removes the last two axes.
Tensor trace(const Tensor& x);

/// Pads x with zeros. Axis k gets `low[k]` of them before its elements, `high[k]` after them, and
/// `interior[k]` between each two. Each list has an entry for every axis, but `interior` may be
/// left out. A negative `low` or `high` cuts elements off instead.
///
///     const Tensor x = tensor({1, 2, 3});
///     const Tensor wider = pad(x, {1}, {2});     // [0 1 2 3 0 0]
///     const Tensor shifted = pad(x, {1}, {-1});  // [0 1 2]
///
/// arrays.hpp has an overload that pads with copies of the elements.
Tensor pad(const Tensor& x, const Shape& low, const Shape& high, const Shape& interior = {});

/// Returns the length of an axis as an i64 scalar. It is a constant, even inside a transform.
Tensor shape_of(const Tensor& x, detail::Whole<int> axis);
/// Returns the first `size` elements along the axis, where `size` is a tensor of one element. The
/// size is rounded, and then clamped between 0 and the length of the axis.
Tensor dynamic_truncate(const Tensor& x, const Tensor& size, detail::Whole<int> axis);
/// Appends zeros along the axis until x is as long there as `reference` is. If x is already longer,
/// it keeps its length.
Tensor pad_to_match(const Tensor& x, const Tensor& reference, detail::Whole<int> axis);

namespace detail {
Tensors split_evenly(const Tensor& x, std::int64_t sections, int axis);
}
template <detail::Integer T>
Tensors split(const Tensor& x, T sections, detail::Whole<int> axis) {
  return detail::split_evenly(x, static_cast<std::int64_t>(sections), axis);
}

}  // namespace cotan

#pragma GCC visibility pop
