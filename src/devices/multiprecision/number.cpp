// The arithmetic of Mp, and its comparisons and conversions.

#include "devices/multiprecision/number.hpp"

#include <cmath>
#include <tuple>

#include "core/mutex.hpp"
#include "core/node.hpp"
#include "devices/multiprecision/mpfr.hpp"

namespace cotan::detail::multiprecision {
namespace {

static_assert(sizeof(Mp) == kMultiprecisionBytes && std::is_trivially_copyable_v<Mp>);
static_assert(std::numeric_limits<long double>::digits >= 64);

constinit ForkSafeMutex shared_caches;

struct ThreadEnd {
  ~ThreadEnd() { mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE); }
};

}  // namespace

MpfrCaches::MpfrCaches() {
  if (mpfr_buildopt_tls_p() == 0) {
    shared_caches.lock();
  } else {
    thread_local const ThreadEnd frees_them;
  }
}

MpfrCaches::~MpfrCaches() {
  if (mpfr_buildopt_tls_p() == 0) shared_caches.unlock();
}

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

Mp operator+(const Mp& a, const Mp& b) { return rounded(mpfr_add, a, b); }
Mp operator-(const Mp& a, const Mp& b) { return rounded(mpfr_sub, a, b); }
Mp operator*(const Mp& a, const Mp& b) { return rounded(mpfr_mul, a, b); }
Mp operator/(const Mp& a, const Mp& b) { return rounded(mpfr_div, a, b); }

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

Mp trunc(const Mp& x) { return rounded(mpfr_rint_trunc, x); }
Mp floor(const Mp& x) { return rounded(mpfr_rint_floor, x); }
Mp ceil(const Mp& x) { return rounded(mpfr_rint_ceil, x); }
Mp nearbyint(const Mp& x) { return rounded(mpfr_rint, x); }

Mp fmod(const Mp& a, const Mp& b) {
  const MpfrCaches caches;
  return rounded(mpfr_fmod, a, b);
}

}  // namespace cotan::detail::multiprecision
