// The last step of a fused kernel's sums. Each block or team of that kernel leaves a copy of every
// output that the grid reduces into. One launch joins the copies of many outputs, in a fixed order.
#pragma once

#include "devices/gpu/backend.hpp"

namespace cotan::detail::gpu {

struct Join {
  ReduceFn fn;
  /// A matrix with a row for each copy, dense by rows or by columns. It has the dtype of `out`, or
  /// double precision.
  Tensor copies;
  /// The first terms, which broadcast to `out` and may be `out` itself.
  Tensor start;
  Tensor out;  ///< dense
};

void launch_joins(const GpuBackend& backend, std::vector<Join> joins);

}  // namespace cotan::detail::gpu
