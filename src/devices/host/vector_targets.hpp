// Highway's instruction sets for which cotan has kernels. A file picks some of them, before it
// includes Highway:
//
//   #define HWY_DISABLED_TARGETS COTAN_ALL_TARGETS_BUT(COTAN_FMA_TARGETS)
//
// Highway dispatches to the best target that is compiled, and its releases add targets (AVX3_ZEN4,
// AVX3_SPR, NEON_BF16). Since only those listed here are compiled, a processor with a newer one
// gets the kernels of the target that it extends.
#pragma once

// The second is NEON_WITHOUT_AES, a name that Highway 1.0.3 lacks. SVE is left out, since vectors
// of unknown length do not fit in arrays.
#define COTAN_NEON_TARGETS (HWY_NEON | (HWY_NEON << 1))
/// Those with fused multiply-add.
#define COTAN_FMA_TARGETS (HWY_AVX2 | HWY_AVX3 | COTAN_NEON_TARGETS)
/// The CMake option of this name keeps one x86 target, or AVX2 for a file that lacks that one.
#ifdef COTAN_ONE_VECTOR_TARGET
#define COTAN_KEPT(targets) \
  (((targets) & COTAN_ONE_VECTOR_TARGET) ? COTAN_ONE_VECTOR_TARGET : HWY_AVX2)
#else
#define COTAN_KEPT(targets) (targets)
#endif
#define COTAN_ALL_TARGETS_BUT(targets) (~(COTAN_KEPT(targets) | HWY_EMU128 | HWY_SCALAR))
