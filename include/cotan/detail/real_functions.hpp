// The functions of <cmath> for Real.
//
// They have a namespace of their own, which a Real's base class brings into argument-dependent
// lookup. In `cotan` itself they would make sqrt(2.0) ambiguous, since a number converts to both a
// Real and a Tensor. Existing templates often write std::sqrt(x), so they are also named in `std`.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <type_traits>

#pragma GCC visibility push(default)

namespace cotan {
class Real;
namespace detail {
struct RealAccess;
}  // namespace detail
}  // namespace cotan

namespace cotan::detail::cmath {

struct FoundByArgument {};

template <class T>
concept PlainNumber =
    std::is_arithmetic_v<T> || (std::is_enum_v<T> && std::is_convertible_v<T, double>);

// Each of these does what its namesake in <cmath> does for a double, and records its derivative.
// None raises an error for an argument outside its domain: the result is NaN or inf, as for a
// double.
Real abs(Real x);
Real fabs(Real x);
Real sqrt(Real x);
Real cbrt(Real x);
Real exp(Real x);
Real exp2(Real x);
Real expm1(Real x);
Real log(Real x);
Real log2(Real x);
Real log10(Real x);
Real log1p(Real x);
Real sin(Real x);
Real cos(Real x);
Real tan(Real x);
Real asin(Real x);
Real acos(Real x);
Real atan(Real x);
Real sinh(Real x);
Real cosh(Real x);
Real tanh(Real x);
Real asinh(Real x);
Real acosh(Real x);
Real atanh(Real x);
Real erf(Real x);
Real erfc(Real x);
Real lgamma(Real x);
Real tgamma(Real x);
Real floor(Real x);
Real ceil(Real x);
Real trunc(Real x);
Real round(Real x);
Real rint(Real x);
Real nearbyint(Real x);
Real logb(Real x);

Real pow(Real a, Real b);
Real atan2(Real a, Real b);
Real hypot(Real a, Real b);
Real fmod(Real a, Real b);
Real remainder(Real a, Real b);
Real copysign(Real a, Real b);
Real fmax(Real a, Real b);
Real fmin(Real a, Real b);
Real fdim(Real a, Real b);
Real nextafter(Real a, Real b);
Real nexttoward(Real a, Real b);
Real beta(Real a, Real b);
Real hypot(Real a, Real b, Real c);
Real fma(Real a, Real b, Real c);
Real lerp(Real a, Real b, Real t);
Real ldexp(Real x, int exponent);
Real scalbn(Real x, int exponent);
Real scalbln(Real x, long exponent);
Real frexp(Real x, int* exponent);
Real modf(Real x, Real* whole);
Real remquo(Real a, Real b, int* quotient);

// Integers have no derivative. The four that round raise a NumericError if the result does not fit.
int ilogb(Real x);
long lround(Real x);
long lrint(Real x);
long long llround(Real x);
long long llrint(Real x);

// These test the value, and count as branches, as comparisons do.
int fpclassify(Real x);
bool isfinite(Real x);
bool isinf(Real x);
bool isnan(Real x);
bool isnormal(Real x);
bool signbit(Real x);
bool isgreater(Real a, Real b);
bool isgreaterequal(Real a, Real b);
bool isless(Real a, Real b);
bool islessequal(Real a, Real b);
bool islessgreater(Real a, Real b);
bool isunordered(Real a, Real b);

// The values of std::max and std::min, with no branch. At a tie, each gets half of the derivative.
Real larger(Real a, Real b);
Real smaller(Real a, Real b);

// A template on double may write max(x, 0.0), from which std::max can deduce no type.
template <std::same_as<Real> R, PlainNumber T>
R max(const R& a, T b) {
  return larger(a, R(b));
}
template <PlainNumber T, std::same_as<Real> R>
R max(T a, const R& b) {
  return larger(R(a), b);
}
template <std::same_as<Real> R, PlainNumber T>
R min(const R& a, T b) {
  return smaller(a, R(b));
}
template <PlainNumber T, std::same_as<Real> R>
R min(T a, const R& b) {
  return smaller(R(a), b);
}
template <std::same_as<Real> R, class Low, class High>
  requires PlainNumber<Low> || PlainNumber<High>
R clamp(const R& x, const Low& low, const High& high) {
  return std::clamp<R>(x, low, high);
}

}  // namespace cotan::detail::cmath

#pragma GCC visibility pop

// NOLINTBEGIN(bugprone-std-namespace-modification): they take only Reals
namespace std {
using cotan::detail::cmath::abs;
using cotan::detail::cmath::acos;
using cotan::detail::cmath::acosh;
using cotan::detail::cmath::asin;
using cotan::detail::cmath::asinh;
using cotan::detail::cmath::atan;
using cotan::detail::cmath::atan2;
using cotan::detail::cmath::atanh;
using cotan::detail::cmath::beta;
using cotan::detail::cmath::cbrt;
using cotan::detail::cmath::ceil;
using cotan::detail::cmath::clamp;
using cotan::detail::cmath::copysign;
using cotan::detail::cmath::cos;
using cotan::detail::cmath::cosh;
using cotan::detail::cmath::erf;
using cotan::detail::cmath::erfc;
using cotan::detail::cmath::exp;
using cotan::detail::cmath::exp2;
using cotan::detail::cmath::expm1;
using cotan::detail::cmath::fabs;
using cotan::detail::cmath::fdim;
using cotan::detail::cmath::floor;
using cotan::detail::cmath::fma;
using cotan::detail::cmath::fmax;
using cotan::detail::cmath::fmin;
using cotan::detail::cmath::fmod;
using cotan::detail::cmath::fpclassify;
using cotan::detail::cmath::frexp;
using cotan::detail::cmath::hypot;
using cotan::detail::cmath::ilogb;
using cotan::detail::cmath::isfinite;
using cotan::detail::cmath::isgreater;
using cotan::detail::cmath::isgreaterequal;
using cotan::detail::cmath::isinf;
using cotan::detail::cmath::isless;
using cotan::detail::cmath::islessequal;
using cotan::detail::cmath::islessgreater;
using cotan::detail::cmath::isnan;
using cotan::detail::cmath::isnormal;
using cotan::detail::cmath::isunordered;
using cotan::detail::cmath::ldexp;
using cotan::detail::cmath::lerp;
using cotan::detail::cmath::lgamma;
using cotan::detail::cmath::llrint;
using cotan::detail::cmath::llround;
using cotan::detail::cmath::log;
using cotan::detail::cmath::log10;
using cotan::detail::cmath::log1p;
using cotan::detail::cmath::log2;
using cotan::detail::cmath::logb;
using cotan::detail::cmath::lrint;
using cotan::detail::cmath::lround;
using cotan::detail::cmath::max;
using cotan::detail::cmath::min;
using cotan::detail::cmath::modf;
using cotan::detail::cmath::nearbyint;
using cotan::detail::cmath::nextafter;
using cotan::detail::cmath::nexttoward;
using cotan::detail::cmath::pow;
using cotan::detail::cmath::remainder;
using cotan::detail::cmath::remquo;
using cotan::detail::cmath::rint;
using cotan::detail::cmath::round;
using cotan::detail::cmath::scalbln;
using cotan::detail::cmath::scalbn;
using cotan::detail::cmath::signbit;
using cotan::detail::cmath::sin;
using cotan::detail::cmath::sinh;
using cotan::detail::cmath::sqrt;
using cotan::detail::cmath::tan;
using cotan::detail::cmath::tanh;
using cotan::detail::cmath::tgamma;
using cotan::detail::cmath::trunc;
}  // namespace std
// NOLINTEND(bugprone-std-namespace-modification)
