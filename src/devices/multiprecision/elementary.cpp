// The functions of Mp that MPFR has.

#include "devices/multiprecision/functions.hpp"
#include "devices/multiprecision/mpfr.hpp"

namespace cotan::detail::multiprecision {
namespace {

template <class Function, class... Operands>
Mp evaluated(Function function, const Operands&... operands) {
  const MpfrCaches caches;
  return rounded(function, operands...);
}

/// To reduce an angle takes as many digits of pi as the angle has before its point. At the top of
/// Mp's range that would be seconds, so huge angles count as NaN.
Mp angle(const Mp& x) { return x.exponent < 1 << 15 ? x : std::numeric_limits<Mp>::quiet_NaN(); }

}  // namespace

const Mp& pi() {
  static const Mp value = evaluated(mpfr_const_pi);
  return value;
}

Mp sqrt(const Mp& x) { return rounded(mpfr_sqrt, x); }
Mp hypot(const Mp& x, const Mp& y) { return evaluated(mpfr_hypot, x, y); }
Mp exp(const Mp& x) { return evaluated(mpfr_exp, x); }
Mp expm1(const Mp& x) { return evaluated(mpfr_expm1, x); }
Mp log(const Mp& x) { return evaluated(mpfr_log, x); }
Mp log1p(const Mp& x) { return evaluated(mpfr_log1p, x); }
Mp pow(const Mp& x, const Mp& y) { return evaluated(mpfr_pow, x, y); }

SineCosine sincos(const Mp& x) {
  const MpfrCaches caches;
  Mpfr sine, cosine;
  mpfr_sin_cos(sine.get(), cosine.get(), Mpfr(angle(x)).get(), MPFR_RNDN);
  return {sine.value(), cosine.value()};
}
Mp sin(const Mp& x) { return evaluated(mpfr_sin, angle(x)); }
Mp cos(const Mp& x) { return evaluated(mpfr_cos, angle(x)); }
Mp tan(const Mp& x) { return evaluated(mpfr_tan, angle(x)); }
Mp asin(const Mp& x) { return evaluated(mpfr_asin, x); }
Mp acos(const Mp& x) { return evaluated(mpfr_acos, x); }
Mp atan(const Mp& x) { return evaluated(mpfr_atan, x); }
Mp atan2(const Mp& y, const Mp& x) { return evaluated(mpfr_atan2, y, x); }

Mp sinh(const Mp& x) { return evaluated(mpfr_sinh, x); }
Mp cosh(const Mp& x) { return evaluated(mpfr_cosh, x); }
Mp tanh(const Mp& x) { return evaluated(mpfr_tanh, x); }
Mp asinh(const Mp& x) { return evaluated(mpfr_asinh, x); }
Mp acosh(const Mp& x) { return evaluated(mpfr_acosh, x); }
Mp atanh(const Mp& x) { return evaluated(mpfr_atanh, x); }

Mp erf(const Mp& x) { return evaluated(mpfr_erf, x); }
Mp erfc(const Mp& x) { return evaluated(mpfr_erfc, x); }
Mp lgamma(const Mp& x) {
  const MpfrCaches caches;
  Mpfr result;
  int sign = 0;
  mpfr_lgamma(result.get(), &sign, Mpfr(x).get(), MPFR_RNDN);
  return result.value();
}

}  // namespace cotan::detail::multiprecision
