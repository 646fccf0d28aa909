// The Ising model's free energy from a tensor network, and its energy by differentiating that
// through forty truncated singular value decompositions.

#include <iomanip>
#include <iostream>

#include "cotan/cotan.hpp"
#include "ising/trg.hpp"

namespace ct = cotan;

int main() {
  std::cout << std::fixed << std::setprecision(6) << "beta = 0.5  ln Z a site  energy a site\n";
  for (const int rank : {4, 8, 12, 16}) {
    const auto [log_z, slope] = ct::value_and_grad(ising::log_partition)(0.5, rank);
    std::cout << "rank " << std::setw(2) << rank << std::setw(16) << log_z.item() << std::setw(15)
              << -slope.item() << '\n';
  }
  std::cout << "Onsager        1.025793      -1.745565\n";
}
