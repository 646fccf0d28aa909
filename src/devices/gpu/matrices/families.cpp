#include "devices/gpu/matrices/families.hpp"

#include "devices/gpu/backend.hpp"

namespace cotan::detail::gpu {

std::vector<const Family*> matrix_families() {
  using namespace matrices;
  return {&kSurvey,         &kTransfer,      &kTiledProduct,   &kDirectProduct,    &kTiledTropical,
          &kDirectTropical, &kTiledWeighted, &kDirectWeighted, &kSubstitution,     &kElimination,
          &kOrderOfSwaps,   &kCholesky,      &kPivotCheck,     &kHouseholder,      &kReflection,
          &kJacobi,         &kColumnValues,  &kRanking,        &kPhases,           &kConjugatePairs,
          &kTridiagonal,    &kFourierTable,  &kFourierPass,    &kFourierModulation};
}

bool supports_matrices(Device::Kind kind, Primitive family, DType dtype) {
  const bool has_libraries = kind == Device::Kind::cuda;
  switch (family) {
    case Primitive::gemm: return kNumbers.contains(dtype);
    case Primitive::semiring: return kReals.contains(dtype);
    case Primitive::eig: return has_libraries && is_inexact(dtype);
    default: return is_inexact(dtype);
  }
}

}  // namespace cotan::detail::gpu
