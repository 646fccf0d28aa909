// What the standard library and Boost.Odeint ask of a scalar type. The end of real.hpp includes it.
//
// Odeint's templates are only declared here, so it may come before this header, after it, or not
// at all.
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
