// Compiles the kernels for large matrices for each instruction set.

#include <cstring>

#include "cotan/device.hpp"
#include "devices/cpu/matrix/targets.hpp"
#include "devices/cpu/matrix/tuned.hpp"
#include "devices/host/threads.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/matrix/large.cpp"
#include <hwy/foreach_target.h>  // before highway.h
#include <hwy/highway.h>

#if COTAN_HAS_PACKS
#include "devices/cpu/matrix/pack.inc"
// The others build on packs.
#include "devices/cpu/matrix/reduction.inc"
#include "devices/cpu/matrix/secular.inc"
#include "devices/cpu/matrix/strips.inc"
#endif

namespace cotan::detail::host::HWY_NAMESPACE {

#if COTAN_HAS_PACKS
template <class T>
constexpr StripKernels<T> kStripKernels = {
    kWidth<T>,         Strips<T>::multiply,          Strips<T>::substitute,      Strips<T>::reflect,
    Strips<T>::factor, Reduction<T>::tridiagonalize, Reduction<T>::bidiagonalize};
#endif

const LargeKernels* find_large_kernels() {
#if COTAN_HAS_PACKS
  static constexpr LargeKernels kAll = {
      {kStripKernels<float>, kStripKernels<double>, kStripKernels<std::complex<float>>,
       kStripKernels<std::complex<double>>},
      {Secular::find_roots, Secular::refit, Secular::form_vectors}};
  return &kAll;
#else
  return nullptr;
#endif
}

}  // namespace cotan::detail::host::HWY_NAMESPACE

#if HWY_ONCE
namespace cotan::detail::host {

HWY_EXPORT(find_large_kernels);

const LargeKernels* large_kernels() { return HWY_DYNAMIC_DISPATCH(find_large_kernels)(); }

}  // namespace cotan::detail::host
#endif
