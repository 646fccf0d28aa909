// Real against double: each function's value in every way of running it, and its derivatives.

#include <sstream>

#include "real/support.hpp"

namespace cotan::testing {
namespace {

struct Sample {
  const char* text;
  double (*on_doubles)(double, double);
  Real (*on_real)(Real, Real);
};
template <class F>
Sample sample(const char* text, F f) {
  return {text, f, f};
}
#define SAMPLE(...)                                                                   \
  sample(#__VA_ARGS__, []<class T>([[maybe_unused]] T a, [[maybe_unused]] T b) -> T { \
    [[maybe_unused]] int e = 0;                                                       \
    [[maybe_unused]] T w = 0;                                                         \
    return __VA_ARGS__;                                                               \
  })

// clang-format off
const Sample kSamples[] = {
  SAMPLE(+a * 3 - 2U / b + -a * 0.5F), SAMPLE((w = a, w *= b, w += 1, w /= b, w -= a, ++w, w--)),
  SAMPLE(std::abs(a) * std::fabs(b)), SAMPLE(std::sqrt(a)), SAMPLE(std::cbrt(a)),
  SAMPLE(std::exp(a)), SAMPLE(std::exp2(a)), SAMPLE(std::expm1(a)), SAMPLE(std::log(a)),
  SAMPLE(std::log2(a)), SAMPLE(std::log10(a)), SAMPLE(std::log1p(a)), SAMPLE(std::sin(a)),
  SAMPLE(std::cos(a)), SAMPLE(std::tan(a)), SAMPLE(std::asin(a)), SAMPLE(std::acos(a)),
  SAMPLE(std::atan(a)), SAMPLE(std::sinh(a)), SAMPLE(std::cosh(a)), SAMPLE(std::tanh(a)),
  SAMPLE(std::asinh(a)), SAMPLE(std::acosh(b)), SAMPLE(std::atanh(a)), SAMPLE(std::erf(a)),
  SAMPLE(std::erfc(a)), SAMPLE(std::lgamma(a)), SAMPLE(std::tgamma(a + 0.125)),
  SAMPLE(std::floor(a)), SAMPLE(std::ceil(a)), SAMPLE(std::trunc(a)), SAMPLE(std::round(a)),
  SAMPLE(std::rint(a)), SAMPLE(std::nearbyint(b)), SAMPLE(std::pow(a, b)), SAMPLE(std::pow(a, 2)),
  SAMPLE(std::pow(a, -3)), SAMPLE(std::pow(2, b)), SAMPLE(std::atan2(a, b)),
  SAMPLE(std::hypot(a, b)), SAMPLE(std::fmod(b, a)), SAMPLE(std::remainder(b, a)),
  SAMPLE(std::copysign(a, b)), SAMPLE(std::fmax(a, b)), SAMPLE(std::fmin(a, b)),
  SAMPLE(std::max(a, b)), SAMPLE(std::max(a, 0.25)), SAMPLE(std::min(0.5, b)),
  SAMPLE(std::clamp(a, -0.1, 0.6)), SAMPLE(std::fdim(b, a + 0.5)), SAMPLE(std::fma(a, b, 1)),
  SAMPLE(std::ldexp(a * 0x1p-1000, 1030) * 0x1p-30 + std::scalbn(b, -3)), SAMPLE(std::logb(a) * b),
  SAMPLE((w = std::frexp(a, &e), w + e)), SAMPLE((a = std::modf(b, &w), a + 10 * w)),
  SAMPLE(T(std::fpclassify(a)) + 8 * std::signbit(a) + 16 * std::isunordered(a, b)),
  SAMPLE(T(std::isfinite(a)) + 2 * std::isinf(a) + 4 * std::isnan(a) + 8 * (a >= b) + 16 * (a != b)),
};
// clang-format on

const auto all_samples = on_reals([](Reals x) {
  std::vector<Real> y;
  for (const Sample& one : kSamples) y.push_back(one.on_real(x[0], x[1]));
  return y;
});

void expect_values_of_doubles(In got, double a, double b) {
  for (int i = 0; const Sample& one : kSamples) {
    EXPECT_CLOSE(got(i++).astype(DType::f64), Tensor(one.on_doubles(a, b)), 1e-13)
        << one.text << " at " << a << ", " << b;
  }
}

TEST(RealFunctions, HaveTheValuesOfDoubles) {
  const double numbers[] = {0.3, -0.7, 2.5, -1.5, 0.0, 27, 0.49999999999999994, kInf, kNan};
  for (const double a : numbers) {
    for (const double b : {1.7, -4.0, 0.0, kNan}) {
      expect_values_of_doubles(all_samples(tensor({a, b})), a, b);
      if (HasFailure()) return;
    }
  }
}

TEST(RealFunctions, HaveThoseValuesInTensorOpsAndMachineCode) {
  for (const auto& [a, b] : {std::pair{0.3, 1.7}, {-1.5, -4.0}}) {
    const detail::jit::KernelChecks checks;
    expect_values_of_doubles(all_samples(tensor({a, b}).astype(DType::mp)), a, b);
    expect_values_of_doubles(hot(all_samples, tensor({a, b})), a, b);
  }
}

TEST(RealFunctions, HaveTheDerivativesOfTensors) {
  // Every sample is finite here, so none but the multiprecision ones are taken on tensors.
  const Tensor x = tensor({0x1p-8 * 1.3, 1.7}), exact = x.astype(DType::mp);
  const Function first = jacrev(all_samples), second = jacfwd(first), third = jacfwd(second);
  for (const Function& derivative : {first, Function(jacfwd(all_samples)), second, third}) {
    const Tensor got = derivative(x), want = derivative(exact).astype(DType::f64);
    ASSERT_TRUE(all(isfinite(got)));
    for (int i = 0; const Sample& one : kSamples) {
      EXPECT_CLOSE(got(i), want(i), 1e-9) << one.text;
      ++i;
    }
  }
  const detail::jit::KernelChecks checks;
  EXPECT_CLOSE(hot(first, x), first(x));
}

TEST(RealFunctions, AreExactWhereCmathIs) {
  const auto f = on_reals([](Reals x) {
    return std::array{cbrt(x[0]), log10(x[0]), log2(x[0] + 24), nextafter(x[0], 0) - x[0]};
  });
  const Tensor want = tensor({10, 3, 10, std::nextafter(1000.0, 0.0) - 1000});
  const detail::jit::KernelChecks checks;
  EXPECT_CLOSE(hot(f, tensor({1000})), want, 0);
  int quotient = 0;
  EXPECT_EQ(remquo(Real(-29), 3, &quotient), 1);
  EXPECT_EQ(quotient, -2);
  EXPECT_EQ(lround(Real(-2.5)), -3);
}

TEST(RealConstants, AreRealNumbers) {
  EXPECT_EQ(Real(1) / Real(2), 0.5);
  EXPECT_EQ(Real(100000) * Real(100000) * Real(100000) * Real(100000), 1e20);
  EXPECT_EQ(static_cast<double>(pow(Real(2), -1)), 0.5);
  EXPECT_EQ(Real(std::size_t{3}) + Real(), 3);
  EXPECT_EQ(std::numeric_limits<Real>::epsilon(), 0x1p-52);
  EXPECT_EQ(static_cast<int>(Real(-2.9)), -2);
  EXPECT_REFUSED(NumericError, static_cast<int>(Real(0x1p31)), "integer");
  EXPECT_REFUSED(NumericError, static_cast<unsigned>(Real(kNan)), "integer");
  std::stringstream text("1.25");
  Real x;
  text >> x;
  EXPECT_EQ((std::ostringstream() << 2 * x).str(), "2.5");
}

TEST(RealSingularities, FollowTheRulesForTensors) {
  const auto expect_same = [](auto formula, In x) {
    const Function ours = on_reals([=](Reals v) { return formula(v[0], v[1]); });
    const Function theirs = [=](In v) { return formula(v(0), v(1)); };
    EXPECT_CLOSE(grad(ours)(x), grad(theirs)(x));
    EXPECT_CLOSE(hessian(ours)(x), hessian(theirs)(x));
    const detail::jit::KernelChecks checks;
    EXPECT_CLOSE(hot(grad(ours), x), grad(theirs)(x));
  };
  const Tensor origin = zeros({2});
  expect_same([](auto a, auto b) { return sqrt(a * a + b * b); }, origin);
  // NOLINTNEXTLINE(misc-redundant-expression)
  expect_same([](auto a, auto b) { return sqrt((a - a) * (a - a)) + a * b; }, ones({2}));
  expect_same([](auto a, auto b) { return a * sqrt(a) + b; }, origin);
  expect_same([](auto a, auto b) { return sqrt(a) * sqrt(a) + b; }, origin);
  expect_same([](auto a, auto b) { return sqrt(a) + b; }, origin);
  expect_same([](auto a, auto b) { return abs(a) * abs(a) + abs(b); }, origin);
  expect_same([](auto a, auto b) { return hypot(a, b) + atan2(a, b); }, origin);
  expect_same([](auto a, auto b) { return pow(a, b); }, tensor({0, 3}));
  expect_same([](auto a, auto b) { return 1 / (1 + exp(a)) + b; }, tensor({900, 3}));
  EXPECT_GRADIENT(on_reals([](Reals x) { return max(x[0], x[1]); }), origin, tensor({0.5, 0.5}));
}

TEST(RealSingularities, TellMasksFromComputedZerosAroundThem) {
  const auto roots = on_reals([](Reals x) { return std::array{sqrt(x[0]), x[1] * x[1]}; });
  const Tensor x = tensor({0, 3});
  EXPECT_GRADIENT([&](In v) { return roots(v)(1); }, x, tensor({0, 6}));
  EXPECT_GRADIENT([&](In v) { return sum(square(roots(v))); }, x, tensor({kNan, 108}));
  EXPECT_GRADIENT([&](In v) { return sqrt(roots(v)(1)); }, tensor({1, 0}), zeros({2}));

  // The logarithm's infinite slope meets one that has underflowed.
  const auto logarithm = on_reals([](Reals v) { return log(v[0]); });
  EXPECT_CLOSE(grad([&](In v) { return logarithm(erfc(v)); })(tensor({30})), tensor({kNan}));
  EXPECT_GRADIENT(logarithm, zeros({1}), tensor({kInf}));
}

}  // namespace
}  // namespace cotan::testing
