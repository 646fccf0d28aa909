#include "support/expect.hpp"

namespace cotan::optim {
namespace {

using namespace cotan::testing;

struct Decay {
  Tensor amplitude, rate, floor;
};
COTAN_TREE(Decay, amplitude, rate, floor)

Tensor times() { return arange(20) / 4; }
Tensor misfit(const Decay& p) {
  const Tensor t = times(), y = 3 * exp(-0.7 * t) + 0.5 + 0.05 * sin(7 * t * t);
  return p.amplitude * exp(-p.rate * t) + p.floor - y;
}
const auto decay = [](const Decay& p) { return misfit(p); };

TEST(LeastSquares, AgreesWithSciPysCurveFit) {
  const Tensor covariance =
      tensor({{7.64482094502279e-4, -6.015512679196547e-05, -2.9321009562512833e-4},
              {-6.015512679196547e-05, 3.280504728505121e-4, 3.6169195650204774e-4},
              {-2.9321009562512833e-4, 3.6169195650204774e-4, 5.258415665139518e-4}});
  for (const bool compiles : {false, true}) {
    const auto fit = least_squares(decay, Decay{1.0, 1.0, 0.0}, {.compile = compiles});
    EXPECT_EQ(fit.status, Status::small_step);
    EXPECT_TRUE(fit.converged);
    EXPECT_CLOSE(ravel(fit.x), tensor({3.028838646549544, 0.7026219612419254, 0.4896964733005728}),
                 1e-9);
    EXPECT_CLOSE(tensor(fit.value), sum(square(misfit(fit.x))) / 2);
    EXPECT_CLOSE(fit.covariance, covariance, 1e-8);
    EXPECT_CLOSE(ravel(fit.standard_errors), sqrt(diagonal(covariance)), 1e-8);
  }
}

TEST(LeastSquares, FindsMoreDigitsThanTheCostShows) {
  // The data are moved off the curve at right angles to it, so the minimum stays where it was.
  const Tensor exact = tensor({3.0, 0.7, 0.5});
  const Function curve = [](In p) { return p(0) * exp(-p(1) * times()) + p(2); };
  const Tensor j = jacfwd(curve)(exact), push = noise(0, {20});
  const Tensor y = curve(exact) + push - matmul(j, linalg::lstsq(j, push));
  for (const double unit : {1e-100, 1.0, 1e100}) {
    const Tensor units = tensor({unit, 1 / unit, 1e-9});
    const auto fit =
        least_squares([&](In p) { return unit * (curve(p / units) - y); }, units * ones({3}));
    EXPECT_CLOSE(fit.x / units, exact, 1e-11);
  }
}

// Moré, Garbow and Hillstrom's test problems, from their standard starts.
TEST(LeastSquares, SolvesClassicProblems) {
  const auto solved = [](const auto& residuals, In start) {
    auto fit = least_squares(residuals, start);
    EXPECT_TRUE(fit.converged) << fit.message;
    return fit;
  };
  const auto rosenbrock = [](In x) { return Tensors{10 * (x(1) - x(0) * x(0)), 1 - x(0)}; };
  EXPECT_CLOSE(solved(rosenbrock, tensor({-1.2, 1.0})).x, ones({2}));
  EXPECT_CLOSE(solved(rosenbrock, tensor({-1.2, 1.0}).astype(DType::f32)).x, ones({2}), 1e-6);
  const auto brown = [](In x) { return Tensors{x(0) - 1e6, x(1) - 2e-6, x(0) * x(1) - 2}; };
  EXPECT_CLOSE(solved(brown, ones({2})).x / tensor({1e6, 2e-6}), ones({2}));
  const auto powell = [](In x) {
    return Tensors{x(0) + 10 * x(1), std::sqrt(5) * (x(2) - x(3)), square(x(1) - 2 * x(2)),
                   std::sqrt(10) * square(x(0) - x(3))};
  };
  EXPECT_CLOSE(solved(powell, tensor({3, -1, 0, 1})).x, zeros({4}), 1e-10);
  const auto jennrich = [](In x) {
    const Tensor i = arange(1, 11);
    return 2 + 2 * i - exp(i * x(0)) - exp(i * x(1));
  };
  EXPECT_NEAR(2 * solved(jennrich, tensor({0.3, 0.4})).value, 124.362, 1e-3);
  const auto dennis = [](In x) {
    const Tensor t = arange(1, 21) / 5;
    return square(x(0) + t * x(1) - exp(t)) + square(x(2) + x(3) * sin(t) - cos(t));
  };
  EXPECT_NEAR(2 * solved(dennis, tensor({25, 5, -5, -1})).value, 85822.2, 0.1);
}

TEST(LeastSquares, FitsComplexDataAndKeepsIntegers) {
  const Tensor a = noise(0, {8, 2}, DType::c128), b = noise(1, {8}, DType::c128);
  const auto fit =
      least_squares([&](const Tensors& x) { return matmul(a, x[0]) - x[1] * b; },
                    Tensors{zeros({2}, DType::c128), ints({2})}, {.unit_variance = true});
  EXPECT_CLOSE(fit.x[0], linalg::lstsq(a, 2 * b));
  EXPECT_EQ(fit.covariance.shape(), (Shape{4, 4}));
  EXPECT_CLOSE(fit.standard_errors[0],
               (1.0 + kI) * sqrt(real(diagonal(linalg::inv(matmul(adjoint(a), a))))));
}

TEST(LeastSquares, WhatTheDataLeaveOpenHasInfiniteError) {
  const auto fit =
      least_squares([](In p) { return p(0) * times() + p(1) + p(2) - noise(0, {20}); }, zeros({4}));
  EXPECT_TRUE(fit.converged);
  EXPECT_EQ(isinf(fit.standard_errors).to_vector<bool>(), (std::vector{false, true, true, true}));
  const auto circle = least_squares([](In x) { return sum(x * x) - 1; }, ones({3}));
  EXPECT_CLOSE(linalg::norm(circle.x), tensor(1));
  EXPECT_TRUE(all(isinf(circle.covariance)));
}

TEST(LeastSquares, ShortensAStepThatLeavesTheDomain) {
  const auto by_nan = [](In x) { return log(x - 1) + 5; };
  const auto by_error = [](In x) { return 2 * log(linalg::cholesky((x - 1) * eye(1))) + 5; };
  EXPECT_CLOSE(least_squares(by_nan, 30.0).x, tensor(1 + std::exp(-5)));
  EXPECT_CLOSE(least_squares(by_error, 30.0).x, tensor(1 + std::exp(-5)));
}

TEST(LeastSquares, SaysWhyItEnded) {
  const Decay start{1.0, 1.0, 0.0};
  EXPECT_EQ(least_squares(decay, start, {.max_iterations = 1}).status, Status::max_iterations);
  std::vector<Iteration> history;
  const auto stop = [](const Progress& now) {
    return now.iteration == 2 ? Action::stop : Action::proceed;
  };
  EXPECT_EQ(least_squares(decay, start, {.callback = stop, .history = &history}).status,
            Status::stopped);
  EXPECT_EQ(history.size(), 3);
  EXPECT_EQ(least_squares([](In x) { return log(x); }, -1.0).status, Status::not_finite);
  EXPECT_EQ(least_squares([](In x) { return 2 * stop_gradient(x) - x; }, 1.0).status,
            Status::no_progress);
  EXPECT_TRUE(least_squares([](In x) { return x * x + 1; }, 0.7).converged);
  EXPECT_TRUE(least_squares([](In x) { return x - 1; }, 1e-30).converged);
  EXPECT_REFUSED(NumericError, least_squares(decay, start, {.step_tolerance = -1}), "step_tol");
  EXPECT_REFUSED(DTypeError, least_squares([](In x) { return x; }, arange(2)), "nothing to vary");
}

}  // namespace
}  // namespace cotan::optim
