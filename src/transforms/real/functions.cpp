// The functions of <cmath> on Reals. Most are one operation. The others are written in those, and
// with no comparison where that is possible, since each comparison splits the path.

#include <climits>

#include "transforms/real/recording.hpp"

namespace cotan::detail::cmath {
namespace {

using scalar::apply;
using scalar::Fn;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// With the sign of x. An infinity has none.
Real fraction(Real x) { return fmod(smaller(larger(x, -0x1p60), 0x1p60), 1); }

}  // namespace

#define COTAN_DEFINE(name) \
  Real name(Real x) { return apply(Fn::name, x); }
COTAN_COMMON_FUNCTIONS(COTAN_DEFINE)
#undef COTAN_DEFINE

Real cbrt(Real x) { return apply(Fn::cbrt, x); }
Real log2(Real x) { return apply(Fn::log2, x); }
Real log10(Real x) { return apply(Fn::log10, x); }
Real lgamma(Real x) { return apply(Fn::lgamma, x); }
Real tgamma(Real x) { return apply(Fn::tgamma, x); }
Real rint(Real x) { return apply(Fn::rint, x); }
Real atan2(Real a, Real b) { return apply(Fn::atan2, a, b); }
Real hypot(Real a, Real b) { return apply(Fn::hypot, a, b); }
Real fmod(Real a, Real b) { return apply(Fn::fmod, a, b); }
Real fmax(Real a, Real b) { return apply(Fn::fmax, a, b); }
Real fmin(Real a, Real b) { return apply(Fn::fmin, a, b); }
Real larger(Real a, Real b) { return apply(Fn::max, a, b); }
Real smaller(Real a, Real b) { return apply(Fn::min, a, b); }

Real pow(Real a, Real b) { return b.is_constant() && b == 2 ? a * a : apply(Fn::pow, a, b); }
Real fabs(Real x) { return abs(x); }
Real exp2(Real x) { return pow(2, x); }
Real copysign(Real a, Real b) { return abs(a) * apply(Fn::polarity, b); }
Real fdim(Real a, Real b) { return larger(a - b, 0); }
Real hypot(Real a, Real b, Real c) { return hypot(hypot(a, b), c); }
Real fma(Real a, Real b, Real c) { return a * b + c; }
Real lerp(Real a, Real b, Real t) { return (1 - t) * a + t * b; }
Real beta(Real a, Real b) { return exp(lgamma(a) + lgamma(b) - lgamma(a + b)); }

// ---- Rounding

Real nearbyint(Real x) { return rint(x); }
Real trunc(Real x) { return floor(abs(x)) * apply(Fn::polarity, x); }
// Adding a half would round up from the number just below a half.
Real round(Real x) {
  return (floor(abs(x)) + floor(2 * fraction(abs(x)))) * apply(Fn::polarity, x);
}
long lround(Real x) { return static_cast<long>(round(x)); }
long lrint(Real x) { return static_cast<long>(rint(x)); }
long long llround(Real x) { return static_cast<long long>(round(x)); }
long long llrint(Real x) { return static_cast<long long>(rint(x)); }

Real modf(Real x, Real* whole) {
  *whole = trunc(x);
  return fraction(x);
}

// fmod is exact, and by an even multiple of b it keeps the quotient's parity for a tie.
Real remainder(Real a, Real b) {
  if (isinf(b)) return fmod(a, b);
  const Real near = fmod(a, 2 * b);
  return near - rint(near / b) * b;
}
Real remquo(Real a, Real b, int* quotient) {
  const Real rest = remainder(a, b), times = rint((fmod(a, 8 * b) - rest) / b);
  *quotient = isfinite(times) ? static_cast<int>(times) % 8 : 0;
  return rest;
}

// ---- The parts of a floating-point number

Real scalbln(Real x, long exponent) {
  // In factors that a double can hold. Beyond this range, every result is 0 or infinite.
  constexpr long kFactor = 1000, kRange = 2200;
  for (long left = std::clamp(exponent, -kRange, kRange); left != 0;) {
    const long part = std::clamp(left, -kFactor, kFactor);
    x *= std::ldexp(1.0, static_cast<int>(part));
    left -= part;
  }
  return x;
}
Real ldexp(Real x, int exponent) { return scalbln(x, exponent); }
Real scalbn(Real x, int exponent) { return scalbln(x, exponent); }

int ilogb(Real x) {
  if (!isfinite(x) || x == 0) return std::ilogb(x.value());
  const int exponent = std::ilogb(RealAccess::value(x));
  // Both hold. They keep the path to the numbers that have this exponent.
  static_cast<void>(abs(x) >= std::ldexp(1.0, exponent) && abs(x) < std::ldexp(2.0, exponent));
  return exponent;
}
Real logb(Real x) { return isfinite(x) && x != 0 ? ilogb(x) : std::logb(x.value()); }
Real frexp(Real x, int* exponent) {
  *exponent = isfinite(x) && x != 0 ? ilogb(x) + 1 : 0;
  return ldexp(x, -*exponent);
}

Real nextafter(Real a, Real b) {
  if (isunordered(a, b) || a == b) return isnan(b) ? b : a;
  const double from = a.value(), to = std::nextafter(from, a < b ? kInfinity : -kInfinity);
  return std::isinf(from) ? Real(to) : a + (to - from);
}
Real nexttoward(Real a, Real b) { return nextafter(a, b); }

// ---- Classes of numbers

bool isnan(Real x) { return x != x; }  // NOLINT(misc-redundant-expression)
bool isinf(Real x) { return abs(x) == kInfinity; }
bool isfinite(Real x) { return abs(x) < kInfinity; }
bool isnormal(Real x) { return isfinite(x) && abs(x) >= std::numeric_limits<double>::min(); }
bool signbit(Real x) { return apply(Fn::polarity, x) < 0; }
int fpclassify(Real x) {
  if (isnormal(x)) return FP_NORMAL;
  return isnan(x) ? FP_NAN : isinf(x) ? FP_INFINITE : x == 0 ? FP_ZERO : FP_SUBNORMAL;
}

bool isgreater(Real a, Real b) { return a > b; }
bool isgreaterequal(Real a, Real b) { return a >= b; }
bool isless(Real a, Real b) { return a < b; }
bool islessequal(Real a, Real b) { return a <= b; }
bool islessgreater(Real a, Real b) { return a < b || a > b; }
bool isunordered(Real a, Real b) { return isnan(a) || isnan(b); }

}  // namespace cotan::detail::cmath
