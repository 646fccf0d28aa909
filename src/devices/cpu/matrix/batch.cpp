// Compiles the kernels for many small matrices for each instruction set.

#include <bit>
#include <vector>

#include "devices/cpu/matrix/targets.hpp"
#include "devices/cpu/matrix/tuned.hpp"
#include "devices/host/dense_matrix.hpp"
#include "ir/pade.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/matrix/batch.cpp"
#include <hwy/foreach_target.h>  // before highway.h
#include <hwy/highway.h>

#if COTAN_HAS_PACKS
#include "devices/cpu/matrix/pack.inc"
// These build on packs.
#include "devices/cpu/matrix/batch_algebra.inc"
#include "devices/cpu/matrix/batch_transfer.inc"
// And these on all of those.
#include "devices/cpu/matrix/batch_direct.inc"
#include "devices/cpu/matrix/batch_exponential.inc"
#include "devices/cpu/matrix/batch_jacobi.inc"
#endif

namespace cotan::detail::host::HWY_NAMESPACE {

#if COTAN_HAS_PACKS
template <class T>
constexpr BatchKernels kBatchKernels = {kWidth<T>,
                                        BatchDirect<T>::gemm,
                                        BatchDirect<T>::lu,
                                        BatchDirect<T>::lu_solve,
                                        BatchDirect<T>::cholesky,
                                        BatchDirect<T>::solve_triangular,
                                        BatchDirect<T>::qr,
                                        BatchJacobi<T>::eigh,
                                        BatchJacobi<T>::svd,
                                        BatchExponential<T>::run};
#endif

const BatchKernels* find_batch_kernels([[maybe_unused]] DType dtype) {
#if COTAN_HAS_PACKS
  switch (dtype) {
    case DType::f32: return &kBatchKernels<float>;
    case DType::f64: return &kBatchKernels<double>;
    case DType::c64: return &kBatchKernels<std::complex<float>>;
    case DType::c128: return &kBatchKernels<std::complex<double>>;
    default: break;
  }
#endif
  return nullptr;
}

}  // namespace cotan::detail::host::HWY_NAMESPACE

#if HWY_ONCE
namespace cotan::detail::host {

HWY_EXPORT(find_batch_kernels);

const BatchKernels* batch_kernels(DType dtype) {
  return HWY_DYNAMIC_DISPATCH(find_batch_kernels)(dtype);
}

}  // namespace cotan::detail::host
#endif
