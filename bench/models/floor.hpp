// The least time that a model could take on this machine.
#pragma once

#include <cstdint>

namespace models {

enum class Factorisation { none, lu, inverse, cholesky_inverse, eigh, svd };

/// What a value and its gradient cannot do without.
struct Work {
  double bytes = 0;  ///< to read the data once and write the gradient
  double flops = 0;  ///< outside the factorisation; an exp or a sin counts as 20
  bool single_precision = false;
  Factorisation factorisation = Factorisation::none;  ///< of one large matrix
  std::int64_t order = 0;

  /// With the factorisation's.
  double all_flops() const;
};

/// The bare LAPACK calls, plus the longer of the bytes at the speed of a copy and the flops at the
/// speed of a large GEMM. Each is measured now, on all cores.
double floor_seconds(const Work& work);

}  // namespace models
