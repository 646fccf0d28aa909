// The spin-1/2 Heisenberg antiferromagnet on the square lattice, as an infinite projected
// entangled-pair state whose energy is differentiated through its corner transfer matrices
// (Liao, Liu, Wang and Xiang, Phys. Rev. X 9, 031041).
#pragma once

#include "cotan/tensor.hpp"

namespace heisenberg {

namespace ct = cotan;

// A state is one real tensor [spin, up, left, down, right] on every site. On every other site its
// spin is turned over.

/// The Néel state, with noise in bonds of that dimension.
ct::Tensor first_guess(int bond_dimension);

/// The rest of the lattice is grown by `steps` rows a side, and keeps `rank` states of its
/// boundary.
struct Boundary {
  int rank = 16, steps = 20;
};

/// The energy a site, of the part of the state that has the symmetries of the square.
ct::Tensor energy(const ct::Tensor& state, const Boundary& boundary);

}  // namespace heisenberg
