// The polygamma functions of Mp and the Bernoulli numbers, which MPFR lacks.

#include <cmath>

#include "devices/host/scalar.hpp"
#include "devices/multiprecision/functions.hpp"

namespace cotan::detail::multiprecision {
namespace {

/// The sum of (x + k)^-s over k >= 0, by Euler and Maclaurin. At s = 1 it is minus digamma.
Mp hurwitz_zeta(int s, Mp x) {
  if (x < 0) {
    const Mp fraction = x - floor(x);
    const Mp mirrored = hurwitz_zeta(s, ceil(x) - x);
    // The first two nearly cancel for odd s, so they meet first.
    return s % 2 == 0 ? hurwitz_zeta(s, fraction) + mirrored - hurwitz_zeta(s, 1 - x)
                      : hurwitz_zeta(s, fraction) - mirrored + hurwitz_zeta(s, 1 - x);
  }
  Mp sum = 0;
  for (; x < kAsymptotic + s; x += 1) sum += pow(x, -s);
  const Mp power = pow(x, -s), inverse_square = 1 / (x * x);
  sum += (s == 1 ? -log(x) : power * x / (s - 1)) + power / 2;
  Mp factor = s * power / (2 * x);
  for (int k = 1; k <= kBernoulliCount; ++k) {
    sum += bernoulli(k) * factor;
    factor *= inverse_square * ((s + 2 * k - 1) * (s + 2 * k)) / ((2 * k + 1) * (2 * k + 2));
  }
  return sum;
}

}  // namespace

// From the tangent numbers, whose recurrence only adds (Brent and Harvey, 2011).
const Mp& bernoulli(int k) {
  static const auto table = [] {
    std::array<Mp, kBernoulliCount + 1> t;
    t[1] = 1;
    for (int i = 2; i <= kBernoulliCount; ++i) t[i] = (i - 1) * t[i - 1];
    for (int i = 2; i <= kBernoulliCount; ++i) {
      for (int j = i; j <= kBernoulliCount; ++j) t[j] = (j - i) * t[j - 1] + (j - i + 2) * t[j];
    }
    for (int i = 1; i <= kBernoulliCount; ++i) {
      const Mp four_to_i = ldexp(1, 2 * i);
      t[i] *= (i % 2 != 0 ? 2 * i : -2 * i) / (four_to_i * (four_to_i - 1));
    }
    return t;
  }();
  return table[k];
}

Mp polygamma(const Mp& order, const Mp& x) {
  if (const auto edge = host::polygamma_edge(order, x)) return *edge;
  const int n = static_cast<int>(order);
  Mp result = -hurwitz_zeta(n + 1, x);
  for (int k = 1; k <= n; ++k) result *= -k;
  return result;
}

}  // namespace cotan::detail::multiprecision
