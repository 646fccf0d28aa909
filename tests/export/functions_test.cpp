// Exported functions give what eager ones do, at other points than that of the export.

#include "export/support.hpp"
#include "support/expect.hpp"

namespace cotan::testing {
namespace {

Tensors points(const Shape& shape, DType dtype = DType::f64) {
  return {noise(1, shape, dtype), 2 * noise(2, shape, dtype)};
}

Tensor rollout(In u) {
  const auto step = [](In y, In force) {
    const Tensor mass = 2 * eye(2) + outer(sin(y), sin(y));
    return std::pair{y + 0.05 * linalg::solve(mass, stack({y(1), force - sin(y(0))})), sum(y * y)};
  };
  return sum(scan(step, tensor({1, 0}), u).second);
}

Tensor factorisations(In a) {
  return linalg::slogdet(a).logabsdet + trace(linalg::expm(a / a.shape(0))) +
         sum(square(linalg::lu(a).u)) + linalg::svdvals(a)(0);
}

Tensor shrunk(In x) {
  return while_loop([](In y) { return sum(y * y) > 1; }, [](In y) { return 0.9 * y; }, x);
}

Comparison& add_control_problems(Comparison& both) {
  const Tensor pick = ints({3, 0, 3, 7});
  both.add_one("rollout", grad(rollout), points({40}));
  both.add_one("factorisations", grad(factorisations), points({4, 4}));
  both.add_one("loop, gather and complex numbers", grad([&](In x) {
                 return logsumexp(shrunk(x)) + sum(real(log(make_complex(x(pick), sin(x(pick))))));
               }),
               points({8}));
  both.add_one(
      "lgamma and the FFT", [](In x) { return fft::irfft(fft::rfft(lgamma(x)) * 2, 12); },
      points({12}));
  return both;
}

TEST(Export, BuildsAndRunsWithGcc) {
  Comparison both;
  add_control_problems(both).check(COTAN_GCC " -O2");
  // Only libm may be missing, and no variable may outlive a call.
  both.program.shell(COTAN_GCC
                     " -std=c99 -shared -fPIC -nostdlib F?.c -Wl,--no-undefined -lm -lgcc"
                     " -o all.so && ! nm all.so | grep ' [bBdDC] [^_]'");
}

TEST(Export, BuildsAndRunsWithClang) {
  if (!is_installed(COTAN_CLANG)) GTEST_SKIP() << "Clang is not installed";
  Comparison both;
  add_control_problems(both).check(COTAN_CLANG " -O2");
}

TEST(Export, BuildsForACortexM) {
  if (!is_installed(COTAN_ARM_GCC)) GTEST_SKIP() << "gcc-arm-none-eabi is not installed";
  Comparison both;
  add_control_problems(both).add_one(
      "in single precision", jacfwd([](In x) { return sin(x) * x(0); }), points({3}, DType::f32));
  // The linker warns of the stubs that stand for an operating system.
  both.program.build(COTAN_ARM_GCC
                     " -Os -mthumb -mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16"
                     " -Wstack-usage=4096",
                     "--specs=nosys.specs -lm");
}

TEST(Export, TakesLargeTensors) {
  const auto definite = [](In a) { return matmul(a, adjoint(a)) + 40 * eye(40); };
  Comparison both;
  both.add_one("factorisations", grad(factorisations), points({34, 34}), 1e-8);
  both.add_one("Cholesky, QR and eigh", grad([&](In a) {
                 return sum(linalg::cholesky(definite(a))) + sum(square(linalg::qr(a).r)) +
                        linalg::eigvalsh(definite(a))(-1);
               }),
               points({40, 40}), 1e-8);
  both.add_one(
      "lines",
      [](In x) {
        const Tensor beside = x(Slice(1));
        return linalg::solve_tridiagonal(beside, 5 + x, beside, sort(x, 0)) + real(fft::fft(x)) +
               convolve(x, x)(Slice(0, 606));
      },
      points({606}));
  both.check(COTAN_GCC " -O1 -fsanitize=address");
}

TEST(Export, TakesLoopsAndBranches) {
  const auto halving = [](In x) {
    return cond(
        x(0) > 0, [](In y) { return sqrt(y * y + 1); }, [](In y) { return shrunk(4 * y); }, x);
  };
  const auto slowly = [](In x) {
    const auto step = [](In y) { return y + 1e-3 * (1.5 + sin(y)); };
    return sum(while_loop([](In y) { return y(0) < 5; }, step, x));
  };
  Comparison both;
  both.add_one("cond", jacrev(halving), {tensor({1, 2}), tensor({-1, 2})});
  both.add_one("vmap", vmap(halving), points({9, 2}));
  both.add_one("a loop that outgrows its log", grad(slowly), points({2}));
  both.add_one("checkpoint and compile", hessian([](In x) {
                 return sum(checkpoint([](In y) { return tanh(y) * y(0); })(compile(shrunk)(x)));
               }),
               points({3}));
  both.check();
}

TEST(Export, TakesEveryKindOfOutput) {
  const Tensor wide = noise(3, {50, 4});
  Comparison both;
  both.add("copies",
           [&](const Tensors& x) {
             const Tensor y = sin(x[0]);
             return Tensors{
                 y,        y,           x[0],       transpose(y), wide(Slice(0, 50, 7), 1),
                 x[1] > 0, x[1] * x[1], Tensor(2.5)};
           },
           {{noise(1, {30, 2}), ints({INT64_MAX, -3}), ones({2})}});
  both.add("empty tensors",
           [](const Tensors& x) {
             return Tensors{sin(x[0]), sum(x[0], 0) + x[1],
                            concatenate({x[0], expand_dims(x[1], 0)}),
                            matmul(transpose(x[0]), x[0]),
                            scan([](In y, In u) { return std::pair{y + u, y}; }, x[1], x[0]).first};
           },
           {{zeros({0, 3}), noise(1, {3})}});
  both.add("no inputs", [](const Tensors&) { return Tensors{arange(3)}; }, {{}});
  both.check();
}

// The quick kernel must hand these to the exact one.
TEST(Export, KeepsSingularPointsAndNan) {
  const Tensors at{tensor({1, 2}), tensor({0, 2}), tensor({kInf, 0}), tensor({kNan, 1}),
                   tensor({-0.0, -1})};
  Comparison both;
  both.add_one("masks", grad([](In x) { return sum(where(x > 0, sqrt(x), 0.0)) + x(0) * x(1); }),
               at);
  both.add_one("seeds", jacfwd([](In x) { return log(x) * matmul(diag({1, 2}), x); }), at);
  both.add_one(
      "complex quotients",
      [](In x) { return make_complex(x(1), x(0)) / make_complex(x * 1e300, x(0)); }, at);
  both.add_one("complex means", [](In x) { return mean(make_complex(ones({2}), x)); }, at);
  both.add_one("the sign of zero", [](In x) { return 1 / (x + 0.0) + atan2(x * 0.0, -1.0); }, at);
  both.check();
}

TEST(Export, GivesNanForAMatrixThatIsNotFinite) {
  const auto f = [](const Tensors& x) {
    using namespace linalg;
    In a = x[0];
    return Tensors{lu(a).p,     lu(a).u, inv(a),
                   cholesky(a), qr(a).r, eigh(a).vectors,
                   svdvals(a),  expm(a), grad([](In b) { return det(b); })(a)};
  };
  Comparison both;
  both.add("factorisations", f, {{diag({1, 2})}, {diag({kInf, 2})}, {diag({1, kNan})}});
  both.check(COTAN_GCC " -O0");
}

TEST(Export, GivesAStatusWhereEagerCodeThrows) {
  const Tensors matrices{eye(2), ones({2, 2}), zeros({2, 2})};
  Comparison both;
  both.add_one("inv", [](In a) { return linalg::inv(a); },
               {eye(2), ones({2, 2}), full({2, 2}, kNan)});
  both.add_one("cholesky", [](In a) { return linalg::cholesky(a); }, matrices);
  both.add_one(
      "solve_triangular", [](In a) { return linalg::solve_triangular(a, ones({2})); }, matrices);
  both.add_one("slogdet", [](In a) { return linalg::slogdet(a).logabsdet; }, matrices);
  both.add_one("take", [](In i) { return arange(4)(i); },
               {ints({1}), ints({-4}), ints({4}), ints({-5}), ints({INT64_MIN})});
  both.check();
}

TEST(Export, NeverGivesTheOtherBranchsAnswer) {
  const auto f = [](const Tensors& x) {
    return Tensors{
        grad([](In y) { return y(0) > 0 ? sum(linalg::inv(diag_embed(y))) : sum(y); })(x[0])};
  };
  CProgram program;
  program.add(f, {ones({2})},
              {{tensor({2, 4})}, {tensor({-1, 0})}, {tensor({kNan, 1})}, {tensor({1, 0})}});
  const auto got = program.run(kSanitizingGcc);
  ASSERT_EQ(got.size(), 4);
  EXPECT_CLOSE(got[0].results[0], tensor({-0.25, -0.0625}));
  EXPECT_EQ((std::array{got[0].status, got[1].status, got[2].status, got[3].status}),
            (std::array{0, 2, 2, 1}));
}

TEST(Export, KeepsTheAccuracyOfSpecialFunctions) {
  Comparison both;
  const auto add = [&](const char* label, const Function& f, std::initializer_list<double> at) {
    Tensors scalars;
    for (const double x : at) scalars.push_back(full({}, x));
    both.add_one(label, f, scalars, 1e-12);
  };
  add("lgamma", [](In x) { return lgamma(x); },
      {1e-300, 1.0000001, 2, 2.7, 1e200, -3.5, -2, kInf, kNan});
  add("digamma", [](In x) { return digamma(x); }, {1e-9, 3, 1e9, -7.25, 0, -1});
  add("polygamma", [](In x) { return polygamma(3, x); }, {1e-9, 3, 1e9, -7.25, -1});
  add("tails", grad([](In x) {
        return log_ndtr(x) + log_gammaincc(x * x, 50.0) + betainc(x * x, 3.0, 0.9);
      }),
      {0.5, -40, 7});
  add("bessel", grad(grad([](In x) { return bessel_j(x / 3, x) + bessel_ke(2.5, x); })),
      {0.1, 9, 45, 400});
  both.check();
}

// The code of a C++ loop is as long as the loop, and is cut into functions that repeat.
TEST(Export, CutsLongCodeIntoFunctions) {
  const auto f = [](In x) {
    Tensor y = x;
    for (int k = 0; k < 500; ++k) y = y + 0.01 * sin(flip(y, 0) * (1 + k / 512.0));
    return sum(y);
  };
  Comparison both;
  both.add_one("a long gradient", grad(f), points({3}));
  both.check(COTAN_GCC " -O0 -fsanitize=address,undefined -Wstack-usage=32768");
  EXPECT_LT(export_c("f", grad(f), ones({3})).source.size(), 400'000);
}

TEST(Export, SolvesDifferentialEquations) {
  const auto decay = [](const solvers::OdeOptions& options) {
    return [=](In p) {
      const auto slope = [&](In y, In) { return stack({-p(0) * y(0) + y(1), -p(1) * sin(y(1))}); };
      return sum(solvers::odeint(slope, tensor({1, 1}), tensor({0, 1, 2}), options).x);
    };
  };
  const auto fall = [](In p) {
    const auto slope = [&](In y, In) { return stack({y(1), -p(0) - p(1) * y(1)}); };
    return solvers::odeint_until(
               slope, [](In y, In) { return y(0); }, tensor({1, 0}), 0.0, 10.0)
        .time;
  };
  Comparison both;
  both.add_one("stiff or not", decay({}), {tensor({1, 2}), tensor({1e6, 2}), tensor({kNan, 1})},
               1e-7);
  both.add_one("a gradient", grad(decay({})), {tensor({1, 2}), tensor({1e6, 2})}, 1e-5);
  both.add_one("an event", grad(fall), {tensor({9.8, 0.1}), tensor({1.6, 1})}, 1e-6);
  both.check(COTAN_GCC " -O0 -fsanitize=address");
}

}  // namespace
}  // namespace cotan::testing
