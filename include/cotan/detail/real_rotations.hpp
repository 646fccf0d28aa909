// Eigen's plane rotations on Reals, by formulas that need no shortcut where an entry is zero. Only
// real_eigen.hpp includes it.
#pragma once

#include <complex>
#include <cstddef>
#include <limits>

#include "cotan/real.hpp"

namespace Eigen {

template <class Scalar>
class JacobiRotation;

template <class Scalar>
  requires std::same_as<Scalar, cotan::Real> || std::same_as<Scalar, std::complex<cotan::Real>>
class JacobiRotation<Scalar> {
  static constexpr bool kIsReal = std::same_as<Scalar, cotan::Real>;

 public:
  using RealScalar = cotan::Real;

  JacobiRotation() = default;
  JacobiRotation(const Scalar& c, const Scalar& s) : c_(c), s_(s) {}

  Scalar& c() { return c_; }
  Scalar& s() { return s_; }
  Scalar s() const { return s_; }
  /// Eigen applies no rotation whose cosine is 1 and whose sine is 0. If that is so only at this
  /// point, the cosine is rounded down instead.
  Scalar c() const {
    if (cotan::detail::is_always_zero(s_) || s_ != Scalar(0) || c_ != Scalar(1)) return c_;
    return c_ - RealScalar(std::numeric_limits<double>::epsilon() / 2);
  }

  JacobiRotation operator*(const JacobiRotation& other) const {
    return {c_ * other.c_ - conjugate(s_) * other.s_,
            conjugate(c_ * conjugate(other.s_) + conjugate(s_) * conjugate(other.c_))};
  }
  JacobiRotation transpose() const { return {c_, -conjugate(s_)}; }
  JacobiRotation adjoint() const { return {conjugate(c_), -s_}; }

  /// The rotation whose adjoint takes (p, q) to (r, 0), with the signs that Eigen gives it.
  void makeGivens(const Scalar& p, const Scalar& q, Scalar* r = nullptr) {
    const RealScalar norm = length_with(kIsReal ? real_part(p) : length_with(0, p), q);
    Scalar result = norm;
    if (norm == 0) {
      *this = {Scalar(1), Scalar(0)};
    } else if (kIsReal || p == Scalar(0)) {
      *this = {p / norm, -q / norm};
    } else {
      const RealScalar size = real_part(p) < 0 ? -length_with(0, p) : length_with(0, p);
      const Scalar phase = p / size;
      *this = {Scalar(size / norm), -conjugate(phase) * q / norm};
      result *= phase;
    }
    if (r != nullptr) *r = result;
  }

  /// The rotation that makes the Hermitian matrix [x y; conj(y) z] diagonal. False if it already
  /// is.
  bool makeJacobi(const RealScalar& x, const Scalar& y, const RealScalar& z) {
    const RealScalar gap = (x - z) / 2, root = length_with(gap, y);
    const Scalar tangent =
        root == 0 ? Scalar(0) : conjugate(y) / (gap > 0 ? gap + root : gap - root);
    const RealScalar secant = length_with(1, tangent);
    *this = {Scalar(1 / secant), -tangent / secant};
    return y != Scalar(0);
  }
  template <class M>
  bool makeJacobi(const M& m, std::ptrdiff_t p, std::ptrdiff_t q) {
    return makeJacobi(real_part(m.coeff(p, p)), m.coeff(p, q), real_part(m.coeff(q, q)));
  }

 private:
  static RealScalar real_part(const std::complex<RealScalar>& x) { return x.real(); }
  static Scalar conjugate(const Scalar& x) {
    if constexpr (kIsReal)
      return x;
    else
      return std::conj(x);
  }
  /// The norm of (a, x), in an order that keeps every step smooth unless all are 0.
  static RealScalar length_with(const RealScalar& a, const Scalar& x) {
    if constexpr (kIsReal)
      return hypot(a, x);
    else if (x.imag() == 0)
      return hypot(hypot(a, x.real()), x.imag());
    else
      return hypot(hypot(x.real(), x.imag()), a);
  }

  Scalar c_, s_;
};

}  // namespace Eigen
