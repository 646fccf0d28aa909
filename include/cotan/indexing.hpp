// Reading and writing at positions that are themselves tensors.
//
// For most indexing, `x(...)` and `x.at(...)` in tensor.hpp are simpler. Positions must be i32 or
// i64, or the call raises DTypeError. Note that `tensor({0, 1})` is f64: make positions with
// arange(), from_vector() or Tensor::astype. Shapes that do not fit raise ShapeError.
#pragma once

#include <vector>

#include "cotan/tensor.hpp"

#pragma GCC visibility push(default)

namespace cotan {

/// Picks the slices of x at the given positions along one axis. In the result, the axes of
/// `indices` replace that axis. A negative position counts from the end, and one out of range
/// raises ShapeError.
///
///     const Tensor a = tensor({{1, 2, 3}, {4, 5, 6}});
///     const Tensor columns = take(a, from_vector(std::vector{2, 0}), 1);  // [[3 1] [6 4]]
Tensor take(const Tensor& x, const Tensor& indices, detail::Whole<int> axis);

/// Picks elements along one axis, with separate positions for each line along it, such as argsort()
/// gives. For matrices and axis 1, element (i, j) of the result is `x(i, indices(i, j))`.
///
/// `indices` must have as many axes as x, and the other axes broadcast. Positions are treated as by
/// take().
Tensor take_along_axis(const Tensor& x, const Tensor& indices, detail::Whole<int> axis);

/// Returns the block of x that has the shape `sizes` and begins at `starts`, which is a vector with
/// a position for each axis. A start that would put the block outside x is clamped so that the
/// block fits, as in StableHLO.
///
///     const Tensor starts = from_vector(std::vector{1});
///     const Tensor window = dynamic_slice(arange(5), starts, {3});  // [1 2 3]
Tensor dynamic_slice(const Tensor& x, const Tensor& starts, const Shape& sizes);
/// Returns x with the block that begins at `starts` replaced by `update`, which has as many axes as
/// x. The starts are clamped as by dynamic_slice().
Tensor dynamic_update_slice(const Tensor& x, const Tensor& update, const Tensor& starts);

/// Says how gather reads its arguments. The fields have the names and meanings of the dimension
/// numbers of StableHLO's gather.
struct GatherDimensions {
  /// The axes of the result that run within a slice.
  std::vector<int> offset_dims = {};
  /// The axes of the operand along which a slice has length 1, and which the result leaves out.
  std::vector<int> collapsed_slice_dims = {};
  /// The batch axes of the operand.
  std::vector<int> operand_batching_dims = {};
  /// The batch axes of `start_indices` that go with those.
  std::vector<int> start_indices_batching_dims = {};
  /// For each entry of an index vector, the axis of the operand to which it refers.
  std::vector<int> start_index_map = {};
  /// The axis of `start_indices` along which the index vectors lie. If negative, it counts from the
  /// end.
  int index_vector_dim = -1;
};
/// Collects slices of `operand`, as StableHLO's gather does. Each slice has the shape
/// `slice_sizes`, and begins at one of the index vectors in `start_indices`. A start is clamped so
/// that its slice fits.
Tensor gather(const Tensor& operand, const Tensor& start_indices,
              const GatherDimensions& dimensions, const Shape& slice_sizes);

/// Says how scatter reads its arguments. The fields have the names and meanings of the dimension
/// numbers of StableHLO's scatter.
struct ScatterDimensions {
  /// The axes of `updates` that run within a window.
  std::vector<int> update_window_dims = {};
  /// The axes of the operand along which a window has length 1, and which `updates` leaves out.
  std::vector<int> inserted_window_dims = {};
  /// The batch axes of the operand.
  std::vector<int> input_batching_dims = {};
  /// The batch axes of `scatter_indices` that go with those.
  std::vector<int> scatter_indices_batching_dims = {};
  /// For each entry of an index vector, the axis of the operand to which it refers.
  std::vector<int> scatter_dims_to_operand_dims = {};
  /// The axis of `scatter_indices` along which the index vectors lie. If negative, it counts from
  /// the end.
  int index_vector_dim = -1;
};
/// How scatter combines an update with the element that is already there. With `set`, the last of
/// several updates to one element wins.
enum class ScatterMode : std::uint8_t { set, add, min, max };
/// Returns `operand` with windows of `updates` written into it, as StableHLO's scatter does. Each
/// window begins at one of the index vectors in `scatter_indices`. An update that lands outside the
/// operand is dropped.
Tensor scatter(const Tensor& operand, const Tensor& scatter_indices, const Tensor& updates,
               const ScatterDimensions& dimensions, ScatterMode mode = ScatterMode::set);

}  // namespace cotan

#pragma GCC visibility pop
