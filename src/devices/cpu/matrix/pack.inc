// A pack is several numbers in two vectors: two halves if they are real, and the real and imaginary
// parts if they are complex. Its arithmetic has the names of host/scalar.hpp, so one algorithm
// serves every dtype. Included once for each instruction set.

HWY_BEFORE_NAMESPACE();
namespace cotan::detail::host::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using host::conjugate, host::real_part, host::squared_modulus, host::taxicab, host::times;

// Copies go vector by vector. GCC would move a trivial aggregate through memory in small pieces.
// NOLINTBEGIN(modernize-use-equals-default, bugprone-unhandled-self-assignment)
template <class V>
struct Halves {
  HWY_INLINE Halves() = default;
  HWY_INLINE Halves(V first, V second) : low(first), high(second) {}
  HWY_INLINE Halves(const Halves& x) : low(x.low), high(x.high) {}
  HWY_INLINE Halves& operator=(const Halves& x) {
    low = x.low;
    high = x.high;
    return *this;
  }
  V low, high;
};
template <class V>
struct Parts {
  HWY_INLINE Parts() = default;
  HWY_INLINE Parts(V first, V second) : re(first), im(second) {}
  HWY_INLINE Parts(const Parts& x) : re(x.re), im(x.im) {}
  HWY_INLINE Parts& operator=(const Parts& x) {
    re = x.re;
    im = x.im;
    return *this;
  }
  V re, im;
};
// NOLINTEND(modernize-use-equals-default, bugprone-unhandled-self-assignment)

template <class T>
using Tag = hn::ScalableTag<RealOf<T>>;
template <class T>
using Vector = hn::Vec<Tag<T>>;
template <class T>
using Pack = std::conditional_t<Complex<T>, Parts<Vector<T>>, Halves<Vector<T>>>;
/// A real number for each lane of a pack.
template <class T>
using Reals = std::conditional_t<Complex<T>, Vector<T>, Halves<Vector<T>>>;
/// A truth value for each lane of a pack.
template <class T>
using Flags = std::conditional_t<Complex<T>, hn::Mask<Tag<T>>, Halves<hn::Mask<Tag<T>>>>;
template <class T>
constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(Tag<T>()));
template <class T>
constexpr int64_t kWidth = Complex<T> ? kLanes<T> : 2 * kLanes<T>;

// ---- Reals and flags

#define COTAN_LANEWISE(name, operation)                                         \
  template <class... V>                                                         \
  HWY_INLINE auto name(V... x) {                                                \
    return hn::operation(x...);                                                 \
  }                                                                             \
  template <class... V>                                                         \
  HWY_INLINE auto name(Halves<V>... x) {                                        \
    return Halves<decltype(hn::operation(x.low...))>{hn::operation(x.low...),   \
                                                     hn::operation(x.high...)}; \
  }
COTAN_LANEWISE(magnitude, Abs)
COTAN_LANEWISE(negative, Neg)
COTAN_LANEWISE(root, Sqrt)
COTAN_LANEWISE(larger, Max)
COTAN_LANEWISE(with_sign, CopySign)
COTAN_LANEWISE(choose, IfThenElse)
COTAN_LANEWISE(both, And)
COTAN_LANEWISE(either, Or)
COTAN_LANEWISE(opposite, Not)
COTAN_LANEWISE(plus_product, MulAdd)     // a b + c, with one rounding
COTAN_LANEWISE(less_product, NegMulAdd)  // c - a b
#undef COTAN_LANEWISE

// NOLINTBEGIN(bugprone-macro-parentheses)
#define COTAN_OPERATOR(symbol)                                                             \
  template <class V>                                                                       \
  HWY_INLINE auto operator symbol(Halves<V> a, Halves<V> b) {                              \
    return Halves<decltype(a.low symbol b.low)>{a.low symbol b.low, a.high symbol b.high}; \
  }
// NOLINTEND(bugprone-macro-parentheses)
COTAN_OPERATOR(+)
COTAN_OPERATOR(-)
COTAN_OPERATOR(*)
COTAN_OPERATOR(/)
COTAN_OPERATOR(<)
COTAN_OPERATOR(>)
COTAN_OPERATOR(==)
#undef COTAN_OPERATOR

template <class T>
HWY_INLINE Reals<T> reals(double value) {
  const auto v = hn::Set(Tag<T>(), static_cast<RealOf<T>>(value));
  if constexpr (Complex<T>) {
    return v;
  } else {
    return {v, v};
  }
}

/// 0, 1, 2, ...
template <class T>
HWY_INLINE Reals<T> lane_numbers() {
  if constexpr (Complex<T>) {
    return hn::Iota(Tag<T>(), 0);
  } else {
    return {hn::Iota(Tag<T>(), 0), hn::Iota(Tag<T>(), kLanes<T>)};
  }
}

template <class T>
HWY_INLINE bool any_lane(Flags<T> flags) {
  if constexpr (Complex<T>) {
    return !hn::AllFalse(Tag<T>(), flags);
  } else {
    return !hn::AllFalse(Tag<T>(), hn::Or(flags.low, flags.high));
  }
}

template <class T>
HWY_INLINE RealOf<T> sum_of_reals(Reals<T> x) {
  if constexpr (Complex<T>) {
    return hn::GetLane(hn::SumOfLanes(Tag<T>(), x));
  } else {
    return hn::GetLane(hn::SumOfLanes(Tag<T>(), x.low + x.high));
  }
}

/// The lanes of a Reals or a Pack in memory.
template <class T, class Vectors>
HWY_INLINE auto* lanes_of(Vectors* x) {
  using R = RealOf<T>;
  return reinterpret_cast<std::conditional_t<std::is_const_v<Vectors>, const R, R>*>(x);
}

// ---- Real packs

template <class V>
HWY_INLINE Halves<V> times(Halves<V> a, Halves<V> b) {
  return a * b;
}
template <class V>
HWY_INLINE Halves<V> conjugate(Halves<V> x) {
  return x;
}
template <class V>
HWY_INLINE Halves<V> real_part(Halves<V> x) {
  return x;
}
template <class V>
HWY_INLINE Halves<V> taxicab(Halves<V> x) {
  return magnitude(x);
}
template <class V>
HWY_INLINE Halves<V> squared_modulus(Halves<V> x) {
  return x * x;
}
/// sum + |x|².
template <class V>
HWY_INLINE Halves<V> plus_square(Halves<V> x, Halves<V> sum) {
  return plus_product(x, x, sum);
}
/// sum + conj(a) b.
template <class V>
HWY_INLINE Halves<V> plus_inner(Halves<V> a, Halves<V> b, Halves<V> sum) {
  return plus_product(a, b, sum);
}
/// sum + x factor, for a real factor.
template <class V>
HWY_INLINE Halves<V> plus_multiple(Halves<V> x, Halves<V> factor, Halves<V> sum) {
  return plus_product(x, factor, sum);
}

// ---- Complex packs

template <class V>
HWY_INLINE Parts<V> operator+(Parts<V> a, Parts<V> b) {
  return {a.re + b.re, a.im + b.im};
}
template <class V>
HWY_INLINE Parts<V> operator-(Parts<V> a, Parts<V> b) {
  return {a.re - b.re, a.im - b.im};
}
template <class V>
HWY_INLINE Parts<V> operator*(Parts<V> x, V factor) {
  return {x.re * factor, x.im * factor};
}
template <class V>
HWY_INLINE Parts<V> operator/(Parts<V> x, V divisor) {
  return {x.re / divisor, x.im / divisor};
}
template <class V>
HWY_INLINE Parts<V> times(Parts<V> a, Parts<V> b) {
  return {a.re * b.re - a.im * b.im, a.im * b.re + a.re * b.im};
}
template <class V>
HWY_INLINE Parts<V> conjugate(Parts<V> x) {
  return {x.re, hn::Neg(x.im)};
}
template <class V>
HWY_INLINE V real_part(Parts<V> x) {
  return x.re;
}
template <class V>
HWY_INLINE V taxicab(Parts<V> x) {
  return hn::Abs(x.re) + hn::Abs(x.im);
}
template <class V>
HWY_INLINE V squared_modulus(Parts<V> x) {
  return hn::MulAdd(x.re, x.re, x.im * x.im);
}
template <class V>
HWY_INLINE V plus_square(Parts<V> x, V sum) {
  return sum + squared_modulus(x);
}
template <class V>
HWY_INLINE Parts<V> plus_product(Parts<V> a, Parts<V> b, Parts<V> c) {
  return {hn::NegMulAdd(a.im, b.im, hn::MulAdd(a.re, b.re, c.re)),
          hn::MulAdd(a.im, b.re, hn::MulAdd(a.re, b.im, c.im))};
}
template <class V>
HWY_INLINE Parts<V> less_product(Parts<V> a, Parts<V> b, Parts<V> c) {
  return {hn::MulAdd(a.im, b.im, hn::NegMulAdd(a.re, b.re, c.re)),
          hn::NegMulAdd(a.im, b.re, hn::NegMulAdd(a.re, b.im, c.im))};
}
template <class V>
HWY_INLINE Parts<V> plus_inner(Parts<V> a, Parts<V> b, Parts<V> sum) {
  return {hn::MulAdd(a.im, b.im, hn::MulAdd(a.re, b.re, sum.re)),
          hn::NegMulAdd(a.im, b.re, hn::MulAdd(a.re, b.im, sum.im))};
}
template <class V>
HWY_INLINE Parts<V> plus_multiple(Parts<V> x, V factor, Parts<V> sum) {
  return {hn::MulAdd(x.re, factor, sum.re), hn::MulAdd(x.im, factor, sum.im)};
}
template <class M, class V>
HWY_INLINE Parts<V> choose(M flags, Parts<V> yes, Parts<V> no) {
  return {hn::IfThenElse(flags, yes.re, no.re), hn::IfThenElse(flags, yes.im, no.im)};
}

// ---- Between packs and numbers

template <class T>
HWY_INLINE Pack<T> from_reals(Reals<T> x) {
  if constexpr (Complex<T>) {
    return {x, hn::Zero(Tag<T>())};
  } else {
    return x;
  }
}

template <class T>
HWY_INLINE Pack<T> filled(const T& x) {
  if constexpr (Complex<T>) {
    return {hn::Set(Tag<T>(), x.real()), hn::Set(Tag<T>(), x.imag())};
  } else {
    return {hn::Set(Tag<T>(), x), hn::Set(Tag<T>(), x)};
  }
}

template <class T>
HWY_INLINE T sum_of_lanes(Pack<T> x) {
  if constexpr (Complex<T>) {
    return {sum_of_reals<T>(x.re), sum_of_reals<T>(x.im)};
  } else {
    return sum_of_reals<T>(x);
  }
}

template <class T>
HWY_INLINE Pack<T> load_pack(const T* from) {
  if constexpr (Complex<T>) {
    Pack<T> x;
    hn::LoadInterleaved2(Tag<T>(), reinterpret_cast<const RealOf<T>*>(from), x.re, x.im);
    return x;
  } else {
    return {hn::LoadU(Tag<T>(), from), hn::LoadU(Tag<T>(), from + kLanes<T>)};
  }
}

template <class T>
HWY_INLINE void store_pack(Pack<T> x, T* to) {
  if constexpr (Complex<T>) {
    hn::StoreInterleaved2(x.re, x.im, Tag<T>(), reinterpret_cast<RealOf<T>*>(to));
  } else {
    hn::StoreU(x.low, Tag<T>(), to);
    hn::StoreU(x.high, Tag<T>(), to + kLanes<T>);
  }
}

/// Number i of a run of packs in memory.
template <class T>
HWY_INLINE T number_at(const Pack<T>* x, std::size_t i) {
  if constexpr (Complex<T>) {
    const auto* at = lanes_of<T>(x + i / kLanes<T>) + i % kLanes<T>;
    return {at[0], at[kLanes<T>]};
  } else {
    return lanes_of<T>(x)[i];
  }
}

template <class T>
HWY_INLINE void set_number(Pack<T>* x, std::size_t i, const T& value) {
  if constexpr (Complex<T>) {
    auto* at = lanes_of<T>(x + i / kLanes<T>) + i % kLanes<T>;
    at[0] = value.real();
    at[kLanes<T>] = value.imag();
  } else {
    lanes_of<T>(x)[i] = value;
  }
}

}  // namespace
}  // namespace cotan::detail::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
