// Elementary functions of Cmp, after Kahan, "Branch Cuts for Complex Elementary Functions" (1987).

#include <algorithm>
#include <numbers>

#include "devices/host/scalar.hpp"
#include "devices/multiprecision/functions.hpp"

namespace cotan::detail::multiprecision {
namespace {

using host::is_finite;
using host::strong_product;
using Machine = std::complex<double>;

// For arguments that are zero, infinite or NaN, the answer comes from the function on doubles.

/// A double that is zero, below 1, 1, above 1, infinite or NaN as x is, with the same sign.
double representative(const Mp& x) {
  if (!x.has_digits()) return static_cast<double>(x);
  const Mp size = abs(x);
  double value = std::clamp(static_cast<double>(size), 0x1p-1000, 0x1p1000);
  if (value == 1 && size != 1) value = std::nextafter(value, size < 1 ? 0 : 2);
  return x.negative ? -value : value;
}

/// x itself, unless it is a rounded multiple of pi / 4.
Mp from_special_value(double x) {
  constexpr double kEighthTurn = std::numbers::pi / 4;
  const double count = std::round(x / kEighthTurn);
  return std::isfinite(x) && count * kEighthTurn == x ? ldexp(count * pi(), -2) : Mp(x);
}

Cmp special_value(Machine (*function)(const Machine&), const Cmp& z) {
  const Machine value = function({representative(z.real()), representative(z.imag())});
  return {from_special_value(value.real()), from_special_value(value.imag())};
}

Cmp times_i(const Cmp& z) { return {-z.imag(), z.real()}; }
Cmp over_i(const Cmp& z) { return {z.imag(), -z.real()}; }
/// These keep the sign of a zero imaginary part, which picks the side of a cut.
Cmp root_of_one_minus(const Cmp& z) { return sqrt(Cmp(1 - z.real(), -z.imag())); }
Cmp root_of_one_plus(const Cmp& z) { return sqrt(Cmp(1 + z.real(), z.imag())); }

}  // namespace

Cmp sqrt(const Cmp& z) {
  if (!is_finite(z) || z == Cmp(0)) return special_value(std::sqrt<double>, z);
  const Mp x = z.real(), y = z.imag();
  const Mp larger = sqrt(ldexp(abs(x) + hypot(x, y), -1)), smaller = ldexp(abs(y) / larger, -1);
  return x < 0 ? Cmp(smaller, copysign(larger, y)) : Cmp(larger, copysign(smaller, y));
}

Cmp exp(const Cmp& z) {
  if (!is_finite(z)) return special_value(std::exp<double>, z);
  const Mp size = exp(z.real());
  const auto [sine, cosine] = sincos(z.imag());
  return {size * cosine, sine == 0 ? sine : size * sine};
}

Cmp log(const Cmp& z) {
  const Mp x = abs(z.real()), y = abs(z.imag()), size = hypot(x, y);
  const Mp angle = atan2(z.imag(), z.real());
  if (!(abs(size - 1) < 0.25)) return {log(size), angle};
  const auto [smaller, larger] = std::minmax(x, y);
  return {ldexp(log1p((larger - 1) * (larger + 1) + smaller * smaller), -1), angle};
}

Cmp sinh(const Cmp& z) {
  if (!is_finite(z)) return special_value(std::sinh<double>, z);
  const auto [sine, cosine] = sincos(z.imag());
  return {sinh(z.real()) * cosine, sine == 0 ? sine : cosh(z.real()) * sine};
}

Cmp cosh(const Cmp& z) {
  if (!is_finite(z)) return special_value(std::cosh<double>, z);
  const auto [sine, cosine] = sincos(z.imag());
  return {cosh(z.real()) * cosine, strong_product(sinh(z.real()), sine)};
}

Cmp tanh(const Cmp& z) {
  if (!is_finite(z)) return special_value(std::tanh<double>, z);
  const auto [sine, cosine] = sincos(z.imag());
  const Mp s = sinh(z.real()), divisor = s * s + cosine * cosine;
  return {abs(z.real()) > Mp::kDigits ? copysign(1, s) : s * cosh(z.real()) / divisor,
          sine * cosine / divisor};
}

Cmp sin(const Cmp& z) { return over_i(sinh(times_i(z))); }
Cmp cos(const Cmp& z) { return cosh(times_i(z)); }
Cmp tan(const Cmp& z) { return over_i(tanh(times_i(z))); }

Cmp asin(const Cmp& z) {
  if (!is_finite(z)) return special_value(std::asin<double>, z);
  const Cmp a = root_of_one_minus(z), b = root_of_one_plus(z);
  return {atan2(z.real(), a.real() * b.real() - a.imag() * b.imag()),
          asinh(a.real() * b.imag() - a.imag() * b.real())};
}

Cmp acos(const Cmp& z) {
  if (!is_finite(z)) return special_value(std::acos<double>, z);
  const Cmp a = root_of_one_minus(z), b = root_of_one_plus(z);
  return {2 * atan2(a.real(), b.real()), asinh(b.real() * a.imag() - b.imag() * a.real())};
}

Cmp atanh(const Cmp& z) {
  if (!is_finite(z)) return special_value(std::atanh<double>, z);
  const Mp x = abs(z.real()), y = z.imag();
  return {copysign(ldexp(log1p(4 * x / ((1 - x) * (1 - x) + y * y)), -2), z.real()),
          ldexp(atan2(2 * y, (1 - x) * (1 + x) - y * y), -1)};
}

Cmp atan(const Cmp& z) { return over_i(atanh(times_i(z))); }
Cmp asinh(const Cmp& z) { return over_i(asin(times_i(z))); }

Cmp acosh(const Cmp& z) {
  const Cmp angle = acos(z);
  return {abs(angle.imag()), copysign(angle.real(), z.imag())};
}

}  // namespace cotan::detail::multiprecision
