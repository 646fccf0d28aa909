// A matrix of more than 2^31 elements, and functions that must reach its last rows.
#pragma once

#include "gpu/support.hpp"

namespace cotan::testing::large {

inline constexpr std::int64_t kWidth = 1000, kRows = (std::int64_t{1} << 31) / kWidth + 77;

// An entry is its row's number plus its column's. These are small whole numbers, so that every sum
// below is exact in f32.
inline Tensor rows(std::int64_t first) { return mod(arange(first, kRows), 13).astype(DType::f32); }
inline Tensor columns() { return mod(arange(kWidth) * 5, 7).astype(DType::f32); }
/// The last three rows of the matrix, on the CPU.
inline Tensor last_rows() { return reshape(rows(kRows - 3), {-1, 1}) + columns(); }
inline Tensor end_of(In y) { return y(Slice{kRows - 3, kRows}); }

/// For a function that treats each row of the matrix `x` by itself, eager and compiled.
inline void expect_rows_of(In x, const std::function<Tensor(In)>& f, double tolerance = 0) {
  EXPECT_MATCHES(end_of(f(x)), f(last_rows()), tolerance);
  EXPECT_MATCHES(end_of(compile(f)(x)), f(last_rows()), tolerance);
}

inline void expect_every_kind_of_kernel_to_reach_the_last_rows(In x) {
  int number = 0;
  const auto expect_rows = [&](const std::function<Tensor(In)>& f, double tolerance = 0) {
    SCOPED_TRACE("function " + std::to_string(++number));
    expect_rows_of(x, f, tolerance);
  };
  expect_rows([](In y) { return y * y + 1; });
  expect_rows([](In y) { return flip(y, 1) - y; });
  expect_rows([](In y) { return sum(y * 2, 1); });
  expect_rows([](In y) { return argmax(y + 1, 1); });
  expect_rows([](In y) { return cumsum(y, 1) + 1; });
  expect_rows([](In y) { return softmax(y, 1); }, 1e-5);
  expect_rows([](In y) { return take(y, mod(arange(kWidth) * 3, kWidth).to(y.device()), 1); });
  expect_rows([](In y) { return matmul(y, ones({kWidth, 1}, DType::f32, y.device())); });
  expect_rows(grad([](In y) { return sum(y * y * y); }));
  expect_rows(
      [](In y) {
        const Tensor two = reshape(y, {-1, 2, 2}) + 30 * eye(2, DType::f32, y.device());
        return reshape(linalg::det(two), {-1, kWidth / 4});
      },
      1e-5);
}

}  // namespace cotan::testing::large
