// A weight exp(p + q + r), where one of the three is negated, splits into exp(p - s) exp(q - t)
// exp(r + s + t), with s the largest of p's row and t the largest of q's column. The sum over the
// first two factors is a GEMM. That is the usual shortcut, and it is wrong when a row's or a
// column's entries lie far apart, so this file looks first.

#include "devices/cpu/semiring.hpp"
#include "devices/host/scratch.hpp"

namespace cotan::detail::host {
namespace {

using Total = SemiringProduct::Total;

/// The product of two factors this far down leaves half the exponent range to u and v.
template <class T>
constexpr T kWidestSpread = std::is_same_v<T, float> ? 22 : 177;

template <class T>
void exponentiate(const Kernels& kernels, T* values, int64_t count) {
  entry(kernels.maps, MapFn::exp)(count, values, values, nullptr, nullptr, 0);
}

/// One operand of the GEMM: factor × exp(sign × x - shift), with a shift for each row.
template <class T>
struct Side {
  explicit Side(const Matrix<T>& x)
      : values(x.rows * x.columns),
        shifts(x.rows),
        matrix(row_major(values.data(), x.rows, x.columns)) {}

  bool fill(const Kernels& kernels, const Matrix<T>& x, T sign, const Matrix<T>& factor) {
    constexpr T kInfinity = std::numeric_limits<T>::infinity();
    for (int64_t i = 0; i < x.rows; ++i) {
      T highest = -kInfinity, lowest = kInfinity;
      for (int64_t l = 0; l < x.columns; ++l) {
        const T value = matrix(i, l) = sign * x(i, l);
        highest = std::max(highest, value);
        lowest = std::min(lowest, value == -kInfinity ? kInfinity : value);
      }
      if (highest - lowest > kWidestSpread<T>) return false;
      shifts[i] = highest;
      if (highest == -kInfinity) continue;
      for (int64_t l = 0; l < x.columns; ++l) matrix(i, l) -= highest;
    }
    exponentiate(kernels, values.data(), x.rows * x.columns);
    bool finite = true;
    for (int64_t i = 0; i < x.rows; ++i) {
      for (int64_t l = 0; l < x.columns; ++l) finite &= isfinite(matrix(i, l) *= factor(i, l));
    }
    return finite;
  }

  Scratch<T> values, shifts;
  Matrix<T> matrix;
};

}  // namespace

template <class T>
bool weigh_by_gemm(const Kernels& kernels, const SemiringProduct& task) {
  constexpr int64_t kThin = 8;
  const int64_t m = task.out.rows, n = task.out.columns;
  if (std::min({m, n, task.p.columns}) < kThin) return false;
  const auto sign = [&](Total operand) { return T(task.total == operand ? -1 : 1); };
  const Matrix<T> p = task.p.as<T>(), q = task.q.as<T>().transposed(), r = task.r.as<T>();
  Side<T> left(p), right(q);
  if (!left.fill(kernels, p, sign(Total::p), task.u.as<T>()) ||
      !right.fill(kernels, q, sign(Total::q), task.v.as<T>().transposed())) {
    return false;
  }
  const Scratch<T> sums(m * n), scales(n);
  kernels.gemm({left.matrix.template as<std::byte>(),
                right.matrix.transposed().template as<std::byte>(),
                row_major(sums.data(), m, n).template as<std::byte>()});
  for (int64_t i = 0; i < m; ++i) {
    for (int64_t j = 0; j < n; ++j) {
      scales[j] = left.shifts[i] + right.shifts[j] + sign(Total::r) * r(i, j);
    }
    exponentiate(kernels, scales.data(), n);
    for (int64_t j = 0; j < n; ++j) {
      // Where no term is finite, the scale may overflow.
      task.out.as<T>()(i, j) = sums[i * n + j] == 0 ? 0 : sums[i * n + j] * scales[j];
    }
  }
  return true;
}

template bool weigh_by_gemm<float>(const Kernels&, const SemiringProduct&);
template bool weigh_by_gemm<double>(const Kernels&, const SemiringProduct&);

}  // namespace cotan::detail::host
