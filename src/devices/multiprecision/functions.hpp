// The functions of <cmath> and <complex> for Mp and Cmp, with their branch cuts and special values.
// The real ones are MPFR's, except polygamma. The complex ones are formulas in those.
#pragma once

#include "devices/multiprecision/number.hpp"

namespace cotan::detail::multiprecision {

const Mp& pi();

Mp sqrt(const Mp& x);
Mp hypot(const Mp& x, const Mp& y);
Mp exp(const Mp& x);
Mp expm1(const Mp& x);
Mp log(const Mp& x);
Mp log1p(const Mp& x);
Mp pow(const Mp& x, const Mp& y);

struct SineCosine {
  Mp sine, cosine;
};
SineCosine sincos(const Mp& x);
Mp sin(const Mp& x);
Mp cos(const Mp& x);
Mp tan(const Mp& x);
Mp asin(const Mp& x);
Mp acos(const Mp& x);
Mp atan(const Mp& x);
Mp atan2(const Mp& y, const Mp& x);

Mp sinh(const Mp& x);
Mp cosh(const Mp& x);
Mp tanh(const Mp& x);
Mp asinh(const Mp& x);
Mp acosh(const Mp& x);
Mp atanh(const Mp& x);

Mp erf(const Mp& x);
Mp erfc(const Mp& x);
Mp lgamma(const Mp& x);
Mp polygamma(const Mp& order, const Mp& x);
/// From here on, that many terms of Stirling's series reach the last digit.
inline constexpr int kAsymptotic = 40, kBernoulliCount = 40;
/// B(2k), for k up to that count.
const Mp& bernoulli(int k);

Cmp sqrt(const Cmp& z);
Cmp exp(const Cmp& z);
Cmp log(const Cmp& z);
Cmp sin(const Cmp& z);
Cmp cos(const Cmp& z);
Cmp tan(const Cmp& z);
Cmp asin(const Cmp& z);
Cmp acos(const Cmp& z);
Cmp atan(const Cmp& z);
Cmp sinh(const Cmp& z);
Cmp cosh(const Cmp& z);
Cmp tanh(const Cmp& z);
Cmp asinh(const Cmp& z);
Cmp acosh(const Cmp& z);
Cmp atanh(const Cmp& z);

}  // namespace cotan::detail::multiprecision
