#include <cmath>
#include <sstream>
#include <thread>

#include "compile/support.hpp"

namespace cotan {
namespace {

using Fusion = CompileTest;

Tensor rosenbrock(const Tensors& x) {
  const Tensor head = x[0](Slice(0, -1)), tail = x[0](Slice(1));
  return sum(100 * square(tail - square(head)) + square(1 - head));
}

TEST_F(Fusion, SlicesAndTheirCotangentsNeedNoMemory) {
  const Tensors x{noise(1, {100'003})};
  EXPECT_EQ(check_fused(with_gradient(rosenbrock), x), 2);
  EXPECT_EQ(compile(with_gradient(rosenbrock)).profile(x).steps.size(), 2U);
}

TEST_F(Fusion, TheRowsOfASmallGridStayLoops) {
  const auto f = [](const Tensors& x) {
    const auto side = static_cast<int64_t>(std::sqrt(x[0].size() / 2));
    const Tensor fields = reshape(x[0], {2, side, side}), u = fields(0), v = fields(1);
    const auto around = [](In w) { return roll(w, 1, 0) + roll(w, -1, 1) + roll(w, 1, 1); };
    return sum(square(x[0] + reshape(stack({around(u) * v, around(v) - u}), {-1})));
  };
  const auto code_for = [&](int64_t side) {
    const Tensors x{noise(1, {2 * side * side})};
    check_fused(with_gradient(f), x);
    return compile(f).source(x).size();
  };
  EXPECT_LT(code_for(30), code_for(70) * 3 / 2);
}

TEST_F(Fusion, PairsAndTheirGradientShareOneKernel) {
  const auto f = with_gradient([](const Tensors& x) {
    const Tensor r2 = sum(square(x[0](Slice(), newaxis) - x[0](newaxis)), -1) + 0.5;
    return sum(1 / (r2 * r2));
  });
  const Tensors x{noise(1, {301, 3})};
  check_fused(f, x);
  int dividing = 0;
  for (const auto& step : compile(f).profile(x).steps)
    dividing += step.ops.find("divide") != std::string::npos;
  EXPECT_EQ(dividing, 1);
}

TEST_F(Fusion, ReducesAlongAnyAxes) {
  const Function f = [](const Tensors& x) {
    const Tensor y = x[0] * 0.01 + 1 + x[0](Slice(), Slice(), Slice(0, 1)) / 1000;
    Tensors all;
    for (const Axes& axes : {Axes{0}, Axes{1}, Axes{2}, Axes{0, 2}, Axes{0, 1, 2}})
      all.insert(all.end(),
                 {sum(y, axes), min(y, axes), any(y > 1.03, axes), cotan::all(y > 0.97, axes)});
    all.push_back(prod(y, 1));
    return all;
  };
  for (const Shape& shape :
       {Shape{300, 41, 3}, Shape{2, 19, 2100}, Shape{700, 2, 14}, Shape{3, 1500, 13}})
    EXPECT_GT(check_fused(f, {noise(1, shape)}), 0);
}

TEST_F(Fusion, LongSumsStayAccurate) {
  const Tensor x = full({4'000'000}, 0.1, DType::f32);
  EXPECT_NEAR(compile([](In y) { return sum(y * y); })(x).item(), 40'000, 0.1);
}

TEST_F(Fusion, ResultsDoNotDependOnTheThreadCount) {
  const auto f = compile([](In x) { return Tensors{sum(sin(x) * x, 0), sum(x * x)}; });
  const Tensor x = noise(1, {999, 333});
  const int threads = thread_count();
  set_thread_count(1);
  const Tensors alone = f(x);
  set_thread_count(3);
  EXPECT_TRUE(agree(f(x), alone, 0));
  set_thread_count(threads);
}

TEST_F(Fusion, IntegersMasksAndConversionsAreExact) {
  const Function f = [](const Tensors& x) {
    const Tensor i = (x[0] * 3e9).astype(DType::i32), j = (x[0] * 100).astype(DType::i64);
    const Tensor odd = (j & 1) != 0, high = x[1] > 0;
    return Tensors{i * i - abs(i),
                   mod(j, 7) ^ ~j,
                   odd ^ high,
                   odd <= high,
                   where(odd, x[1], -x[1]),
                   maximum(i, -i).astype(DType::f32),
                   j.astype(DType::f64) + x[1],
                   sum(high) + max(j),
                   (x[1] * x[1] > 1).astype(DType::i32) + i};
  };
  for (const std::int64_t n : {7, 1001}) {
    const Tensor x = where(arange(n) == 2, NAN, noise(1, {n}));
    EXPECT_GT(check_fused(f, {x, x.astype(DType::f32)}, 0), 0);
  }
}

TEST_F(Fusion, AlgebraKeepsNaNAndTheSignOfZero) {
  const Function f = [](const Tensors& x) {
    // NOLINTNEXTLINE(misc-redundant-expression): x - x must not be folded to zero
    return Tensors{x[0] * 0.0 + 1, 1 / (x[0] + 0.0), 1 / (x[0] * 1.0), (x[0] - x[0]) + 1,
                   grad([](In y) { return sum(where(y > 0, sqrt(y), 0.0)); })(x[0])};
  };
  const Tensor odd = tensor({-0.0, 0.0, INFINITY, -INFINITY, NAN, -1});
  check_fused(f, {odd}, 0);
  check_fused(f, {contiguous(broadcast_to(odd, {50, 6}))}, 0);
}

TEST_F(Fusion, OnlyMultiprecisionAndEmptyTensorsRunInTheLibrary) {
  const Function f = [](const Tensors& x) { return Tensors{abs(x[0] * x[0] + 1) * 2.0 + 1}; };
  EXPECT_EQ(check_fused(f, {noise(1, {100}).astype(DType::mp)}), 0);
  EXPECT_EQ(check_fused(f, {noise(1, {100}).astype(DType::c128)}), 1);
  EXPECT_EQ(check_fused(f, {zeros({0, 3})}), 0);
}

TEST_F(Fusion, ANewSizeNeedsNoNewCode) {
  const auto f = compile(grad([](In x) { return mean(square(sin(x) - 0.3)); }));
  EXPECT_EQ(f.source(zeros({1000, 20})), f.source(zeros({777, 20})));
  EXPECT_NE(f.source(zeros({1000, 20})).find("k0("), std::string::npos);
}

TEST_F(Fusion, AnOutputThatIsAViewStaysOne) {
  const auto f = compile([](In x) { return Tensors{x(1), x * x + 1}; });
  for (const std::int64_t n : {4, 400}) {
    const Tensor x = noise(1, {3, n});
    EXPECT_EQ(f(x)[0].span<double>().data(), x.span<double>().data() + n);
  }
}

TEST_F(Fusion, ReusesOnlyAnArgumentThatNobodyElseHolds) {
  const auto step = [](In x) { return sin(x) * x + 1; };
  const auto f = compile(step);
  Tensor x = noise(1, {1001}) + 0.0;
  const Tensor wanted = step(x), copy = x + 0.0;
  EXPECT_TRUE(agree({f(x), f(Tensor(x)), x}, {wanted, wanted, copy}));
  const double* memory = x.span<double>().data();
  const Tensor y = f(std::move(x));
  EXPECT_EQ(y.span<double>().data(), memory);
  EXPECT_TRUE(agree({y}, {wanted}));

  const auto mirrored = [](In z) { return flip(z, 0) * z + 1; };
  EXPECT_TRUE(agree({compile(mirrored)(copy + 0.0)}, {mirrored(copy)}));
}

TEST_F(Fusion, ALongChainOfSmallOpsIsOneKernel) {
  const auto f = with_gradient([](const Tensors& x) {
    Tensor y = x[0];
    for (int i = 0; i < 60; ++i) y = 0.4 * (roll(y, 1, 0) + sin(y)) + 0.1 * x[0];
    return sum(y);
  });
  EXPECT_EQ(check_fused(f, {noise(1, {5})}), 1);
  EXPECT_EQ(check_fused(f, {noise(1, {203})}), 1);
}

TEST_F(Fusion, SmallMatricesAreInline) {
  const auto f = with_gradient([](const Tensors& x) {
    const Tensor factor =
        linalg::cholesky(matmul(x[0], matrix_transpose(x[0])) + eye(x[0].shape(-1)));
    return sum(square(linalg::solve_triangular(factor, x[1]))) + sum(log(diagonal(factor))) +
           sum(linalg::solve_triangular(x[0], x[1], {.lower = false, .unit_diagonal = true}));
  });
  EXPECT_EQ(check_fused(f, {noise(1, {5, 5}), noise(2, {5, 3})}), 1);
  EXPECT_EQ(check_fused(f, {noise(1, {2, 3, 3}), noise(2, {2, 3, 1})}), 1);
  check_fused(f, {where(eye(3) > 0, NAN, noise(1, {3, 3})), noise(2, {3, 2})});
}

template <class F>
std::string message_of(const F& f, In x) {
  try {
    static_cast<void>(f(x));
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

TEST_F(Fusion, ChecksRaiseTheSameErrors) {
  const std::function<Tensor(In)> cases[] = {
      [](In a) { return sum(linalg::cholesky(a + eye(2))); },
      [](In a) { return sum(linalg::solve_triangular(a + eye(2), a * 2.0)); },
      [](In a) { return pow(a.astype(DType::i64), a.astype(DType::i64) * 3) + 1; },
      [](In a) { return take(a * 2.0 + 1, a.astype(DType::i64) * 9, 0); },
  };
  const Tensor bad = -eye(2);
  for (const auto& f : cases) {
    const auto compiled = compile(f);
    EXPECT_EQ(message_of(compiled, zeros({2, 2})), "no error");
    EXPECT_NE(message_of(f, bad), "no error");
    EXPECT_EQ(message_of(compiled, bad), message_of(f, bad));
  }
}

TEST_F(Fusion, NothingRunsAheadOfItsGuard) {
  const auto f = [](In a) {
    const Tensor shifted = a * 2.0 + eye(2);
    return shifted(0, 0) > 0 ? sum(linalg::cholesky(a + eye(2))) : sum(shifted);
  };
  const auto compiled = compile(f);
  for (const double scale : {1.0, -5.0, 2.0, -7.0})
    EXPECT_TRUE(agree({compiled(scale * eye(2))}, {f(scale * eye(2))}));
  EXPECT_EQ(compiled.trace_count(), 2);
}

TEST_F(Fusion, ManyThreadsShareOneFunction) {
  const Function f = with_gradient(rosenbrock);
  const auto compiled = compile(f);
  std::vector<std::jthread> threads;
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    threads.emplace_back([&, seed] {
      const Tensors x{noise(seed, {seed % 2 == 0 ? 9 : 70'001})}, wanted = f(x);
      for (int i = 0; i < 10; ++i) EXPECT_TRUE(agree(compiled(x), wanted));
    });
  }
}

TEST_F(Fusion, TheProfileSaysWhyAStepIsNotFused) {
  const auto reasons = [](const Function& f, In x) {
    std::ostringstream table;
    table << compile(f).profile(Tensors{x});
    return table.str();
  };
  const Function product = [](const Tensors& x) { return Tensors{sin(matmul(x[0], x[0]))}; };
  const std::string large = reasons(product, ones({50, 50}));
  EXPECT_NE(large.find("matmul  (it is a large product)"), std::string::npos) << large;
  EXPECT_NE(large.find("sin  (it is alone between other steps)"), std::string::npos) << large;
  EXPECT_EQ(reasons(product, ones({5, 5})).find('('), std::string::npos);
  EXPECT_NE(reasons(product, ones({5, 5}, DType::mp)).find("multiprecision"), std::string::npos);
  const Function loop = [&](const Tensors& x) { return iterate(product, x, 3); };
  EXPECT_NE(reasons(loop, ones({50, 50})).find("its body has a library call"), std::string::npos);
}

TEST_F(Fusion, ANormalisedRowIsReadInOneKernel) {
  const auto f = with_gradient([](const Tensors& x) {
    const Tensor centred = x[0] - mean(x[0], 1, {.keepdims = true});
    return sum(x[1] * softmax(centred / sqrt(mean(square(centred), 1, {.keepdims = true})), 1));
  });
  for (const Shape& shape : {Shape{9001, 3}, Shape{2003, 17}, Shape{67, 1001}})
    EXPECT_LE(check_fused(f, {noise(1, shape), noise(2, shape)}, 1e-11), 2) << shape;
}

TEST_F(Fusion, GathersAndScattersJoinTheirNeighbours) {
  for (const std::int64_t count : {5, 37, 20'003}) {
    const Tensor i = random::integers(random::key(1), {count}, 0, 50), j = mod(7 * i + 1, 50);
    const auto f = with_gradient(
        [&](const Tensors& x) { return sum(1 / (sum(square(x[0](i) - x[0](j)), 1) + 1)); });
    const Tensors x{noise(1, {50, 3})};
    EXPECT_LE(check_fused(f, x, 1e-12), 2);
    for (const auto& step : compile(f).profile(x).steps) {
      const bool indexes = step.ops.find("gather") != std::string::npos ||
                           step.ops.find("scatter") != std::string::npos;
      EXPECT_FALSE(indexes && step.kernel.empty()) << step.ops;
    }
  }
}

TEST_F(Fusion, PadsAgreeOnBothSidesOfEveryEdge) {
  const Function f = [](const Tensors& x) {
    const std::int64_t n = x[0].shape(-1);
    const Tensor y = roll(x[0], 2, -1) * flip(roll(x[0], -1, -1), -1);
    const auto parts = [&](In z) {
      return sum(z(ellipsis, Slice(1, n, 2))) * sum(square(z(ellipsis, Slice(n - 2, 0, -1))));
    };
    return Tensors{y.at(ellipsis, n - 3).set(7.0) + grad(parts)(x[0])};
  };
  for (const Shape& shape : {Shape{5}, Shape{35}, Shape{70'001}, Shape{301, 9}, Shape{301, 67}})
    EXPECT_GT(check_fused(f, {noise(1, shape)}, 1e-12), 0) << shape;
}

TEST_F(Fusion, TheGradientOfAMinimumSharesTiesAndKeepsNaN) {
  const auto f = with_gradient([](const Tensors& x) {
    return sum(vmap([&](In point) { return min(sum(square(x[0] - point), 1)); })(x[1]));
  });
  const Tensor centres = noise(1, {21, 9}), points = noise(2, {403, 9});
  check_fused(f, {centres, points}, 1e-12);
  check_fused(f, {centres.at(3).set(centres(7)), points}, 1e-12);
  check_fused(f, {centres.at(3, 2).set(INFINITY), points.at(5, 1).set(NAN)}, 1e-12);
}

TEST_F(Fusion, ComplexArithmeticAgreesAtExtremeValues) {
  const Function f = [](const Tensors& x) {
    const Tensor z = make_complex(x[0](Slice(), newaxis), x[0]), w = transpose(z) * 0.5;
    Tensors parts;
    for (const Tensor& y : {z * w - conj(z), z / w, sign(z) + abs(w), exp(z), pow(z, 3), log(w)}) {
      // Each entry counts, whatever its size.
      for (const Tensor& part : {real(y), imag(y)})
        parts.push_back(where(isfinite(part), asinh(part), part));
    }
    return parts;
  };
  const Tensor values =
      tensor({0.0, -0.0, 1.5, -0.3, 1e-30, 1e30, 1e-200, -1e200, 705, INFINITY, NAN});
  EXPECT_GT(check_fused(f, {values}, 1e-13), 0);
  EXPECT_GT(check_fused(f, {values.astype(DType::f32)}, 1e-5), 0);
}

TEST_F(Fusion, TheProfileNamesUsersOpsButTheSourceDoesNot) {
  const auto op =
      define_op("*/ #error \"mine\"", {.primal = [](const Tensors& x) { return x; },
                                       .result_like = [](const Tensors& x) { return x; }});
  const auto f = compile([&](In x) { return op({x * x + 1})[0]; });
  const Tensor x = ones({100});
  std::ostringstream table;
  table << f.profile(x);
  EXPECT_NE(table.str().find("k0       multiply, add"), std::string::npos) << table.str();
  EXPECT_NE(table.str().find("library  */ #error"), std::string::npos) << table.str();
  EXPECT_EQ(f.source(x).find("mine"), std::string::npos);

  const auto unfused = compile([](In y) { return y * y + 1; }, {.fuse = false});
  EXPECT_EQ(unfused.source(x), "");
  EXPECT_THROW(unfused.profile(x), UnsupportedError);
}

}  // namespace
}  // namespace cotan
