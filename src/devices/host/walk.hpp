// Iteration over the positions of a shape, in several strided operands at once.
#pragma once

#include <algorithm>
#include <array>

#include "core/node.hpp"

namespace cotan::detail::host {

inline constexpr int kMostOperands = 4;
/// In bytes, one for each operand.
using Offsets = std::array<int64_t, kMostOperands>;

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
inline int64_t item_bytes(const Node& x) { return static_cast<int64_t>(item_size(x.dtype)); }
inline int64_t byte_stride(const Node& x, int axis) { return x.strides[axis] * item_bytes(x); }

/// The stride in bytes along one axis of a result of that rank, to which x broadcasts.
inline int64_t broadcast_stride(const Node& x, int axis, int rank) {
  const int own = axis - (rank - length(x.shape));
  return own < 0 || x.shape[own] == 1 ? 0 : byte_stride(x, own);
}

struct Axis {
  int64_t extent = 1;
  Offsets stride = {};
};

/// A nest of loops, the innermost first. Axes of extent 1 vanish and neighbours merge where they
/// can, so there is always at least one axis, and never more than 56.
class Walk {
 public:
  using Axes = SmallVector<Axis, 4>;

  Walk() { axes_.emplace_back(); }

  void add_outer(const Axis& axis) {
    if (axis.extent == 1) return;
    Axis& last = axes_.back();
    if (count_ == 1) {
      last = axis;
    } else if (continues(last, axis)) {
      last.extent *= axis.extent;
    } else {
      axes_.push_back(axis);
    }
    count_ *= axis.extent;
  }

  int64_t count() const { return count_; }
  const Axes& axes() const { return axes_; }
  const Axis& inner() const { return axes_.front(); }

  /// All but the innermost axis.
  Walk outer() const {
    Walk rest;
    for (int i = 1; i < length(axes_); ++i) rest.add_outer(axes_[i]);
    return rest;
  }

  /// Calls run(offsets, length) for each stretch of the innermost axis in positions [first, last).
  template <class Run>
  void for_each_run(int64_t first, int64_t last, const Run& run) const {
    if (first >= last) return;
    const Axis* axes = axes_.data();
    int64_t index[kMostAxes];
    Offsets at = {};
    int64_t rest = first;
    for (int i = 0; i < length(axes_); ++i) {
      index[i] = 0;
      if (rest == 0) continue;
      index[i] = rest % axes[i].extent;
      rest /= axes[i].extent;
      advance(at, axes[i], index[i]);
    }
    int64_t left = last - first;
    for (int64_t skipped = first == 0 ? 0 : index[0];; skipped = 0) {
      const int64_t stretch = std::min(left, axes[0].extent - skipped);
      run(at, stretch);
      left -= stretch;
      if (left == 0) return;
      if (skipped != 0) advance(at, axes[0], -skipped);
      int i = 1;
      for (; ++index[i] == axes[i].extent; ++i) {
        index[i] = 0;
        advance(at, axes[i], 1 - axes[i].extent);
      }
      advance(at, axes[i], 1);
    }
  }

  /// Calls visit(offsets) at each of the positions [first, last).
  template <class Visit>
  void for_each(int64_t first, int64_t last, const Visit& visit) const {
    for_each_run(first, last, [&](Offsets at, int64_t stretch) {
      for (int64_t i = 0; i < stretch; ++i, advance(at, inner(), 1)) visit(at);
    });
  }

 private:
  static constexpr int kMostAxes = 64;

  static bool continues(const Axis& inner, const Axis& outer) {
    for (int i = 0; i < kMostOperands; ++i) {
      if (outer.stride[i] != inner.stride[i] * inner.extent) return false;
    }
    return true;
  }
  static void advance(Offsets& at, const Axis& axis, int64_t steps) {
    for (int i = 0; i < kMostOperands; ++i) at[i] += steps * axis.stride[i];
  }

  Axes axes_;
  int64_t count_ = 1;
};

/// The first `rank` axes of the first operand, in row-major order. The others have those axes too.
template <class... Nodes>
Walk leading_axes(int rank, const Node& first, const Nodes&... others) {
  Walk walk;
  for (int axis = rank - 1; axis >= 0; --axis)
    walk.add_outer({first.shape[axis], {byte_stride(first, axis), byte_stride(others, axis)...}});
  return walk;
}

}  // namespace cotan::detail::host
