// Tensors of more than 2^31 elements, whose offsets do not fit in 32 bits. Each test looks at
// elements beyond that point. They run only on a real device with 48 GB or more.

#include "gpu/support.hpp"

namespace cotan::testing {
namespace {

constexpr std::int64_t kWidth = 1000, kRows = (std::int64_t{1} << 31) / kWidth + 77;

class GpuBeyond32Bits : public ::testing::Test {
 protected:
  void SetUp() override {
    if (is_emulated() || gpu_backend().memory_capacity() < 48e9)
      GTEST_SKIP() << "it needs a real device with 48 GB";
    x = reshape(rows(0), {-1, 1}).to(test_device()) + columns().to(test_device());
  }

  // The entries are small whole numbers, so that every sum below is exact in f32.
  static Tensor rows(std::int64_t first) {
    return mod(arange(first, kRows), 13).astype(DType::f32);
  }
  static Tensor columns() { return mod(arange(kWidth) * 5, 7).astype(DType::f32); }
  /// The last three rows of x, on the CPU.
  static Tensor last_rows() { return reshape(rows(kRows - 3), {-1, 1}) + columns(); }
  static Tensor end_of(In y) { return y(Slice{kRows - 3, kRows}); }

  /// For a function that treats each row by itself, eager and compiled.
  void expect_rows(const std::function<Tensor(In)>& f, double tolerance = 0) const {
    EXPECT_MATCHES(end_of(f(x)), f(last_rows()), tolerance);
    EXPECT_MATCHES(end_of(compile(f)(x)), f(last_rows()), tolerance);
  }

  Tensor x;
};

TEST_F(GpuBeyond32Bits, EveryKindOfKernelReachesTheLastRows) {
  expect_rows([](In y) { return y * y + 1; });
  expect_rows([](In y) { return flip(y, 1) - y; });
  expect_rows([](In y) { return sum(y * 2, 1); });
  expect_rows([](In y) { return argmax(y + 1, 1); });
  expect_rows([](In y) { return cumsum(y, 1) + 1; });
  expect_rows([](In y) { return softmax(y, 1); }, 1e-5);
  expect_rows([](In y) { return take(y, mod(arange(kWidth) * 3, kWidth).to(y.device()), 1); });
  expect_rows([](In y) { return matmul(y, ones({kWidth, 20}, DType::f32, y.device())); });
  expect_rows([](In y) { return matmul(y, ones({kWidth, 1}, DType::f32, y.device())); });
  expect_rows(grad([](In y) { return sum(y * y * y); }));
  expect_rows(
      [](In y) {
        const Tensor two = reshape(y, {-1, 2, 2}) + 30 * eye(2, DType::f32, y.device());
        return reshape(linalg::det(two), {-1, kWidth / 4});
      },
      1e-5);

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
