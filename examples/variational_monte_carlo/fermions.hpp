// Variational Monte Carlo for free fermions of one spin in a round harmonic trap in the plane, with
// ħ = m = ω = 1. Level n has the energy n + 1 and n + 1 orbitals.
#pragma once

#include <vector>

#include "cotan/tree.hpp"

namespace vmc {

namespace ct = cotan;

/// A Slater determinant. Each orbital is a cubic polynomial times one Gaussian.
struct Wavefunction {
  ct::Tensor coefficients;   ///< [monomial, orbital]
  ct::Tensor log_stiffness;  ///< of the Gaussian, along x and y
};
COTAN_TREE(Wavefunction, coefficients, log_stiffness)

/// Too wide, lopsided, and with higher levels mixed in. At most 10 particles.
Wavefunction rough_guess(const ct::Tensor& key, int particles);
/// (H ψ) / ψ at the positions [particle, axis]. In an eigenstate it is the same everywhere.
ct::Tensor local_energy(const Wavefunction& psi, const ct::Tensor& positions);

struct Estimate {
  double energy, spread;  ///< the mean and standard deviation of the local energy
};
/// Lowers the energy of the rough guess, and gives the estimate at each step.
std::vector<Estimate> optimise(int particles, int steps);

}  // namespace vmc
