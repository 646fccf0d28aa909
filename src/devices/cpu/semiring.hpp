// Log-sum-exp through GEMM.
#pragma once

#include "devices/host/semiring.hpp"

namespace cotan::detail::host {

/// Does a weighted sum of log-sum-exp with one exponential an entry, and not one a term. It
/// declines if the matrices are too thin to gain, or if any term could underflow on the way.
/// No entry of p, q or r is NaN or +inf.
template <class T>
bool weigh_by_gemm(const Kernels& kernels, const SemiringProduct& task);

}  // namespace cotan::detail::host
