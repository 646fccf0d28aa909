// Old code that works, knows nothing of cotan, and is not to be touched.
#pragma once

#include <Eigen/Cholesky>
#include <stdexcept>

namespace legacy {

/// A chain of n nodes between two walls, joined by n + 1 springs: how far each node moves under
/// its load.
inline Eigen::VectorXd displacements(const Eigen::VectorXd& stiffness,
                                     const Eigen::VectorXd& load) {
  const Eigen::Index n = load.size();
  if (stiffness.size() != n + 1) throw std::invalid_argument("n nodes need n + 1 springs");
  Eigen::MatrixXd k = Eigen::MatrixXd::Zero(n, n);
  for (Eigen::Index i = 0; i < n; ++i) {
    k(i, i) = stiffness[i] + stiffness[i + 1];
    if (i > 0) k(i, i - 1) = k(i - 1, i) = -stiffness[i];
  }
  const Eigen::LLT<Eigen::MatrixXd> factors(k);
  if (factors.info() != Eigen::Success) throw std::invalid_argument("the chain is unstable");
  return factors.solve(load);
}

}  // namespace legacy
