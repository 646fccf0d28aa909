// The choice among cuSOLVER's algorithms for the singular value decomposition on a CUDA device.
#pragma once

#include <cstdint>

#pragma GCC visibility push(default)

namespace cotan::linalg {

/// The algorithms that set_svd_driver chooses among.
enum class SvdDriver : std::uint8_t {
  automatic,  ///< qr for large matrices, and cotan's own Jacobi kernels for a batch of many
  qr,         ///< gesvd: bidiagonalisation and the QR iteration
  jacobi,     ///< gesvdj
  polar,      ///< gesvdp, and gesvd for a matrix that gesvdp had to perturb by more than rounding
};

/// Chooses the algorithm for every op that needs an SVD on a CUDA device, for the whole process.
///
/// The choice also applies to compiled programs, except those that are already being replayed as a
/// CUDA graph. It has no effect on other devices, nor on matrices with at most 64 rows and 64
/// columns.
void set_svd_driver(SvdDriver driver);
/// Returns the present choice.
SvdDriver svd_driver();

}  // namespace cotan::linalg

#pragma GCC visibility pop
