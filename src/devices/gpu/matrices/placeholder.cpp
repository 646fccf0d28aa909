// No matrix family runs on a GPU, and supports_matrices says so before any of these is called.

#include "devices/gpu/backend.hpp"

namespace cotan::detail::gpu {

bool supports_matrices(Device::Kind, Primitive, DType) { return false; }
std::vector<const Family*> matrix_families() { return {}; }

void GpuBackend::fft(const Tensor&, int, bool, const Tensor&) const {
  fail<UnsupportedError>("fft: not on a GPU");
}
void GpuBackend::gemm(const Tensor&, const Tensor&, const Tensor&, double, double) const {
  fail<UnsupportedError>("gemm: not on a GPU");
}
void GpuBackend::semiring_gemm(Semiring, const Tensor&, const Tensor&, const Tensor&) const {
  fail<UnsupportedError>("semiring_gemm: not on a GPU");
}
void GpuBackend::semiring_weighted_sum(Semiring, int, Inputs, const Tensor&) const {
  fail<UnsupportedError>("semiring_weighted_sum: not on a GPU");
}
void GpuBackend::lu(const Tensor&, const Tensor&, const Tensor&, const Tensor&) const {
  fail<UnsupportedError>("lu: not on a GPU");
}
void GpuBackend::full_pivots(const Tensor&, const Tensor&, const Tensor&) const {
  fail<UnsupportedError>("full_pivots: not on a GPU");
}
void GpuBackend::lu_solve(const Tensor&, const Tensor&, const Tensor&, bool, const Tensor&) const {
  fail<UnsupportedError>("lu_solve: not on a GPU");
}
void GpuBackend::cholesky(const Tensor&, const Tensor&, const Tensor&) const {
  fail<UnsupportedError>("cholesky: not on a GPU");
}
void GpuBackend::solve_triangular(const Tensor&, const Tensor&, bool, bool, const Tensor&) const {
  fail<UnsupportedError>("solve_triangular: not on a GPU");
}
void GpuBackend::qr(const Tensor&, const Tensor&, const Tensor&) const {
  fail<UnsupportedError>("qr: not on a GPU");
}
void GpuBackend::eigh(const Tensor&, const Tensor&, const Tensor&) const {
  fail<UnsupportedError>("eigh: not on a GPU");
}
void GpuBackend::eig(const Tensor&, const Tensor&, const Tensor&) const {
  fail<UnsupportedError>("eig: not on a GPU");
}
void GpuBackend::svd(const Tensor&, const Tensor&, const Tensor&, const Tensor&) const {
  fail<UnsupportedError>("svd: not on a GPU");
}

}  // namespace cotan::detail::gpu
