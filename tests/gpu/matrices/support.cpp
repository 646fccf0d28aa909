#include "gpu/matrices/support.hpp"

#include <algorithm>

namespace cotan::detail::gpu::test {
namespace {

using Z = std::complex<double>;

std::vector<Z> entries(In x) { return x.astype(DType::c128).to_vector<Z>(); }
Tensor precise(In x) { return x.astype(is_complex(x.dtype()) ? DType::c128 : DType::f64); }
Tensor dagger(In x) { return conj(turned(x)); }
Tensor as_row(In x) { return matrices::as_rows(x); }
double roundings_for(In a) { return 8 * static_cast<double>(std::max(height(a), width(a)) + 2); }

Tensor moved(In x) { return x.defined() ? testing::on_gpu(x) : x; }

Tensor laid_out(In x, const Dims& strides, int64_t offset) {
  Tensor view = strided_view(unset({2 * x.size()}, x.dtype()), dims(x), strides, offset);
  find_backend(Device::cpu(), x.dtype())->copy(x, view);
  return view;
}

Tensor per_matrix(In a, const Shape& shape, DType dtype) {
  return unset(joined(batch_of(a), shape), dtype);
}

void expect_product(In left, In right, In a) {
  expect_near(matmul(precise(left), precise(right)).astype(a.dtype()), a, roundings_for(a));
}

void expect_orthonormal(In q) {
  const Tensor overlaps = matmul(dagger(precise(q)), precise(q)).astype(q.dtype());
  expect_near(overlaps, broadcast_to(eye(width(q)), dims(overlaps)), roundings_for(q));
}

}  // namespace

Tensor normal(const Shape& shape, DType dtype, int seed) {
  const auto draw = [&](int part) { return random::normal(random::key(2 * seed + part), shape); };
  return (is_complex(dtype) ? draw(0) + draw(1) * Z(0, 1) : draw(0)).astype(dtype);
}

Tensor whole(const Shape& shape, DType dtype, int seed) {
  const auto draw = [&](int part) { return round(2 * normal(shape, DType::f64, 2 * seed + part)); };
  return (is_complex(dtype) ? draw(0) + draw(1) * Z(0, 1) : draw(0)).astype(dtype);
}

Tensors other_layouts(In x) {
  Dims column_major = row_major_strides(dims(x)), backwards = column_major, reversed = dims(x);
  column_major[rank(x) - 2] = 1;
  column_major.back() = height(x);
  for (int64_t axis = 0, stride = 1; axis < rank(x); ++axis) {
    backwards[axis] *= -2;
    stride *= std::exchange(reversed[axis], stride);
  }
  return {laid_out(x, column_major, 0), laid_out(x, backwards, 2 * x.size() - 1),
          laid_out(x, reversed, 0)};
}

Tensor with_entry(In x, int64_t position, double value) {
  return where(reshape(arange(x.size()), dims(x)) == position, Tensor(value).astype(x.dtype()), x);
}

Tensor unset(const Shape& shape, DType dtype) {
  Tensor x = allocate_on_host(shape, dtype);
  std::fill_n(node(x).data, x.size() * item_size(dtype), std::byte{0xff});
  return x;
}

Tensors Call::on_cpu() const {
  const Backend& cpu = *find_backend(Device::cpu(), DType::f64);
  Tensors outputs;
  for (In y : results) {
    outputs.push_back(y.defined() ? unset(dims(y), y.dtype()) : y);
    if (y.defined()) cpu.copy(y, outputs.back());
  }
  run(cpu, operands, outputs);
  return outputs;
}

Tensors Call::on_gpu() const {
  Tensors inputs, outputs;
  for (In x : operands) inputs.push_back(moved(x));
  for (In y : results) outputs.push_back(moved(y));
  run(gpu_backend(), inputs, outputs);
  for (Tensor& y : outputs) y = y.defined() ? y.to(Device::cpu()) : y;
  return outputs;
}

void expect_near(In got, In expected, double roundings, double scale) {
  ASSERT_EQ(got.shape(), expected.shape());
  const std::vector<Z> x = entries(got), y = entries(expected);
  const auto is_finite = [](Z z) { return std::isfinite(z.real()) && std::isfinite(z.imag()); };
  const auto is_nan = [](Z z) { return std::isnan(z.real()) || std::isnan(z.imag()); };
  for (const Z z : y) scale = std::max(scale, is_finite(z) ? std::abs(z) : 0);
  const double allowed = is_inexact(got.dtype()) ? roundings * epsilon(got.dtype()) * scale : 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const bool agrees =
        is_nan(y[i]) ? is_nan(x[i]) : x[i] == y[i] || std::abs(x[i] - y[i]) <= allowed;
    if (agrees) continue;
    FAIL() << "entry " << i << " of " << spec(got) << " is " << x[i] << ", not " << y[i]
           << ": off by " << std::abs(x[i] - y[i]) << ", where " << allowed << " is allowed";
  }
}

void expect_as_on_cpu(const Call& call, double roundings) {
  SCOPED_TRACE(text(spec(call.operands[0]), " with strides ", node(call.operands[0]).strides));
  const Tensors got = call.on_gpu(), expected = call.on_cpu();
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (got[i].defined()) expect_near(got[i], expected[i], roundings);
  }
}

Call gemm_call(In a, In b, double alpha, double beta) {
  const Shape shape = joined(batch_of(a), {height(a), width(b)});
  return {[=](const Backend& on, Inputs x, Inputs y) { on.gemm(x[0], x[1], y[0], alpha, beta); },
          {a, b},
          {beta == 0 ? unset(shape, a.dtype()) : whole(shape, a.dtype(), 7)}};
}

Call lu_call(In a) {
  return {[](const Backend& on, Inputs x, Inputs y) { on.lu(x[0], y[0], y[1], y[2]); },
          {a},
          {unset(dims(a), a.dtype()), per_matrix(a, {height(a)}, DType::i64),
           per_matrix(a, {}, a.dtype())}};
}

Call cholesky_call(In a) {
  return {[](const Backend& on, Inputs x, Inputs y) { on.cholesky(x[0], y[0], y[1]); },
          {a},
          {unset(dims(a), a.dtype()), per_matrix(a, {}, DType::i64)}};
}

Call qr_call(In a, bool full) {
  const int64_t k = full ? height(a) : std::min(height(a), width(a));
  return {[](const Backend& on, Inputs x, Inputs y) { on.qr(x[0], y[0], y[1]); },
          {a},
          {per_matrix(a, {height(a), k}, a.dtype()), per_matrix(a, {k, width(a)}, a.dtype())}};
}

Call eigh_call(In a, bool with_vectors) {
  return {[](const Backend& on, Inputs x, Inputs y) { on.eigh(x[0], y[0], y[1]); },
          {a},
          {per_matrix(a, {width(a)}, real_dtype(a.dtype())),
           with_vectors ? unset(dims(a), a.dtype()) : Tensor()}};
}

Call svd_call(In a, bool with_vectors) {
  const int64_t k = std::min(height(a), width(a));
  return {[](const Backend& on, Inputs x, Inputs y) { on.svd(x[0], y[0], y[1], y[2]); },
          {a},
          {with_vectors ? per_matrix(a, {height(a), k}, a.dtype()) : Tensor(),
           per_matrix(a, {k}, real_dtype(a.dtype())),
           with_vectors ? per_matrix(a, {k, width(a)}, a.dtype()) : Tensor()}};
}

void check_lu(In a) {
  SCOPED_TRACE(text("lu of ", spec(a)));
  const Tensors y = lu_call(a).on_gpu();
  const int64_t m = height(a), n = width(a), k = std::min(m, n);
  const Tensor l = tril(matrices::submatrix(y[0], 0, 0, m, k), -1) +
                   matrices::submatrix(eye(m), 0, 0, m, k).astype(a.dtype());
  const Tensor rows = turned(as_row(y[1]));
  expect_product(l, triu(matrices::submatrix(y[0], 0, 0, k, n)),
                 take_along_axis(a, broadcast_to(rows, dims(a)), -2));
  EXPECT_LE(max(abs(precise(l))).item<double>(), is_complex(a.dtype()) ? std::sqrt(2.0) + 1e-6 : 1);
  expect_near(y[2], linalg::det((rows == arange(m)).astype(DType::f64)), 0);
}

void check_cholesky(In a) {
  SCOPED_TRACE(text("cholesky of ", spec(a)));
  const Tensors y = cholesky_call(a).on_gpu();
  expect_product(y[0], dagger(y[0]), (a + dagger(a)) / 2);
  expect_near(y[0], tril(y[0]), 0);
  expect_near(y[1], zeros(dims(y[1])), 0);
}

void check_qr(In a, bool full) {
  SCOPED_TRACE(text("qr of ", spec(a)));
  const Tensors y = qr_call(a, full).on_gpu();
  expect_product(y[0], y[1], a);
  expect_orthonormal(y[0]);
  expect_near(y[1], triu(y[1]), 0);
  expect_near(diagonal(y[1]), abs(real(diagonal(y[1]))), 0);
}

void expect_positive_phases(In vectors) {
  const std::vector<Z> all = entries(turned(vectors));
  const double tie = real_dtype(vectors.dtype()) == DType::f32 ? 1e-5 : 1e-12;
  const auto size = [](Z z) { return std::abs(z); };
  for (auto first = all.begin(); first != all.end(); first += height(vectors)) {
    const auto largest = std::ranges::max_element(first, first + height(vectors), {}, size);
    ASSERT_TRUE(std::any_of(first, largest + 1, [&](Z z) {
      return z.real() > size(*largest) * (1 - tie) && z.imag() == 0;
    }));
  }
}

void check_eigh(In a) {
  SCOPED_TRACE(text("eigh of ", spec(a)));
  const Tensors y = eigh_call(a).on_gpu();
  expect_product(y[1] * as_row(y[0]), dagger(y[1]), (a + dagger(a)) / 2);
  expect_orthonormal(y[1]);
  expect_positive_phases(y[1]);
  expect_near(y[0], sort(y[0], -1), 0);
  expect_near(y[0], eigh_call(a, false).on_cpu()[0], roundings_for(a));
}

void check_svd(In a) {
  SCOPED_TRACE(text("svd of ", spec(a)));
  const Tensors y = svd_call(a).on_gpu();
  expect_product(y[0] * as_row(y[1]), y[2], a);
  expect_orthonormal(y[0]);
  expect_orthonormal(dagger(y[2]));
  expect_positive_phases(y[0]);
  expect_near(y[1], -sort(-y[1], -1), 0);
  expect_near(y[1], svd_call(a, false).on_cpu()[1], roundings_for(a));
}

Tensor dominant(const Shape& shape, DType dtype) {
  return normal(shape, dtype) + (eye(shape.back()) * (4 + shape.back())).astype(dtype);
}

Tensor degenerate_matrices(int64_t n, DType dtype) {
  const Tensor j = arange(n), i = reshape(j, {n, 1}), x = normal({n, n}, dtype);
  const Tensor thin = normal({n, (n + 1) / 2}, dtype), grades = exp(-40.0 * j / n);
  Tensors all{i < 0 * j,       i == j,     i >= 0 * j,
              i + 1 == j,      i >= j,     matmul(thin, dagger(thin)),
              x * (i < n / 2), x * grades, x * grades * reshape(grades, {n, 1})};
  for (Tensor& matrix : all) matrix = matrix.astype(dtype);
  return stack(all);
}

}  // namespace cotan::detail::gpu::test
