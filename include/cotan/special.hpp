// Special functions of real arguments: normal tails, incomplete gamma and beta functions, and
// Bessel functions. erf, erfc, lgamma, digamma and polygamma are in elementwise.hpp.
//
// Each acts element by element. Its arguments broadcast as in NumPy, or raise ShapeError. They may
// be f32, f64 or mp; integers are converted to f64, and complex numbers raise DTypeError. Outside
// its domain a function gives NaN, and raises no error.
//
// Each can be differentiated by every argument. docs/special-functions.md gives their accuracy, and
// the highest order of derivative that each has.
#pragma once

#include "cotan/tensor.hpp"

#pragma GCC visibility push(default)

namespace cotan {

// ---- The error function and the normal distribution

/// Returns exp(x²) erfc(x). For large x it falls only as 1 / x does, whereas erfc underflows.
Tensor erfcx(const Tensor& x);
/// Returns the inverse of erf, for x in [-1, 1].
Tensor erfinv(const Tensor& x);
/// Returns the inverse of erfc, for x in [0, 2].
Tensor erfcinv(const Tensor& x);
/// Returns the probability that a standard normal variable is below x.
Tensor ndtr(const Tensor& x);
/// Returns log(ndtr(x)), which stays accurate in both tails.
Tensor log_ndtr(const Tensor& x);
/// Returns the standard normal quantile, which is the inverse of ndtr, for p in [0, 1].
Tensor ndtri(const Tensor& p);

// ---- Logarithms

/// Returns x log(y). Where x is 0 the result is 0, unless y is NaN.
Tensor xlogy(const Tensor& x, const Tensor& y);
/// Returns x log(1 + y). Where x is 0 the result is 0, unless y is NaN.
Tensor xlog1py(const Tensor& x, const Tensor& y);
/// Returns log(1 - exp(x)), for x <= 0. It turns the logarithm of a probability into the logarithm
/// of its complement.
Tensor log1mexp(const Tensor& x);
/// Returns log |Γ(a) Γ(b) / Γ(a + b)|, the logarithm of the beta function. It stays accurate for
/// large arguments, where a sum of three lgamma calls would cancel.
Tensor lbeta(const Tensor& a, const Tensor& b);

// ---- The regularised incomplete gamma function, for a > 0 and x >= 0

/// Returns the regularised lower incomplete gamma function P(a, x), for a > 0 and x >= 0. That is
/// the probability that a gamma variable of shape a and rate 1 is below x.
Tensor gammainc(const Tensor& a, const Tensor& x);
/// Returns the upper tail Q(a, x) = 1 - P(a, x), which stays accurate where it is small.
Tensor gammaincc(const Tensor& a, const Tensor& x);
/// Returns log P(a, x), which stays finite where P underflows.
Tensor log_gammainc(const Tensor& a, const Tensor& x);
/// Returns log Q(a, x), which stays finite where Q underflows.
Tensor log_gammaincc(const Tensor& a, const Tensor& x);
/// Returns how fast x must change with a to keep P(a, x) constant. That is the derivative of a
/// gamma draw x by its shape a. It stays accurate where the density underflows, and is 0 at x = 0.
Tensor gamma_quantile_slope(const Tensor& a, const Tensor& x);

// ---- The regularised incomplete beta function, for a > 0, b > 0 and x in [0, 1]

/// Returns the regularised incomplete beta function I(a, b, x), for a > 0, b > 0 and x in [0, 1].
/// That is the probability that a beta variable with the parameters a and b is below x.
Tensor betainc(const Tensor& a, const Tensor& b, const Tensor& x);
/// Returns the upper tail 1 - I(a, b, x), which stays accurate where it is small. It equals
/// `betainc(b, a, 1 - x)`, but avoids the rounding error in 1 - x.
Tensor betaincc(const Tensor& a, const Tensor& b, const Tensor& x);
/// Returns log I(a, b, x), which stays finite where I underflows.
Tensor log_betainc(const Tensor& a, const Tensor& b, const Tensor& x);
/// Returns log I(a, b, x), given both x and y = 1 - x. Use it if you know y more exactly than a
/// subtraction would give it, as with x = u / (u + v) and y = v / (u + v). Only the smaller of x
/// and y is used, and the derivative goes to that one.
Tensor log_betainc(const Tensor& a, const Tensor& b, const Tensor& x, const Tensor& y);
/// Returns log(1 - I(a, b, x)), which stays finite where the upper tail underflows.
Tensor log_betaincc(const Tensor& a, const Tensor& b, const Tensor& x);

// ---- Bessel functions of any real order, for x >= 0. J and I of a whole order also take x < 0.

/// Returns J, the Bessel function of the first kind, of any real order. x must not be negative,
/// unless the order is whole.
Tensor bessel_j(const Tensor& order, const Tensor& x);
/// Returns Y, the Bessel function of the second kind, of any real order and for x >= 0.
Tensor bessel_y(const Tensor& order, const Tensor& x);
/// Returns I, the modified Bessel function of the first kind, of any real order. x must not be
/// negative, unless the order is whole.
Tensor bessel_i(const Tensor& order, const Tensor& x);
/// Returns K, the modified Bessel function of the second kind, of any real order and for x >= 0.
Tensor bessel_k(const Tensor& order, const Tensor& x);
/// Returns exp(-|x|) times bessel_i(), which does not overflow for large x.
Tensor bessel_ie(const Tensor& order, const Tensor& x);
/// Returns exp(x) times bessel_k(), which does not underflow for large x.
Tensor bessel_ke(const Tensor& order, const Tensor& x);

}  // namespace cotan

#pragma GCC visibility pop
