#include "kernel/c99_functions.hpp"

#include <cctype>
#include <set>

namespace cotan::detail::ir {
namespace {

constexpr std::string_view kOpening = R"text(#include <math.h>
#include <stdint.h>

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "this code tests for NaN: compile it without -ffast-math and -ffinite-math-only"
#endif

/* Values of different types take turns in the workspace. Long functions are slower if inlined. */
#ifdef __GNUC__
#define COTAN_MAY_ALIAS __attribute__((__may_alias__))
#define COTAN_APART __attribute__((__noinline__))
#else
#define COTAN_MAY_ALIAS
#define COTAN_APART
#endif
typedef unsigned char u8;
typedef int32_t COTAN_MAY_ALIAS i32;
typedef int64_t COTAN_MAY_ALIAS i64;
typedef float COTAN_MAY_ALIAS f32;
typedef double COTAN_MAY_ALIAS f64;
)text";

// These follow the functions of devices/host/scalar.hpp through NaN, infinities and overflow.
constexpr std::string_view kFunctions = R"text(#ifdef FP_FAST_FMA
#define cotan_fma_f64(a, b, c) fma(a, b, c)
#else
#define cotan_fma_f64(a, b, c) ((a) * (b) + (c))
#endif

#ifdef FP_FAST_FMAF
#define cotan_fma_f32(a, b, c) fmaf(a, b, c)
#else
#define cotan_fma_f32(a, b, c) ((a) * (b) + (c))
#endif

static double cotan_f64_from_bits(int64_t bits) {
  union { int64_t bits; double x; } both;
  both.bits = bits;
  return both.x;
}

static float cotan_f32_from_bits(int64_t bits) {
  union { uint32_t bits; float x; } both;
  both.bits = (uint32_t)bits;
  return both.x;
}

static int64_t cotan_saturated_i64(double x) {
  return x >= 0x1p63 ? INT64_MAX : x > -0x1p63 ? (int64_t)x : x != x ? 0 : INT64_MIN;
}

static int32_t cotan_saturated_i32(double x) {
  return x >= 0x1p31 ? INT32_MAX : x > -0x1p31 ? (int32_t)x : x != x ? 0 : INT32_MIN;
}

static int64_t cotan_integer_mod(int64_t a, int64_t b) {
  const int64_t rest = b == 0 || b == -1 ? 0 : a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static int64_t cotan_integer_pow(int64_t x, int64_t y) {
  uint64_t square = (uint64_t)x, result = 1;
  if (y < 0 && x != 1 && x != -1) return 0;
  for (uint64_t left = (uint64_t)y; left != 0; left /= 2, square *= square) {
    if (left % 2 != 0) result *= square;
  }
  return (int64_t)result;
}

/* Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011). */
static int64_t cotan_integer_threefry(int64_t key0, int64_t key1, int64_t counter) {
  static const int turns[8] = {16, 42, 12, 31, 16, 32, 24, 21};
  const uint64_t keys[3] = {(uint64_t)key0, (uint64_t)key1,
                            (uint64_t)(key0 ^ key1) ^ UINT64_C(0x1BD11BDAA9FC1A22)};
  uint64_t a = (uint64_t)counter, b = 0;
  for (unsigned group = 0;; ++group) {
    a += keys[group % 3];
    b += keys[(group + 1) % 3] + group;
    if (group == 5) return (int64_t)a;
    for (unsigned k = 4 * (group % 2); k < 4 * (group % 2) + 4; ++k) {
      a += b;
      b = (b << turns[k] | b >> (64 - turns[k])) ^ a;
    }
  }
}

static double cotan_mod(double a, double b) {
  const double rest = fmod(a, b);
  if (rest == 0) return copysign(0, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

static double cotan_sigmoid(double x) {
  const double small = exp(-fabs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

static double cotan_logaddexp(double a, double b) {
  return (a > b ? a : b) + log1p(exp(a == b ? 0 : -fabs(a - b)));
}

#define cotan_half_turn 3.141592653589793

/* The sum over k >= 1 of B(2k) (n + 1) ... (n + 2k - 1) / ((2k)! x^2k); DLMF 5.15.8. */
static double cotan_bernoulli_sum(double n, double x) {
  static const double numbers[11] = {
      1. / 6, -1. / 30,     1. / 42,      -1. / 30,       5. / 66,      -691. / 2730,
      7. / 6, -3617. / 510, 43867. / 798, -174611. / 330, 854513. / 138};
  double sum = 0, factor = 1 / x;
  for (int k = 1; k <= 11; ++k) {
    factor *= (k == 1 ? 1 : (n + 2 * k - 2) / ((2 * k - 1) * x)) * (n + 2 * k - 1) / (2 * k * x);
    sum += numbers[k - 1] * factor;
  }
  return sum;
}

/* n! times Hurwitz's zeta(n + 1, x), for x > 0. Its factor (n - 1)! / x^n may overflow midway. */
static double cotan_scaled_zeta(int n, double x) {
  int size, more, exponent;
  const double digits = frexp(x, &size);
  double factor = 1 / digits, sum = 0, at = x;
  exponent = -size * n;
  for (int k = 1; k < n; ++k, exponent += more) factor = frexp(factor * k / digits, &more);
  for (int k = 1; at < n + 16; at = x + k++) sum += n / at * pow(x / at, n);
  sum += pow(x / at, n) * (1 + n * (0.5 / at + cotan_bernoulli_sum(n, at)));
  return ldexp(factor * sum, exponent);
}

static double cotan_digamma(double x) {
  const double offset = x - rint(x);
  double sum = x >= 0 || fabs(offset) == 0.5 ? 0 : -cotan_half_turn / tan(cotan_half_turn * offset);
  for (x = x < 0 ? 1 - x : x; x < 10; x += 1) sum -= 1 / x;
  return sum + (log(x) - 0.5 / x - cotan_bernoulli_sum(0, x));
}

static double cotan_polygamma(double order, double x) {
  const double inf = INFINITY;
  if (!(order >= 0 && order <= 1000 && order == floor(order) && x > -inf)) return NAN;
  const int n = (int)order;
  const double sign = n % 2 != 0 ? 1 : -1;
  if (x == inf) return n == 0 ? inf : 0;
  if (x <= 0 && x == floor(x)) return sign > 0 ? inf : x == 0 ? copysign(inf, -x) : (double)NAN;
  if (n == 0) return cotan_digamma(x);
  if (x > 0) return sign * cotan_scaled_zeta(n, x);
  /* The poles on both sides, less those to the left of x. */
  const double below = x - floor(x), above = ceil(x) - x, beyond = cotan_scaled_zeta(n, 1 - x);
  const double left = cotan_scaled_zeta(n, below), right = cotan_scaled_zeta(n, above);
  if (sign < 0 && below == above) return -beyond;
  if (right == inf && (sign > 0 || left == inf)) return sign > 0 || below > above ? inf : -inf;
  return right + sign * left - beyond;
}

#include <complex.h>
typedef float _Complex COTAN_MAY_ALIAS c64;
typedef double _Complex COTAN_MAY_ALIAS c128;
static double _Complex cotan_complex(double re, double im) {
  union { double parts[2]; double _Complex z; } both = {{re, im}};
  return both.z;
}

static double _Complex cotan_complex_sign(double _Complex z) {
  double x = creal(z), y = cimag(z);
  if (x != x || y != y) return cotan_complex(NAN, NAN);
  const double larger = fmax(fabs(x), fabs(y));
  if (larger == 0) return 0;
  x = fabs(x) == larger ? copysign(1, x) : x / larger;
  y = fabs(y) == larger ? copysign(1, y) : y / larger;
  return cotan_complex(x / hypot(x, y), y / hypot(x, y));
}

/* Smith's algorithm (1962), on finite operands whose exponents are set aside. */
static double _Complex cotan_complex_divide(double _Complex top, double _Complex bottom) {
  double a = creal(top), b = cimag(top), c = creal(bottom), d = cimag(bottom);
  int up = 0, down = 0;
  if (isfinite(a) && isfinite(b) && c == c && d == d && (isinf(c) || isinf(d))) return 0;
  if (d == 0 && c == c) return cotan_complex(a / c, b / c);
  if (isfinite(a) && isfinite(b) && isfinite(c) && isfinite(d)) {
    (void)frexp(fmax(fabs(a), fabs(b)), &up);
    (void)frexp(fmax(fabs(c), fabs(d)), &down);
  }
  a = ldexp(a, -up), b = ldexp(b, -up), c = ldexp(c, -down), d = ldexp(d, -down);
  const int is_wide = fabs(c) >= fabs(d);
  const double ratio = is_wide ? d / c : c / d, scale = is_wide ? c + d * ratio : d + c * ratio;
  return cotan_complex(ldexp((is_wide ? a + b * ratio : a * ratio + b) / scale, up - down),
                       ldexp((is_wide ? b - a * ratio : b * ratio - a) / scale, up - down));
}

static double cotan_strong_product(double a, double b) { return a == 0 || b == 0 ? 0 : a * b; }

static double _Complex cotan_complex_product(double _Complex a, double _Complex b) {
  return cotan_complex(creal(a) * creal(b) - cimag(a) * cimag(b),
                       cimag(a) * creal(b) + creal(a) * cimag(b));
}

static double _Complex cotan_complex_pow(double _Complex z, double _Complex power) {
  const double p = creal(power), q = cimag(power);
  if (q == 0 && fabs(p) <= 100 && p == floor(p)) {
    double _Complex result = 1, square = p < 0 ? cotan_complex_divide(1, z) : z;
    for (int left = (int)fabs(p), is_first = 1; left != 0; left /= 2) {
      if (left % 2 != 0) result = is_first ? square : cotan_complex_product(result, square);
      is_first &= left % 2 == 0;
      square = cotan_complex_product(square, square);
    }
    return result;
  }
  if (z == 0 && p > 0) return 0;
  const double x = creal(clog(z)), y = cimag(clog(z));
  return cexp(cotan_complex(cotan_strong_product(p, x) - cotan_strong_product(q, y),
                            cotan_strong_product(q, x) + cotan_strong_product(p, y)));
}

static double _Complex cotan_complex_expm1(double _Complex z) {
  const double x = creal(z), y = cimag(z), half = sin(y / 2);
  if (!(fabs(x) < 1)) return cexp(z) - 1;
  return cotan_complex(expm1(x) * cos(y) - 2 * half * half, exp(x) * sin(y));
}

static double _Complex cotan_complex_log1p(double _Complex z) {
  const double x = creal(z), y = cimag(z);
  if (!(fabs(x) + fabs(y) < 0.5)) return clog(cotan_complex(x + 1, y));
  return cotan_complex(log1p(x * (2 + x) + y * y) / 2, atan2(y, 1 + x));
}

)text";

constexpr std::string_view kPrefix = "cotan_";

/// The word that begins there.
std::string_view word_at(std::string_view text, std::size_t first) {
  std::size_t end = first;
  while (end < text.size() &&
         (std::isalnum(static_cast<unsigned char>(text[end])) != 0 || text[end] == '_'))
    ++end;
  return text.substr(first, end - first);
}

void add_names(std::string_view text, std::set<std::string_view>& names) {
  for (auto at = text.find(kPrefix); at != std::string_view::npos; at = text.find(kPrefix, at + 1))
    names.insert(word_at(text, at));
}

}  // namespace

void add_c99_definitions(std::string_view text, std::vector<C99Definition>& definitions) {
  while (!text.empty()) {
    const std::string_view own = text.substr(0, text.find("\n\n") + 1);
    definitions.push_back({std::string(word_at(own, own.find(kPrefix))), std::string(own)});
    text.remove_prefix(own.size() + 1);
  }
}

std::vector<C99Definition> c99_functions() {
  std::vector<C99Definition> all;
  add_c99_definitions(kFunctions, all);
  return all;
}

std::string c99_prelude(std::string_view code, const std::vector<C99Definition>& definitions) {
  std::set<std::string_view> needed;
  add_names(code, needed);
  std::string all;
  for (auto own = definitions.rbegin(); own != definitions.rend(); ++own) {
    if (!own->name.empty() && !needed.contains(own->name)) continue;
    add_names(own->text, needed);
    all.insert(0, '\n' + own->text);
  }
  return std::string(kOpening) + all;
}

}  // namespace cotan::detail::ir
