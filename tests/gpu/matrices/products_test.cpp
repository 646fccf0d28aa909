// Products against the CPU's. Entries are small integers, so that most results are exact.

#include "gpu/matrices/support.hpp"

namespace cotan::detail::gpu::test {
namespace {

// Batch, m, k and n: entry by entry, with lanes along k, in tiles with ragged edges, and each of
// those with k cut into parts.
const Dims kSizes[] = {{1, 1, 1, 1},    {7, 3, 4, 5},    {2, 19, 70, 1},  {1, 1, 23, 19},
                       {2, 65, 17, 24}, {1, 2, 4500, 1}, {1, 25, 131, 26}};

Tensor left(const Dims& size, DType dtype) { return whole({size[0], size[1], size[2]}, dtype, 1); }
Tensor right(const Dims& size, DType dtype) { return whole({size[0], size[2], size[3]}, dtype, 2); }

TEST(GpuGemm, TakesEveryDTypeAndSize) {
  for (const DType dtype :
       {DType::i32, DType::i64, DType::f32, DType::f64, DType::c64, DType::c128}) {
    for (const Dims& size : kSizes)
      expect_as_on_cpu(gemm_call(left(size, dtype), right(size, dtype), -2, size[1] % 3), 0);
  }
}

TEST(GpuGemm, TakesEveryLayout) {
  for (const Dims& size : {Dims{2, 9, 20, 3}, Dims{2, 25, 18, 27}}) {
    for (In a : other_layouts(left(size, DType::f64))) {
      for (In b : other_layouts(right(size, DType::f64))) expect_as_on_cpu(gemm_call(a, b), 0);
    }
  }
}

TEST(GpuGemm, FoldsBatchesThatShareAnOperand) {
  for (const Dims& size : {Dims{3, 3, 3}, Dims{1, 20, 7}, Dims{7, 20, 1}, Dims{5, 6, 24}}) {
    const auto variants = [](int64_t m, int64_t n) {
      Tensors all;
      for (const Shape& own : {Shape{2, 3, m, n}, Shape{m, n}, Shape{2, 1, m, n}})
        all.push_back(broadcast_to(whole(own, DType::f64), {2, 3, m, n}));
      return all;
    };
    for (In a : variants(size[0], size[1])) {
      for (In b : variants(size[1], size[2])) expect_as_on_cpu(gemm_call(a, b, 1, 1), 0);
    }
  }
}

TEST(GpuGemm, TakesEmptyOperands) {
  for (const Dims& size : {Dims{0, 2, 3, 4}, Dims{2, 0, 3, 4}, Dims{2, 30, 0, 30}}) {
    for (const double beta : {0, 3})
      expect_as_on_cpu(gemm_call(left(size, DType::f64), right(size, DType::f64), 1, beta), 0);
  }
}

TEST(GpuGemm, WrapsIntegersAndKeepsNaNInItsRow) {
  const Tensor huge = full({2, 3}, 2'000'000'011).astype(DType::i32);
  expect_as_on_cpu(gemm_call(huge, turned(huge), 3, 1), 0);
  for (const int64_t n : {3, 27}) {
    const Tensor a = whole({n, n}, DType::f64);
    expect_as_on_cpu(gemm_call(with_entry(a, n * n - 1, kNan), a), 0);
  }
}

Call semiring_call(Semiring semiring, In a, In b) {
  Call call = gemm_call(a, b);
  call.run = [=](const Backend& on, Inputs x, Inputs y) {
    on.semiring_gemm(semiring, x[0], x[1], y[0]);
  };
  return call;
}

TEST(GpuSemirings, MultiplyAsOnTheCpu) {
  for (const Semiring semiring : {Semiring::max_plus, Semiring::min_plus, Semiring::max_times}) {
    const DType dtype = semiring == Semiring::min_plus ? DType::f32 : DType::f64;
    for (const Dims& size : kSizes) {
      // Of one sign, so that a neutral element of 0 would show.
      const Tensor a = normal(dims(left(size, dtype)), dtype) - 9, b = right(size, dtype) + 3;
      const Tensor spoiled = with_entry(with_entry(a, 0, -kInf), a.size() - 1, kNan);
      expect_as_on_cpu(semiring_call(semiring, other_layouts(a)[size[1] % 3], b), 0);
      if (semiring != Semiring::max_times) expect_as_on_cpu(semiring_call(semiring, spoiled, b), 0);
    }
  }
}

TEST(GpuSemirings, WeighAsOnTheCpu) {
  for (const Semiring semiring : {Semiring::max_plus, Semiring::max_times, Semiring::log_sum_exp}) {
    const bool smooth = semiring == Semiring::log_sum_exp;
    const DType dtype = semiring == Semiring::max_times ? DType::f32 : DType::f64;
    for (const Dims& size : {Dims{3, 3, 4, 5}, Dims{1, 25, 130, 26}}) {
      const Tensor a = left(size, dtype), b = right(size, dtype);
      const Tensors point{a, b,
                          semiring_call(smooth ? Semiring::max_plus : semiring, a, b).on_cpu()[0]};
      for (int face = 0; face < 3; ++face) {
        Call call{[=](const Backend& on, Inputs x, Inputs y) {
                    on.semiring_weighted_sum(semiring, face, x, y[0]);
                  },
                  point,
                  {unset(dims(point[face]), dtype)}};
        for (int other = 0; other < 3; ++other) {
          if (other != face) call.operands.push_back(whole(dims(point[other]), dtype, 5 + other));
        }
        // A weight of zero must beat it.
        if (!smooth) call.operands[3] = with_entry(abs(call.operands[3]) + 1, 1, kInf);
        if (!smooth) call.operands[4] = abs(call.operands[4]) + 1;
        expect_as_on_cpu(call, smooth ? 32 : 0);
      }
    }
  }
}

}  // namespace
}  // namespace cotan::detail::gpu::test
