// What Eigen asks of a scalar type, and what keeps its shortcuts from losing derivatives. The end
// of real.hpp includes it.
//
// Eigen skips work on entries that are zero. An entry that is zero only at this point still has a
// derivative, which is then lost. The triangular solves and QR have hooks that turn their shortcuts
// off. The classes that have none are replaced by the two headers at the end of this one.
//
// Eigen's templates are only declared, so Eigen may come before these headers, after them, or not
// at all. That is why Eigen's enumerators are not named, and their types are `auto`.
#pragma once

#include <complex>
#include <limits>

#include "cotan/real.hpp"

// Eigen's macros may not be defined yet, so a file that 3.4 lacks tells the later versions.
#if __has_include(<Eigen/src/Core/InternalHeaderCheck.h>) || \
    (!__has_include(<Eigen/Core>) && __has_include(<eigen3/Eigen/src/Core/InternalHeaderCheck.h>))
#define COTAN_AFTER_EIGEN_3_4 1
#else
#define COTAN_AFTER_EIGEN_3_4 0
#endif

namespace Eigen {

template <class T>
struct NumTraits;
template <class A, class B, class Op>
struct ScalarBinaryOpTraits;

template <>
struct NumTraits<cotan::Real> {
  using Real = cotan::Real;
  using NonInteger = Real;
  using Nested = Real;
  using Literal = Real;
  using Limits = std::numeric_limits<Real>;
  // The costs keep Eigen from computing a subexpression twice, and from unrolling much.
  enum {
    IsInteger = 0,
    IsSigned = 1,
    IsComplex = 0,
    RequireInitialization = 1,
    ReadCost = 1,
    AddCost = 8,
    MulCost = 8
  };

  static constexpr Real epsilon() { return Limits::epsilon(); }
  static constexpr Real dummy_precision() { return 1e-12; }
  static constexpr Real highest() { return Limits::max(); }
  static constexpr Real lowest() { return Limits::lowest(); }
  static constexpr Real infinity() { return Limits::infinity(); }
  static constexpr Real quiet_NaN() { return Limits::quiet_NaN(); }
  static constexpr int digits() { return Limits::digits; }
  static constexpr int digits10() { return Limits::digits10; }
  static constexpr int max_digits10() { return Limits::max_digits10; }
  static constexpr int min_exponent() { return Limits::min_exponent; }
  static constexpr int max_exponent() { return Limits::max_exponent; }
};

template <class Op>
struct ScalarBinaryOpTraits<cotan::Real, double, Op> {
  using ReturnType = cotan::Real;
};
template <class Op>
struct ScalarBinaryOpTraits<double, cotan::Real, Op> {
  using ReturnType = cotan::Real;
};

}  // namespace Eigen

// ---- Triangular solves and QR

namespace cotan::detail {

/// Whether Eigen has just found the entries below this diagonal one to be zero, and would lose a
/// derivative by making no reflection.
[[gnu::visibility("default")]] bool needs_reflection(Real real_part, Real imaginary_part);

inline bool is_always_zero(const std::complex<Real>& x) {
  return x.real().is_constant() && x.imag().is_constant() && x.real() == 0 && x.imag() == 0;
}

}  // namespace cotan::detail

namespace Eigen {

// The triangular solves skip the entries that these find to be zero.
#if COTAN_AFTER_EIGEN_3_4
namespace internal {
template <class Scalar>
struct is_identically_zero_impl;
template <>
struct is_identically_zero_impl<cotan::Real> {
  static bool run(const cotan::Real& x) { return cotan::detail::is_always_zero(x); }
};
template <>
struct is_identically_zero_impl<std::complex<cotan::Real>> {
  static bool run(const std::complex<cotan::Real>& x) { return cotan::detail::is_always_zero(x); }
};
}  // namespace internal
#else
namespace numext {
template <class X, class Y>
inline bool not_equal_strict(const X& x, const Y& y);
template <>
inline bool not_equal_strict(const cotan::Real& x, const cotan::Real& y) {
  return !x.is_constant() || !y.is_constant() || x != y;
}
template <>
inline bool not_equal_strict(const std::complex<cotan::Real>& x,
                             const std::complex<cotan::Real>& y) {
  return not_equal_strict(x.real(), y.real()) || not_equal_strict(x.imag(), y.imag());
}
}  // namespace numext
#endif

// QR makes no Householder reflection if the entries below the diagonal are zero. It first tests
// their squared norm, and then whether the diagonal entry is real. That second test is the only
// hook: by failing it, Eigen reflects as at all nearby points.
namespace internal {
template <class Scalar>
struct imag_impl;
template <>
struct imag_impl<cotan::Real> {
  static cotan::Real run(const cotan::Real& x) {
    return cotan::detail::needs_reflection(x, 0) ? 1 : 0;
  }
};
template <>
struct imag_impl<std::complex<cotan::Real>> {
  static cotan::Real run(const std::complex<cotan::Real>& x) {
    return cotan::detail::needs_reflection(x.real(), x.imag()) ? 1 : x.imag();
  }
};
}  // namespace internal

}  // namespace Eigen

#include "cotan/detail/real_eigensolvers.hpp"
#include "cotan/detail/real_rotations.hpp"

#undef COTAN_AFTER_EIGEN_3_4
