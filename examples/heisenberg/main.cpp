// Finds the lowest energy of the Heisenberg antiferromagnet among tensor networks whose bonds have
// dimension 2.

#include <iostream>

#include "cotan/cotan.hpp"
#include "heisenberg/ipeps.hpp"

namespace ct = cotan;

int main() {
  const auto fit = ct::optim::minimize(
      [](const ct::Tensor& state) { return heisenberg::energy(state, {}); },
      heisenberg::first_guess(2), {.value_tolerance = 1e-9, .progress = &std::cout});
  std::cout << "energy a site          " << fit.value << "\nwith a finer boundary  "
            << heisenberg::energy(fit.x, {.rank = 32, .steps = 60}).item()
            << "\npublished for D = 2    -0.6602\n";
  return fit.converged ? 0 : 1;
}
