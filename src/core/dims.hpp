// Arithmetic on shapes, strides and axes.
#pragma once

#include <cstdint>
#include <iterator>
#include <string_view>

#include "core/exports.hpp"
#include "cotan/shape.hpp"

namespace cotan::detail {

using std::int64_t;
/// Any short list of integers: strides, axes, starts.
using Dims = Shape;

template <class List>
int length(const List& list) {
  return static_cast<int>(std::size(list));
}

/// ShapeError for a negative extent, or for more elements than an address can count.
COTAN_FOR_COMPANIONS int64_t element_count(const Shape& shape);
COTAN_FOR_COMPANIONS Dims row_major_strides(const Shape& shape);
/// first, first + 1, ... short of last.
COTAN_FOR_COMPANIONS Dims axis_range(int64_t first, int64_t last);
COTAN_FOR_COMPANIONS bool contains(const Dims& list, int64_t value);
COTAN_FOR_COMPANIONS Dims joined(Dims first, const Dims& second);
Dims picked(const Dims& list, const Dims& positions);
Dims without_last(const Dims& list, int count);
/// The axes below `rank` that are not listed.
Dims other_axes(const Dims& axes, int rank);
COTAN_FOR_COMPANIONS Dims inverse_permutation(const Dims& permutation);

// `caller` starts the message of the ShapeError.
int normal_axis(std::string_view caller, int64_t axis, int rank);
/// In the order given. A repeated axis is an error.
Dims normal_axes(std::string_view caller, const Axes& axes, int rank);
Shape broadcast_shapes(std::string_view caller, const Shape& a, const Shape& b);

inline Axes as_axes(const Dims& axes) { return Axes(axes.begin(), axes.end()); }

}  // namespace cotan::detail
