// Tensors for testing a back end directly, with no op in between.
#pragma once

#include <gtest/gtest.h>

#include <complex>
#include <functional>
#include <vector>

#include "devices/backend.hpp"

namespace cotan::detail::test {

using Value = std::complex<double>;
using Values = std::vector<Value>;

inline constexpr DType kInexactTypes[] = {DType::f32,  DType::f64, DType::c64,
                                          DType::c128, DType::mp,  DType::cmp};
inline constexpr DType kAllTypes[] = {DType::boolean, DType::i32, DType::i64,
                                      DType::f32,     DType::f64, DType::c64,
                                      DType::c128,    DType::mp,  DType::cmp};
inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

const Backend& cpu();
/// Calls `test` with a back end for each instruction set of this processor, and for none.
void for_each_target(const std::function<void(const Backend&)>& test);

class ThreadCount {
 public:
  explicit ThreadCount(int count) { set_thread_count(count); }
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;
  ~ThreadCount() { set_thread_count(outer_); }

 private:
  int outer_ = thread_count();
};

/// Filled with a pattern that is NaN in the machine's floating-point dtypes.
Tensor fresh(const Shape& shape, DType dtype);
Tensor cast(const Tensor& x, DType dtype);
Tensor from_values(const Shape& shape, const Values& values, DType dtype);
template <class T>
Tensor from_vector(const std::vector<T>& values) {
  Tensor x = fresh({values.size()}, dtype_of<T>);
  cpu().upload(values.data(), x);
  return x;
}
/// Small integers, on which sums and products are exact in every dtype.
Tensor random_integers(const Shape& shape, DType dtype, int low = -4, int high = 4);
Tensor random_normal(const Shape& shape, DType dtype);

/// In row-major order, read without the drivers under test.
Values values_of(const Tensor& x);
/// Steps to the next position in row-major order. False after the last.
bool next_index(Dims& index, const Shape& shape);
int64_t position_of(const Dims& index, const Shape& shape);

Tensor permuted(const Tensor& x, const Dims& order);
Tensor transposed(const Tensor& x);
Tensor broadcast(const Tensor& x, const Shape& shape);
/// The same values as the dense x in other layouts: column-major, reversed and with gaps.
std::vector<Tensor> layouts_of(const Tensor& x);

Tensor mapped(MapFn fn, const std::vector<Tensor>& inputs, const Backend& backend = cpu());
/// The largest modulus, or NaN.
double largest(const Tensor& x);

}  // namespace cotan::detail::test
