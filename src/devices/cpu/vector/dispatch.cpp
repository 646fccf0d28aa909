// Compiles the vector kernels for each instruction set, and installs the best that the processor
// has. One that has none of them keeps the portable kernels.

// More targets would lengthen the build for little gain.
#define HWY_DISABLED_TARGETS COTAN_ALL_TARGETS_BUT(HWY_SSE4 | COTAN_FMA_TARGETS)

#include <functional>

#include "devices/cpu/kernels.hpp"
#include "devices/cpu/vector/chosen_target.hpp"
#include "devices/host/array_kernels.hpp"
#include "devices/host/map_kernels.hpp"
#include "devices/host/vector_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/vector/dispatch.cpp"
#include <hwy/foreach_target.h>  // before highway.h
#include <hwy/highway.h>

#if HWY_TARGET != HWY_EMU128 && HWY_TARGET != HWY_SCALAR && !HWY_ARCH_ARM_V7
#include "devices/cpu/vector/loops.inc"
// The others build on the loops.
#include "devices/cpu/vector/arithmetic.inc"
#include "devices/cpu/vector/reduce.inc"
#endif

namespace cotan::detail::host::HWY_NAMESPACE {

void install([[maybe_unused]] KernelTables& tables) {
#if HWY_TARGET != HWY_EMU128 && HWY_TARGET != HWY_SCALAR && !HWY_ARCH_ARM_V7
  const auto install_for = [&]<class T>(T /*zero*/) {
    Kernels& reals = entry(tables, dtype_of<T>);
    Kernels& complexes = entry(tables, dtype_of<std::complex<T>>);
    install_arithmetic<T>(reals, complexes);
    install_reductions<T>(reals, complexes);
  };
  install_for(0.0F);
  install_for(0.0);
#endif
}

int64_t this_target() { return HWY_TARGET; }

}  // namespace cotan::detail::host::HWY_NAMESPACE

#if HWY_ONCE
namespace cotan::detail::host {

HWY_EXPORT(install);
HWY_EXPORT(this_target);

std::string chosen_vector_target() {
  const int64_t target = HWY_DYNAMIC_DISPATCH(this_target)();
  if (target == HWY_EMU128 || target == HWY_SCALAR) return {};
  return target == HWY_AVX3 ? "AVX-512" : hwy::TargetName(target);
}

void add_vector_kernels(KernelTables& tables) {
  HWY_DYNAMIC_DISPATCH(install)(tables);
  add_vector_functions(tables);
  add_vector_gemm(tables);
}

}  // namespace cotan::detail::host
#endif
