// Elementary functions of Mp. The exponential and the sine are Taylor series, after halving the
// argument; their inverses start from a double and take one correction of high order.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "devices/host/scalar.hpp"
#include "devices/multiprecision/functions.hpp"

namespace cotan::detail::multiprecision {
namespace {

constexpr Mp kNan = std::numeric_limits<Mp>::quiet_NaN();
constexpr Mp kInfinity = std::numeric_limits<Mp>::infinity();
// Series are summed below 2^kSeriesExponent, where that many terms reach the last digit.
constexpr int kSeriesExponent = -8;
constexpr int kSeriesTerms = 18;

const Mp& inverse_factorial(int n) {
  static const auto table = [] {
    std::array<Mp, kSeriesTerms + 1> values;
    std::int64_t factorial = 1;
    for (int k = 1; k <= kSeriesTerms; ++k) values[k] = Mp(1) / (factorial *= k);
    return values;
  }();
  return table[n];
}

Mp halved(const Mp& x) { return ldexp(x, -1); }
Mp doubled(const Mp& x) { return ldexp(x, 1); }
/// Whether f(x) = x + O(x^2) rounds to x.
bool is_negligible(const Mp& x) { return x.exponent < -Mp::kDigits; }

/// For |x| < 1.
Mp small_expm1(const Mp& x) {
  if (is_negligible(x)) return x;
  const int halvings = std::max(0, x.exponent + 1 - kSeriesExponent);
  const Mp small = ldexp(x, -halvings);
  Mp sum = 0;
  for (int k = kSeriesTerms; k >= 1; --k) sum = (sum + inverse_factorial(k)) * small;
  for (int i = 0; i < halvings; ++i) sum *= sum + 2;
  return sum;
}

/// For |x| < 1/2.
Mp small_log1p(const Mp& x) {
  if (is_negligible(x)) return x;
  const Mp guess = std::log1p(static_cast<double>(x));
  const Mp reached = small_expm1(guess);
  const Mp t = (x - reached) / (1 + reached);
  return guess + t * (1 - t * (0.5 - t * (1.0 / 3)));
}

/// For |x| < 1. It doubles 1 - cos, which keeps its digits near 0.
SineCosine small_sincos(const Mp& x) {
  if (is_negligible(x)) return {x, 1};
  const int halvings = std::max(0, x.exponent + 1 - kSeriesExponent);
  const Mp small = ldexp(x, -halvings), square = small * small;
  Mp versine = 0;
  for (int k = kSeriesTerms; k >= 2; k -= 2) versine = (inverse_factorial(k) - versine) * square;
  for (int i = 0; i < halvings; ++i) versine = doubled(versine * (2 - versine));
  return {copysign(sqrt(versine * (2 - versine)), x), 1 - versine};
}

bool is_whole(const Mp& x) { return x == trunc(x); }

}  // namespace

double representative(const Mp& x) {
  if (!x.has_digits()) return static_cast<double>(x);
  const Mp size = abs(x);
  double value = std::clamp(static_cast<double>(size), 0x1p-1000, 0x1p1000);
  if (value == 1 && size != 1) value = std::nextafter(value, size < 1 ? 0 : 2);
  return x.negative ? -value : value;
}

Mp from_special_value(double x) {
  constexpr double kEighthTurn = std::numbers::pi / 4;
  const double count = std::round(x / kEighthTurn);
  return std::isfinite(x) && count * kEighthTurn == x ? ldexp(count * pi(), -2) : Mp(x);
}

Mp sqrt(const Mp& x) {
  if (!x.has_digits() || x.negative) return std::sqrt(representative(x));
  const int half = x.exponent / 2;
  const Mp square = ldexp(x, -2 * half);
  Mp root = std::sqrt(static_cast<double>(square));
  // Newton's method with a fixed slope gains 52 bits a step, and needs no division.
  const Mp slope = 0.5 / static_cast<double>(root);
  for (int step = 0; step < 3; ++step) root += (square - root * root) * slope;
  return ldexp(root, half);
}

Mp hypot(const Mp& x, const Mp& y) {
  if (isinf(x) || isinf(y)) return kInfinity;
  if (!x.has_digits() || !y.has_digits()) return abs(x) + abs(y);
  const int power = std::max(x.exponent, y.exponent);
  const Mp a = ldexp(x, -power), b = ldexp(y, -power);
  return ldexp(sqrt(a * a + b * b), power);
}

Mp exp(const Mp& x) {
  if (!(abs(x) < Mp::kLargestExponent)) return std::exp(representative(x));
  const auto [count, rest] = reduce_by_log2(x);
  return ldexp(1 + small_expm1(rest), static_cast<int>(count));
}

Mp expm1(const Mp& x) { return abs(x) < 1 ? small_expm1(x) : exp(x) - 1; }

Mp log(const Mp& x) {
  if (!x.has_digits() || x.negative) return std::log(representative(x));
  const int power = ldexp(x, -x.exponent) < std::numbers::sqrt2 ? x.exponent : x.exponent + 1;
  return power * log_of_2() + small_log1p(ldexp(x, -power) - 1);
}

Mp log1p(const Mp& x) { return abs(x) < 0.5 ? small_log1p(x) : log(1 + x); }

Mp pow(const Mp& x, const Mp& y) {
  constexpr int kMostFactors = 1024;
  if (y == 0 || x == 1 || (x == -1 && isinf(y))) return 1;
  if (is_whole(y) && abs(y) <= kMostFactors) {
    const Mp product = host::repeated_product(x, static_cast<std::uint64_t>(abs(y)));
    return y.negative ? 1 / product : product;
  }
  if (x.negative && x.has_digits() && !is_whole(y)) return kNan;
  const Mp size = y == 0.5 ? sqrt(abs(x)) : exp(y * log(abs(x)));
  return is_whole(y) && !is_whole(halved(y)) ? copysign(size, x) : size;
}

SineCosine sincos(const Mp& x) {
  const auto [count, rest] = reduce_by_right_angles(x);
  if (isnan(rest)) return {kNan, kNan};
  SineCosine result = small_sincos(rest);
  for (std::int64_t i = 0; i < (count & 3); ++i) result = {result.cosine, -result.sine};
  return result;
}

Mp sin(const Mp& x) { return sincos(x).sine; }
Mp cos(const Mp& x) { return sincos(x).cosine; }

Mp tan(const Mp& x) {
  const auto [sine, cosine] = sincos(x);
  return sine / cosine;
}

Mp atan2(const Mp& y, const Mp& x) {
  if (!x.has_digits() || !y.has_digits())
    return from_special_value(std::atan2(representative(y), representative(x)));
  if (!x.negative && y.exponent - x.exponent < -Mp::kDigits) return y / x;
  const int power = std::max(x.exponent, y.exponent);
  const Mp a = ldexp(x, -power), b = ldexp(y, -power);
  const Mp guess = std::atan2(static_cast<double>(b), static_cast<double>(a));
  const auto [sine, cosine] = sincos(guess);
  const Mp t = (b * cosine - a * sine) / (a * cosine + b * sine);
  return guess + t * (1 - t * t * (1.0 / 3));
}

Mp asin(const Mp& x) { return atan2(x, sqrt((1 - x) * (1 + x))); }
Mp acos(const Mp& x) { return atan2(sqrt((1 - x) * (1 + x)), x); }
Mp atan(const Mp& x) { return atan2(x, 1); }

Mp sinh(const Mp& x) {
  const Mp grown = expm1(abs(x));
  return copysign(isinf(grown) ? grown : halved(grown + grown / (grown + 1)), x);
}

Mp cosh(const Mp& x) {
  const Mp grown = exp(abs(x));
  return halved(grown + 1 / grown);
}

Mp tanh(const Mp& x) {
  const Mp shrunk = expm1(-doubled(abs(x)));
  return copysign(shrunk / (shrunk + 2), x);
}

Mp asinh(const Mp& x) {
  const Mp size = abs(x);
  return isinf(x) ? x : copysign(log1p(size + size * (size / (1 + hypot(1, size)))), x);
}

Mp acosh(const Mp& x) { return log1p((x - 1) + sqrt(x - 1) * sqrt(x + 1)); }

Mp atanh(const Mp& x) {
  const Mp size = abs(x);
  return copysign(halved(log1p(doubled(size) / (1 - size))), x);
}

}  // namespace cotan::detail::multiprecision
