// The Ising model on the square lattice, by Levin and Nave's tensor renormalisation.
#pragma once

#include "cotan/tensor.hpp"

namespace ising {

namespace ct = cotan;

/// ln Z a site at the inverse temperature beta > 0. Bonds keep at most `rank` singular values.
ct::Tensor log_partition(const ct::Tensor& beta, int rank);

}  // namespace ising
