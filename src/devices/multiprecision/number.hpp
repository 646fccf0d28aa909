// The element of mp tensors. MPFR does its rounded arithmetic, out of line, so that templates over
// this type compile as fast as over double.
#pragma once

#include <array>
#include <bit>
#include <compare>
#include <complex>
#include <concepts>
#include <cstdint>
#include <limits>

namespace cotan::detail::multiprecision {

/// A binary floating-point number with signed zeros, infinities and NaN, but no subnormals.
struct Mp {
  static constexpr int kDigits = 184;
  static constexpr int kLargestExponent = 1 << 24;
  // The exponents of the numbers that have no digits, in order of size.
  static constexpr int kZero = -kLargestExponent - 1;
  static constexpr int kInfinite = kLargestExponent + 1;
  static constexpr int kNan = kLargestExponent + 2;
  /// Of the leading one, within the last limb.
  static constexpr int kLeadingBit = (kDigits - 1) % 64;

  /// The value is digits x 2^(exponent - kDigits + 1), least significant limb first.
  std::array<std::uint64_t, 3> digits = {};
  std::int32_t exponent = kZero;
  bool negative = false;

  constexpr Mp() = default;
  template <std::integral T>
  constexpr Mp(T value) {
    const auto bits = static_cast<std::uint64_t>(value);
    negative = std::is_signed_v<T> && static_cast<std::int64_t>(value) < 0;
    set_magnitude(negative ? -bits : bits, 0);
  }
  constexpr Mp(double value) {
    const auto bits = std::bit_cast<std::uint64_t>(value);
    const auto biased = static_cast<int>((bits >> 52) & 0x7ff);
    const std::uint64_t fraction = bits << 12 >> 12;
    negative = bits >> 63 != 0;
    if (biased == 0x7ff) {
      exponent = fraction == 0 ? kInfinite : kNan;
    } else if (biased == 0) {
      set_magnitude(fraction, -1074);
    } else {
      set_magnitude(fraction | std::uint64_t{1} << 52, biased - 1075);
    }
  }

  /// Floating-point results are correctly rounded. Integers truncate, and must be in range.
  template <class T>
    requires std::is_arithmetic_v<T>
  explicit operator T() const {
    return static_cast<T>(rounded_to_odd());
  }

  constexpr bool has_digits() const { return exponent > kZero && exponent < kInfinite; }

  Mp& operator+=(const Mp& other);
  Mp& operator-=(const Mp& other);
  Mp& operator*=(const Mp& other);
  Mp& operator/=(const Mp& other);

 private:
  /// To 64 digits, of which the last also stands for all that follow, so that it can round again.
  long double rounded_to_odd() const;

  constexpr void set_magnitude(std::uint64_t integer, int power) {
    if (integer == 0) return;
    const int zeros = std::countl_zero(integer);
    integer <<= zeros;
    digits = {0, integer << (kLeadingBit + 1), integer >> (63 - kLeadingBit)};
    exponent = power + 63 - zeros;
  }
};

using Cmp = std::complex<Mp>;

constexpr bool isnan(const Mp& x) { return x.exponent == Mp::kNan; }
constexpr bool isinf(const Mp& x) { return x.exponent == Mp::kInfinite; }
constexpr bool isfinite(const Mp& x) { return x.exponent < Mp::kInfinite; }

constexpr Mp copysign(Mp x, const Mp& sign) {
  x.negative = sign.negative;
  return x;
}
constexpr Mp abs(const Mp& x) { return copysign(x, 0); }
constexpr Mp operator+(const Mp& x) { return x; }
constexpr Mp operator-(Mp x) {
  x.negative = !x.negative;
  return x;
}

Mp operator+(const Mp& a, const Mp& b);
Mp operator-(const Mp& a, const Mp& b);
Mp operator*(const Mp& a, const Mp& b);
Mp operator/(const Mp& a, const Mp& b);
std::partial_ordering operator<=>(const Mp& a, const Mp& b);
inline bool operator==(const Mp& a, const Mp& b) { return std::is_eq(a <=> b); }

/// For a number that has digits. Beyond the range, it overflows or underflows.
constexpr Mp with_exponent(Mp x, std::int64_t exponent) {
  if (exponent > Mp::kLargestExponent) return copysign(std::numeric_limits<double>::infinity(), x);
  if (exponent < -Mp::kLargestExponent) return copysign(0, x);
  x.exponent = static_cast<std::int32_t>(exponent);
  return x;
}

// These are exact.
Mp ldexp(const Mp& x, int power);
Mp frexp(const Mp& x, int* power);
Mp trunc(const Mp& x);
Mp floor(const Mp& x);
Mp ceil(const Mp& x);
Mp nearbyint(const Mp& x);
Mp fmod(const Mp& a, const Mp& b);

}  // namespace cotan::detail::multiprecision

template <>
class std::numeric_limits<cotan::detail::multiprecision::Mp> : public std::numeric_limits<double> {
  using Mp = cotan::detail::multiprecision::Mp;
  static constexpr Mp power_of_two(int exponent) {
    Mp x = 1;
    x.exponent = exponent;
    return x;
  }

 public:
  static constexpr bool is_iec559 = false;
  static constexpr int digits = Mp::kDigits, digits10 = 55, max_digits10 = 57;
  static constexpr int min_exponent = 1 - Mp::kLargestExponent, max_exponent = Mp::kLargestExponent;
  static constexpr Mp epsilon() { return power_of_two(1 - digits); }
  static constexpr Mp min() { return power_of_two(-Mp::kLargestExponent); }
  static constexpr Mp denorm_min() { return min(); }
  static constexpr Mp max() { return power_of_two(Mp::kLargestExponent); }
  static constexpr Mp lowest() { return -max(); }
  static constexpr Mp infinity() { return std::numeric_limits<double>::infinity(); }
  static constexpr Mp quiet_NaN() { return std::numeric_limits<double>::quiet_NaN(); }
};
