// Textbook factorisations and solves (Golub and Van Loan, Matrix Computations), for small matrices
// and for any element type. Their signatures are those that factorizations.hpp asks of a solver.
#pragma once

#include <numeric>

#include "devices/host/dense_matrix.hpp"

namespace cotan::detail::host {

template <class T>
struct Elimination {
  using R = RealOf<T>;

  /// In place, row-major. `rows` starts as the identity. Returns whether the permutation is odd.
  static bool lu(const Matrix<T>& a, int64_t* rows) {
    bool odd = false;
    for (int64_t k = 0; k < std::min(a.rows, a.columns); ++k) {
      const int64_t best = largest_entry(a, k, k + 1).first;
      odd ^= best != k;
      swap_rows(a, rows, k, best);
      eliminate_below(a, k);
    }
    return odd;
  }

  /// The same, with `columns` too.
  static void full_pivots(const Matrix<T>& a, int64_t* rows, int64_t* columns) {
    for (int64_t k = 0; k < std::min(a.rows, a.columns); ++k) {
      const auto [row, column] = largest_entry(a, k, a.columns);
      swap_rows(a, rows, k, row);
      swap_rows(a.transposed(), columns, k, column);
      eliminate_below(a, k);
    }
  }

  /// In place, in the lower triangle, row-major. Returns 0 or the order of the failing minor.
  static int64_t cholesky(const Matrix<T>& a) {
    for (int64_t j = 0; j < a.rows; ++j) {
      const R square = real_part(a(j, j)) - sum_of_squares(&a(j, 0), j);
      if (!(square > R(0))) return j + 1;
      const R pivot = sqrt(square);
      a(j, j) = pivot;
      for (int64_t i = j + 1; i < a.rows; ++i)
        a(i, j) = (a(i, j) - inner_product(&a(j, 0), &a(i, 0), j)) / pivot;
    }
    return 0;
  }

  /// x becomes a^-1 x. Its rows are dense; a has any strides.
  static void solve_triangular(const Matrix<T>& a, bool lower, bool unit_diagonal,
                               const Matrix<T>& x) {
    const int64_t n = a.rows;
    for (int64_t step = 0; step < n; ++step) {
      const int64_t i = lower ? step : n - 1 - step;
      const int64_t first = lower ? 0 : i + 1, last = lower ? i : n;
      if (x.columns == 1) {
        T rest = x(i, 0);
        for (int64_t j = first; j < last; ++j) rest -= times(a(i, j), x(j, 0));
        x(i, 0) = rest;
      } else {
        for (int64_t j = first; j < last; ++j)
          subtract_multiple(&x(i, 0), a(i, j), &x(j, 0), x.columns);
      }
      if (unit_diagonal) continue;
      const T pivot = a(i, i);
      for (T *at = &x(i, 0), *end = at + x.columns; at != end; ++at) *at = quotient(*at, pivot);
    }
  }

  /// In place, column-major, with Householder reflections in LAPACK's layout: r has a real
  /// diagonal.
  static void qr(const Matrix<T>& a, T* tau) {
    for (int64_t k = 0; k < std::min(a.rows, a.columns); ++k) {
      tau[k] = make_reflection(&a(k, k), a.rows - k);
      for (int64_t j = k + 1; j < a.columns; ++j)
        reflect(&a(k, j), &a(k, k), conjugate(tau[k]), a.rows - k);
    }
  }

  /// q (column-major) holds `count` reflections from qr, and becomes their product.
  static void form_q(const Matrix<T>& q, int64_t count, const T* tau) {
    for (int64_t k = q.columns - 1; k >= 0; --k) {
      const T weight = k < count ? tau[k] : T(0);
      for (int64_t j = k + 1; k < count && j < q.columns; ++j)
        reflect(&q(k, j), &q(k, k), weight, q.rows - k);
      for (int64_t i = 0; i < q.rows; ++i)
        q(i, k) = i > k && k < count ? -times(weight, q(i, k)) : T(0);
      q(k, k) = T(1) - weight;
    }
  }

 private:
  /// The first largest, in rows from k on and columns from k short of `end`.
  static std::pair<int64_t, int64_t> largest_entry(const Matrix<T>& a, int64_t k, int64_t end) {
    std::pair best(k, k);
    R largest = -1;
    for (int64_t i = k; i < a.rows; ++i) {
      for (int64_t j = k; j < end; ++j) {
        if (const R size = taxicab(a(i, j)); size > largest) {
          largest = size;
          best = {i, j};
        }
      }
    }
    return best;
  }

  static void swap_rows(const Matrix<T>& a, int64_t* order, int64_t i, int64_t other) {
    if (i == other) return;
    std::swap(order[i], order[other]);
    for (int64_t j = 0; j < a.columns; ++j) std::swap(a(i, j), a(other, j));
  }

  static void eliminate_below(const Matrix<T>& a, int64_t k) {
    const T pivot = a(k, k);
    if (pivot == T(0)) return;
    for (int64_t i = k + 1; i < a.rows; ++i) {
      a(i, k) = quotient(a(i, k), pivot);
      subtract_multiple(&a(i, k) + 1, a(i, k), &a(k, k) + 1, a.columns - k - 1);
    }
  }

  /// Finds H = I - tau v v^H, with v[0] = 1, for which H^H x is a real multiple of the first unit
  /// vector. x becomes that multiple and the rest of v.
  static T make_reflection(T* x, int64_t count) {
    const auto is_zero = [](const T& value) { return value == T(0); };
    if (x[0] == conjugate(x[0]) && std::all_of(x + 1, x + count, is_zero)) return T(0);
    const int exponent = moderate_all(x, count);
    const R beta = -copysign(sqrt(sum_of_squares(x, count)), real_part(x[0]));
    const T tau = (beta - x[0]) / beta;
    const T factor = quotient(T(1), x[0] - beta);
    for (int64_t i = 1; i < count; ++i) x[i] = times(x[i], factor);
    x[0] = beta;
    scale_all(x, 1, exponent);
    return tau;
  }

  static void reflect(T* y, const T* v, const T& tau, int64_t count) {
    const T factor = times(tau, y[0] + inner_product(v + 1, y + 1, count - 1));
    y[0] -= factor;
    subtract_multiple(y + 1, factor, v + 1, count - 1);
  }
};

}  // namespace cotan::detail::host
