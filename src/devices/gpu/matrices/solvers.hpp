// The steps that the factorisations take from each other.
#pragma once

#include "devices/gpu/matrices/stack.hpp"

namespace cotan::detail::gpu::matrices {

struct Triangle {
  bool lower = true;
  bool unit_diagonal = false;
  bool conjugate = false;
};
/// x becomes a^-1 x. Both have any strides.
void substitute(Gpu& gpu, const Tensor& a, Triangle triangle, const Tensor& x);

/// The back end's qr of a finite a from new_matrices, which is overwritten. Either result may be
/// undefined. With `sizes`, spoiled matrices give NaN, and r is scaled as by Transfer::power.
void decompose_qr(Gpu& gpu, const Tensor& a, const Tensor& q, const Tensor& r,
                  const Tensor& sizes = {}, int power = 0);

// These two are as in Libraries, and also need a size between 1 and 2, or 0.

void jacobi_eigh(Gpu& gpu, const Tensor& a, const Tensor& values, const Tensor& vectors,
                 const Tensor& failures);
void jacobi_svd(Gpu& gpu, const Tensor& a, const Tensor& u, const Tensor& s, const Tensor& v,
                const Tensor& failures);

/// The positions (i64) that sort each vector, stably, by real and then imaginary parts.
Tensor sorting_order(Gpu& gpu, const Tensor& values, bool descending = false);

/// Where a recursive factorisation cuts a side in two.
constexpr int64_t first_half(int64_t side) { return ceil_div(side, 16) * 8; }
/// A panel of at most this many columns is factorised by one team, even in global memory.
inline constexpr int64_t kNarrowPanel = 16;

}  // namespace cotan::detail::gpu::matrices
