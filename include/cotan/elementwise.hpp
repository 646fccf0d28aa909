// Functions that act on each element by itself.
//
// The result of a function of one tensor has that tensor's shape. Several operands are broadcast to
// a common shape as in NumPy, or raise ShapeError, and are promoted to a common dtype. A function
// that needs floating point converts integers and booleans to f64.
//
// A function takes complex numbers unless its comment says that it is for real ones, in which case
// they raise DTypeError. A real argument outside a function's domain, as in log(-1), gives NaN and
// raises no error. docs/derivatives.md says what the derivative is at a kink, such as abs at 0.
#pragma once

#include "cotan/tensor.hpp"

#pragma GCC visibility push(default)

namespace cotan {

// The logical functions return masks. A number counts as true if it is not zero.

/// Returns true where both a and b are true.
Tensor logical_and(const Tensor& a, const Tensor& b);
/// Returns true where at least one of a and b is true.
Tensor logical_or(const Tensor& a, const Tensor& b);
/// Returns true where exactly one of a and b is true.
Tensor logical_xor(const Tensor& a, const Tensor& b);
/// Returns true where x is false.
Tensor logical_not(const Tensor& x);

/// Returns true where x is neither infinite nor NaN.
Tensor isfinite(const Tensor& x);
/// Returns true where x is infinite, of either sign.
Tensor isinf(const Tensor& x);
/// Returns true where x is NaN.
Tensor isnan(const Tensor& x);

/// Returns the absolute value. For a complex x that is its modulus, in a real dtype.
Tensor abs(const Tensor& x);
/// Returns x / |x|, or 0 where x is 0. For a real x, that is -1, 0 or 1.
Tensor sign(const Tensor& x);
/// Returns x times x.
Tensor square(const Tensor& x);
/// Returns 1 / x.
Tensor reciprocal(const Tensor& x);
/// Returns the square root.
Tensor sqrt(const Tensor& x);
/// Returns 1 / sqrt(x).
Tensor rsqrt(const Tensor& x);
/// Raises `base` to the power `exponent`. If both are integers, so is the result, and a negative
/// exponent raises NumericError.
Tensor pow(const Tensor& base, const Tensor& exponent);

/// Returns e to the power x.
Tensor exp(const Tensor& x);
/// Returns exp(x) - 1, which stays accurate for x near 0.
Tensor expm1(const Tensor& x);
/// Returns the natural logarithm.
Tensor log(const Tensor& x);
/// Returns log(1 + x), which stays accurate for x near 0.
Tensor log1p(const Tensor& x);
/// Returns the logarithm to base 2.
Tensor log2(const Tensor& x);
/// Returns the logarithm to base 10.
Tensor log10(const Tensor& x);
/// Returns log(exp(a) + exp(b)) for real a and b, without overflow.
Tensor logaddexp(const Tensor& a, const Tensor& b);
/// Returns 1 / (1 + exp(-x)) for a real x.
Tensor sigmoid(const Tensor& x);
/// Returns log(1 + exp(x)) for a real x, without overflow.
Tensor softplus(const Tensor& x);

/// Returns the sine of x, which is in radians, as all angles are.
Tensor sin(const Tensor& x);
/// Returns the cosine.
Tensor cos(const Tensor& x);
/// Returns the tangent.
Tensor tan(const Tensor& x);
/// Returns the inverse sine.
Tensor asin(const Tensor& x);
/// Returns the inverse cosine.
Tensor acos(const Tensor& x);
/// Returns the inverse tangent.
Tensor atan(const Tensor& x);
/// Returns the angle of the point (x, y), from -π to π, for real x and y.
Tensor atan2(const Tensor& y, const Tensor& x);
/// Returns sqrt(a² + b²) for real a and b. It overflows only if the result does.
Tensor hypot(const Tensor& a, const Tensor& b);
/// Returns the hyperbolic sine.
Tensor sinh(const Tensor& x);
/// Returns the hyperbolic cosine.
Tensor cosh(const Tensor& x);
/// Returns the hyperbolic tangent.
Tensor tanh(const Tensor& x);
/// Returns the inverse hyperbolic sine.
Tensor asinh(const Tensor& x);
/// Returns the inverse hyperbolic cosine.
Tensor acosh(const Tensor& x);
/// Returns the inverse hyperbolic tangent.
Tensor atanh(const Tensor& x);

/// Rounds a real x down to a whole number, and keeps its dtype.
Tensor floor(const Tensor& x);
/// Rounds a real x up to a whole number, and keeps its dtype.
Tensor ceil(const Tensor& x);
/// Rounds a real x to the nearest whole number, and keeps its dtype. A half goes to the even
/// neighbour, so 2.5 gives 2.
Tensor round(const Tensor& x);
/// Returns the remainder of a / b for real a and b. It has the sign of b, as in Python. For
/// integers, a divisor of 0 gives 0.
Tensor mod(const Tensor& a, const Tensor& b);

/// Returns the error function of a real x.
Tensor erf(const Tensor& x);
/// Returns 1 - erf(x) for a real x, which stays accurate where it is small.
Tensor erfc(const Tensor& x);
/// Returns the logarithm of the gamma function's absolute value, for a real x.
Tensor lgamma(const Tensor& x);
/// Returns the derivative of lgamma, for a real x.
Tensor digamma(const Tensor& x);
/// Returns the derivative of digamma of the given order, for a real x. Raises NumericError if the
/// order is negative.
Tensor polygamma(detail::Whole<int> order, const Tensor& x);

/// Returns the complex conjugate. A real x is returned unchanged.
Tensor conj(const Tensor& x);
/// Returns the real part. A real x is returned unchanged.
Tensor real(const Tensor& x);
/// Returns the imaginary part, which is 0 for a real x.
Tensor imag(const Tensor& x);
/// Returns the angle of x in the complex plane, from -π to π.
Tensor angle(const Tensor& x);
/// Returns re + i im, for real operands.
Tensor make_complex(const Tensor& re, const Tensor& im);

/// Returns the larger of a and b, which must be real. If either is NaN, so is the result. For the
/// largest element of one tensor, use max().
Tensor maximum(const Tensor& a, const Tensor& b);
/// Returns the smaller of a and b, which must be real. If either is NaN, so is the result.
Tensor minimum(const Tensor& a, const Tensor& b);
/// Limits x to the range from `low` to `high`. All three must be real.
Tensor clip(const Tensor& x, const Tensor& low, const Tensor& high);

/// Returns `if_true` where the mask is true, and `if_false` elsewhere. A mask of numbers is true
/// where it is not zero.
///
///     const Tensor x = tensor({-1, 4});
///     const Tensor y = where(x > 0, sqrt(x), 0);  // [0 2]
///
/// Both sides are computed, but a NaN or an infinity in an element that is not chosen reaches
/// neither the result nor its derivatives.
Tensor where(const Tensor& mask, const Tensor& if_true, const Tensor& if_false);

/// Returns whether |a - b| <= atol + rtol |b| holds for every element. NaN is close to nothing, and
/// an infinity is close only to itself.
[[nodiscard]] bool allclose(const Tensor& a, const Tensor& b, double rtol = 1e-9, double atol = 0);

}  // namespace cotan

#pragma GCC visibility pop
