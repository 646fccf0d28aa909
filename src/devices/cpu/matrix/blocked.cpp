// Products, triangular solves, and recursive LU and Cholesky factorisations (Gustavson, "Recursion
// leads to automatic variable blocking for dense linear-algebra algorithms", 1997).

#include "devices/cpu/matrix/blocked.hpp"

#include "cotan/device.hpp"
#include "devices/host/elimination.hpp"
#include "devices/host/threads.hpp"

namespace cotan::detail::host {
namespace {

Band shifted(Band band, int64_t left) { return {band.lowest - left, band.highest - left}; }

template <class T>
Matrix<T> upside_down(const Matrix<T>& x) {
  return {&x(x.rows - 1, 0), x.rows, x.columns, -x.row_stride, x.column_stride};
}

template <class T>
double multiply_adds(const Panels<T>& a, int64_t columns) {
  double entries = 0;
  for (int64_t p = 0; p < a.count(); ++p) entries += kPanelRows * (a[p].last - a[p].first + 8);
  return entries * static_cast<double>(columns * sizeof(T)) / (Complex<T> ? 4 : 8);
}

/// For a lower triangle or trapezoid. Only a Cholesky factor is conjugated, and its diagonal is
/// real.
template <class T>
void substitute(const Matrix<T>& a, bool conjugated, bool unit_diagonal, const Matrix<T>& x) {
  const StripKernels<T>& kernels = strip_kernels<T>();
  const Panels<T> panels({a, kStrictlyLower, conjugated});
  const Scratch<T> reciprocals(a.columns);
  for (int64_t i = 0; !unit_diagonal && i < a.columns; ++i)
    reciprocals[i] = quotient(T(1), a(i, i));
  for_each_group(x.columns, kernels.width, multiply_adds(panels, x.columns),
                 [&](int64_t first, int64_t width) {
                   kernels.substitute(panels, unit_diagonal ? nullptr : reciprocals.data(),
                                      x.block(0, first, x.rows, width));
                 });
}

/// Factors `width` columns from the diagonal entry k down, and swaps whole rows. Returns whether
/// the swaps are odd.
template <class T>
bool factor_columns(const Matrix<T>& a, int64_t k, int64_t width, int64_t* rows) {
  const StripKernels<T>& kernels = strip_kernels<T>();
  const int64_t height = a.rows - k;
  if (width > kernels.width) {
    const int64_t left = ceil_div(width / 2, kernels.width) * kernels.width;
    const bool odd = factor_columns(a, k, left, rows);
    substitute(a.block(k, k, height, left), false, true,
               a.block(k, k + left, height, width - left));
    return factor_columns(a, k + left, width - left, rows) != odd;
  }
  const Scratch<int64_t> swaps(width);
  kernels.factor(a.block(k, k, height, width), swaps.data());
  bool odd = false;
  for (int64_t i = k; i < k + width; ++i) {
    const int64_t other = k + swaps[i - k];
    if (other == i) continue;
    odd = !odd;
    std::swap(rows[i], rows[other]);
    T *upper = &a(i, 0), *lower = &a(other, 0);
    std::swap_ranges(upper, upper + k, lower);
    std::swap_ranges(upper + k + width, upper + a.columns, lower + k + width);
  }
  return odd;
}

}  // namespace

void for_each_group(int64_t columns, int64_t strip_width, double multiply_adds,
                    FunctionRef<void(int64_t, int64_t)> visit) {
  const bool shares = multiply_adds > 32 * kParallelWork;  // threads also fetch each other's data
  const int64_t strips = ceil_div(columns, strip_width), most = StripKernels<double>::kStrips;
  const int64_t width =
      strip_width * (shares ? std::clamp<int64_t>(strips / thread_count() / 2, 1, most) : most);
  const auto group = [&](int64_t i) { visit(i * width, std::min(width, columns - i * width)); };
  if (shares) return run_pieces(ceil_div(columns, width), group);
  for (int64_t i = 0; i * width < columns; ++i) group(i);
}

template <class T>
void Blocked<T>::multiply(const Banded<T>& a, const Banded<T>& b, const Matrix<T>& c, Band kept,
                          bool subtracts) {
  const StripKernels<T>& kernels = strip_kernels<T>();
  const Panels<T> panels(a);
  for_each_group(c.columns, kernels.width, multiply_adds(panels, c.columns),
                 [&](int64_t first, int64_t width) {
                   const Banded<T> part{b.matrix.block(0, first, b.matrix.rows, width),
                                        shifted(b.band, first), b.conjugated};
                   kernels.multiply(panels, part, c.block(0, first, c.rows, width),
                                    shifted(kept, first), subtracts);
                 });
}

template <class T>
void Blocked<T>::solve_triangular(const Matrix<T>& a, bool lower, bool unit_diagonal,
                                  const Matrix<T>& x) {
  if (lower) return substitute(a, false, unit_diagonal, x);
  substitute(upside_down(upside_down(a).transposed()).transposed(), false, unit_diagonal,
             upside_down(x));
}

template <class T>
bool Blocked<T>::lu(const Matrix<T>& a, int64_t* rows) {
  const int64_t k = std::min(a.rows, a.columns);
  const bool odd = factor_columns(a, 0, k, rows);
  if (a.columns > k) substitute(a.block(0, 0, k, k), false, true, a.block(0, k, k, a.columns - k));
  return odd;
}

template <class T>
int64_t Blocked<T>::cholesky(const Matrix<T>& a) {
  if (a.rows <= 24) return Elimination<T>::cholesky(a);
  const int64_t k = ceil_div(a.rows, 16) * 8, rest = a.rows - k;
  const Matrix<T> top = a.block(0, 0, k, k), below = a.block(k, 0, rest, k),
                  corner = a.block(k, k, rest, rest);
  if (const int64_t failed_at = cholesky(top); failed_at != 0) return failed_at;
  substitute(top, true, false, below.transposed());
  multiply({below}, Banded<T>{below}.adjoint(), corner, kLower, true);
  const int64_t failed_at = cholesky(corner);
  return failed_at == 0 ? 0 : k + failed_at;
}

template struct Blocked<float>;
template struct Blocked<double>;
template struct Blocked<std::complex<float>>;
template struct Blocked<std::complex<double>>;

}  // namespace cotan::detail::host
