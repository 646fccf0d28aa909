// The kernels of eager copies, maps and reductions, written in the IR. Their extents and strides
// are arguments, so the code depends only on a small form, and a new shape seldom has a new form.
#pragma once

#include "devices/gpu/generated.hpp"

namespace cotan::detail::gpu {

struct ArrayForm {
  enum class Work : std::uint8_t { convert, map, reduce };
  /// What the code knows of a tensor's stride along the innermost axis.
  enum class Step : std::uint8_t { any, none, one };
  static constexpr int kMostTensors = 4;

  Work work;
  /// Of a map, or the combiner of a reduction.
  MapFn fn = {};
  /// The output, and then the operands.
  int tensors = 2;
  std::array<DType, kMostTensors> dtypes = {};
  std::array<Step, kMostTensors> steps = {};
  /// After merging. The innermost axis of a reduction is the first reduced one.
  int axes = 1, reduced_axes = 0;
  /// The threads that share one result.
  int team = 1;

  auto operator<=>(const ArrayForm&) const = default;
};

GeneratedKernel array_kernel(const ArrayForm& form, ir::ThreadTarget target);

/// Without a function, it converts. The inputs broadcast to `out`, and all may have any strides.
void launch_elementwise(Gpu& gpu, std::optional<MapFn> fn, Inputs inputs, const Tensor& out);

/// `out` is dense.
void launch_reduction(Gpu& gpu, ReduceFn fn, const Tensor& x, const Dims& axes, const Tensor& out);

}  // namespace cotan::detail::gpu
