// Jacobi's methods, which beat LAPACK on the tiniest matrices (Golub and Van Loan, Matrix
// Computations, sections 8.5 and 8.6). Matrices are column-major, with entries of moderate size.
#pragma once

#include "devices/host/dense_matrix.hpp"

namespace cotan::detail::host {

template <class T>
class Jacobi {
 public:
  using R = RealOf<T>;
  static constexpr int64_t kLargest = 4;

  /// As a solver's eigh, but a failure leaves `a` untouched.
  static bool eigh(const Matrix<T>& a, R* values, bool with_vectors) {
    const int64_t n = a.rows;
    T h[kLargest][kLargest], v[kLargest][kLargest];  // a column at a time
    for (int64_t j = 0; j < n; ++j) {
      values[j] = real_part(a(j, j));
      for (int64_t i = 0; i < n; ++i) {
        h[j][i] = i >= j ? a(i, j) : conjugate(a(j, i));
        v[j][i] = T(i == j ? 1 : 0);
      }
    }
    const bool converged = sweep(n, [&](int64_t p, int64_t q) {
      const R square = squared_modulus(h[q][p]);
      if (square <= kEpsilon * kEpsilon * abs(values[p] * values[q]) + kTiny) return false;
      const Rotation turn(values[p], values[q], h[q][p]);
      values[p] -= turn.shift;
      values[q] += turn.shift;
      turn.apply(h[p], h[q], n);
      h[q][p] = h[p][q] = 0;
      for (int64_t i = 0; i < n; ++i) {
        h[i][p] = conjugate(h[p][i]);
        h[i][q] = conjugate(h[q][i]);
      }
      if (with_vectors) turn.apply(v[p], v[q], n);
      return true;
    });
    if (!converged) return false;
    for (int64_t j = 0; j < n; ++j) {
      const int64_t least = std::min_element(values + j, values + n) - values;
      std::swap(values[j], values[least]);
      std::swap_ranges(v[j], v[j] + n, v[least]);
      std::copy_n(v[j], n, &a(0, j));
    }
    return true;
  }

  /// As a solver's svd, but it leaves `a` untouched, and fails on a nearly singular matrix, whose
  /// left vectors it cannot find.
  static bool svd(const Matrix<T>& a, T* u, R* s, T* vh) {
    const int64_t m = a.rows, n = a.columns;
    T w[kLargest][kLargest], v[kLargest][kLargest];
    for (int64_t j = 0; j < n; ++j) {
      for (int64_t i = 0; i < m; ++i) {
        w[j][i] = a(i, j);
        v[j][i] = T(i == j ? 1 : 0);
      }
    }
    const R negligible =
        kEpsilon * kEpsilon * sum_of_squares(a.data, m * n) + sqrt(kTiny) / kEpsilon;
    const bool converged = sweep(n, [&](int64_t p, int64_t q) {
      const R first = sum_of_squares(w[p], m), second = sum_of_squares(w[q], m);
      const T overlap = inner_product(w[p], w[q], m);
      if (std::min(first, second) <= negligible ||
          squared_modulus(overlap) <= 4 * kEpsilon * kEpsilon * first * second) {
        return false;
      }
      const Rotation turn(first, second, overlap);
      turn.apply(w[p], w[q], m);
      if (u != nullptr) turn.apply(v[p], v[q], n);
      return true;
    });
    for (int64_t j = 0; j < n; ++j) s[j] = sum_of_squares(w[j], m);
    if (!converged || *std::min_element(s, s + n) <= negligible) return false;
    for (int64_t j = 0; j < n; ++j) {
      const int64_t most = std::max_element(s + j, s + n) - s;
      std::swap(s[j], s[most]);
      s[j] = sqrt(s[j]);
      if (u == nullptr) continue;
      std::swap_ranges(w[j], w[j] + m, w[most]);
      std::swap_ranges(v[j], v[j] + n, v[most]);
      for (int64_t i = 0; i < m; ++i) u[j * m + i] = w[j][i] / s[j];
      for (int64_t i = 0; i < n; ++i) vh[j * n + i] = conjugate(v[j][i]);
    }
    return true;
  }

 private:
  static constexpr R kEpsilon = std::numeric_limits<R>::epsilon();
  static constexpr R kTiny = std::numeric_limits<R>::min();
  static constexpr int kMostSweeps = 20;

  /// The turn of two columns that makes [first, off; conj(off), second] diagonal.
  struct Rotation {
    Rotation(R first, R second, T off) {
      const R gap = (second - first) / 2, square = squared_modulus(off);
      const R radius = sqrt(gap * gap + square), reach = abs(gap) + radius;
      const R inverse = 1 / sqrt(2 * radius * reach);
      cosine = reach * inverse;
      sine = off * copysign(inverse, gap);
      shift = copysign(square / reach, gap);
    }
    void apply(T* x, T* y, int64_t count) const {
      for (int64_t i = 0; i < count; ++i) {
        const T old = x[i];
        x[i] = old * cosine - times(conjugate(sine), y[i]);
        y[i] = y[i] * cosine + times(sine, old);
      }
    }
    R cosine, shift;
    T sine;
  };

  /// Visits every pair until none needs a turn. Returns whether that happened.
  template <class Turn>
  static bool sweep(int64_t n, const Turn& turn) {
    for (int round = 0; round < kMostSweeps; ++round) {
      bool turned = false;
      for (int64_t p = 0; p < n; ++p) {
        for (int64_t q = p + 1; q < n; ++q) turned |= turn(p, q);
      }
      if (!turned) return true;
    }
    return false;
  }
};

}  // namespace cotan::detail::host
