// Which spring should be stiffened, so that the loaded node moves least? The solver is old Eigen
// code on doubles; as an op it gets derivatives, and those get checked.

#include <iostream>

#include "cotan/cotan.hpp"
#include "legacy_eigen/springs.hpp"

namespace ct = cotan;

int main() {
  const ct::Tensor stiffness = ct::tensor({1, 2, 4, 4}), load = ct::tensor({0, 1, 0});
  const auto sag = [&](const ct::Tensor& k) { return springs::displacements(k, load)(1); };
  std::cout << "the middle node moves by " << sag(stiffness)
            << "\nits gradient by the stiffnesses\n"
            << ct::grad(sag)(stiffness) << "\nits Hessian\n"
            << ct::hessian(sag)(stiffness) << '\n';
  return springs::has_right_derivatives(springs::displacements) ? 0 : 1;
}
