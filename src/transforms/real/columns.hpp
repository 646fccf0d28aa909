// Small matrix algebra for Reals and complex Reals, with no shortcut at an entry that is zero.
#pragma once

#include "transforms/real/recording.hpp"

namespace cotan::detail::scalar {

using Complex = std::complex<Real>;

// The same spelling for both kinds of entry.
inline Real conjugate(Real x) { return x; }
inline Complex conjugate(const Complex& z) { return {z.real(), -z.imag()}; }
inline Real real_part(Real x) { return x; }
inline Real real_part(const Complex& z) { return z.real(); }
inline Real squared(Real x) { return x * x; }
inline Real squared(const Complex& z) { return squared(z.real()) + squared(z.imag()); }

/// The number, with no guard. The caller must have fixed the path to this point.
inline std::complex<double> peek(Real x) { return RealAccess::value(x); }
inline std::complex<double> peek(const Complex& z) {
  return {RealAccess::value(z.real()), RealAccess::value(z.imag())};
}
template <class T>
double size_of(const T& x) {
  return std::abs(peek(x));
}

inline Real reciprocal(Real x) { return 1 / x; }
inline Complex reciprocal(const Complex& z) {
  const Real size = size_of(z);
  return conjugate(z / size) / (squared(z / size) * size);
}

/// A power of two that brings the largest entry near 1.
template <class T>
Real unit_scale(const Columns<T>& a) {
  double most = 0;
  for (const T& entry : a.entries) most = std::max(most, size_of(entry));
  return most > 0 ? std::ldexp(1.0, -std::clamp(std::ilogb(most), -1000, 1000)) : 1;
}

template <class T>
Columns<T> identity(int64_t rows, int64_t cols) {
  Columns<T> result(rows, cols);
  for (int64_t i = 0; i < std::min(rows, cols); ++i) result(i, i) = Real(1);
  return result;
}

template <class T>
Columns<T> adjoint(const Columns<T>& a) {
  Columns<T> result(a.cols, a.rows);
  for (int64_t j = 0; j < a.cols; ++j) {
    for (int64_t i = 0; i < a.rows; ++i) result(j, i) = conjugate(a(i, j));
  }
  return result;
}

/// a has at least one column.
template <class T>
Columns<T> operator*(const Columns<T>& a, const Columns<T>& b) {
  Columns<T> result(a.rows, b.cols);
  for (int64_t j = 0; j < b.cols; ++j) {
    for (int64_t i = 0; i < a.rows; ++i) {
      T sum = a(i, 0) * b(0, j);
      for (int64_t k = 1; k < a.cols; ++k) sum += a(i, k) * b(k, j);
      result(i, j) = sum;
    }
  }
  return result;
}

template <class T>
Columns<T> operator-(Columns<T> a, const Columns<T>& b) {
  for (std::size_t i = 0; i < a.entries.size(); ++i) a.entries[i] -= b.entries[i];
  return a;
}

/// Orthonormal columns that are orthogonal to those of a, which is tall and has full rank. They
/// are the last columns of Q in a QR factorisation with pivoting, as they are in Eigen's JacobiSVD.
template <class T>
Columns<T> complement_of(const Columns<T>& a);

}  // namespace cotan::detail::scalar
