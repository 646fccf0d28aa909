// Small tools on typed matrices, for the factorisations.
#pragma once

#include <cstdlib>

#include "devices/host/copy.hpp"
#include "devices/host/kernels.hpp"
#include "devices/host/scalar.hpp"
#include "devices/host/scratch.hpp"
#include "devices/host/threads.hpp"

namespace cotan::detail::host {

template <class T>
Matrix<T> column_major(T* data, int64_t rows, int64_t columns) {
  return {data, rows, columns, 1, rows};
}

/// A column-major matrix in working memory.
template <class T>
class ScratchMatrix : private Scratch<T>, public Matrix<T> {
 public:
  ScratchMatrix(int64_t height, int64_t width)
      : Scratch<T>(height * width), Matrix<T>(column_major(Scratch<T>::data(), height, width)) {}
  using Matrix<T>::data;
};

/// x or its transpose, whichever is better read row by row.
template <class T>
Matrix<T> in_memory_order(const Matrix<T>& x) {
  return std::abs(x.row_stride) < std::abs(x.column_stride) ? x.transposed() : x;
}

/// Calls visit(i) for each row, on several threads if x is large.
template <class T, class Visit>
void for_each_row(const Matrix<T>& x, const Visit& visit) {
  parallel_for(x.rows, 3 * static_cast<double>(x.columns), [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) visit(i);
  });
}

template <class T>
void assign(const Matrix<T>& to, const Matrix<T>& from) {
  if (to.rows * to.columns <= 1024) {
    for (int64_t i = 0; i < to.rows; ++i) {
      for (int64_t j = 0; j < to.columns; ++j) to(i, j) = from(i, j);
    }
    return;
  }
  constexpr auto kItem = static_cast<int64_t>(sizeof(T));
  Walk walk;
  walk.add_outer({to.columns, {to.column_stride * kItem, from.column_stride * kItem}});
  walk.add_outer({to.rows, {to.row_stride * kItem, from.row_stride * kItem}});
  copy_strided(reinterpret_cast<std::byte*>(to.data), reinterpret_cast<std::byte*>(from.data), walk,
               kItem);
}

template <class T>
bool all_finite(const T* x, int64_t count, int64_t step) {
  int64_t i = 0;
  if constexpr (std::is_floating_point_v<RealOf<T>>) {
    // Zero times x is zero or NaN, and this has no branch to keep it from being vectorised.
    constexpr int kChains = 8;
    if (step == 1 && count >= kChains) {
      T sums[kChains] = {};
      for (; i + kChains <= count; i += kChains) {
        for (int j = 0; j < kChains; ++j) sums[j] += x[i + j] * RealOf<T>(0);
      }
      if (std::ranges::any_of(sums, is_nan<T>)) return false;
    }
  }
  for (; i < count; ++i) {
    if (!is_finite(x[i * step])) return false;
  }
  return true;
}

template <class T>
bool all_finite(const Matrix<T>& given) {
  const Matrix<T> x = in_memory_order(given);
  if (x.row_stride == x.columns * x.column_stride)
    return all_finite(x.data, x.rows * x.columns, x.column_stride);
  for (int64_t i = 0; i < x.rows; ++i) {
    if (!all_finite(&x(i, 0), x.columns, x.column_stride)) return false;
  }
  return true;
}

template <class T>
bool triangle_is_finite(const Matrix<T>& given, bool lower, bool unit_diagonal) {
  const Matrix<T> x = in_memory_order(given);
  if (x.row_stride != given.row_stride) lower = !lower;
  const int64_t skipped = unit_diagonal ? 1 : 0;
  for (int64_t i = 0; i < x.rows; ++i) {
    const int64_t first = lower ? 0 : i + skipped, last = lower ? i + 1 - skipped : x.rows;
    if (!all_finite(&x(i, first), last - first, x.column_stride)) return false;
  }
  return true;
}

/// Does nothing for a null result.
template <class T>
void fill_with_nan(void* result, int64_t count) {
  if (result != nullptr) std::fill_n(static_cast<T*>(result), count, not_a_number<T>());
}

template <class T>
void conjugate_all(T* x, int64_t count) {
  if constexpr (Complex<T>) std::transform(x, x + count, x, conjugate<T>);
}

template <class T>
void scale_all(T* x, int64_t count, int exponent) {
  if (exponent == 0) return;
  for (int64_t i = 0; i < count; ++i) x[i] = scaled(x[i], exponent);
}

/// The e for which x / 2^e has entries near 1, or 0 if x can be squared as it is.
template <class T>
int extreme_exponent(const T* x, int64_t count) {
  RealOf<T> largest = 0;
  for (int64_t i = 0; i < count; ++i) {
    largest = std::max(largest, abs(real_part(x[i])));
    if constexpr (Complex<T>) largest = std::max(largest, abs(x[i].imag()));
  }
  return is_moderate(largest * largest) ? 0 : exponent_of(largest);
}

/// Divides x by 2^e if it is huge or tiny, and returns e.
template <class T>
int moderate_all(T* x, int64_t count) {
  const int exponent = extreme_exponent(x, count);
  scale_all(x, count, -exponent);
  return exponent;
}

template <class T>
RealOf<T> sum_of_squares(const T* x, int64_t count) {
  RealOf<T> sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += squared_modulus(x[i]);
  return sum;
}

/// x^H y.
template <class T>
T inner_product(const T* x, const T* y, int64_t count) {
  T sum(0);
  for (int64_t i = 0; i < count; ++i) sum += times(conjugate(x[i]), y[i]);
  return sum;
}

/// y -= factor x.
template <class T>
void subtract_multiple(T* __restrict y, const T factor, const T* __restrict x, int64_t count) {
  for (int64_t i = 0; i < count; ++i) y[i] -= times(factor, x[i]);
}

/// Squared moduli from this fraction of the largest on count as equal to it, when a vector's phase
/// is chosen. Entries that differ by rounding alone must tie, or else dtypes would not agree.
template <class R>
inline constexpr double kTiedSquares = std::same_as<R, float> ? 1 - 0x1p-18 : 1 - 0x1p-40;

/// The lower triangle of (a + a^H) / 2, with zeros above.
template <class T>
void hermitian_lower_part(const Matrix<T>& to, const Matrix<T>& a) {
  constexpr int64_t kTile = 8;  // both triangles are read, so one is read across its rows
  const RealOf<T> half = 0.5;
  const int64_t n = a.rows;
  const Matrix<T> stored = in_memory_order(to);
  const bool is_flipped = stored.row_stride != to.row_stride;
  const Matrix<T> from = is_flipped ? a.transposed() : a;
  parallel_for(ceil_div(n, kTile), 3.0 * kTile * static_cast<double>(n),
               [&](int64_t first, int64_t last) {
                 for (int64_t top = first * kTile; top < last * kTile; top += kTile) {
                   const int64_t bottom = std::min(n, top + kTile);
                   std::fill_n(&stored(top, 0), (bottom - top) * n, T(0));
                   for (int64_t left = is_flipped ? top : 0; left < (is_flipped ? n : bottom);
                        left += kTile) {
                     for (int64_t i = top; i < bottom; ++i) {
                       const int64_t end = std::min(is_flipped ? n : i + 1, left + kTile);
                       for (int64_t j = is_flipped ? std::max(i, left) : left; j < end; ++j) {
                         const T own = from(i, j), mirrored = conjugate(from(j, i));
                         stored(i, j) = own == mirrored ? own : own * half + mirrored * half;
                       }
                     }
                   }
                 }
               });
}

}  // namespace cotan::detail::host
