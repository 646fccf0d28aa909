// Which of cuSOLVER's algorithms finds singular value decompositions on a CUDA device.
#pragma once

#include <cstdint>

#pragma GCC visibility push(default)

namespace cotan::linalg {

enum class SvdDriver : std::uint8_t {
  automatic,  ///< qr for large matrices, and cotan's own Jacobi kernels for a batch of many
  qr,         ///< gesvd: bidiagonalisation and the QR iteration
  jacobi,     ///< gesvdj
  polar,      ///< gesvdp, and gesvd for a matrix that gesvdp had to perturb by more than rounding
};

/// For the whole process, and for every op that needs an SVD, also in a compiled program unless
/// that replays as a graph already. It changes nothing on other devices, nor for matrices with at
/// most 64 rows and 64 columns.
void set_svd_driver(SvdDriver driver);
SvdDriver svd_driver();

}  // namespace cotan::linalg

#pragma GCC visibility pop
