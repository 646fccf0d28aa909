// Real inside Eigen, Boost.Odeint and std::complex.

#include <Eigen/Dense>
#include <boost/numeric/odeint/integrate/integrate_adaptive.hpp>
#include <boost/numeric/odeint/stepper/generation.hpp>

#include "real/support.hpp"

namespace cotan::testing {
namespace {

using Matrix = Eigen::Matrix<Real, Eigen::Dynamic, Eigen::Dynamic>;
using Vector = Eigen::Matrix<Real, Eigen::Dynamic, 1>;

TEST(RealInEigen, DifferentiatesDecompositions) {
  static constexpr int n = 4;
  const auto ours = on_reals([](Reals x) {
    const Eigen::Map<const Matrix> root(x.data(), n, n);
    const Eigen::Map<const Vector> b(x.last(n).data(), n);
    const Matrix a = root.transpose() * root + 0.5 * Eigen::MatrixXd::Identity(n, n);
    return Vector(a.llt().solve(b) + 2 * a.partialPivLu().solve(b) +
                  4 * a.householderQr().solve(b));
  });
  const auto theirs = [](In x) {
    const Tensor root = reshape(x(Slice(0, n * n)), {n, n});
    return 7 * linalg::solve(matmul(root, transpose(root)) + 0.5 * eye(n), x(Slice(n * n)));
  };
  // Eigen's solves would skip the zeros of b, and lose their derivatives.
  for (const Tensor& b : {noise(2, {n}), zeros({n})}) {
    const Tensor x = concatenate({noise(1, {n * n}), b});
    EXPECT_CLOSE(ours(x), theirs(x));
    EXPECT_CLOSE(jacrev(ours)(x), jacrev(theirs)(x));
  }
}

TEST(RealInEigen, QrKeepsTheDerivativesOfEntriesThatAreZero) {
  static constexpr int n = 3;
  const auto ours = on_reals([](Reals x) {
    const Matrix a = Eigen::Map<const Matrix>(x.data(), n, n);
    const Vector b = Vector::LinSpaced(n, 1, n);
    return Vector(a.householderQr().solve(b) + 2 * a.colPivHouseholderQr().solve(b));
  });
  const auto theirs = [](In x) {
    return 3 * linalg::solve(transpose(reshape(x, {n, n})), linspace(1, n, n));
  };
  const auto compiled = compile(jacrev(ours));
  for (const Tensor& a : {eye(n), eye(n) * 3 + tril(noise(1, {n, n})), noise(2, {n, n})}) {
    const Tensor x = reshape(a, {-1});
    EXPECT_CLOSE(ours(x), theirs(x));
    EXPECT_CLOSE(jacrev(ours)(x), jacrev(theirs)(x));
    EXPECT_CLOSE(jacfwd(jacrev(ours))(x), jacfwd(jacrev(theirs))(x));
    EXPECT_CLOSE(compiled(x), jacrev(theirs)(x));
  }
}

template <class Number>
Real decayed(Reals x) {
  namespace ode = boost::numeric::odeint;
  using State = std::vector<Real>;
  State y{x[0]};
  ode::integrate_adaptive(
      ode::make_controlled(1e-11, 1e-11, ode::runge_kutta_dopri5<State, Number>()),
      [&](const State& at, State& rate, Number /*t*/) { rate[0] = -x[1] * at[0]; }, y, Number(0),
      Number(2), Number(0.1));
  return y[0];
}

TEST(RealInOdeint, DifferentiatesAnAdaptiveIntegration) {
  for (const auto f : {decayed<Real>, decayed<double>})
    EXPECT_CLOSE(grad(on_reals(f))(tensor({3, 0.5})), std::exp(-1.0) * tensor({1, -6}), 1e-8);
}

TEST(RealInComplex, DifferentiatesItsFunctions) {
  const auto ours = on_reals([](Reals x) {
    const std::complex<Real> z(x[0], x[1]), w = exp(z) / (1.0 + z * z) + sqrt(z) * 2;
    return abs(w) + arg(log(w));
  });
  const auto theirs = [](In x) {
    const Tensor z = make_complex(x(0), x(1)), w = exp(z) / (1.0 + z * z) + sqrt(z) * 2;
    return abs(w) + angle(log(w));
  };
  const Tensor x = tensor({0.3, -0.8});
  EXPECT_HESSIAN(ours, x, hessian(theirs)(x));
}

}  // namespace
}  // namespace cotan::testing
