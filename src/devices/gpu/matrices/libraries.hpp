// What a vendor's libraries do for large matrices, where there are any.
#pragma once

#include <memory>

#include "devices/gpu/matrices/product.hpp"

namespace cotan::detail::gpu::matrices {

/// The factorisations are LAPACK's, on batches that are not empty. Their matrices come from
/// new_matrices, are finite and may be overwritten, and every other tensor is dense. `failures`
/// (i32, one a matrix) gets LAPACK's info. Undefined vectors are not computed.
class Libraries {
 public:
  virtual ~Libraries() = default;

  /// As multiply_into. Returns false, and does nothing, if the layout does not suit.
  virtual bool gemm(const Factor& a, const Factor& b, const Tensor& out, double alpha,
                    double beta) = 0;
  virtual void fft(const Tensor& x, int axis, bool inverse, const Tensor& out) = 0;

  /// `swaps` (i64) counts rows from 1.
  virtual void lu(const Tensor& a, const Tensor& swaps) = 0;
  /// Of the lower triangle. A pivot that is NaN need not count as a failure.
  virtual void cholesky(const Tensor& a, const Tensor& failures) = 0;
  virtual void qr(const Tensor& a, const Tensor& tau) = 0;
  /// q starts with qr's reflections. Returns false, and does nothing, if it is too large.
  virtual bool form_q(const Tensor& q, const Tensor& tau) = 0;
  /// The values ascend, and a becomes the vectors.
  virtual void eigh(const Tensor& a, const Tensor& values, bool with_vectors,
                    const Tensor& failures) = 0;
  /// The values are complex. The vectors have a's dtype: if that is real, a conjugate pair's two
  /// columns are the real and imaginary parts of the first one's vector.
  virtual void eig(const Tensor& a, const Tensor& values, const Tensor& vectors,
                   const Tensor& failures) = 0;
  /// a = u diag(s) v^H, for an a that is not wide and has a size between 1 and 2, or 0.
  virtual void svd(const Tensor& a, const Tensor& u, const Tensor& s, const Tensor& v,
                   const Tensor& failures) = 0;
};

/// This is in cuda/.
std::unique_ptr<Libraries> open_cuda_libraries(Gpu& gpu);

/// Null if the device has none. Each library is loaded by the first call that needs it.
Libraries* libraries_of(Gpu& gpu);
/// Null too if our own kernels suit these matrices better: they take a whole batch at once, and a
/// library one matrix at a time.
Libraries* libraries_for(Gpu& gpu, const Tensor& a, bool for_any_batch = false);
/// UnsupportedError if the device has none.
Libraries& required_libraries(Gpu& gpu, std::string_view op, DType dtype);
/// For tests. Returns those that it replaces.
std::unique_ptr<Libraries> exchange_libraries(Gpu& gpu, std::unique_ptr<Libraries> libraries);

}  // namespace cotan::detail::gpu::matrices
