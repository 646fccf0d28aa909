// Factorisations by their residuals and conventions, on both sides of each change of algorithm.

#include <algorithm>

#include "devices/support.hpp"

namespace cotan::detail::test {
namespace {

Tensor product(const Tensor& a, const Tensor& b) {
  Tensor out = fresh(joined(without_last(dims(a), 1), {dims(b).back()}), node(a).dtype);
  cpu().gemm(a, b, out, 1, 0);
  return out;
}

Tensor adjoint_of(const Tensor& a) {
  return transposed(is_complex(node(a).dtype) ? mapped(MapFn::conj, {a}) : a);
}

Tensor times(const Tensor& a, const Tensor& factors) {
  return mapped(MapFn::multiply, {a, cast(factors, node(a).dtype)});
}

Tensor pattern(int64_t m, int64_t n, DType dtype, bool (*holds)(int64_t, int64_t)) {
  Values ones(m * n);
  for (int64_t i = 0; i < m * n; ++i) ones[i] = holds(i / n, i % n) ? 1 : 0;
  return from_values({m, n}, ones, dtype);
}
Tensor identity(int64_t m, int64_t n, DType dtype) {
  return pattern(m, n, dtype, [](int64_t i, int64_t j) { return i == j; });
}
Tensor masked(const Tensor& a, bool (*keep)(int64_t, int64_t)) {
  return times(a, pattern(dims(a)[0], dims(a)[1], DType::f64, keep));
}
Tensor below(const Tensor& a) {
  return masked(a, [](int64_t i, int64_t j) { return i > j; });
}
Tensor upper(const Tensor& a) {
  return masked(a, [](int64_t i, int64_t j) { return i <= j; });
}
Tensor corner(const Tensor& a, int64_t m, int64_t n) {
  return strided_view(a, {m, n}, node(a).strides);
}

/// Within a few roundings for each row, relative to `size` or else to the expected entries.
void expect_same(const Tensor& got, const Tensor& expected, double size = 0) {
  const auto n = static_cast<double>(std::ranges::max(dims(got)));
  if (size == 0) size = largest(expected);
  const Tensor error = mapped(MapFn::subtract, {got, expected});
  EXPECT_LE(largest(size == 0 ? error : times(error, 1 / size)),
            8 * (n + 2) * epsilon(node(got).dtype));
}

void expect_orthonormal(const Tensor& q) {
  expect_same(product(adjoint_of(q), q), identity(dims(q)[1], dims(q)[1], node(q).dtype));
}

void expect_positive_phases(const Tensor& vectors) {
  const Values entries = values_of(transposed(vectors));
  for (auto column = entries.begin(); column != entries.end(); column += dims(vectors)[0]) {
    const std::span values(column, dims(vectors)[0]);
    const auto size = [](Value z) { return std::abs(z); };
    const double most = size(std::ranges::max(values, {}, size));
    // Entries that tie but for rounding may come before the largest.
    const auto end = std::ranges::max_element(values, {}, size) + 1;
    const double tied =
        most * (real_dtype(node(vectors).dtype) == DType::f32 ? 1 - 1e-5 : 1 - 1e-12);
    EXPECT_TRUE(std::any_of(values.begin(), end,
                            [&](Value z) { return z.real() > tied && z.imag() == 0; }));
  }
}

class Matrices : public ::testing::TestWithParam<DType> {
 protected:
  /// Random matrices, also huge and tiny ones, in a layout that is not row-major.
  void for_each_matrix(bool square,
                       const std::function<void(const Tensor&, int64_t, int64_t)>& test) {
    std::vector<Dims> sizes = {{1, 1}, {2, 2}, {3, 3}, {4, 4}, {5, 5}, {4, 2}, {3, 4}, {2, 7}};
    if (!is_multiprecision(dtype))
      sizes.insert(sizes.end(),
                   {{13, 13}, {35, 35}, {50, 27}, {27, 50}, {70, 70}, {90, 50}, {50, 90}});
    const double extreme = real_dtype(dtype) == DType::f32 ? 1e30 : 1e300;
    for (const Dims& size : sizes) {
      if (square && size[0] != size[1]) continue;
      for (const double scale : {1.0, extreme, 1 / extreme}) {
        if (element_count(size) == 4500 && scale != 1) continue;
        SCOPED_TRACE(text(size, " at scale ", scale));
        test(transposed(times(random_normal({size[1], size[0]}, dtype), scale)), size[0], size[1]);
      }
    }
  }

  void check_svd(const Tensor& a, int64_t m, int64_t n) {
    const int64_t k = std::min(m, n);
    const Tensor u = fresh({m, k}, dtype), s = fresh({k}, real), vh = fresh({k, n}, dtype),
                 alone = fresh({k}, real);
    cpu().svd(a, u, s, vh);
    cpu().svd(a, {}, alone, {});
    expect_same(product(times(u, s), vh), a);
    expect_same(alone, s);
    expect_orthonormal(u);
    expect_orthonormal(adjoint_of(vh));
    expect_positive_phases(u);
    EXPECT_TRUE(std::ranges::is_sorted(values_of(s), {}, [](Value z) { return -z.real(); }));
  }

  void check_eigh(const Tensor& a, int64_t n) {
    const Tensor values = fresh({n}, real), vectors = fresh({n, n}, dtype),
                 alone = fresh({n}, real);
    cpu().eigh(a, values, vectors);
    cpu().eigh(a, alone, {});
    expect_same(product(times(vectors, values), adjoint_of(vectors)),
                times(mapped(MapFn::add, {a, adjoint_of(a)}), 0.5));
    expect_same(alone, values);
    expect_orthonormal(vectors);
    expect_positive_phases(vectors);
    EXPECT_TRUE(std::ranges::is_sorted(values_of(values), {}, [](Value z) { return z.real(); }));
  }

  void check_eig(const Tensor& a, int64_t n) {
    const DType complex = complex_dtype(dtype);
    const Tensor values = fresh({n}, complex), vectors = fresh({n, n}, complex);
    cpu().eig(a, values, vectors);
    expect_same(product(cast(a, complex), vectors), times(vectors, values), largest(a));
    expect_same(times(product(adjoint_of(vectors), vectors), identity(n, n, real)),
                identity(n, n, complex));
    expect_positive_phases(vectors);
    const Values spectrum = values_of(values);
    // Real parts that differ in mp may be equal as doubles.
    EXPECT_TRUE(std::ranges::is_sorted(spectrum, {}, [&](Value z) {
      return std::pair(z.real(), is_multiprecision(dtype) ? 0 : z.imag());
    }));
    for (const Value z : spectrum)
      EXPECT_TRUE(is_complex(dtype) || std::ranges::count(spectrum, std::conj(z)) > 0);
  }

  void check_qr(const Tensor& a, int64_t m, int64_t n) {
    for (const int64_t k : {std::min(m, n), m}) {
      const Tensor q = fresh({m, k}, dtype), r = fresh({k, n}, dtype);
      cpu().qr(a, q, r);
      expect_same(product(q, r), a);
      expect_orthonormal(q);
      EXPECT_EQ(largest(below(r)), 0);
      for (const Value z : values_of(strided_view(r, {std::min(m, n)}, {n + 1})))
        EXPECT_EQ(z, Value(std::abs(z)));
    }
  }

  DType dtype = GetParam(), real = real_dtype(dtype);
};

TEST_P(Matrices, LuReconstructsAndSolves) {
  for_each_matrix(false, [&](const Tensor& a, int64_t m, int64_t n) {
    const int64_t k = std::min(m, n);
    const Tensor packed = fresh({m, n}, dtype), rows = fresh({m}, DType::i64),
                 parity = fresh({}, dtype);
    cpu().lu(a, packed, rows, parity);
    const Tensor l = mapped(MapFn::add, {below(corner(packed, m, k)), identity(m, k, dtype)});
    const Tensor reordered = fresh({m, n}, dtype);
    cpu().gather(a, strided_view(rows, {m, n}, {1, 0}), 0, reordered);
    expect_same(product(l, upper(corner(packed, k, n))), reordered);
    EXPECT_LE(largest(l), std::sqrt(2.0));
    double sign = 1;
    for (int64_t i = 0; i < m * m; ++i) {
      if (i / m < i % m && data_of<int64_t>(rows)[i / m] > data_of<int64_t>(rows)[i % m])
        sign = -sign;
    }
    EXPECT_EQ(values_of(parity)[0], sign);
    if (m != n) return;
    for (const bool is_adjoint : {false, true}) {
      for (const Tensor& b :
           {random_normal({n, 1}, dtype), transposed(random_normal({9, n}, dtype)), Tensor()}) {
        const Tensor side = b.defined() ? b : identity(n, n, dtype), x = fresh(dims(side), dtype);
        cpu().lu_solve(packed, rows, b, is_adjoint, x);
        expect_same(product(is_adjoint ? adjoint_of(a) : a, x), side, largest(a) * largest(x));
      }
    }
  });
}

TEST_P(Matrices, PivotsAreTheFirstLargest) {
  const Tensor a = from_values({3, 3}, {0, 1, 2, 0, -4, 9, 0, 4, 3}, dtype),
               packed = fresh({3, 3}, dtype);
  const Tensor rows = fresh({3}, DType::i64), columns = fresh({3}, DType::i64);
  cpu().lu(a, packed, rows, fresh({}, dtype));
  EXPECT_EQ(values_of(packed), (Values{0, 1, 2, 0, -4, 9, 0, -1, 12}));
  cpu().full_pivots(a, rows, columns);
  EXPECT_EQ(values_of(rows), (Values{1, 2, 0}));
  EXPECT_EQ(values_of(columns), (Values{2, 1, 0}));
}

TEST_P(Matrices, SubnormalPivotsDoNotOverflow) {
  const double tiny = real == DType::f32 ? 0x1p-140 : 0x1p-1060;
  const Tensor ones = pattern(60, 60, dtype, [](int64_t i, int64_t j) { return i >= j; });
  const Tensor a = times(ones, tiny), packed = fresh({60, 60}, dtype), x = fresh({60, 60}, dtype);
  cpu().lu(a, packed, fresh({60}, DType::i64), fresh({}, dtype));
  EXPECT_EQ(values_of(below(packed)), values_of(below(ones)));
  cpu().solve_triangular(a, a, true, false, x);
  EXPECT_EQ(values_of(x), values_of(identity(60, 60, dtype)));
}

TEST_P(Matrices, CholeskyFactorsTheHermitianPart) {
  for_each_matrix(true, [&](const Tensor& a, int64_t n, int64_t) {
    const Tensor shift = times(identity(n, n, dtype), 2 * static_cast<double>(n) * largest(a));
    const Tensor definite = mapped(MapFn::add, {a, shift}), l = fresh({n, n}, dtype),
                 failed_at = fresh({}, DType::i64);
    cpu().cholesky(definite, l, failed_at);
    EXPECT_EQ(*data_of<int64_t>(failed_at), 0);
    EXPECT_EQ(largest(below(transposed(l))), 0);
    expect_same(product(l, adjoint_of(l)),
                times(mapped(MapFn::add, {definite, adjoint_of(definite)}), 0.5));
    cpu().copy(cast(Tensor(0.0), dtype), strided_view(definite, {}, {}, n / 2 * (n + 1)));
    cpu().cholesky(definite, l, failed_at);
    EXPECT_EQ(*data_of<int64_t>(failed_at), n / 2 + 1);
  });
}

TEST_P(Matrices, TriangularSolvesReadOneTriangle) {
  const ThreadCount threads(3);
  for (const int64_t n : {1, 4, is_multiprecision(dtype) ? 6 : 120}) {
    for (const bool unit : {false, true}) {
      const Tensor diagonal = times(identity(n, n, dtype), unit ? 1.0 : 2.0);
      const Tensor l =
          mapped(MapFn::add, {times(below(random_normal({n, n}, dtype)), 0.1), diagonal});
      const Tensor unread =
          unit ? pattern(n, n, DType::boolean, [](int64_t i, int64_t j) { return i <= j; })
               : pattern(n, n, DType::boolean, [](int64_t i, int64_t j) { return i < j; });
      for (const Tensor& a :
           layouts_of(mapped(MapFn::where, {unread, cast(Tensor(kNan), dtype), l}))) {
        const Tensor b = random_normal({n, unit ? 1 : n - n / 5}, dtype), x = fresh(dims(b), dtype);
        cpu().solve_triangular(a, b, true, unit, x);
        expect_same(product(l, x), b);
        cpu().solve_triangular(transposed(a), b, false, unit, x);
        expect_same(product(transposed(l), x), b);
      }
    }
  }
}

TEST_P(Matrices, Qr) {
  for_each_matrix(false, [&](const Tensor& a, int64_t m, int64_t n) { check_qr(a, m, n); });
  check_qr(fresh({3, 0}, dtype), 3, 0);
}

TEST_P(Matrices, Svd) {
  for_each_matrix(false, [&](const Tensor& a, int64_t m, int64_t n) { check_svd(a, m, n); });
}

TEST_P(Matrices, Eigh) {
  for_each_matrix(true, [&](const Tensor& a, int64_t n, int64_t) { check_eigh(a, n); });
}

TEST_P(Matrices, Eig) {
  for_each_matrix(true, [&](const Tensor& a, int64_t n, int64_t) { check_eig(a, n); });
}

TEST_P(Matrices, SingularTiedAndDefectiveOnesDecompose) {
  for (const int64_t n : {2, 3, 4, 6}) {
    std::vector<Tensor> matrices = {
        identity(n, n, dtype),
        pattern(n, n, dtype, [](int64_t, int64_t) { return false; }),
        pattern(n, n, dtype, [](int64_t, int64_t) { return true; }),
        pattern(n, n, dtype, [](int64_t i, int64_t j) { return i + 1 == j; }),
        pattern(n, n, dtype, [](int64_t i, int64_t j) { return i >= j; }),
        pattern(n, n, dtype, [](int64_t i, int64_t j) { return (i + 1) % 3 == j; })};
    for (int i = 0; i < 12; ++i) matrices.push_back(random_integers({n, n}, dtype, -1, 1));
    for (const Tensor& a : matrices) {
      SCOPED_TRACE(::testing::PrintToString(values_of(a)));
      check_qr(a, n, n);
      check_svd(a, n, n);
      check_eigh(a, n);
      check_eig(a, n);
    }
  }
}

TEST_P(Matrices, NaNSpoilsOnlyItsOwnMatrixOfABatch) {
  const ThreadCount threads(3);
  const int64_t count = is_multiprecision(dtype) ? 3 : 300, n = 5;
  const Shape shape = {count, n, n};
  const Tensor a =
      mapped(MapFn::add, {random_normal(shape, dtype), times(identity(n, n, dtype), 20.0)});
  cpu().copy(cast(Tensor(kInf), dtype), strided_view(a, {}, {}, n * n + n));
  const auto expect_spoiled = [&](const Tensor& result) {
    const Values values = values_of(result);
    for (int64_t i = 0; i < std::ssize(values); ++i)
      ASSERT_EQ(std::isnan(values[i].real()), i / (std::ssize(values) / count) == 1);
  };
  const auto run = [&](const std::function<void(const Tensor&, const Tensor&)>& call) {
    const Tensor x = cast(a, dtype), y = cast(a, dtype);
    call(x, y);
    expect_spoiled(x);
  };
  const Tensor rows = fresh({count, n}, DType::i64), failed_at = fresh({count}, DType::i64);
  const Tensor s = fresh({count, n}, real), spectrum = fresh({count, n}, complex_dtype(dtype));
  run([&](auto& x, auto& y) {
    cpu().lu(a, y, rows, fresh({count}, dtype));
    cpu().lu_solve(y, rows, {}, false, x);
  });
  run([&](auto& x, auto&) { cpu().cholesky(a, x, failed_at); });
  run([&](auto& x, auto& y) { cpu().solve_triangular(a, y, true, false, x); });
  run([&](auto& x, auto& y) { cpu().qr(a, x, y); });
  run([&](auto& x, auto&) { cpu().eigh(a, s, x); });
  run([&](auto& x, auto& y) { cpu().svd(a, y, s, x); });
  cpu().eig(a, spectrum, {});
  expect_spoiled(s);
  expect_spoiled(spectrum);
  EXPECT_EQ(largest(failed_at), 0);
}

INSTANTIATE_TEST_SUITE_P(Inexact, Matrices, ::testing::ValuesIn(kInexactTypes),
                         [](const auto& test) { return text(test.param); });

}  // namespace
}  // namespace cotan::detail::test
