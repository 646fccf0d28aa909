// Runs a back end's call on the CPU and on the GPU under test, with the same values and strides.
#pragma once

#include <functional>

#include "devices/gpu/matrices/stack.hpp"
#include "gpu/support.hpp"

namespace cotan::detail::gpu::test {

using matrices::batch_of, matrices::height, matrices::turned, matrices::width;
using testing::gpu_backend, testing::In;

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr DType kMachineInexact[] = {DType::f32, DType::f64, DType::c64, DType::c128};

/// Normal numbers on the CPU, which depend on the shape and the seed alone.
Tensor normal(const Shape& shape, DType dtype, int seed = 0);
/// Small integers, on which sums and products are exact.
Tensor whole(const Shape& shape, DType dtype, int seed = 0);
/// The same values column-major, backwards with gaps, and with the batch innermost.
Tensors other_layouts(In x);
/// x with the entry at that row-major position replaced.
Tensor with_entry(In x, int64_t position, double value);

/// A call of a back end, its operands on the CPU, and what its results start as. An undefined
/// tensor stays undefined.
struct Call {
  std::function<void(const Backend&, Inputs x, Inputs y)> run;
  Tensors operands, results;

  Tensors on_cpu() const;
  /// The results come back to the CPU.
  Tensors on_gpu() const;
};
/// For a result that is not read.
Tensor unset(const Shape& shape, DType dtype);

/// NaN and inf in the same places, and the rest within `roundings` epsilons of the largest entry of
/// `expected`, or of `scale`.
void expect_near(In got, In expected, double roundings, double scale = 0);
void expect_as_on_cpu(const Call& call, double roundings);

Call gemm_call(In a, In b, double alpha = 1, double beta = 0);
Call lu_call(In a);
Call cholesky_call(In a);
Call qr_call(In a, bool full = false);
Call eigh_call(In a, bool with_vectors = true);
Call svd_call(In a, bool with_vectors = true);

// These check residuals and conventions, and so hold where the vectors are not unique.

void check_lu(In a);
void check_cholesky(In a);
void check_qr(In a, bool full = false);
void check_eigh(In a);
void check_svd(In a);
/// The first entry of largest modulus in each column is real and positive.
void expect_positive_phases(In vectors);

/// With a diagonal that makes it well conditioned, and its Hermitian part definite.
Tensor dominant(const Shape& shape, DType dtype);
/// A square matrix of each awkward kind: zero, tied, of low rank, graded, nilpotent.
Tensor degenerate_matrices(int64_t n, DType dtype);

}  // namespace cotan::detail::gpu::test
