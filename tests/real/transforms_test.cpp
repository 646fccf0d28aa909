// on_reals under each transform, against the same function in tensor ops.

#include <numeric>
#include <thread>

#include "cotan/gradcheck.hpp"
#include "real/support.hpp"

namespace cotan::testing {
namespace {

std::vector<Real> bent_reals(Reals x) {
  std::vector<Real> y;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const Real& next = x[(i + 1) % x.size()];
    y.push_back(x[i] > 0 ? sin(x[i]) * next : x[i] * x[i] * x[i] + exp(next));
  }
  return y;
}
Tensor bent_tensors(In x) {
  const Tensor next = concatenate({x(Slice(1)), x(Slice(0, 1))});
  return where(x > 0, sin(x) * next, x * x * x + exp(next));
}
const Function bent = on_reals(bent_reals);
Function loss_of(const Function& f) {
  return [f](In x) { return sum(tanh(f(2 * x)) * x); };
}

void expect_agreement(const std::function<Function(const Function&)>& transform, In x,
                      const Function& ours = bent) {
  const Function got = transform(ours), want = transform(bent_tensors);
  EXPECT_CLOSE(got(x), want(x));
  const detail::jit::KernelChecks checks;
  const auto compiled = compile(got);
  for (int call = 0; call < 12; ++call) {
    const Tensor at = (call < 10 ? 1 + 0.01 * call : -1) * x;
    EXPECT_CLOSE(compiled(at), want(at)) << "at call " << call;
  }
  EXPECT_EQ(compiled.trace_count(), 1);
}

TEST(OnReals, HasDerivativesInEveryModeAndOrder) {
  const Tensor x = tensor({0.4, -0.3, 0.8});
  using F = const Function&;
  expect_agreement([](F f) { return f; }, x);
  expect_agreement([](F f) { return jacfwd(f); }, x);
  expect_agreement([](F f) { return jacrev(f); }, x);
  expect_agreement([](F f) { return hessian(loss_of(f)); }, x);
  expect_agreement([](F f) { return jacrev(jacfwd(jacrev(loss_of(f)))); }, x);
  EXPECT_HESSIAN(loss_of(bent), x, hessian(loss_of(bent_tensors))(x));
  EXPECT_CLOSE(grad(compile(loss_of(bent)))(x), grad(loss_of(bent_tensors))(x));
  EXPECT_TRUE(gradcheck(bent, x));
}

TEST(OnReals, LetsEachExampleTakeItsOwnBranches) {
  using F = const Function&;
  const Tensor x = noise(1, {6, 3});
  expect_agreement([](F f) { return vmap(grad(loss_of(f))); }, x);
  expect_agreement([](F f) { return grad(loss_of(vmap(f))); }, x);
  expect_agreement([](F f) { return vmap(vmap(jacfwd(f))); }, noise(2, {2, 4, 3}));
  EXPECT_EQ(vmap(bent)(zeros({0, 3})).shape(), Shape({0, 3}));
}

TEST(OnReals, RunsInLoopsAndOnlyInTheBranchThatIsTaken) {
  using F = const Function&;
  const Tensor x = tensor({0.4, -0.3, 0.8});
  const auto scanned = [](F f) {
    return grad([f](In start) {
      return sum(
          scan([&](In y, In u) { return std::pair{u - f(y), y}; }, start, noise(3, {5})).second);
    });
  };
  const auto looped = [](F f) {
    return grad([f](In start) {
      return sum(while_loop([](In y) { return sum(y * y) < 9; },
                            [&](In y) { return y + 0.5 + abs(f(y)); }, start));
    });
  };
  expect_agreement(scanned, x);
  expect_agreement(looped, x);

  const auto positive = on_reals([](Reals v) {
    if (v[0] <= 0) throw std::domain_error("not positive");
    return log(v[0]);
  });
  const auto either = [&](In v) { return cond(v > 0, positive, [](In w) { return 3 * w; }, v); };
  EXPECT_CLOSE(vmap(grad(either))(tensor({-1, 2})), tensor({3, 0.5}));
  const auto capturing = [&](In v) {
    return cond(v(0) > 0, [&](In /*w*/) { return positive(v); }, [](In w) { return sum(w); }, v);
  };
  EXPECT_CLOSE(compile(capturing, {.fuse = false})(tensor({-1})), tensor(-1.0));
}

TEST(OnReals, GivesSparseJacobiansThePatternOfItsPath) {
  const auto jacobian = sparse::jacobian(bent, {.fuse = false});
  for (const int seed : {1, 2, 1}) {
    const Tensor x = noise(seed, {12});
    EXPECT_EQ(jacobian(x).nonzeros(), 24);
    EXPECT_CLOSE(jacobian(x).to_dense(), jacfwd(bent_tensors)(x));
  }
  const auto rows = [](In x) { return reshape(vmap(bent)(reshape(x, {4, 3})), {12}); };
  const sparse::Matrix blocks = sparse::jacobian(rows, {.fuse = false})(noise(3, {12}));
  EXPECT_EQ(blocks.nonzeros(), 36);
  EXPECT_CLOSE(blocks.to_dense(), jacfwd(rows)(noise(3, {12})));
}

TEST(OnReals, ServesSolversAndOptimisers) {
  const auto valley =
      on_reals([](Reals x) { return pow(1 - x[0], 2) + 100 * pow(x[1] - x[0] * x[0], 2); });
  EXPECT_CLOSE(optim::minimize(valley, tensor({-1.2, 1})).x, ones({2}), 1e-6);
  const auto gap =
      on_reals([](Reals x) { return std::vector{x[0] > 0 ? x[0] * x[0] - 4 : x[0] - 4}; });
  EXPECT_CLOSE(solvers::root(gap, tensor({-1})).x, tensor({2}), 1e-8);
  const auto swing = on_reals([](Reals y) { return std::vector{y[1], -y[0]}; });
  const auto end = [&](In start) {
    return solvers::odeint([&](In y, In /*t*/) { return swing(y); }, start, tensor({0, 1})).x(1, 0);
  };
  EXPECT_CLOSE(grad(end)(tensor({1, 0})), tensor({std::cos(1.0), std::sin(1.0)}), 1e-5);
}

TEST(OnReals, ShowsASolverItsSparsity) {
  // Too large for a dense Jacobian, and too ill-conditioned for Krylov's methods.
  constexpr int n = 2000;
  const auto bratu = on_reals([](Reals x) {
    std::vector<Real> y;
    for (int i = 0; i < n; ++i)
      y.push_back((i > 0 ? x[i - 1] : 0) - 2 * x[i] + (i + 1 < n ? x[i + 1] : 0) +
                  exp(x[i]) / ((n + 1) * (n + 1)));
    return y;
  });
  EXPECT_CLOSE(max(solvers::root(bratu, zeros({n})).x), tensor(0.1405392), 1e-5);
}

TEST(OnReals, GivesNoDerivativeAcrossAJumpThatOdeintCannotSee) {
  const auto rate = on_reals([](Reals y) { return std::vector{y[0] > 0.5 ? -y[0] : -2 * y[0]}; });
  const auto end = [&](In start) {
    return solvers::odeint([&](In y, In /*t*/) { return rate(y); }, start, tensor({0, 2})).x(1, 0);
  };
  EXPECT_CLOSE(end(ones({1})), tensor(2 * std::exp(-4.0)), 1e-5);
  EXPECT_REFUSED(NumericError, grad(end)(ones({1})), "jumps");
}

TEST(OnReals, LearnsOrAsksHowManyResultsItHas) {
  const auto first = [](Reals x) { return std::vector{x[0] > 0 ? x[0] : x[1]}; };
  const auto twice = [](const Function& f) {
    const auto step = [f](In y, In u) { return std::pair{y * f(y), u}; };
    return compile([=](In x) { return scan(step, x, ones({2})).first; },
                   {.fuse = false})(tensor({2, 3}));
  };
  const Function f = on_reals(first);
  EXPECT_REFUSED(ShapeError, twice(f), "on_reals(f, number)");
  EXPECT_CLOSE(twice(f), tensor({16, 24}));
  EXPECT_CLOSE(twice(on_reals(first, 1)), tensor({16, 24}));
}

TEST(OnReals, TakesAnyRealVector) {
  const auto total =
      on_reals([](Reals x) { return std::accumulate(x.begin(), x.end(), Real(1)) / 2; });
  EXPECT_CLOSE(total(ints({1, 3})), tensor(2.5));
  EXPECT_CLOSE(total(zeros({0})), tensor(0.5));
  EXPECT_CLOSE(grad(total)(tensor(2.0)), tensor(0.5));
  EXPECT_CLOSE(total(counting({3, 2})(Slice(), 1)), tensor(5.0));
  EXPECT_EQ(grad(total)(ones({2}, DType::f32)).dtype(), DType::f32);
  EXPECT_REFUSED(ShapeError, total(eye(2)), "vector");
  EXPECT_REFUSED(DTypeError, total(ones({2}, DType::c128)), "on_reals");
  EXPECT_REFUSED(ShapeError, on_reals(bent_reals, 2)(ones({3})), "3 results");
  const auto ragged = on_reals([](Reals x) { return std::vector<Real>(static_cast<int>(x[0])); });
  EXPECT_REFUSED(ShapeError, vmap(ragged)(counting({3, 1})), "same at every point");
}

TEST(OnReals, CallsTheFunctionOnlyForPathsWithoutMachineCode) {
  int calls = 0;
  const auto compiled = compile(grad(on_reals([&](Reals x) {
                                  ++calls;
                                  const double table[] = {2, 3, 5};
                                  return table[static_cast<int>(x[0])] * x[0] * x[1].value();
                                })),
                                {.fixed_numbers = true});
  for (int i = 0; i < 20; ++i) EXPECT_CLOSE(compiled(tensor({0.01 * i, 1})), tensor({2, 0}));
  EXPECT_EQ(calls, 8);
  EXPECT_CLOSE(compiled(tensor({2.5, 1})), tensor({5, 0}));
  EXPECT_CLOSE(compiled(tensor({0.5, 7})), tensor({14, 0}));
  EXPECT_CLOSE(compiled(tensor({0.7, 1})), tensor({2, 0}));
  EXPECT_EQ(calls, 10);
}

TEST(OnReals, FollowsWhatItCaptures) {
  double k = 2;
  Tensor w = tensor(1.0);
  const auto f = on_reals([&](Reals x) { return k * w.item() * x[0]; });
  const auto compiled = compile(grad(f));
  EXPECT_CLOSE(compiled(ones({1})), tensor({2}));
  w = tensor(4.0);
  EXPECT_CLOSE(compiled(ones({1})), tensor({8}));
  k = 3;
  EXPECT_CLOSE(grad(f)(ones({1})), tensor({12}));
  EXPECT_REFUSED(TraceError, compiled(ones({1})), "captures");

  // Its variable is gone before the program runs.
  const auto inside = compile(
      [](In x) {
        const std::vector<double> slopes{2, 3};
        return on_reals([&](Reals v) { return slopes[v[0] > 0 ? 0 : 1] * v[0]; })(x);
      },
      {.fuse = false});
  for (const double x : {1, -1, 2}) EXPECT_CLOSE(inside(tensor({x})), tensor(x * (x > 0 ? 2 : 3)));
}

TEST(OnReals, DifferentiatesWhatItComputedThoughItsCapturesChange) {
  double k = 0;
  const auto scaled = on_reals([&](Reals v) { return std::array{k * v[0]}; });
  const auto batched = [&](In x) {
    Tensor total = 0;
    for (k = 1; k < 4; ++k) total += sum(vmap(scaled)(x));
    return total;
  };
  EXPECT_CLOSE(grad(batched)(counting({3, 1})), 6 * ones({3, 1}));
  const auto solved = [&](In x) {
    k = 2;
    const Tensor root = solvers::root([&](In y) { return scaled(y) - x; }, ones({1})).x;
    k = 5;
    return sum(root);
  };
  EXPECT_CLOSE(grad(solved)(tensor({3})), tensor({0.5}));
}

TEST(OnReals, RefusesARealThatLeavesItsCall) {
  Real kept = 2;
  const auto keeping = on_reals([&](Reals x) { return kept = kept * x[0]; });
  EXPECT_CLOSE(keeping(tensor({3})), tensor(6.0));
  EXPECT_EQ(kept.value(), 6);
  EXPECT_REFUSED(TraceError, keeping(tensor({3})), "outside that call");
  EXPECT_REFUSED(TraceError, kept + 1, "outside that call");
  EXPECT_REFUSED(TraceError,
                 on_reals([](Reals x) { return Real(static_cast<double>(x[0])); })(ones({1})),
                 "value()");

  const auto threaded = on_reals([](Reals x) {
    std::thread([&] { EXPECT_REFUSED(TraceError, x[0] * 2, "another thread"); }).join();
    return x[0];
  });
  EXPECT_CLOSE(threaded(ones({1})), tensor(1.0));
}

TEST(OnReals, SurvivesExceptionsAndNesting) {
  const auto throwing =
      on_reals([](Reals x) -> Real { throw std::range_error(x[0] * 2 > 0 ? "a" : "b"); });
  const auto outer = on_reals([&](Reals x) {
    const Real before = x[0] * x[0];
    EXPECT_REFUSED(std::range_error, throwing(ones({1})), "a");
    return before * x[0];
  });
  EXPECT_CLOSE(grad(outer)(tensor({2})), tensor({12}));
}

TEST(OnReals, IsSharedByThreads) {
  const Function want = grad(loss_of(bent_tensors)), compiled = compile(grad(loss_of(bent)));
  std::vector<std::jthread> threads;
  for (int t = 0; t < 4; ++t) {
    threads.emplace_back([&, t] {
      for (int i = 0; i < 60; ++i) {
        const Tensor x = noise(100 * t + i, {3}) + (i < 40 ? 1 : 0);
        EXPECT_CLOSE(compiled(x), want(x));
      }
    });
  }
}

TEST(OnReals, RecordsTenMillionOperations) {
  constexpr int kSteps = 5'000'000;
  const auto f = on_reals([](Reals x) {
    Real y = x[0];
    for (int i = 0; i < kSteps; ++i) y = y * x[1] + x[0];
    return y;
  });
  EXPECT_CLOSE(grad(f)(tensor({1, 1})), tensor({kSteps + 1, 0.5 * kSteps * (kSteps + 1)}));
}

}  // namespace
}  // namespace cotan::testing
