// Tensors of more than 2^31 elements, whose offsets do not fit in 32 bits. Each test looks at
// elements beyond that point. They run only on a real device with 48 GB or more.

#include "gpu/large.hpp"

namespace cotan::testing {
namespace {

using namespace large;

class GpuBeyond32Bits : public ::testing::Test {
 protected:
  void SetUp() override {
    if (is_emulated() || gpu_backend().memory_capacity() < 48e9)
      GTEST_SKIP() << "it needs a real device with 48 GB";
    x = reshape(rows(0), {-1, 1}).to(test_device()) + columns().to(test_device());
  }

  Tensor x;
};

TEST_F(GpuBeyond32Bits, EveryKindOfKernelReachesTheLastRows) {
  expect_every_kind_of_kernel_to_reach_the_last_rows(x);
  expect_rows_of(x, [](In y) { return matmul(y, ones({kWidth, 20}, DType::f32, y.device())); });

  EXPECT_MATCHES(end_of(transpose(contiguous(transpose(x)))), last_rows());
  EXPECT_MATCHES(max(x, 0), columns() + 12);
  const double total = sum(rows(0).astype(DType::f64)).item() * kWidth +
                       sum(columns().astype(DType::f64)).item() * kRows;
  EXPECT_NEAR(sum(x).item(), total, 1e-6 * total);

  const Tensor flat = reshape(x, {-1}),
               last = full({1}, kRows * kWidth - 1, DType::i64, x.device());
  EXPECT_MATCHES(take(flat, last, 0), last_rows()(2, Slice{kWidth - 1, kWidth}));
  const Tensor spike = grad([&](In y) { return sum(take(y, last, 0)); })(flat);
  EXPECT_EQ(argmax(spike, 0).item<std::int64_t>(), kRows * kWidth - 1);
}

}  // namespace
}  // namespace cotan::testing
