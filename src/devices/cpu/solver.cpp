// The CPU's solver: its own loops for small matrices, and LAPACK for the rest.

#include "devices/cpu/jacobi.hpp"
#include "devices/cpu/kernels.hpp"
#include "devices/cpu/lapack.hpp"
#include "devices/host/factorizations.hpp"

namespace cotan::detail::host {
namespace {

template <class T>
struct CpuSolver {
  using R = RealOf<T>;
  using Small = Elimination<T>;
  using Large = Lapack<T>;

  /// Whether that many multiply-adds are too few to pay for a call into LAPACK.
  static bool is_small(int64_t m, int64_t n, int64_t k, int side) {
    return static_cast<double>(m) * static_cast<double>(n) * static_cast<double>(k) <=
           side * side * side / (Complex<T> ? 4.0 : 1.0);
  }
  static bool is_small(const Matrix<T>& a, int side) {
    return is_small(a.rows, a.columns, std::min(a.rows, a.columns), side);
  }

  /// OpenBLAS multiplies by the reciprocal of each pivot, which may overflow or lose digits.
  static bool has_extreme_pivot(const Matrix<T>& a) {
    constexpr R kLeast = 4 * std::numeric_limits<R>::min();
    for (int64_t i = 0; i < std::min(a.rows, a.columns); ++i) {
      const R size = taxicab(a(i, i));
      if (size != 0 && !(size >= kLeast && size <= 1 / kLeast)) return true;
    }
    return false;
  }

  static bool lu(const Matrix<T>& a, int64_t* rows) {
    if (is_small(a, 56)) return Small::lu(a, rows);
    const int64_t k = std::min(a.rows, a.columns);
    const ScratchMatrix<T> factors(a.rows, a.columns);
    const Scratch<lapack_int> swaps(k);
    assign(factors, a);
    Large::lu(factors, swaps.data());
    if (has_extreme_pivot(factors)) return Small::lu(a, rows);
    assign(a, factors);
    bool odd = false;
    for (int64_t i = 0; i < k; ++i) {
      odd ^= swaps[i] - 1 != i;
      std::swap(rows[i], rows[swaps[i] - 1]);
    }
    return odd;
  }

  static int64_t cholesky(const Matrix<T>& a) {
    return is_small(a, 32) ? Small::cholesky(a) : Large::cholesky(a);
  }

  static void solve_triangular(const Matrix<T>& a, bool lower, bool unit_diagonal,
                               const Matrix<T>& x) {
    if (is_small(a.rows, a.rows, x.columns, 10) || (!unit_diagonal && has_extreme_pivot(a)))
      return Small::solve_triangular(a, lower, unit_diagonal, x);
    blas_solve_triangular(a, lower, unit_diagonal, x);
  }

  static void qr(const Matrix<T>& a, T* tau) { (is_small(a, 32) ? Small::qr : Large::qr)(a, tau); }

  static void form_q(const Matrix<T>& q, int64_t count, const T* tau) {
    (is_small(q, 32) ? Small::form_q : Large::form_q)(q, count, tau);
  }

  static bool eigh(const Matrix<T>& a, R* values, bool with_vectors) {
    return (a.rows <= Jacobi<T>::kLargest && Jacobi<T>::eigh(a, values, with_vectors)) ||
           Large::eigh(a, values, with_vectors);
  }

  static bool eig(const Matrix<T>& a, std::complex<R>* values, std::complex<R>* vectors) {
    return Large::eig(a, values, vectors);
  }

  static bool svd(const Matrix<T>& a, T* u, R* s, T* vh) {
    return (a.rows <= Jacobi<T>::kLargest && Jacobi<T>::svd(a, u, s, vh)) ||
           Large::svd(a, u, s, vh);
  }
};

template <class T>
void add_solver(KernelTables& tables) {
  entry(tables, dtype_of<T>).matrices = &Factorizations<T, CpuSolver<T>>::kKernels;
}

}  // namespace

void add_lapack_kernels(KernelTables& tables) {
  add_solver<float>(tables);
  add_solver<double>(tables);
  add_solver<std::complex<float>>(tables);
  add_solver<std::complex<double>>(tables);
}

}  // namespace cotan::detail::host
