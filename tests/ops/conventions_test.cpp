// Derivatives at awkward points: each case stands for a convention of docs/derivatives.md.

#include "support/expect.hpp"

namespace cotan::testing {
namespace {

using namespace linalg;

TEST(Kinks, ABranchNotTakenLeaksNothing) {
  const std::vector<Function> undefined_below_zero{[](In x) { return x * log(x); },
                                                   [](In x) { return sqrt(x); },
                                                   [](In x) { return rsqrt(x); },
                                                   [](In x) { return pow(x, x); },
                                                   [](In x) { return 1 / (x + abs(x)); },
                                                   [](In x) { return acosh(x + 1); },
                                                   [](In x) { return tanh(log(x)); },
                                                   [](In x) { return abs(log(x)); },
                                                   [](In x) { return hypot(log(x), 1); },
                                                   [](In x) { return atan2(sqrt(x), x); },
                                                   [](In x) { return maximum(sqrt(x), 1); },
                                                   [](In x) { return logaddexp(log(x), 1); }};
  for (const Function& g : undefined_below_zero) {
    const Function f = [&](In x) { return sum(where(x > 0, g(x), 0)); };
    const Tensor slope = grad(g)(2.0), curvature = grad(grad(g))(2.0);
    EXPECT_GRADIENT(f, tensor({-2, 0, 2}), stack({0, 0, slope}));
    EXPECT_HESSIAN(f, tensor({-2, 0, 2}), diag_embed(stack({0, 0, curvature})));
  }
}

TEST(Kinks, AnUnusedRowLeaksNothingThroughAReduction) {
  const std::vector<Function> by_row{
      [](In x) { return prod(x, 1); },    [](In x) { return logsumexp(x, 1); },
      [](In x) { return max(x, 1); },     [](In x) { return norm(x, {.axes = 1}); },
      [](In x) { return cumprod(x, 1); }, [](In x) { return softmax(x, 1)(Slice(), 0); }};
  for (const Function& g : by_row) {
    const Function f = [&](In x) { return sum(g(x)(0)); };
    EXPECT_GRADIENT(f, tensor({{1, 2}, {kNan, kInf}}), grad(f)(tensor({{1, 2}, {3, 4}})));
  }
}

TEST(Kinks, HaveTheirConventions) {
  EXPECT_GRADIENT([](In x) { return max(x); }, tensor({2, 2, -1, 2}), tensor({1, 1, 0, 1}) / 3);
  EXPECT_GRADIENT([](In x) { return minimum(x(0), x(1)); }, tensor({1, 1}), tensor({0.5, 0.5}));
  EXPECT_GRADIENT([](In x) { return sum(clip(x, 0, 1)); }, tensor({-1, 0, 1, 2}),
                  tensor({0, 1, 1, 0}));
  EXPECT_GRADIENT([](In x) { return sum(abs(x) + real(sign(x)) + angle(x)); }, tensor({0.0 * kI}),
                  tensor({0.0 * kI}));
  for (const double p : {0.5, 1.0, 2.0, 3.0, kInf})
    EXPECT_GRADIENT([=](In x) { return norm(x, {.p = p}); }, zeros({2}), zeros({2})) << p;
  EXPECT_GRADIENT([](In x) { return hypot(x(0), x(1)) + atan2(x(0), x(1)); }, zeros({2}),
                  zeros({2}));
  EXPECT_GRADIENT([](In a) { return matrix_norm(a, MatrixNorm::nuclear); }, zeros({2, 2}),
                  zeros({2, 2}));
  EXPECT_GRADIENT([](In x) { return logsumexp(x); }, tensor({-kInf, -kInf}), zeros({2}));
  EXPECT_GRADIENT([](In x) { return logaddexp(x(0), x(1)); }, tensor({-kInf, -kInf}), zeros({2}));
  EXPECT_GRADIENT([](In x) { return logaddexp(x(0), x(1)) + logsumexp(x); }, tensor({-kInf, 3}),
                  tensor({0, 2}));
  EXPECT_CLOSE(grad([](In x) { return max(x); })(tensor({1, kNan})), tensor({kNan, kNan}));
}

TEST(Zeros, ProductsAndPowersAreExact) {
  EXPECT_HESSIAN([](In x) { return prod(x); }, tensor({0, 5, 0}),
                 tensor({{0, 0, 5}, {0, 0, 0}, {5, 0, 0}}));
  EXPECT_HESSIAN([](In x) { return sum(cumprod(x, 0)); }, tensor({0, 5, 0}),
                 tensor({{0, 1, 5}, {1, 0, 0}, {5, 0, 0}}));
  EXPECT_HESSIAN([](In x) { return pow(x(0), x(1)); }, tensor({0, 2}), diag({2, 0}));
  for (const DType dtype : {DType::f64, DType::c128, DType::mp}) {
    Function f = [](In x) {
      return real(sum(tensor({7, 5, 3, 2}) * pow(x, tensor({0, 1, 2, 3}))));
    };
    for (const double want : {7, 5, 6, 12, 0}) {
      EXPECT_CLOSE(f(zeros({}, dtype)), tensor(want)) << dtype;
      f = [f](In x) { return real(grad(f)(x)); };
    }
  }
}

TEST(Zeros, DeterminantIsExactAtSingularMatricesInEveryOrder) {
  const Function by_formula = [](In a) {
    return sum(a(0) *
               (roll(a(1), -1, 0) * roll(a(2), 1, 0) - roll(a(1), 1, 0) * roll(a(2), -1, 0)));
  };
  const Tensor rank_one = outer(tensor({1, 2, 4}), tensor({2, -1, 3}));
  for (const Tensor& a : {counting({3, 3}), rank_one, zeros({3, 3}), rank_one + 1e-9 * eye(3)}) {
    EXPECT_CLOSE(grad(det)(a) + 1, grad(by_formula)(a) + 1);
    EXPECT_HESSIAN(det, a, hessian(by_formula)(a));
    EXPECT_CLOSE(jacrev(hessian(det))(a), jacrev(hessian(by_formula))(a));
  }
}

TEST(Zeros, NoRuleDividesByAPivotThatItDoesNotNeed) {
  // u(1, 1) = d - b c / a
  EXPECT_GRADIENT([](In a) { return lu(a).u(1, 1); }, tensor({{2, 4}, {1, 2}}),
                  tensor({{1, -0.5}, {-2, 1}}));
  const Tensor rank_one = outer(tensor({2, 1, 1}), tensor({1, 1, 1}));
  EXPECT_GRADIENT([](In a) { return lu(a).l(1, 0); }, rank_one,
                  tensor({{-0.25, 0, 0}, {0.5, 0, 0}, {0, 0, 0}}));
  EXPECT_REFUSED(NumericError, grad([](In a) { return lu(a).l(2, 1); })(rank_one), "lu", "pivot");
  EXPECT_GRADIENT([](In a) { return qr(a).r(0, 0); }, tensor({{3, 6}, {4, 8}}),
                  tensor({{0.6, 0}, {0.8, 0}}));
  EXPECT_REFUSED(NumericError,
                 grad([](In a) { return qr(a).q(0, 1); })(tensor({{3, 6}, {4, 8}, {0, 0}})), "qr",
                 "dependent");
  EXPECT_GRADIENT([](In a) { return svd(a).u(2, 0); }, tensor({{2, 0}, {0, 0}, {0, 0}}),
                  tensor({{0, 0}, {0, 0}, {0.5, 0}}));
  EXPECT_GRADIENT([](In a) { return slogdet(a).logabsdet(0); }, stack({eye(2), zeros({2, 2})}),
                  stack({eye(2), zeros({2, 2})}));
}

TEST(Scales, NothingOverflowsInside) {
  for (const double c : {1e-200, 1e200}) {
    EXPECT_CLOSE(norm(c * tensor({3, 4})), tensor(5 * c));
    EXPECT_GRADIENT([](In x) { return norm(x); }, c * tensor({3, 4}), tensor({0.6, 0.8}));
    EXPECT_GRADIENT([](In x) { return norm(x, {.p = 3}); }, c * tensor({1, 1}),
                    full({2}, std::pow(2, -2.0 / 3)));
    EXPECT_GRADIENT([](In x) { return atan2(x(0), x(1)); }, c * tensor({3, 4}),
                    tensor({0.16, -0.12}) / c);
    EXPECT_GRADIENT([](In x) { return x(0) / x(1); }, c * tensor({3, 4}),
                    tensor({0.25, -0.1875}) / c);
    EXPECT_GRADIENT([](In z) { return abs(z); }, tensor(c * (3.0 + 4.0 * kI)),
                    tensor(0.6 + 0.8 * kI));
    EXPECT_CLOSE(tensor(c * (3.0 + 4.0 * kI)) / tensor(c * (1.0 + 2.0 * kI)),
                 tensor(2.2 - 0.4 * kI));
    EXPECT_CLOSE(det(diag({c, c, 1 / c, 1 / c})), tensor(1));
  }
  EXPECT_CLOSE(norm(tensor({3e30, 4e30}).astype(DType::f32)), tensor(5e30), 1e-6);
  EXPECT_CLOSE(grad([](In p) { return p * log(p); })(1e-310), tensor(std::log(1e-310) + 1));
  EXPECT_GRADIENT([](In x) { return exp(x) * log(exp(x)); }, tensor(-720),
                  tensor(-719 * std::exp(-720)), 1e-9);
  EXPECT_GRADIENT([](In x) { return asinh(x); }, tensor(1e200), tensor(1e-200));
  EXPECT_GRADIENT([](In x) { return tanh(x); }, tensor(30), tensor(4 * std::exp(-60)));
  EXPECT_GRADIENT([](In x) { return sigmoid(x) + expm1(-x); }, tensor(50), tensor(0), 1e-35);
  EXPECT_HESSIAN([](In x) { return tanh(x) + sigmoid(x) + softplus(x); }, tensor(900), tensor(0));
  EXPECT_GRADIENT([](In x) { return logsumexp(x); }, tensor({1e18, 1e18}), tensor({0.5, 0.5}));
}

TEST(Scales, MatrixDerivativesScaleWithTheirMatrix) {
  const Tensor a = noise(1, {4, 3}), weights = noise(2, {12});
  const auto gram = [](In x) { return matmul(adjoint(polar(x)), x); };
  // Each function with its degree of homogeneity.
  const std::pair<Function, double> functions[] = {
      {[](In x) { return svd(x).u; }, 0},
      {[](In x) { return svd(x, {.broadening = 1e-3}).vh; }, 0},
      {[](In x) { return qr(x).q; }, 0},
      {[](In x) { return lu(x).l; }, 0},
      {[](In x) { return low_rank(x, 2); }, 1},
      {[&](In x) { return eigh(gram(x)).vectors; }, 0},
      {[&](In x) { return sqrtmh(gram(x)); }, 0.5},
      {[&](In x) { return cholesky(gram(x)); }, 0.5},
      {[&](In x) { return funmh(gram(x), [](In w) { return sqrt(w); }); }, 0.5},
      {[](In x) { return abs(eig(x(Slice(1))).vectors); }, 0},
      {[](In x) { return pinv(x); }, -1}};
  for (const auto& entry : functions) {
    const Function f = [&](In x) {
      return sum(ravel(entry.first(x)) * weights(Slice(0, entry.first(a).size())));
    };
    for (const double c : {1e-140, 1e140})
      EXPECT_GRADIENT(f, c * a, grad(f)(a) * std::pow(c, entry.second - 1), 1e-10)
          << &entry - functions << " at " << c;
  }
}

// The same matrix in a generic basis, where a tie holds only to rounding.
Tensor rotated(In a) {
  const Tensor q = qr(noise(9, a.shape())).q;
  return matmul(q, matmul(a, transpose(q)));
}

TEST(Ties, UnusedVectorsDoNoHarm) {
  const Tensor a = rotated(diag({1, 1, 4}));
  EXPECT_GRADIENT([](In x) { return sum(square(eigvalsh(x))); }, a, 2 * a);
  EXPECT_GRADIENT([](In x) { return sum(square(svdvals(x))); }, a, 2 * a);
  EXPECT_GRADIENT([](In x) { return real(sum(square(eigvals(x)))); }, a, 2 * a);
  const Function leading = [](In x) { return square(eigh(x).vectors(0, 2)); };
  EXPECT_GRADIENT(leading, a, grad(leading)(rotated(diag({1, 1 + 1e-9, 4}))), 1e-8);
  const Function truncated = [](In x) {
    const TruncatedSvd f = svd_truncated(x, {.rank = 1});
    return matmul(f.u * f.s, f.vh)(0, 1) + f.discarded_weight;
  };
  EXPECT_GRADIENT(truncated, a, grad([](In x) {
                    return low_rank(x, 1)(0, 1) + square(norm(x - low_rank(x, 1)));
                  })(a));
}

TEST(Ties, VectorsInUseAreRefusedOrNan) {
  const Tensor a = rotated(diag({1, 1, 4}));
  EXPECT_REFUSED(NumericError, grad([](In x) { return eigh(x).vectors(0, 0); })(a), "eigh", "funmh",
                 "broadening");
  EXPECT_REFUSED(NumericError,
                 compile(grad([](In x) { return svd(x).vh(2, 0); }), {.fuse = false})(1e-30 * a),
                 "svd", "polar", "low_rank");
  EXPECT_REFUSED(NumericError,
                 grad([](In x) { return real(sum(eigvals(x))); })(tensor({{1, 1}, {0, 1}})), "eig",
                 "defective");
  EXPECT_REFUSED(NumericError, grad([](In x) { return sum(low_rank(x, 2)); })(a), "low_rank",
                 "tied");
  const Tensor moved = jvp([](In x) { return eigh(x).vectors; }, a, noise(1, {3, 3})).tangent;
  EXPECT_CLOSE(isnan(moved), broadcast_to(tensor({1, 1, 0}), {3, 3}));
  // Matrix by matrix: a tie in a matrix whose vectors go unused does not stop the others.
  EXPECT_TRUE(all(
      isfinite(grad([](In x) { return eigh(x).vectors(1, 0, 0); })(stack({a, diag({1, 2, 3})})))));
}

TEST(Ties, SecondDerivativesThatWouldBeWrongAreRefused) {
  const Tensor a = diag({1, 1, 4}), v = noise(1, {3, 3});
  for (const double broadening : {0.0, 1e-9}) {
    const Function f = [=](In x) {
      return sum(square(eigh(x, {.broadening = broadening}).values - 1));
    };
    EXPECT_TRUE(any(isnan(hvp(f, a, v))));
    EXPECT_REFUSED(NumericError, grad([&](In x) { return sum(grad(f)(x) * v); })(a),
                   "only first derivatives");
  }
}

TEST(Ties, MatrixFunctionsAreExact) {
  const Tensor tied = rotated(diag({4, 4, 1})).astype(DType::mp), weights = noise(1, {3, 3});
  for (const Function& f :
       {Function(sqrtmh), Function(polar), Function([](In x) { return low_rank(x, 2); })}) {
    for (const Tensor& a : {tied, diag({4, 4, 1})}) {
      const GradcheckReport report = gradcheck([&](In x) { return jvp(f, x, weights).tangent; }, a);
      EXPECT_TRUE(report) << report.message;
    }
  }
  for (const double gap : {0.0, 1e-15, 1e-12, 1e-8, 1e-5}) {
    for (const Tensor& a : {rotated(diag({1, 1 + gap, 4})), rotated(diag({gap, 2 * gap, 0}))}) {
      EXPECT_GRADIENT([](In x) { return funmh(x, [](In w) { return exp(w); })(0, 1); }, a,
                      grad([](In x) { return expm((x + transpose(x)) / 2)(0, 1); })(a), 1e-10)
          << gap;
    }
  }
}

TEST(Ties, BroadeningGivesTheDerivativeOfASubspace) {
  const auto corner_of_projector = [](In v) { return matmul(v, adjoint(v))(0, 2); };
  EXPECT_GRADIENT(
      [&](In a) {
        return corner_of_projector(eigh(a, {.broadening = 1e-12}).vectors(Slice(), Slice(0, 2)));
      },
      diag({1, 1, 4}), tensor({{0, 0, -1}, {0, 0, 0}, {-1, 0, 0}}) / 6);
  // A gap of 2 on a scale of 3 is broadened to 2 / (4 + 0.09).
  EXPECT_CLOSE(jvp([](In a) { return eigh(a, {.broadening = 0.1}).vectors(0, 1); }, diag({1, 3}),
                   ones({2, 2}))
                   .tangent,
               tensor(2 / 4.09));
}

TEST(Complex, GradientsPointUphillAndRealInputsGetRealOnes) {
  EXPECT_GRADIENT([](In z) { return square(abs(z)); }, tensor(1.0 + 2.0 * kI),
                  tensor(2.0 + 4.0 * kI));
  EXPECT_EQ(grad([](In x) { return imag(exp(kI * x)); })(tensor(0)).dtype(), DType::f64);
  EXPECT_REFUSED(DTypeError, grad([](In z) { return z * z; })(tensor(kI)), "real");
}

TEST(Complex, ADependenceOnAnArbitraryPhaseIsRefused) {
  const Tensor a = noise(1, {3, 3}, DType::c128);
  EXPECT_REFUSED(NumericError, grad([](In x) { return sum(imag(svd(x).u)); })(a), "svd", "phase");
  EXPECT_REFUSED(NumericError, grad([](In x) { return sum(real(eigh(x).vectors)); })(a), "eigh",
                 "phase");
  EXPECT_REFUSED(NumericError, grad([](In x) { return sum(real(eig(x).vectors)); })(a), "eig",
                 "phase");
  // Forward mode gives the derivative of the very vectors that are returned.
  const Tensor precise = a.astype(DType::cmp), v = noise(2, {3, 3}, DType::cmp);
  const Function f = [](In x) { return ravel(std::tuple{svd(x), eigh(x), eig(x)}); };
  EXPECT_CLOSE(jvp(f, precise, v).tangent,
               (f(precise + 1e-15 * v) - f(precise - 1e-15 * v)) / 2e-15, 1e-25);
}

TEST(NonFinite, StaysInsideItsMatrix) {
  const Tensor good = tensor({{3, 1}, {1, 2}});
  const Function functions[] = {expm,
                                cholesky,
                                inv,
                                det,
                                sqrtmh,
                                polar,
                                svdvals,
                                eigvalsh,
                                eigvals,
                                [](In x) { return pinv(x); },
                                [](In x) { return slogdet(x).logabsdet; },
                                [](In x) { return qr(x).q; },
                                [](In x) { return lu(x).u; },
                                [](In x) { return low_rank(x, 1); }};
  for (const Function& f : functions) {
    for (const double bad : {kNan, kInf}) {
      const Tensor both = stack({good.at(1, 0).set(bad), good});
      const auto loss = grad([&](In x) { return real(sum(f(x))); });
      EXPECT_TRUE(any(isnan(f(both)(0)))) << &f - functions;
      EXPECT_CLOSE(f(both)(1), f(good)) << &f - functions;
      EXPECT_CLOSE(loss(both)(1), loss(good)) << &f - functions;
    }
    EXPECT_EQ(grad([&](In x) { return real(sum(f(x))); })(zeros({0, 0})).size(), 0);
  }
}

TEST(Conventions, SoftmaxAndLogSumExpAtInfinities) {
  const Tensor x = tensor({0, -INFINITY, 0}), weights = tensor({1, 5, 3});
  EXPECT_CLOSE(grad([&](In a) { return sum(weights * softmax(a, 0)); })(x), tensor({-0.5, 0, 0.5}));
  EXPECT_CLOSE(grad([](In a) { return log_softmax(a, 0)(0); })(x), tensor({0.5, 0, -0.5}));
  EXPECT_TRUE(isnan(grad([](In a) { return logsumexp(a); })(tensor({1, INFINITY}))(1)));
}

TEST(Conventions, TermsAddedInPlaceLeaveOtherCotangentsAlone) {
  Tape tape;
  const Tensor x = tape.track(tensor({{1, 2}, {3, 4}})), y = tape.track(tensor({{5, 6}, {7, 8}}));
  const Tensor parts = sum(x(0)) + 2 * sum(x(Slice(), 1)) + sum(matmul(x, x));
  const Tensor loss = parts + sum(square(x + y));
  for (int repeat = 0; repeat < 2; ++repeat) {
    const Tensors gradient = tape.gradient(loss, Tensors{x, y});
    EXPECT_CLOSE(gradient[0], tensor({{20, 30}, {29, 39}}));
    EXPECT_CLOSE(gradient[1], tensor({{12, 16}, {20, 24}}));
  }
}

}  // namespace
}  // namespace cotan::testing
