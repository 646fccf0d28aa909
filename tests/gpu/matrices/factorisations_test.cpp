// Factorisations against the CPU's and by their residuals, on both sides of each change of method.

#include "gpu/matrices/support.hpp"

namespace cotan::detail::gpu::test {
namespace {

Call full_pivots_call(In a) {
  return {[](const Backend& on, Inputs x, Inputs y) { on.full_pivots(x[0], y[0], y[1]); },
          {a},
          {unset(joined(batch_of(a), {height(a)}), DType::i64),
           unset(joined(batch_of(a), {width(a)}), DType::i64)}};
}

Call lu_solve_call(In a, In b, bool adjoint) {
  const Tensors factors = lu_call(a).on_cpu();
  return {
      [=](const Backend& on, Inputs x, Inputs y) { on.lu_solve(x[0], x[1], x[2], adjoint, y[0]); },
      {factors[0], factors[1], b},
      {unset(dims(b.defined() ? b : a), a.dtype())}};
}

Call triangular_call(In a, In b, bool lower, bool unit) {
  return {[=](const Backend& on, Inputs x, Inputs y) {
            on.solve_triangular(x[0], x[1], lower, unit, y[0]);
          },
          {a, b},
          {unset(dims(b), a.dtype())}};
}

void check_all(In a) {
  check_lu(a);
  check_qr(a);
  check_svd(a);
  if (height(a) == width(a)) check_eigh(a);
}

class GpuSmallMatrices : public ::testing::TestWithParam<DType> {
 protected:
  DType dtype = GetParam();
};

TEST_P(GpuSmallMatrices, Decompose) {
  for (const Shape& shape : {Shape{1, 1}, Shape{3, 2, 2}, Shape{2, 3, 5, 5}, Shape{7, 2},
                             Shape{2, 3, 9}, Shape{17, 17}}) {
    const Tensor a = normal(shape, dtype);
    check_all(a);
    check_qr(a, true);
    expect_as_on_cpu(lu_call(a), 200);
    expect_as_on_cpu(full_pivots_call(a), 0);
    if (height(a) == width(a)) check_cholesky(dominant(shape, dtype));
  }
}

TEST_P(GpuSmallMatrices, HaveTheCpusVectors) {
  // The gaps are about 1, so the vectors are well conditioned.
  const Tensor a = (normal({2, 4, 4}, dtype) / 8 + eye(4) * (1 + arange(4))).astype(dtype);
  for (const bool with_vectors : {false, true}) {
    expect_as_on_cpu(eigh_call(a, with_vectors), 100);
    expect_as_on_cpu(svd_call(a, with_vectors), 100);
    expect_as_on_cpu(svd_call(matrices::submatrix(a, 0, 0, 3, 4), with_vectors), 100);
  }
  expect_as_on_cpu(qr_call(a), 100);
}

TEST_P(GpuSmallMatrices, MayBeHugeTinyOrDegenerate) {
  const double extreme = real_dtype(dtype) == DType::f32 ? 1e30 : 1e300;
  for (const double scale : {extreme, 1 / extreme}) {
    check_all(normal({4, 4}, dtype) * scale);
    check_cholesky(dominant({4, 4}, dtype) * scale);
  }
  for (const int64_t n : {2, 3, 6}) check_all(degenerate_matrices(n, dtype));
  check_all(sign(real(whole({20, 3, 3}, dtype))).astype(dtype));
}

TEST_P(GpuSmallMatrices, Solve) {
  for (const int64_t n : {1, 5}) {
    const Tensor a = flip(dominant({3, n, n}, dtype), -2);
    for (const bool flag : {false, true}) {
      for (In b : {normal({3, n, 1}, dtype), turned(normal({3, 9, n}, dtype)), Tensor()})
        expect_as_on_cpu(lu_solve_call(a, b, flag), 32);
      const Tensor unread = arange(n) >= reshape(arange(n), {n, 1}) + (flag ? 0 : 1);
      const Tensor l = where(unread, kNan, dominant({3, n, n}, dtype)),
                   b = normal({3, n, 2}, dtype);
      expect_as_on_cpu(triangular_call(l, b, true, flag), 32);
      expect_as_on_cpu(triangular_call(turned(l), b, false, flag), 32);
    }
  }
}

TEST_P(GpuSmallMatrices, SpoilOnlyThemselves) {
  for (const double poison : {kNan, kInf}) {
    const Tensor a =
        with_entry(dominant({3, 3, 3}, dtype) * (1 + arange(3)).astype(dtype), 12, poison);
    const Tensor b = with_entry(normal({3, 3, 2}, dtype), 1, kNan);
    for (const Call& call : {lu_call(a), full_pivots_call(a), cholesky_call(a), qr_call(a),
                             eigh_call(a), svd_call(a), lu_solve_call(a, b, false),
                             lu_solve_call(a, b, true), triangular_call(a, b, true, false)}) {
      expect_as_on_cpu(call, 200);
    }
  }
}

TEST_P(GpuSmallMatrices, TakeTheFirstLargestPivotHoweverSmall) {
  const Tensor ties = tensor({{0, 1, 2}, {0, -4, 9}, {0, 4, 3}}).astype(dtype);
  expect_as_on_cpu(lu_call(ties), 0);
  expect_as_on_cpu(full_pivots_call(ties), 0);
  expect_as_on_cpu(full_pivots_call(tensor({{1, -2}, {2, 2}}).astype(dtype)), 0);
  const double tiny = real_dtype(dtype) == DType::f32 ? 0x1p-140 : 0x1p-1060;
  const Tensor subnormal = (tril(ones({5, 5})) * tiny).astype(dtype);
  expect_as_on_cpu(lu_call(subnormal), 0);
  expect_as_on_cpu(triangular_call(subnormal, subnormal, true, false), 0);
}

INSTANTIATE_TEST_SUITE_P(Inexact, GpuSmallMatrices, ::testing::ValuesIn(kMachineInexact),
                         [](const auto& test) { return text(test.param); });

TEST(GpuMatrices, TakeEveryLayout) {
  Tensors layouts = other_layouts(dominant({2, 2, 3, 3}, DType::f64));
  layouts.push_back(broadcast_to(dominant({2, 1, 3, 3}, DType::f64), {2, 2, 3, 3}));
  for (In a : layouts) {
    check_all(a);
    check_cholesky(a);
    expect_as_on_cpu(triangular_call(a, a, false, false), 32);
    Call solve = lu_solve_call(flip(a, -1), a, false);
    solve.operands[0] = other_layouts(solve.operands[0])[1];
    solve.operands[1] = other_layouts(solve.operands[1])[2];
    expect_as_on_cpu(solve, 32);
  }
}

TEST(GpuMatrices, MayBeEmpty) {
  for (const Shape& shape : {Shape{0, 3, 3}, Shape{2, 0, 0}, Shape{2, 3, 0}, Shape{2, 0, 3}}) {
    const Tensor a = zeros(shape);
    for (const Call& call :
         {lu_call(a), full_pivots_call(a), qr_call(a), qr_call(a, true), svd_call(a)})
      expect_as_on_cpu(call, 0);
    if (height(a) != width(a)) continue;
    for (const Call& call : {cholesky_call(a), eigh_call(a), lu_solve_call(a, a, false),
                             triangular_call(a, a, true, false)}) {
      expect_as_on_cpu(call, 0);
    }
  }
}

TEST(GpuMatrices, ShareBlocksInALongBatch) {
  const Tensor a = dominant({701, 3, 3}, DType::f64);
  check_all(a);
  check_cholesky(a);
  expect_as_on_cpu(lu_solve_call(a, {}, false), 32);
}

// In c128, shared memory holds 53 x 53 entries, or twice 37 x 37. On CUDA a batch of three keeps
// these sizes from cuSOLVER too.

TEST(GpuLargeMatrices, EliminateByHalves) {
  for (const Shape& shape : {Shape{3, 67, 67}, Shape{200, 21}, Shape{20, 170}}) {
    const Tensor a = normal(shape, DType::c128);
    check_lu(a);
    expect_as_on_cpu(full_pivots_call(a), 0);
  }
  check_lu(degenerate_matrices(57, DType::c128));
  // A survey in several parts must find the NaN in its last one.
  expect_as_on_cpu(lu_call(with_entry(normal({4200, 2}, DType::f64), 8399, kNan)), 0);
}

TEST(GpuLargeMatrices, NameTheFirstMinorThatIsNotPositive) {
  constexpr int64_t kN = 67;
  const Tensor a = dominant({3, kN, kN}, DType::c128);
  check_cholesky(a);
  const Tensor late = with_entry(with_entry(a, 50 * (kN + 1), 0), kN * kN + 60 * (kN + 1), -1);
  expect_as_on_cpu(cholesky_call(with_entry(late, 3 * (kN + 1), 0)), 200);
}

TEST(GpuLargeMatrices, SolveByHalves) {
  const Tensor a = dominant({70, 70}, DType::c128),
               b = with_entry(normal({70, 35}, DType::c128), 1, kNan);
  for (const bool flag : {false, true}) {
    expect_as_on_cpu(lu_solve_call(flip(a, -2), matrices::submatrix(b, 0, 0, 70, 3), flag), 200);
    expect_as_on_cpu(triangular_call(a, matrices::corner_from(b, 0, 2), flag, false), 200);
  }
}

TEST(GpuLargeMatrices, ReflectInBlocks) {
  for (const Shape& shape : {Shape{3, 70, 67}, Shape{300, 11}, Shape{20, 170}})
    check_qr(normal(shape, DType::c128));
  check_qr(normal({70, 3}, DType::f64), true);
}

TEST(GpuLargeMatrices, RotateInBlocks) {
  constexpr int64_t kN = 39;
  // With tied or zero values. The first matrix of the batch is settled long before the second.
  const Tensor thin = normal({kN, 5}, DType::c128), zero = zeros({kN, kN}).astype(DType::c128);
  check_eigh(stack({zero, matmul(thin, conj(turned(thin))) + eye(kN)}));
  check_svd(matmul(thin, normal({5, kN + 2}, DType::c128)) * mod(arange(kN + 2), 3));
}

}  // namespace
}  // namespace cotan::detail::gpu::test
