// The vector kernels under the factorisations, for the best instruction set that Highway reports at
// the time of the call. Each function that finds them gives null if there are none.
#pragma once

#include <span>
#include <tuple>

#include "devices/cpu/matrix/panels.hpp"
#include "devices/host/matrix_kernels.hpp"

namespace cotan::detail::host {

const BatchKernels* batch_kernels(DType dtype);

/// The product of reflections I - v t v^H, which acts on the rows from `first` on.
template <class T>
struct PackedReflections {
  int64_t first;
  Panels<T> v_adjoint, t, v;
};

/// Reflections I - tau v v^H in LAPACK's layout: v is 1 on the diagonal, and stored below it.
template <class T>
struct Reflections {
  Matrix<T> vectors;
  T* taus;
};

/// A large matrix is worked on in strips of `width` columns, each of which stays in the cache while
/// the panels of the other operand stream past it. The first three take up to kStrips at once.
template <class T>
struct StripKernels {
  static constexpr int64_t kStrips = 4;
  int64_t width;
  /// The band `kept` of c becomes a b, with zeros elsewhere, or has a b subtracted.
  void (*multiply)(const Panels<T>& a, const Banded<T>& b, const Matrix<T>& c, Band kept,
                   bool subtracts);
  /// Forward substitution with the strictly lower triangle or trapezoid a, and the reciprocals of
  /// its pivots, which are null if they are 1.
  void (*substitute)(const Panels<T>& a, const T* reciprocals, const Matrix<T>& x);
  /// Applies the blocks to x, the first one first.
  void (*reflect)(std::span<const PackedReflections<T>* const> blocks, const Matrix<T>& x);
  /// The LU factors of one strip. Row i was swapped with row swaps[i].
  void (*factor)(const Matrix<T>& strip, int64_t* swaps);
  /// a = q t q^H, from the lower triangle. q acts on all rows but the first.
  void (*tridiagonalize)(const Matrix<T>& a, double* diagonal, double* beside,
                         const Reflections<T>& q);
  /// a = q b p^H, for an upper b and an `a` that is not wide. p acts on all rows but the first.
  void (*bidiagonalize)(const Matrix<T>& a, double* diagonal, double* beside,
                        const Reflections<T>& q, const Reflections<T>& p);
};

/// The equation 1 + sum of z[i]² / (poles[i] - x) = 0, or the same with the squares of the poles.
/// Poles ascend strictly, and are at most about 1; no z is zero. Root j, just above pole j, is
/// offsets[j] more than origins[j] (or its square), so that its distances from the poles keep their
/// digits. All arrays have kPadding spare entries, which are 0 in z and 4 in the poles.
struct SecularEquation {
  static constexpr int64_t kPadding = 8;
  int64_t count;
  bool squared;
  double *poles, *z, *origins, *offsets;
};

/// Each does the indices [first, last), where `first` is a multiple of the padding.
struct SecularKernels {
  /// Returns whether the iteration converged.
  bool (*find_roots)(const SecularEquation&, int64_t first, int64_t last);
  /// Replaces z with the one for which the roots are exact.
  void (*refit)(const SecularEquation&, int64_t first, int64_t last);
  /// Rows of unit vectors z / (poles - root), and of the left singular vectors if squared. Here the
  /// poles may be in any order.
  void (*form_vectors)(const SecularEquation&, int64_t first, int64_t last, double* right,
                       double* left, int64_t row_stride);
};

struct LargeKernels {
  std::tuple<StripKernels<float>, StripKernels<double>, StripKernels<std::complex<float>>,
             StripKernels<std::complex<double>>>
      strips;
  SecularKernels secular;
};

const LargeKernels* large_kernels();

template <class T>
const StripKernels<T>& strip_kernels() {
  return std::get<StripKernels<T>>(large_kernels()->strips);
}

}  // namespace cotan::detail::host
