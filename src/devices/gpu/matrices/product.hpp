// Matrix products, for the back end and for the blocked factorisations.
#pragma once

#include "devices/gpu/matrices/stack.hpp"

namespace cotan::detail::gpu::matrices {

struct Factor {
  Tensor matrices;
  bool conjugate = false;

  Factor transposed() const { return {turned(matrices), conjugate}; }
};
inline Factor adjoint_of(const Tensor& x) { return {turned(x), true}; }

/// out = alpha a b + beta out. All three have any strides.
void multiply_into(Gpu& gpu, const Factor& a, const Factor& b, const Tensor& out, double alpha = 1,
                   double beta = 0);

}  // namespace cotan::detail::gpu::matrices
