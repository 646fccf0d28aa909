// A solver (see host/factorizations.hpp) for large matrices, over the thread pool. It needs the
// large_kernels() of tuned.hpp.
#pragma once

#include "devices/cpu/matrix/tuned.hpp"

namespace cotan::detail::host {

template <class T>
struct Blocked {
  /// As StripKernels::multiply.
  static void multiply(const Banded<T>& a, const Banded<T>& b, const Matrix<T>& c, Band kept,
                       bool subtracts);
  /// For pivots whose reciprocals are finite.
  static void solve_triangular(const Matrix<T>& a, bool lower, bool unit_diagonal,
                               const Matrix<T>& x);
  static bool lu(const Matrix<T>& a, int64_t* rows);
  static int64_t cholesky(const Matrix<T>& a);
};

/// The rest of that solver, which works by Householder reflections.
template <class T>
struct Orthogonal {
  using R = RealOf<T>;

  static void qr(const Matrix<T>& a, T* tau);
  static void form_q(const Matrix<T>& q, int64_t count, const T* tau);
  static bool eigh(const Matrix<T>& a, R* values, bool with_vectors);
  static bool svd(const Matrix<T>& a, T* u, R* s, T* vh);
};

/// Calls visit(first, width) for groups of strips that cover the columns, on several threads if
/// that many multiply-adds are worth it.
void for_each_group(int64_t columns, int64_t strip_width, double multiply_adds,
                    FunctionRef<void(int64_t, int64_t)> visit);

}  // namespace cotan::detail::host
