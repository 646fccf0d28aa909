#include <cmath>

#include "cotan/gradcheck.hpp"
#include "einsum/support.hpp"

namespace cotan::testing {
namespace {

Tensor product(const Tensors& x, Semiring semiring) {
  return einsum("...ij,...jk", x, {.semiring = semiring});
}

/// The same by way of all the terms.
Tensor broadcast_product(const Tensors& x, Semiring semiring) {
  const Tensor a = expand_dims(x[0], -1), b = expand_dims(x[1], -3);
  switch (semiring) {
    case Semiring::standard: return sum(a * b, -2);
    case Semiring::max_plus: return max(a + b, -2);
    case Semiring::min_plus: return min(a + b, -2);
    case Semiring::max_times: return max(a * b, -2);
    default: return logsumexp(a + b, -2);
  }
}

void expect_as_broadcast(const Tensors& x, Semiring semiring, double tolerance) {
  SCOPED_TRACE(::testing::Message() << "semiring " << static_cast<int>(semiring) << ", "
                                    << x[0].dtype() << x[0].shape() << x[1].shape());
  const auto mine = [&](const Tensors& at) { return product(at, semiring); };
  const auto theirs = [&](const Tensors& at) { return broadcast_product(at, semiring); };
  const auto got = vjp(mine, x);
  const auto want = vjp(theirs, x);
  EXPECT_TRUE(close(got.value, want.value, tolerance));
  const auto like = [](const Tensor& t) { return noise(9, t.shape()).astype(t.dtype()); };
  const Tensors got_dx = got.pullback(like(got.value)), want_dx = want.pullback(like(got.value));
  EXPECT_TRUE(close(got_dx[0], want_dx[0], tolerance));
  EXPECT_TRUE(close(got_dx[1], want_dx[1], tolerance));
  const Tensors dx{like(x[0]), like(x[1])};
  EXPECT_TRUE(close(jvp(mine, x, dx).tangent, jvp(theirs, x, dx).tangent, tolerance));
}

const Shape kSizes[] = {{1, 3, 4, 5},   {3, 37, 300, 21}, {1, 2, 700, 3},
                        {2, 70, 65, 1}, {1, 1, 130, 45},  {50, 2, 5, 3},
                        {70, 1, 3, 1},  {1, 50, 2, 40},   {1, 90, 40, 130}};

TEST(Semirings, KernelsAgreeWithTheBroadcastProductAtTiesToo) {
  for (const Shape& size : kSizes) {
    const Tensor a = noise(1, {size[0], size[1], size[2]});
    const Tensor b = matrix_transpose(noise(2, {size[0], size[3], size[2]}));
    for (const Semiring semiring : kSemirings) {
      expect_as_broadcast({a, b}, semiring, 1e-12);
      expect_as_broadcast({floor(4 * a), floor(4 * b)}, semiring, 1e-12);
      expect_as_broadcast({a.astype(DType::f32), contiguous(b).astype(DType::f32)}, semiring, 2e-5);
    }
  }
}

TEST(Semirings, ImpossibleTermsGiveNoNaN) {
  for (const Shape& size : kSizes) {
    const auto sparse = [](const Tensor& x) { return where(x < 0.7, -kInfinity, x); };
    const Tensor a = sparse(noise(1, {size[0], size[1], size[2]})).at(0, 0).set(-kInfinity);
    const Tensor b = sparse(noise(2, {size[0], size[2], size[3]}));
    expect_as_broadcast({a, b}, Semiring::log_sum_exp, 1e-12);
    expect_as_broadcast({a, b}, Semiring::max_plus, 1e-12);
    expect_as_broadcast({-a, -b}, Semiring::min_plus, 1e-12);
    const auto total = [](const Tensors& x) { return sum(exp(product(x, Semiring::log_sum_exp))); };
    const Tensors curvature = hvp(total, Tensors{a, b}, Tensors{ones_like(a), ones_like(b)});
    EXPECT_TRUE(all(isfinite(curvature[0])) && all(isfinite(curvature[1])));
  }
}

TEST(Semirings, LogSumExpKeepsTermsThatAShiftByRowsWouldLose) {
  for (const double spread : {100.0, 170.0, 400.0, 5000.0}) {
    const Tensor a = spread * noise(1, {20, 30}), b = -spread * noise(2, {30, 20});
    expect_as_broadcast({a, b}, Semiring::log_sum_exp, 1e-11);
    expect_as_broadcast({a, -transpose(a)}, Semiring::log_sum_exp, 1e-11);
  }
}

TEST(Semirings, NaNAndInfinityReachOnlyTheirOwnResults) {
  for (const double special : {std::nan(""), kInfinity, -kInfinity}) {
    const Tensors x{noise(1, {20, 30}).at(3, 7).set(special), noise(2, {30, 20})};
    const Tensors tiny{reshape(x[0], {100, 2, 3}), reshape(x[1], {100, 3, 2})};
    for (const Semiring semiring : kSemirings) {
      EXPECT_TRUE(close(product(x, semiring), broadcast_product(x, semiring)));
      EXPECT_TRUE(close(product(tiny, semiring), broadcast_product(tiny, semiring)));
    }
  }
}

TEST(Semirings, MaxTimesRefusesNegativeEntriesWhereTheOrderWouldMatter) {
  const Tensor m = noise(1, {3, 3}) - 0.5;
  const EinsumOptions options{.semiring = Semiring::max_times};
  EXPECT_TRUE(
      close(product({m, m}, options.semiring), broadcast_product({m, m}, options.semiring)));
  EXPECT_REFUSED(NumericError, einsum("ij,jk,kl", {abs(m), m, abs(m)}, options),
                 "operand 1 has a negative entry");
  EXPECT_REFUSED(DTypeError, einsum("ij,jk", {m, m.astype(DType::c128)}, options), "real numbers");
}

TEST(Semirings, AUsersOwnFindsWidestPaths) {
  const CustomSemiring bottleneck(maximum, minimum, 0);
  const Tensor capacity = noise(1, {70, 70});  // more terms than one slab holds
  EXPECT_TRUE(close(einsum("ij,jk", {capacity, capacity}, bottleneck),
                    max(minimum(expand_dims(capacity, 2), capacity), 1)));
  const auto collapse = [](const Tensor& x, const Tensor& y) { return sum(x + y); };
  EXPECT_REFUSED(ShapeError, einsum("ij->", {capacity}, {collapse, minimum, 0}),
                 "add must be elementwise");
  EXPECT_REFUSED(ShapeError, einsum("ij->", {capacity}, {maximum, minimum, capacity}), "scalar");
  EXPECT_REFUSED(Error, einsum("ij->", {capacity}, {nullptr, minimum, 0}), "one is empty");
}

class EverySemiring : public ::testing::TestWithParam<Semiring> {
 protected:
  static Tensor network(const Tensors& x) {
    return einsum("bij,jkk,bjl,lm->bii", x, {.semiring = GetParam()});
  }
  static Tensors draw(int seed) {
    return {noise(seed, {2, 3, 4}), noise(seed + 1, {4, 2, 2}), noise(seed + 2, {2, 4, 3}),
            noise(seed + 3, {3, 2})};
  }
  static Tensor loss(const Tensors& x) { return sum(sin(diagonal(network(x)))); }
};

TEST_P(EverySemiring, DifferentiatesToThirdOrder) {
  const GradcheckReport report = gradcheck(grad(loss), draw(0));
  EXPECT_TRUE(report) << report.message;
}

TEST_P(EverySemiring, BatchesAnyOneOperand) {
  const Tensors x = draw(0), other = draw(10);
  for (std::size_t i = 0; i < x.size(); ++i) {
    const auto slope = grad([&](const Tensor& operand) {
      Tensors changed = x;
      changed[i] = operand;
      return loss(changed);
    });
    EXPECT_TRUE(close(vmap(slope)(stack({x[i], other[i]})), stack({slope(x[i]), slope(other[i])})));
    const Tensor none = expand_dims(x[i], 0)(Slice(0, 0));
    EXPECT_EQ(vmap(slope)(none).shape(), none.shape());
  }
}

TEST_P(EverySemiring, Compiles) {
  const auto compiled = compile(grad(loss));
  for (const int seed : {0, 10})
    EXPECT_TRUE(close(compiled(draw(seed))[2], grad(loss)(draw(seed))[2]));
}

TEST_P(EverySemiring, ImpossibleTermsDoNotTripTheFiniteCheck) {
  const Tensor a = tensor({{-kInfinity, -kInfinity}, {1.0, 2.0}}), b = noise(0, {2, 2});
  const Tensor want = broadcast_product({a, b}, GetParam());
  const FiniteCheckScope scope;
  EXPECT_TRUE(all(product({a, b}, GetParam())(0) == want(0)));
}

INSTANTIATE_TEST_SUITE_P(, EverySemiring, ::testing::ValuesIn(kSemirings));

}  // namespace
}  // namespace cotan::testing
