// What the standard library, Eigen and Boost.Odeint ask of a scalar type. The end of real.hpp
// includes it.
//
// Their templates are only declared here, so those libraries may come before this header, after it,
// or not at all.
#pragma once

#include <limits>

#include "cotan/real.hpp"

template <>
struct std::numeric_limits<cotan::Real> : std::numeric_limits<double> {
  using Double = std::numeric_limits<double>;
  static constexpr cotan::Real min() noexcept { return Double::min(); }
  static constexpr cotan::Real max() noexcept { return Double::max(); }
  static constexpr cotan::Real lowest() noexcept { return Double::lowest(); }
  static constexpr cotan::Real epsilon() noexcept { return Double::epsilon(); }
  static constexpr cotan::Real round_error() noexcept { return Double::round_error(); }
  static constexpr cotan::Real infinity() noexcept { return Double::infinity(); }
  static constexpr cotan::Real quiet_NaN() noexcept { return Double::quiet_NaN(); }
  static constexpr cotan::Real signaling_NaN() noexcept { return Double::signaling_NaN(); }
  static constexpr cotan::Real denorm_min() noexcept { return Double::denorm_min(); }
};

namespace cotan::detail::cmath {

// The operators of std::complex<T> deduce T from both sides, so they take no double beside a Real.
// NOLINTBEGIN(bugprone-macro-parentheses): `op` is an operator
#define COTAN_MIXED_OPERATOR(op)                               \
  template <std::same_as<Real> R, PlainNumber T>               \
  std::complex<R> operator op(const std::complex<R>& a, T b) { \
    return a op R(b);                                          \
  }                                                            \
  template <PlainNumber T, std::same_as<Real> R>               \
  std::complex<R> operator op(T a, const std::complex<R>& b) { \
    return R(a) op b;                                          \
  }
// NOLINTEND(bugprone-macro-parentheses)
COTAN_MIXED_OPERATOR(+)
COTAN_MIXED_OPERATOR(-)
COTAN_MIXED_OPERATOR(*)
COTAN_MIXED_OPERATOR(/)
#undef COTAN_MIXED_OPERATOR

}  // namespace cotan::detail::cmath

namespace cotan::detail {

/// Whether the last thing recorded found a Real to be at most the least normal double, and `head`
/// has a square above that.
[[gnu::visibility("default")]] bool needs_reflection(Real head);

}  // namespace cotan::detail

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

// Eigen 3.4's triangular solves skip the entries that this finds to be zero. An entry that is zero
// only at this point still has a derivative.
#if !__has_include(<Eigen/Version>)
namespace numext {
template <class X, class Y>
inline bool not_equal_strict(const X& x, const Y& y);
template <>
inline bool not_equal_strict(const cotan::Real& x, const cotan::Real& y) {
  return !x.is_constant() || !y.is_constant() || x != y;
}
}  // namespace numext
#endif

// Eigen's QR makes no Householder reflection if the entries below the diagonal are zero, and would
// lose their derivatives. It first tests their squared norm, and then whether the diagonal entry is
// real. That second test is the only hook: by failing it, Eigen reflects as at all nearby points.
namespace internal {
template <class Scalar>
struct imag_impl;
template <>
struct imag_impl<cotan::Real> {
  static cotan::Real run(const cotan::Real& x) {
    return cotan::detail::needs_reflection(x) ? 1 : 0;
  }
};
}  // namespace internal

}  // namespace Eigen

namespace cotan::detail {

/// The size of a step's error in Boost.Odeint. It only chooses the next step, so a stepper whose
/// own numbers are doubles may read it.
struct StepError : cotan::Real {
  StepError(cotan::Real size) : cotan::Real(size) {}
  explicit StepError(int size) : cotan::Real(size) {}
  operator double() const { return value(); }
};

}  // namespace cotan::detail

namespace boost::numeric::odeint {

template <class State, class Enabler>
struct norm_result_type;
template <class State>
struct norm_result_type<State,
                        std::enable_if_t<std::is_same_v<typename State::value_type, cotan::Real>>> {
  using type = cotan::detail::StepError;
};

}  // namespace boost::numeric::odeint
