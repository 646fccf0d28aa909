// The vector kernels for many small matrices and for large ones, against the plain loops and LAPACK
// that they stand in for.

#include <hwy/targets.h>

#include "cotan/cotan.hpp"
#include "devices/shortcuts.hpp"
#include "devices/support.hpp"

namespace cotan::detail::test {
namespace {

using In = const Tensor&;
using Function = std::function<Tensors(In)>;

/// Turns the kernels for large matrices off.
class WithoutVectors {
 public:
  WithoutVectors() { choose(HWY_SCALAR); }
  WithoutVectors(const WithoutVectors&) = delete;
  WithoutVectors& operator=(const WithoutVectors&) = delete;
  ~WithoutVectors() { choose(0); }

 private:
  static void choose(int64_t target) {
    cpu();
    hwy::SetSupportedTargetsForTest(target);
    hwy::GetChosenTarget().Update(hwy::SupportedTargets());
  }
};

/// The same NaNs and infinities, and elsewhere within that many roundings of the largest entry.
void expect_near(In got, In expected, double roundings, double size = 0) {
  ASSERT_EQ(got.shape(), expected.shape());
  if (!is_inexact(got.dtype())) return expect_near(got * 1.0, expected * 1.0, 0);
  const Tensor finite = isfinite(expected);
  ASSERT_TRUE(all(finite == isfinite(got)).item<bool>());
  if (size == 0) size = largest(where(finite, expected, 0.0));
  EXPECT_LE(largest(where(finite, got - expected, 0.0)), roundings * epsilon(got.dtype()) * size);
}

Tensors unstack(In x) {
  Tensors parts;
  for (int64_t i = 0; i < x.shape(0); ++i) parts.push_back(x(i));
  return parts;
}

Tensors lu_parts(In a) {
  const Shape batch = without_last(dims(a), 2);
  const Tensor packed = fresh(dims(a), a.dtype()), parity = fresh(batch, a.dtype()),
               rows = fresh(without_last(dims(a), 1), DType::i64);
  cpu().lu(a, packed, rows, parity);
  return {packed, rows, parity};
}

Tensors lu_solutions(In a) {
  const Tensors factors = lu_parts(a);
  Tensors solutions;
  for (const bool is_adjoint : {false, true}) {
    for (In b : {Tensor(), a(ellipsis, Slice(0, 1)), flip(a, -2)(ellipsis, Slice(0, 7))}) {
      solutions.push_back(fresh(dims(b.defined() ? b : a), a.dtype()));
      cpu().lu_solve(factors[0], factors[1], b, is_adjoint, solutions.back());
    }
  }
  return solutions;
}

Tensors triangular_solutions(In a) {
  Tensors solutions;
  for (const bool lower : {false, true}) {
    const Tensor b = flip(a, -1), unread = a * 0.0 + kNan;
    solutions.push_back(fresh(dims(b), a.dtype()));
    cpu().solve_triangular(lower ? tril(a) + triu(unread, 1) : a, b, lower, false,
                           solutions.back());
  }
  return solutions;
}

Tensors cholesky_parts(In a) {
  const Tensor l = fresh(dims(a), a.dtype()),
               failed_at = fresh(without_last(dims(a), 2), DType::i64);
  cpu().cholesky(a, l, failed_at);
  return {l, failed_at};
}

Tensors qr_parts(In a) {
  const auto [q, r] = linalg::qr(a);
  return {q, r};
}

class TunedMatrices : public ::testing::TestWithParam<DType> {
 protected:
  Tensor random(const Shape& shape) const { return random_normal(shape, dtype); }
  Tensor unit(int64_t n) const { return eye(n, dtype); }
  Tensor dominant(const Shape& shape) const {
    return random(shape) + 4.0 * (shape.back() + 1) * unit(shape.back());
  }

  /// Among ordinary matrices: zero, singular, huge, tiny, NaN and infinite ones.
  Tensor with_oddities(In a) const {
    const double extreme = real_dtype(dtype) == DType::f32 ? 1e33 : 1e300;
    Tensors all = unstack(a);
    all[1] = all[1] * 0.0;
    all[4] = ones_like(all[4]);
    all[7] = all[7] * extreme;
    all[8] = all[8] / extreme;
    all[10] = all[10] * kNan;
    all.back() = all.back() * kInf;
    return stack(all);
  }

  /// A matrix that goes alone takes the plain loops. 37 leaves a ragged group at any width.
  static void expect_as_one_by_one(const Function& f, In a, double roundings) {
    const std::vector<Tensor> layouts = layouts_of(contiguous(a));
    std::vector<Tensors> batched{f(a), f(matrix_transpose(contiguous(matrix_transpose(a))))};
    for (In layout : layouts) batched.push_back(f(layout));
    for (std::size_t i = 1; i < batched.size(); ++i) {
      for (std::size_t j = 0; j < batched[0].size(); ++j)
        expect_near(batched[i][j], batched[0][j], 0);
    }
    for (int64_t i = 0; i < a.shape(0); ++i) {
      SCOPED_TRACE(text("matrix ", i, " of ", dims(a)));
      const Tensors alone = f(a(i));
      for (std::size_t j = 0; j < alone.size(); ++j)
        expect_near(batched[0][j](i), alone[j], roundings);
    }
  }

  void expect_orthonormal(In q, double roundings) const {
    const Tensor gram = matmul(adjoint(q), q);
    expect_near(gram, broadcast_to(unit(q.shape(-1)), dims(gram)), roundings);
  }

  void check_eigh(In a, double roundings) const {
    const auto [w, v] = linalg::eigh(a);
    expect_near(matmul(v * expand_dims(w, -2), adjoint(v)), 0.5 * (a + adjoint(a)), roundings,
                largest(w));
    expect_orthonormal(v, roundings);
    expect_near(linalg::eigvalsh(a), w, roundings);
    expect_near(sort(w, -1), w, 0);
  }

  void check_svd(In a, double roundings) const {
    const auto [u, s, vh] = linalg::svd(a);
    expect_near(matmul(u * expand_dims(s, -2), vh), a, roundings, largest(s));
    expect_orthonormal(u, roundings);
    expect_orthonormal(adjoint(vh), roundings);
    expect_near(linalg::svdvals(a), s, roundings);
    expect_near(-sort(-abs(s), -1), s, 0);
  }

  static constexpr int64_t kCount = 37;
  DType dtype = GetParam();
  ThreadCount threads{3};
};

TEST_P(TunedMatrices, BatchedLuHasTheBitsOfThePlainLoops) {
  for (const Dims& size : std::vector<Dims>{{1, 1}, {2, 2}, {3, 3}, {5, 3}, {2, 7}, {12, 12}}) {
    const Shape shape{kCount, size[0], size[1]};
    expect_as_one_by_one(lu_parts, with_oddities(random(shape)), 0);
    expect_as_one_by_one(lu_parts, random_integers(shape, dtype, -2, 2), 0);
  }
}

TEST_P(TunedMatrices, BatchedSolvesAndDirectFactorsMatchThePlainLoops) {
  for (const int64_t n : {1, 2, 3, 7, 16}) {
    const Tensor a = dominant({kCount, n, n}), odd = with_oddities(a);
    expect_as_one_by_one(lu_solutions, with_oddities(roll(a, 1, -2)), 32);
    expect_as_one_by_one(triangular_solutions, odd, 32);
    expect_as_one_by_one(cholesky_parts, odd, 8);
    expect_as_one_by_one(cholesky_parts, a * random({kCount, 1, 1}), 64);
    expect_as_one_by_one(qr_parts, triu(odd) + tril(odd, -1) * 0.25, 64);
    expect_as_one_by_one(qr_parts, a(ellipsis, Slice(0, 2)), 32);
    expect_as_one_by_one(qr_parts, a(ellipsis, Slice(0, 2), Slice()), 32);
  }
}

TEST_P(TunedMatrices, BatchedSpectraMatchThePlainLoops) {
  for (const int64_t n : {1, 2, 3, 4, 7, 16}) {
    // Well-separated values make the vectors well defined, phases and all.
    const Tensor a = 0.1 * random({kCount, n, n}) + diag_embed(arange(n) + 1).astype(dtype);
    const auto eigh = [](In x) {
      const auto [w, v] = linalg::eigh(x);
      return Tensors{w, v};
    };
    const auto svd = [](In x) {
      const auto [u, s, vh] = linalg::svd(x);
      return Tensors{u, s, vh, linalg::svdvals(x)};
    };
    Tensors odd = unstack(with_oddities(a));
    odd[4] = a(4);  // its null vectors would be arbitrary
    expect_as_one_by_one(eigh, stack(odd), 16.0 * n);
    // LAPACK's SVD neglects entries of up to a hundred roundings. The residuals below are tighter.
    for (In x : {stack(odd), a(ellipsis, Slice(0, 3)), a(ellipsis, Slice(0, 3), Slice())})
      expect_as_one_by_one(svd, x, 100 + 16.0 * n);

    const Tensor graded = random({kCount, n, n}) * pow(10.0, -arange(n)).astype(dtype);
    for (In x : {random({2, kCount, n, n})(Slice(), Slice(1)), graded,
                 random_integers({kCount, n, n}, dtype, 0, 1)}) {
      check_eigh(x, 8.0 + n);
      check_svd(x, 16.0 + n);
    }
  }
}

// The rules take values this close for tied.
TEST_P(TunedMatrices, TiesStayAtRoundingLevel) {
  for (const int64_t n : {3, 8, 16, 40, 150}) {
    const Tensor q = linalg::qr(random({n <= 16 ? 200 : 2, n, n})).q;
    const Tensor a = matmul(q * ((arange(n) >= n / 2) + 1).astype(dtype), adjoint(q));
    for (In values : {linalg::eigh(a).values, flip(linalg::svd(a).s, -1)}) {
      expect_near(values(Slice(), Slice(n / 2 + 1)), values(Slice(), Slice(n / 2, -1)),
                  8 + 2 * std::sqrt(n));
    }
  }
}

TEST_P(TunedMatrices, BatchedProductsMatchSingleOnes) {
  for (const int64_t n : {1, 2, 3, 5, 9}) {
    const auto products = [&](In a) {
      const Tensor b = matrix_transpose(a)(ellipsis, Slice(0, 3)), c = contiguous(b * 2.0);
      cpu().gemm(a, b, c, -2, 0.5);
      return Tensors{matmul(a, a), matmul(a, b), c};
    };
    expect_as_one_by_one(products, random_integers({kCount, n, n}, dtype), 0);
  }
}

TEST_P(TunedMatrices, BatchedExponentialsMatchFiftyDigits) {
  for (const int64_t n : {1, 2, 5}) {
    Tensors all =
        unstack(random({19, n, n}) * reshape(pow(2.0, arange(19) - 16), {19, 1, 1}).astype(dtype));
    all[1] = all[1] * 0.0;
    all[2] = triu(random({n, n})) * 4.0;
    all[3] = triu(random({n, n}), n - 1 > 0 ? n - 1 : 1) * 1e4 + tril(all[3]) * 1e-3;
    all[4] = all[4] * kNan;
    const Tensor direction = random({19, n, n});
    const DType wide = is_complex(dtype) ? DType::cmp : DType::mp;
    const auto exact = jvp(linalg::expm, stack(all).astype(wide), direction.astype(wide));
    const auto got = jvp(linalg::expm, stack(all), direction);
    for (int64_t i = 0; i < 19; ++i) {
      SCOPED_TRACE(text("matrix ", i, " with ", n, " rows"));
      expect_near(got.value(i), exact.value(i).astype(dtype), 40);
      expect_near(got.tangent(i), exact.tangent(i).astype(dtype), 40);
    }
  }
}

TEST_P(TunedMatrices, LargeDirectFactorsMatchLapack) {
  const auto expect_as_lapack = [](const Function& f, In a) {
    SCOPED_TRACE(text(dims(a)));
    const Tensors got = f(a);
    const WithoutVectors plain;
    const Tensors expected = f(a);
    for (std::size_t i = 0; i < got.size(); ++i) expect_near(got[i], expected[i], 64);
  };
  for (const int64_t n : {33, 64, 157}) {
    const Tensor a = dominant({n, n}), shuffled = roll(a, 5, 0);
    for (In x : {shuffled, shuffled(Slice(), Slice(0, 29)), flip(a(Slice(0, 29)), 0)}) {
      expect_as_lapack(lu_parts, x);
      expect_as_lapack(qr_parts, x);
    }
    expect_as_lapack(lu_solutions, shuffled);
    expect_as_lapack(triangular_solutions, a);
    expect_as_lapack(cholesky_parts, a);
    expect_as_lapack(cholesky_parts, a * (arange(n) != n - 3).astype(dtype));
  }
}

TEST_P(TunedMatrices, ARepeatedRowOfALargeMatrixGivesAZeroPivot) {
  if (is_complex(dtype)) GTEST_SKIP() << "z / z need not be exactly 1";
  const Tensor a = random({99, 100});
  EXPECT_EQ(linalg::det(concatenate({a, a(Slice(7, 8))}, 0)).item(), 0);
}

TEST_P(TunedMatrices, HardLargeSpectraDecompose) {
  for (const int64_t n : {26, 63, 130}) {
    const Tensor steps = arange(n).astype(real_dtype(dtype)), q = linalg::qr(random({n, n})).q;
    const Tensor above = pad(unit(n - 1), {0, 1}, {1, 0}), beside = above + transpose(above);
    const Tensor period = mod(steps, 21.0), fading = pow(0.5, steps);
    const auto with_values = [&](In values) { return matmul(q * values, adjoint(q)); };
    const Tensors matrices{
        random({n, n}), zeros({n, n}, dtype), ones({n, n}, dtype), unit(n), above, q,
        diag_embed(steps - 7).astype(dtype), 2.0 * unit(n) - beside,
        // Wilkinson's matrices, whose values come in close pairs, glued together.
        diag_embed(abs(period - 10)) + above * where(period == 0.0, 1e-7, 1.0).astype(dtype),
        with_values(floor(steps / 9)), with_values(fading),
        with_values(1.0 + steps * epsilon(dtype)), random({n, n}) * fading * expand_dims(fading, 1),
        tril(random({n, n})) * flip(fading, 0), matmul(random({n, 3}), random({3, n}))};
    for (std::size_t i = 0; i < matrices.size(); ++i) {
      SCOPED_TRACE(text("matrix ", i, " with ", n, " rows"));
      check_eigh(matrices[i], 32 + std::floor(n / 4.0));
      check_svd(matrices[i], 32 + std::floor(n / 4.0));
    }
    check_svd(random({3 * n + 1, n}), 48);
    check_svd(random({n, 2 * n}), 48);
  }
}

TEST_P(TunedMatrices, ThreadsShareTheReductions) {
  const int64_t n = 1500 / static_cast<int64_t>(std::sqrt(4 * item_size(dtype)));
  check_eigh(random({n, n}), 64);
  check_svd(random({n + 3, n}), 64);
}

TEST_P(TunedMatrices, BandedProductsIgnoreWhatIsOutsideTheBands) {
  const MatrixShortcuts* shortcuts = find_shortcuts(Device::cpu(), dtype);
  if (shortcuts == nullptr) GTEST_SKIP() << "this processor has no shortcuts";
  const auto in_band = [](In x, Band band, double outside) {
    const Tensor offset = arange(x.shape(-1)) - expand_dims(arange(x.shape(-2)), 1);
    return where((offset >= band.lowest) & (offset <= band.highest), x, outside);
  };
  const Band bands[] = {kWhole, kStrictlyLower, kUpper, {-3, 20}};
  const Tensor a = random_integers({2, 45, 71}, dtype),
               b = matrix_transpose(random_integers({2, 67, 71}, dtype)) * (arange(67) < 40);
  for (const Band of_a : bands) {
    for (const Band of_b : bands) {
      for (const Band kept : bands) {
        const Tensor out = fresh({2, 45, 67}, dtype);
        shortcuts->banded_gemm(in_band(a, of_a, kNan), of_a, in_band(b, of_b, kNan), of_b, kept,
                               out);
        expect_near(out, in_band(matmul(in_band(a, of_a, 0), in_band(b, of_b, 0)), kept, 0), 0);
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Machine, TunedMatrices,
                         ::testing::Values(DType::f32, DType::f64, DType::c64, DType::c128),
                         [](const auto& test) { return text(test.param); });

}  // namespace
}  // namespace cotan::detail::test
