// All that Boost.Multiprecision does for Mp: rounded arithmetic, long constants and decimal text.

#include "devices/multiprecision/number.hpp"

#include <boost/multiprecision/cpp_bin_float.hpp>
#include <boost/multiprecision/cpp_int.hpp>

#include "core/node.hpp"
#include "devices/multiprecision/text.hpp"

namespace cotan::detail::multiprecision {
namespace {

static_assert(sizeof(Mp) == kMultiprecisionBytes && std::is_trivially_copyable_v<Mp>);
static_assert(std::numeric_limits<long double>::digits >= 64);

namespace bmp = boost::multiprecision;
using Float = bmp::cpp_bin_float<Mp::kDigits, bmp::digit_base_2, void, std::int32_t>;
using Integer = bmp::number<bmp::cpp_int_backend<>, bmp::et_off>;
static_assert(sizeof(bmp::limb_type) == sizeof(std::uint64_t));

/// Beyond the range, a result overflows or underflows.
Mp with_exponent(Mp x, int64_t exponent) {
  if (std::abs(exponent) > Mp::kLargestExponent)
    return copysign(exponent > 0 ? std::numeric_limits<Mp>::infinity() : Mp(0), x);
  x.exponent = static_cast<std::int32_t>(exponent);
  return x;
}

/// Of a number that has digits.
Float to_boost(const Mp& x) {
  Float result;
  result.bits().resize(3, 3);
  std::ranges::copy(x.digits, result.bits().limbs());
  result.exponent() = x.exponent;
  result.sign() = x.negative;
  return result;
}

Mp from_boost(const Float& x) {
  Mp result;
  if (x.exponent() == Float::exponent_zero) return result;
  std::copy_n(x.bits().limbs(), 3, result.digits.begin());
  result.negative = x.sign();
  return with_exponent(result, x.exponent());
}

/// Where an operand has no digits, the other's do not matter, and double knows the answer.
double stand_in(const Mp& x) { return static_cast<double>(x.has_digits() ? copysign(1, x) : x); }

Integer digits_of(const Mp& x) {
  Integer digits;
  bmp::import_bits(digits, x.digits.rbegin(), x.digits.rend());
  return digits;
}

/// integer x 2^power, cut to that many digits.
Mp from_integer(Integer integer, int64_t power, int digits = Mp::kDigits) {
  if (integer == 0) return 0;
  Mp result;
  result.negative = integer < 0;
  integer = abs(integer);
  const auto top = static_cast<int>(msb(integer));
  integer = top >= digits ? integer >> (top + 1 - digits) : integer << (digits - 1 - top);
  integer <<= Mp::kDigits - digits;
  std::copy_n(integer.backend().limbs(), 3, result.digits.begin());
  return with_exponent(result, power + top);
}

/// 2^bits atan(1 / n), or atanh if not `alternating`, to within a few units for each bit.
Integer inverse_tangent(unsigned n, int bits, bool alternating) {
  Integer sum = 0;
  Integer power = (Integer(1) << bits) / n;
  for (unsigned k = 0; power != 0; ++k, power /= n * n)
    sum += (alternating && k % 2 != 0 ? -power : power) / (2 * k + 1);
  return sum;
}

/// 2^bits pi / 2, by Machin's formula.
Integer right_angle(int bits) {
  return 8 * inverse_tangent(5, bits, true) - 2 * inverse_tangent(239, bits, true);
}

/// A constant in parts that are short enough for exact multiples (Cody and Waite, 1980).
class Unit {
 public:
  static constexpr int kBits = 512;
  static constexpr int kCountBits = 32;

  explicit Unit(Integer fixed_point) {
    for (Mp& part : parts_) {
      part = from_integer(fixed_point, -kBits, Mp::kDigits - kCountBits);
      fixed_point -= digits_of(part) << kBits >> (Mp::kDigits - 1 - part.exponent);
    }
    value_ = parts_[0] + parts_[1];
  }

  const Mp& value() const { return value_; }

  Reduction reduce(const Mp& x) const {
    Reduction result{std::llround(static_cast<double>(x) / static_cast<double>(value_)), x};
    if (result.count == 0) return result;
    for (const Mp& part : parts_) result.rest -= result.count * part;
    return result;
  }

 private:
  std::array<Mp, 3> parts_;
  Mp value_;
};

const Unit& log2_unit() {
  static const Unit unit(2 * inverse_tangent(3, Unit::kBits, false));
  return unit;
}

const Unit& angle_unit() {
  static const Unit unit(right_angle(Unit::kBits));
  return unit;
}

}  // namespace

long double Mp::rounded_to_odd() const {
  using Limits = std::numeric_limits<long double>;
  if (exponent == kNan) return Limits::quiet_NaN();
  long double size = exponent == kZero ? 0 : Limits::infinity();
  if (has_digits()) {
    const bool inexact = digits[0] != 0 || digits[1] << (63 - kLeadingBit) != 0;
    const std::uint64_t top = digits[2] << (63 - kLeadingBit) | digits[1] >> (kLeadingBit + 1);
    size = std::ldexp(static_cast<long double>(top | (inexact ? 1 : 0)), exponent - 63);
  }
  return negative ? -size : size;
}

Mp operator+(const Mp& a, const Mp& b) {
  if (a.has_digits() && b.has_digits()) {
    Float sum;
    eval_add(sum, to_boost(a), to_boost(b));
    return from_boost(sum);
  }
  if (a.has_digits()) return b.exponent == Mp::kZero ? a : b;
  if (b.has_digits()) return a.exponent == Mp::kZero ? b : a;
  return stand_in(a) + stand_in(b);
}

Mp operator-(const Mp& a, const Mp& b) { return a + -b; }

Mp operator*(const Mp& a, const Mp& b) {
  if (!a.has_digits() || !b.has_digits()) return stand_in(a) * stand_in(b);
  Float product;
  eval_multiply(product, to_boost(a), to_boost(b));
  return from_boost(product);
}

Mp operator/(const Mp& a, const Mp& b) {
  if (!a.has_digits() || !b.has_digits()) return stand_in(a) / stand_in(b);
  Float quotient;
  eval_divide(quotient, to_boost(a), to_boost(b));
  return from_boost(quotient);
}

Mp& Mp::operator+=(const Mp& other) { return *this = *this + other; }
Mp& Mp::operator-=(const Mp& other) { return *this = *this - other; }
Mp& Mp::operator*=(const Mp& other) { return *this = *this * other; }
Mp& Mp::operator/=(const Mp& other) { return *this = *this / other; }

std::partial_ordering operator<=>(const Mp& a, const Mp& b) {
  if (isnan(a) || isnan(b)) return std::partial_ordering::unordered;
  if (a.exponent == Mp::kZero && b.exponent == Mp::kZero) return std::partial_ordering::equivalent;
  if (a.negative != b.negative) return b.negative <=> a.negative;
  const auto size = [](const Mp& x) {
    return std::tie(x.exponent, x.digits[2], x.digits[1], x.digits[0]);
  };
  return a.negative ? size(b) <=> size(a) : size(a) <=> size(b);
}

Mp ldexp(const Mp& x, int power) {
  return x.has_digits() ? with_exponent(x, int64_t{x.exponent} + power) : x;
}

Mp frexp(const Mp& x, int* power) {
  *power = x.has_digits() ? x.exponent + 1 : 0;
  return ldexp(x, -*power);
}

Mp trunc(const Mp& x) {
  if (x.exponent < 0) return copysign(0, x);
  Mp whole = x;
  int fraction = Mp::kDigits - 1 - x.exponent;
  for (std::size_t i = 0; fraction > 0; ++i, fraction -= 64)
    whole.digits[i] = fraction >= 64 ? 0 : whole.digits[i] >> fraction << fraction;
  return whole;
}

Mp floor(const Mp& x) {
  const Mp whole = trunc(x);
  return x < whole ? whole - 1 : whole;
}

Mp ceil(const Mp& x) { return -floor(-x); }

Mp nearbyint(const Mp& x) {
  const Mp whole = trunc(x), fraction = abs(x - whole), half = ldexp(whole, -1);
  const bool away = fraction > 0.5 || (fraction == 0.5 && half != trunc(half));
  return away ? whole + copysign(1, x) : whole;
}

Mp fmod(const Mp& a, const Mp& b) {
  if (abs(a) < abs(b)) return a;
  if (!a.has_digits() || !b.has_digits()) return std::numeric_limits<Mp>::quiet_NaN();
  const Integer divisor = digits_of(b);
  const Integer shift = powm(Integer(2), a.exponent - b.exponent, divisor);
  return copysign(from_integer(digits_of(a) * shift % divisor, b.exponent - Mp::kDigits + 1), a);
}

Reduction reduce_by_log2(const Mp& x) { return log2_unit().reduce(x); }

Reduction reduce_by_right_angles(const Mp& x) {
  constexpr int kLargestExponent = 1 << 15;  // pi to that many digits takes a tenth of a second
  if (x.exponent < Unit::kCountBits - 1) return angle_unit().reduce(x);
  if (x.exponent >= kLargestExponent) return {0, std::numeric_limits<Mp>::quiet_NaN()};
  const int bits = x.exponent + Unit::kBits;
  const Integer unit = right_angle(bits);
  const Integer angle = digits_of(x) << (bits + x.exponent - Mp::kDigits + 1);
  const Integer count = (angle + unit / 2) / unit;
  const Reduction result{static_cast<int>(count % 4), from_integer(angle - count * unit, -bits)};
  return x.negative ? Reduction{-result.count, -result.rest} : result;
}

const Mp& pi() {
  static const Mp value = ldexp(angle_unit().value(), 1);
  return value;
}

const Mp& log_of_2() { return log2_unit().value(); }

std::string decimal_text(const Mp& x, int digits) {
  if (isnan(x)) return "nan";
  if (!x.has_digits()) return std::string(x.negative ? "-" : "") + (isinf(x) ? "inf" : "0");
  return to_boost(x).str(digits, std::ios_base::fmtflags());
}

Mp from_scientific(const std::string& text) {
  Float value;
  value = text.c_str();
  return from_boost(value);
}

}  // namespace cotan::detail::multiprecision
