// Six fermions fill the three lowest levels of the trap, so their energy is 1 + 2 × 2 + 3 × 3 = 14.

#include <iomanip>
#include <iostream>

#include "variational_monte_carlo/fermions.hpp"

int main() {
  constexpr int kParticles = 6, kSteps = 200;
  const std::vector<vmc::Estimate> history = vmc::optimise(kParticles, kSteps + 1);
  std::cout << "step      energy  spread of the local energy\n" << std::fixed;
  for (int step = 0; step <= kSteps; step += 20) {
    std::cout << std::setw(4) << step << std::setw(12) << history[step].energy << std::setw(10)
              << history[step].spread << '\n';
  }
  std::cout << "exact  14\n";
}
