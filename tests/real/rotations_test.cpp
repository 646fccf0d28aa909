// Eigen's plane rotations on Reals, above all where an entry is zero and Eigen would skip them.

#include <Eigen/Cholesky>
#include <Eigen/Jacobi>

#include "real/support.hpp"

namespace cotan::testing {
namespace {

template <class T>
using Rotation = Eigen::JacobiRotation<T>;

/// What Givens' and Jacobi's rotations make of a matrix, from four numbers.
template <class T, class Part>
std::vector<Part> rotated(std::span<const Part> x) {
  const auto number = [](Part re, [[maybe_unused]] Part im) {
    if constexpr (std::same_as<T, Part>)
      return re;
    else
      return T(re, im);
  };
  const T p = number(x[0], x[1]), q = number(x[2], x[3]);
  Eigen::Matrix<T, 2, 2> m{{T(1), T(2)}, {T(-3), T(5)}};
  Rotation<T> givens, jacobi;
  T r;
  givens.makeGivens(p, q, &r);
  jacobi.makeJacobi(x[0], q, 4 * x[1] + 3);
  m.applyOnTheLeft(0, 1, givens.adjoint());
  m.applyOnTheRight(0, 1, jacobi);
  m.applyOnTheLeft(0, 1, (givens * jacobi).transpose());
  std::vector<Part> parts;
  for (const std::complex<Part> z : {r, m(0, 0), m(0, 1), m(1, 0), m(1, 1)})
    parts.insert(parts.end(), {z.real(), z.imag()});
  return parts;
}

template <class T, class Plain>
void expect_slopes_of_doubles(In at) {
  SCOPED_TRACE(to_string(at));
  const auto ours = on_reals([](Reals x) { return rotated<T, Real>(x); });
  const auto theirs = [](In x) {
    const std::vector<double> parts = rotated<Plain, double>(x.to_vector());
    return from_vector(parts);
  };
  EXPECT_CLOSE(ours(at), theirs(at));
  constexpr double kStep = 1e-6;
  const Tensor jacobian = jacrev(ours)(at);
  for (int k = 0; k < 4; ++k) {
    const Tensor step = kStep * eye(4)(k);
    EXPECT_CLOSE(transpose(jacobian)(k), (theirs(at + step) - theirs(at - step)) / (2 * kStep),
                 1e-7);
  }
}

TEST(RealRotations, HaveEigensValuesAndTheirSlopes) {
  for (const Tensor& at : {tensor({2, 0.5, -1, 0.7}), tensor({-0.3, 1, 4, -2}),
                           tensor({2, 0, 0, 0}), tensor({-2, 1, 0, 0}), tensor({9, 0, 0, 1})}) {
    expect_slopes_of_doubles<Real, double>(at);
    expect_slopes_of_doubles<std::complex<Real>, std::complex<double>>(at);
  }
  expect_slopes_of_doubles<Real, double>(tensor({0, 0, 2, 0}));
}

TEST(RealRotations, ACholeskyUpdateHasSlopesByItsZeros) {
  using Square = Eigen::Matrix<Real, 3, 3>;
  const auto updated = on_reals([](Reals v) {
    Eigen::LLT<Square> factor(Square{{4, 1, 0}, {1, 3, 1}, {0, 1, 2}});
    factor.rankUpdate(Eigen::Matrix<Real, 3, 1>(v[0], v[1], v[2]));
    return Square(factor.matrixL()).sum();
  });
  const auto refactored = [](In v) {
    return sum(linalg::cholesky(tensor({{4, 1, 0}, {1, 3, 1}, {0, 1, 2}}) + outer(v, v)));
  };
  for (const Tensor& v : {tensor({0, 2, -1}), tensor({0, 0, 1}), zeros({3})}) {
    EXPECT_GRADIENT(updated, v, grad(refactored)(v));
    EXPECT_HESSIAN(updated, v, hessian(refactored)(v));
    EXPECT_CLOSE(hot(grad(updated), v), grad(refactored)(v));
  }
}

}  // namespace
}  // namespace cotan::testing
