// Three functions that are templated on their scalar, and know nothing of derivatives.
#pragma once

#include <Eigen/Cholesky>
#include <Eigen/LU>
#include <array>
#include <boost/numeric/odeint/stepper/runge_kutta4.hpp>
#include <cmath>
#include <vector>

namespace scalars {

/// The energy of discs in a box. Each pair and each wall is a branch.
template <class T>
T discs(const T* x, int n) {
  using std::sqrt;
  T energy = 0;
  for (int i = 0; i < n; i += 2) {
    for (int k = i; k < i + 2; ++k) {
      if (x[k] < 0.1) energy += (0.1 - x[k]) * (0.1 - x[k]);
      if (x[k] > 0.9) energy += (x[k] - 0.9) * (x[k] - 0.9);
    }
    for (int j = 0; j < i; j += 2) {
      const T dx = x[i] - x[j], dy = x[i + 1] - x[j + 1], r2 = dx * dx + dy * dy;
      if (r2 < 0.09) {
        const T overlap = 0.3 - sqrt(r2);
        energy += 50 * overlap * overlap;
      } else if (r2 < 0.36) {
        energy -= 0.01 * (0.36 - r2) * (r2 - 0.09);
      }
    }
  }
  return energy;
}

/// A Gaussian process's likelihood by LLT, and a determinant by LU.
template <class T>
T decompositions(const T* x, int n) {
  using std::exp, std::log;
  using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;
  using Vector = Eigen::Matrix<T, Eigen::Dynamic, 1>;
  Matrix k(n, n);
  Vector y(n);
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < i; ++j) k(i, j) = k(j, i) = exp(-8 * (x[i] - x[j]) * (x[i] - x[j]));
    k(i, i) = 1.5;
    y(i) = std::sin(i);
  }
  const Eigen::LLT<Matrix> llt(k);
  T total = y.dot(llt.solve(y));
  for (int i = 0; i < n; ++i) total += 2 * log(llt.matrixLLT()(i, i));
  for (int i = 0; i < n; ++i) k(i, n - 1 - i) += x[i];
  return total + k.partialPivLu().determinant();
}

/// Where a driven pendulum ends, after 200 steps of Boost.Odeint's Runge-Kutta method.
template <class T>
T pendulum(const T* x, int /*n*/) {
  using std::sin;
  using State = std::array<T, 2>;
  const auto rate = [&](const State& y, State& dy, double t) {
    dy[0] = y[1];
    dy[1] = x[2] * std::cos(t) - x[3] * y[1] - (1 + x[4]) * sin(y[0]);
  };
  boost::numeric::odeint::runge_kutta4<State> stepper;
  State y{x[0], x[1]};
  for (int step = 0; step < 200; ++step) stepper.do_step(rate, y, 0.02 * step, 0.02);
  return y[0] * y[0] + y[1] * y[1];
}

template <class T>
struct Problem {
  const char* name;
  T (*f)(const T*, int);
  int inputs;
};
template <class T>
constexpr std::array<Problem<T>, 3> kProblems{{{"discs", discs<T>, 48},
                                               {"decompositions", decompositions<T>, 12},
                                               {"pendulum", pendulum<T>, 5}}};

}  // namespace scalars
