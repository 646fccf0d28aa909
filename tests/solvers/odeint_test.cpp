#include "cotan/gradcheck/gtest.hpp"
#include "solvers/support.hpp"

namespace cotan::solvers {
namespace {

using namespace cotan::testing;

// y' = r t y (1 - y), where p holds r, y's start, and the first and last time.
Tensor logistic_times(In p) { return stack({p(2), p(3) / 2, p(3)}); }
Tensor logistic_exact(In p) {
  const Tensor growth = exp(p(0) * (square(logistic_times(p)) - square(p(2))) / 2);
  return sum(square(p(1) * growth / (1 - p(1) + p(1) * growth)));
}
Function logistic(const OdeOptions& options = {}) {
  return [=](In p) {
    const auto slope = [&](In y, In t) { return p(0) * t * y * (1 - y); };
    return sum(square(odeint(slope, p(1), logistic_times(p), options).x));
  };
}

TEST(Odeint, DifferentiatesByParametersStartAndTimes) {
  const Tensor p = tensor({1.5, 0.2, 0.3, 1.4});
  expect_same_function(logistic(), logistic_exact, p, 1e-6);
  expect_compiles(logistic(), p);
  EXPECT_CLOSE(grad(logistic({.checkpoint = true}))(p), grad(logistic())(p));
  EXPECT_CLOSE(grad(logistic({.rtol = 1e-13}))(p), grad(logistic_exact)(p), 1e-11);
}

TEST(Odeint, PassesGradcheck) {
  const auto f = [](const Tensors& p) {
    const auto slope = [&](In y, In t) { return p[0] * conj(y) * y + t; };
    return odeint(slope, p[1], tensor({0.0, 0.002}), {.rtol = 1e-20}).x;
  };
  EXPECT_TRUE(passes_gradcheck(f, Tensors{tensor(0.3), tensor(0.5 + 0.2 * kI)}));
}

TEST(Odeint, ClosesArenstorfsOrbit) {
  const double mu = 0.012277471;
  const auto slope = [&](const Tensors& y, In /*t*/) {
    const auto pull = [&](double centre) { return (centre - y[0]) / pow(abs(centre - y[0]), 3); };
    return Tensors{y[1], y[0] - 2.0 * kI * y[1] + (1 - mu) * pull(-mu) + mu * pull(1 - mu)};
  };
  const Tensors start{0.994, -2.00158510637908252 * kI};
  const auto orbit = odeint(slope, start, tensor({0.0, 17.0652165601579626}), {.rtol = 1e-10});
  EXPECT_CLOSE(orbit.x[0](1), tensor(0.994), 1e-7);
  EXPECT_LT(orbit.iterations.item(), 1500);
}

TEST(Odeint, SolvesSchroedingersEquationThereAndBack) {
  const Tensor a = noise(0, {3, 3}, DType::c128), generator = a - adjoint(a), start = eye(3)(0);
  const Tensor psi =
      odeint([&](In y, In /*t*/) { return matmul(generator, y); }, start, tensor({0, 2, 0, -1})).x;
  EXPECT_CLOSE(psi(1), matmul(linalg::expm(2 * generator), start), 1e-7);
  EXPECT_CLOSE(psi(2), start, 1e-7);
  EXPECT_CLOSE(psi(3), matmul(linalg::expm(-generator), start), 1e-7);
}

TEST(Odeint, TheDerivativeIsAccurateWhereTheSolutionIsAtRest) {
  const Function swing = [](In p) {
    const auto slope = [&](In y, In /*t*/) { return stack({y(1), p(1) - sin(y(0))}); };
    return odeint(slope, stack({p(0), 0}), tensor({0, 20})).x(1, 0);
  };
  EXPECT_GRADIENT(swing, zeros({2}), tensor({std::cos(20), 1 - std::cos(20)}), 1e-6);
}

TEST(Odeint, ReverseModeSurvivesStrongDamping) {
  const Function settled = [](In p) {
    return odeint([&](In y, In /*t*/) { return 50 * (p - y); }, 1.0, tensor({0, 10})).x(1);
  };
  EXPECT_CLOSE(grad(settled)(3.0), tensor(1), 1e-7);
}

TEST(Odeint, HandlesEdgeCases) {
  const auto decay = [](In y, In /*t*/) { return -y; };
  EXPECT_CLOSE(odeint(decay, ones({2}), tensor({5})).x, ones({1, 2}));
  EXPECT_GRADIENT([&](In t) { return odeint(decay, 2.0, t).x(1); }, tensor({1, 1}),
                  tensor({2, -2}));
  EXPECT_CLOSE(odeint(decay, 1.0, 1e9 + arange(2)).x(1), tensor(std::exp(-1)), 1e-7);
  const Tensor single = odeint(decay, ones({}, DType::f32), linspace(0, 1, 3)).x;
  EXPECT_EQ(single.dtype(), DType::f32);
  EXPECT_CLOSE(single, exp(-linspace(0, 1, 3)), 1e-5);
  const auto switched = [](In /*y*/, In t) { return where(t > 0.3, 1, 0); };
  EXPECT_CLOSE(odeint(switched, 0.0, arange(2)).x(1), tensor(0.7), 1e-7);
  // Long trial steps take y below 0, where the slope is NaN.
  const Function draining = [](In k) {
    const auto slope = [&](In y, In /*t*/) { return -matmul(k, pow(y, 1.5)); };
    return odeint(slope, ones({1}), tensor({0, 198}), {.rtol = 1e-4}).x(1, 0);
  };
  EXPECT_CLOSE(grad(draining)(eye(1)), -198e-6 * eye(1), 1e-2);
}

TEST(Odeint, ReportsFailure) {
  const auto blow_up = [](In y, In /*t*/) { return y * y; };
  const Tensor times = tensor({0.0, 0.5, 2.0, 3.0});
  EXPECT_REFUSED(NumericError, odeint(blow_up, 1.0, times), "blow up");
  const auto reporting = [&](In y) {
    return odeint(blow_up, y, times, {.on_failure = OnFailure::report});
  };
  const auto both = vmap(reporting)(tensor({1, -1}));
  EXPECT_CLOSE(both.x, tensor({{1.0, 2.0, kNan, kNan}, {-1.0, -2. / 3, -1. / 3, -0.25}}), 1e-7);
  EXPECT_EQ(both.converged.to_vector<bool>(), (std::vector{false, true}));
  EXPECT_TRUE(isnan(grad([&](In y) { return reporting(y).x(3); })(1.0)));

  EXPECT_REFUSED(NumericError, odeint(blow_up, -1.0, times, {.max_steps = 2}), "max_steps");
  EXPECT_REFUSED(NumericError, odeint(blow_up, kNan, times), "finite");
  EXPECT_REFUSED(NumericError, odeint(blow_up, -1.0, tensor({0.0, kNan})), "odeint");
  EXPECT_REFUSED(NumericError, odeint(blow_up, 1.0, times, {.rtol = 0}), "both");
  EXPECT_REFUSED(ShapeError, odeint(blow_up, 1.0, 1.0), "vector");
  EXPECT_REFUSED(ShapeError, odeint([](In /*y*/, In t) { return t; }, ones({2}), times), "leaf 0");
}

}  // namespace
}  // namespace cotan::solvers
