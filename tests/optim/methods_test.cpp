// Bounds, trust-region Newton, the history and raw objectives.
#include "support/expect.hpp"

namespace cotan::optim {
namespace {

using namespace cotan::testing;

const auto rosenbrock = [](In x) {
  const Tensor head = x(Slice({}, -1));
  return sum(100 * square(x(Slice(1)) - square(head)) + square(1 - head));
};
const MinimizeOptions kNewton{.method = Method::trust_newton};

TEST(Bounds, GoToTheLeavesThatTheyName) {
  using Named = std::map<std::string, Tensor>;
  const auto with = [](const MinimizeOptions& options) {
    const auto f = [](const Named& p) { return square(p.at("a") + 1) + square(p.at("b") + 1); };
    return ravel(minimize(f, Named{{"a", 1.0}, {"b", 1.0}}, options).x);
  };
  EXPECT_CLOSE(with({.lower = Named{{"a", Tensor()}, {"b", 0}}}), tensor({-1, 0}), 1e-7);
  EXPECT_REFUSED(ShapeError, with({.lower = Named{{"b", 0}}}), "lower bound has 1 leaves");
  EXPECT_REFUSED(ShapeError, with({.upper = Named{{"b", 2}, {"c", 2}}}), "upper", "other keys");
}

TEST(Bounds, ReachSciPysMinimaWithoutLeavingTheBox) {
  struct Case {
    int size;
    double start, lower, upper, value;
    int scipy_evaluations;
  };
  for (const Case& c :
       {Case{10, 0, -2, 0.8, 6.001016394606178, 33}, Case{100, 0, -2, 0.8, 95.09173506163808, 48},
        Case{25, 3, 1.1, 4, 25.39699627942899, 29}}) {
    const auto inside = [&](In x) {
      EXPECT_TRUE(all((x >= c.lower) & (x <= c.upper)));
      return rosenbrock(x);
    };
    const auto fit =
        minimize(inside, full({c.size}, c.start), {.lower = c.lower, .upper = c.upper});
    EXPECT_TRUE(fit.converged) << fit.message;
    EXPECT_NEAR(fit.value, c.value, 1e-10);
    EXPECT_LT(fit.evaluations, 2 * c.scipy_evaluations);
  }
}

TEST(Bounds, SolveAnObstacleProblem) {
  const double h = 1.0 / 201;
  const auto energy = [&](In u) {
    return sum(square(pad(u, {1}, {0}) - pad(u, {0}, {1}))) / (2 * h) + 8 * h * sum(u);
  };
  const auto fit = minimize(energy, zeros({200}), {.lower = -0.5});
  EXPECT_TRUE(fit.converged) << fit.message;
  EXPECT_NEAR(fit.value, -2.114335285764394, 1e-10);  // SciPy's, after 240 evaluations
  EXPECT_LT(fit.evaluations, 480);
  EXPECT_EQ(fit.x(100).item(), -0.5);
}

TEST(Bounds, MeetTheOptimalityConditionsOfRandomQuadratics) {
  for (int seed = 0; seed < 30; seed += 3) {
    const Tensor a = noise(seed, {25, 20}), b = 5 * noise(seed + 1, {25});
    const auto f = [&](In x) { return sum(square(matmul(a, x) - b)); };
    const auto fit = minimize(f, 3 * noise(seed + 2, {20}), {.lower = 0, .upper = 1});
    EXPECT_TRUE(fit.converged) << fit.message;
    EXPECT_CLOSE(clip(fit.x - grad(f)(fit.x), 0, 1), fit.x, 1e-6);
  }
}

TEST(Bounds, TakeTreesAndComplexLeaves) {
  const auto f = [](const Tensors& x) {
    return sum(square(x[0] - 5)) + square(abs(x[1] - (3.0 - 4.0 * kI))) + x[2];
  };
  const auto fit = minimize(f, Tensors{zeros({2}), tensor(kI), ints({7})(0)},
                            {.lower = -1, .upper = Tensors{tensor({2.0, kInf}), 2.5 + kI, 0}});
  EXPECT_TRUE(fit.converged);
  EXPECT_CLOSE(ravel(fit.x), tensor({2, 5, 2.5 - kI, 7}), 1e-8);
}

TEST(Bounds, HandleCornersAndSingularEdges) {
  const Tensor slopes = noise(0, {50});
  const auto linear =
      minimize([&](In x) { return sum(slopes * x); }, zeros({50}), {.lower = -1e3, .upper = 1e3});
  EXPECT_CLOSE(linear.x, -1e3 * sign(slopes), 0);
  EXPECT_EQ(linear.status, Status::small_gradient);
  const auto root = minimize([](In x) { return sqrt(x); }, 0.3, {.lower = 0});
  EXPECT_TRUE(root.converged) << root.message;
  EXPECT_EQ(root.x.item(), 0);
  EXPECT_EQ(minimize(rosenbrock, zeros({2}), {.lower = 2, .upper = 2}).iterations, 0);
  EXPECT_EQ(minimize([](In x) { return -x; }, 0.0, {.lower = 0}).status, Status::unbounded);
}

TEST(Bounds, RefuseMistakes) {
  const auto with = [](const MinimizeOptions& options) {
    return minimize(rosenbrock, zeros({2}), options);
  };
  EXPECT_REFUSED(NumericError, with({.lower = 1, .upper = tensor({2, 0})}), "coordinate 1");
  EXPECT_REFUSED(NumericError, with({.lower = kNan}), "bounds");
  EXPECT_REFUSED(ShapeError, with({.upper = ones({3})}), "upper bound");
  EXPECT_REFUSED(ShapeError, with({.upper = Tensors{1, 1}}), "2 leaves");
  EXPECT_REFUSED(UnsupportedError, with({.method = Method::trust_newton, .lower = 0}), "lbfgs");
}

TEST(TrustNewton, SolvesRosenbrockInAnyUnits) {
  for (const double y_unit : {1e-200, 1.0, 1e200}) {
    for (const double x_unit : {1e-9, 1.0, 1e9}) {
      const auto fit = minimize([&](In x) { return y_unit * rosenbrock(x / x_unit); },
                                x_unit * tensor({-1.2, 1.0}), kNewton);
      EXPECT_TRUE(fit.converged) << y_unit << ' ' << x_unit << ' ' << fit.message;
      EXPECT_CLOSE(fit.x / x_unit, ones({2}), 1e-6);
      EXPECT_LT(fit.iterations, 40);
    }
  }
  const auto fit =
      minimize(rosenbrock, zeros({30}), {.method = Method::trust_newton, .compile = true});
  EXPECT_CLOSE(fit.x, ones({30}), 1e-7);
}

TEST(TrustNewton, CopesWithHardShapes) {
  const auto solved = [](const Function& f, In start) {
    const auto fit = minimize(f, start, kNewton);
    EXPECT_TRUE(fit.converged) << fit.message;
    return fit.x;
  };
  EXPECT_CLOSE(solved([](In x) { return square(x * x - 1); }, 1e-20), tensor(1), 1e-8);
  EXPECT_CLOSE(solved([](In x) { return 1e8 + rosenbrock(x); }, zeros({2})), ones({2}), 1e-7);
  EXPECT_CLOSE(solved([](In x) { return x - log(x); }, 30.0), tensor(1), 1e-8);
  EXPECT_CLOSE(solved([](In z) { return square(abs(z * z + 4)); }, 1.0 + kI), tensor(2.0 * kI),
               1e-8);
  EXPECT_CLOSE(solved(rosenbrock, zeros({2}, DType::f32)), ones({2}), 1e-4);
}

TEST(TrustNewton, SaysWhyItDidNotConverge) {
  EXPECT_EQ(minimize([](In x) { return -x; }, 0.0, kNewton).status, Status::unbounded);
  EXPECT_EQ(minimize([](In x) { return -exp(x); }, 0.0, kNewton).status, Status::unbounded);
  const auto wrong_sign = [](In x) { return 2 * stop_gradient(x * x) - x * x; };
  EXPECT_EQ(minimize(wrong_sign, 1.0, kNewton).status, Status::no_progress);
  const auto cliff = [](In x) { return where(x > 1, x, NAN); };
  EXPECT_EQ(minimize(cliff, 2.5, kNewton).status, Status::no_progress);
}

TEST(Minimize, ConvergesWhereTheValueCancelsToZero) {
  for (const Method method : {Method::lbfgs, Method::trust_newton}) {
    for (int seed = 0; seed < 8; ++seed) {
      const Tensor turn = linalg::qr(noise(seed, {6, 6})).q, weights = linspace(0.01, 1, 6);
      const auto infidelity = [&](In x) {
        return 1 - square(sum(square(matmul(turn, cos(weights * x)))) / 6);
      };
      const auto fit = minimize(infidelity, ones({6}), {.method = method, .gradient_tolerance = 0});
      EXPECT_TRUE(fit.converged) << fit.message;
      EXPECT_LT(fit.value, 1e-11);
    }
  }
}

TEST(History, HasTheStartAndEveryIteration) {
  std::vector<Iteration> history;
  const auto fit = minimize(rosenbrock, zeros({2}), {.history = &history});
  ASSERT_EQ(history.size(), fit.iterations + 1);
  EXPECT_EQ(history.front().value, 1);
  EXPECT_EQ(history.back().value, fit.value);
  EXPECT_EQ(history.back().evaluations, fit.evaluations);
}

TEST(RawObjective, WorksOnDoubles) {
  for (const bool compiles : {false, true}) {
    const Tensors like{tensor({1, 2}).astype(DType::f32), ints({3}), tensor(4.0 + 5.0 * kI)};
    const auto f = raw_objective(
        [](const Tensors& x) { return sum(x[1] * square(x[0])) + imag(square(x[2])); }, like,
        {.compile = compiles});
    const std::vector<double> x = f.pack(like);
    EXPECT_EQ(x, (std::vector<double>{1, 2, 4, 5}));
    EXPECT_EQ(f.unpack(x)[0].dtype(), DType::f32);
    EXPECT_CLOSE(ravel(f.unpack(x)), ravel(like));

    std::vector<double> out(f.size());
    EXPECT_EQ(f(x), 55);
    EXPECT_EQ(f(x, out), 55);
    EXPECT_EQ(out, (std::vector<double>{6, 12, 10, 8}));
    f.hessian_times(x, std::vector<double>{1, 0, 1, 0}, out);
    EXPECT_EQ(out, (std::vector<double>{6, 0, 0, 2}));
    EXPECT_REFUSED(ShapeError, f(std::span(x).first(3)), "3 doubles");
    EXPECT_REFUSED(ShapeError, f(x, std::span(out).first(1)), "gradient");
  }
}

}  // namespace
}  // namespace cotan::optim
