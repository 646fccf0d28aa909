// Each scalar operation in the elementwise primitives that tensors and kernels share.
#pragma once

#include "ir/primitives.hpp"
#include "transforms/real/recording.hpp"

namespace cotan::detail::scalar {

/// The Algebra has a type `Value` with C++'s operators, and `number`, `map`, `where`, `held` and
/// `logarithm`. A guard gives a bool.
template <class Algebra, class V = typename Algebra::Value>
V formula(Algebra& in, Fn fn, const V& a, const V& b) {
  const auto is_nan = [&](const V& x) { return in.map(MapFn::isnan, x, x); };
  const auto unary = [&](MapFn which, const V& x) { return in.map(which, x, x); };
  const auto sign_if = [&](const V& is_negative) {
    return in.where(is_negative, in.number(-1), in.number(1));
  };
  const auto polarity = [&](const V& x) { return sign_if((x < 0.0) | (1.0 / x < 0.0)); };
  const auto extreme = [&] {
    return in.map(fn == Fn::max || fn == Fn::fmax ? MapFn::maximum : MapFn::minimum, a, b);
  };
  switch (fn) {
    case Fn::input:
    case Fn::constant:
    case Fn::held: return in.held(a);
    case Fn::limited: return a;
    case Fn::less: return a < b;
    case Fn::less_equal: return a <= b;
    case Fn::equal: return a == b;
    case Fn::add: return a + b;
    case Fn::subtract: return a - b;
    case Fn::multiply: return a * b;
    case Fn::divide: return a / b;
    case Fn::negate: return -a;
    case Fn::pow: return in.map(MapFn::pow, a, b);
    case Fn::atan2: return in.map(MapFn::atan2, a, b);
    case Fn::hypot: return in.map(MapFn::hypot, a, b);
    case Fn::polygamma: return in.map(MapFn::polygamma, a, b);
    case Fn::fmod: return polarity(a) * in.map(MapFn::mod, polarity(a) * a, polarity(b) * b);
    case Fn::max:
    case Fn::min: return in.where(is_nan(b), a, extreme());
    case Fn::fmax:
    case Fn::fmin: return in.where(is_nan(a), b, in.where(is_nan(b), a, extreme()));
    case Fn::cbrt: {
      // A third is not exact, which one step of Newton's method makes up for.
      const V root = polarity(a) * in.map(MapFn::pow, polarity(a) * a, in.number(1) / in.number(3));
      const V change = in.held((a / (root * root) - root) / 3.0);
      return root + in.where(is_nan(change), in.number(-0.0), change);
    }
    case Fn::log2: return in.logarithm(a, 2);
    case Fn::log10: return in.logarithm(a, 10);
    case Fn::lgamma: return unary(MapFn::lgamma, a);
    case Fn::tgamma: {
      const V is_odd = in.map(MapFn::mod, unary(MapFn::floor, a), in.number(2)) == 1.0;
      return sign_if((a < 0.0) & is_odd) * unary(MapFn::exp, unary(MapFn::lgamma, a));
    }
    case Fn::rint: return unary(MapFn::round, a);
    case Fn::sign: return unary(MapFn::sign, a);
    case Fn::polarity: return polarity(a);
#define COTAN_CASE(name) \
  case Fn::name: return unary(MapFn::name, a);
      COTAN_COMMON_FUNCTIONS(COTAN_CASE)
#undef COTAN_CASE
  }
  return a;
}

}  // namespace cotan::detail::scalar
