// The operations in which the functions are written. Each takes vectors, twins of vectors and plain
// numbers.
//
// A function is one long chain of dependent steps, and the processor does not look far enough
// ahead to overlap two such chains. A twin takes each step on two vectors before the next step, so
// one chain fills the other's waits.

HWY_BEFORE_NAMESPACE();
namespace cotan::detail::host::HWY_NAMESPACE {
namespace {

template <class V>
struct Twin {
  // GCC would compile an implicit constructor for the baseline, where NEON's cannot be inlined.
  HWY_INLINE Twin() = default;
  HWY_INLINE Twin(V first, V second) : first(first), second(second) {}
  V first, second;
};
template <class V>
constexpr bool kIsTwin = false;
template <class V>
constexpr bool kIsTwin<Twin<V>> = true;

template <class V>
HWY_INLINE Twin<V> twin(V first, V second) {
  return {first, second};
}
template <class X>
HWY_INLINE auto first(X x) {
  if constexpr (kIsTwin<X>) {
    return x.first;
  } else {
    return x;
  }
}
template <class X>
HWY_INLINE auto second(X x) {
  if constexpr (kIsTwin<X>) {
    return x.second;
  } else {
    return x;
  }
}

template <class X>
concept Number = std::is_arithmetic_v<X>;
template <class X>
concept Lanes = kIsTwin<X> || std::same_as<X, Vector<float>> || std::same_as<X, Vector<double>>;

/// The type of one lane of a vector or a twin.
template <class V>
using Lane = LaneOf<decltype(first(std::declval<V>()))>;
template <class V, class Mask = hn::Mask<Tag<Lane<V>>>>
using MaskOf = std::conditional_t<kIsTwin<V>, Twin<Mask>, Mask>;

/// A number in every lane. Anything else is left as it is.
template <class V, class X>
HWY_INLINE auto spread(X x) {
  if constexpr (!Number<X>) {
    return x;
  } else if constexpr (kIsTwin<V>) {
    return twin(spread<Vector<Lane<V>>>(x), spread<Vector<Lane<V>>>(x));
  } else {
    return hn::Set(hn::DFromV<V>(), static_cast<LaneOf<V>>(x));
  }
}

template <class... X>
struct FirstVector : std::type_identity<void> {};
template <class X, class... More>
struct FirstVector<X, More...>
    : std::conditional_t<Lanes<X>, std::type_identity<X>, FirstVector<More...>> {};

template <class V>
HWY_INLINE auto to_bits(V x) {
  return hn::BitCast(hn::RebindToUnsigned<hn::DFromV<V>>(), x);
}
template <class V>
constexpr int kFractionBits = std::numeric_limits<Lane<V>>::digits - 1;
template <class V>
constexpr int kBias = std::numeric_limits<Lane<V>>::max_exponent - 1;

template <class V>
HWY_INLINE V sum_of_bits(V a, V b) {
  return hn::BitCast(hn::DFromV<V>(), to_bits(a) + to_bits(b));
}
template <class V>
HWY_INLINE V difference_of_bits(V a, V b) {
  return hn::BitCast(hn::DFromV<V>(), to_bits(a) - to_bits(b));
}
template <class V>
HWY_INLINE V raised_bits(V x) {
  return hn::BitCast(hn::DFromV<V>(), hn::ShiftLeft<kFractionBits<V>>(to_bits(x)));
}
template <class V>
HWY_INLINE V lowered_bits(V x) {
  return hn::BitCast(hn::DFromV<V>(), hn::ShiftRight<kFractionBits<V>>(to_bits(x)));
}
template <int Bit, class V>
HWY_INLINE V bit_in_sign(V x) {
  constexpr int kSign = 8 * sizeof(LaneOf<V>) - 1;
  return hn::BitCast(hn::DFromV<V>(), hn::ShiftLeft<kSign - Bit>(to_bits(x)));
}
template <class V>
HWY_INLINE auto has_lowest_bit(V x) {
  const auto one = hn::Set(hn::RebindToUnsigned<hn::DFromV<V>>(), 1);
  return hn::RebindMask(hn::DFromV<V>(), hn::TestBit(to_bits(x), one));
}

#define COTAN_LIFT(name, operation)                                     \
  template <class... X>                                                 \
  HWY_INLINE auto name(X... x) {                                        \
    if constexpr ((kIsTwin<X> || ...)) {                                \
      return twin(name(first(x)...), name(second(x)...));               \
    } else {                                                            \
      return operation(spread<typename FirstVector<X...>::type>(x)...); \
    }                                                                   \
  }
COTAN_LIFT(fma, hn::MulAdd)      // a b + c
COTAN_LIFT(fms, hn::MulSub)      // a b - c
COTAN_LIFT(fnma, hn::NegMulAdd)  // c - a b
COTAN_LIFT(negative, hn::Neg)
COTAN_LIFT(abs, hn::Abs)
COTAN_LIFT(sqrt, hn::Sqrt)
COTAN_LIFT(floor, hn::Floor)
COTAN_LIFT(copysign, hn::CopySign)
COTAN_LIFT(min, hn::Min)  // instruction sets differ on NaN
COTAN_LIFT(max, hn::Max)
COTAN_LIFT(select, hn::IfThenElse)
COTAN_LIFT(only_if, hn::IfThenElseZero)
COTAN_LIFT(unless, hn::IfThenZeroElse)
COTAN_LIFT(both, hn::And)
COTAN_LIFT(either, hn::Or)
COTAN_LIFT(but_not, hn::AndNot)  // the second, but not the first
COTAN_LIFT(and_bits, hn::And)
COTAN_LIFT(or_bits, hn::Or)
COTAN_LIFT(xor_bits, hn::Xor)
COTAN_LIFT(add_bits, sum_of_bits)
COTAN_LIFT(subtract_bits, difference_of_bits)
COTAN_LIFT(low_bits_to_exponent, raised_bits)
COTAN_LIFT(exponent_to_low_bits, lowered_bits)
COTAN_LIFT(ones_bit_to_sign, bit_in_sign<0>)
COTAN_LIFT(twos_bit_to_sign, bit_in_sign<1>)
COTAN_LIFT(is_odd, has_lowest_bit)
#undef COTAN_LIFT

/// Highway has the operators of two vectors.
template <class A, class B>
concept Mixed = (kIsTwin<A> && kIsTwin<B>) || (Lanes<A> && Number<B>) || (Number<A> && Lanes<B>);

#define COTAN_LIFT(op)                                           \
  template <class A, class B>                                    \
    requires Mixed<A, B>                                         \
  HWY_INLINE auto operator op(A a, B b) {                        \
    if constexpr (kIsTwin<A> || kIsTwin<B>) {                    \
      return twin(first(a) op first(b), second(a) op second(b)); \
    } else {                                                     \
      using V = typename FirstVector<A, B>::type;                \
      return spread<V>(a) op spread<V>(b);                       \
    }                                                            \
  }
COTAN_LIFT(+)
COTAN_LIFT(-)
COTAN_LIFT(*)
COTAN_LIFT(/)
COTAN_LIFT(<)
COTAN_LIFT(<=)
COTAN_LIFT(>)
COTAN_LIFT(>=)
#undef COTAN_LIFT

/// An operator== would have to return bool.
template <class V, class X>
HWY_INLINE MaskOf<V> equal(V a, X b) {
  if constexpr (kIsTwin<V>) {
    return {equal(a.first, first(b)), equal(a.second, second(b))};
  } else {
    return hn::Eq(a, spread<V>(b));
  }
}

template <class V>
HWY_INLINE bool all(MaskOf<V> mask) {
  return hn::AllTrue(Tag<Lane<V>>(), kIsTwin<V> ? both(first(mask), second(mask)) : first(mask));
}
template <class V>
HWY_INLINE bool none(MaskOf<V> mask) {
  return hn::AllFalse(Tag<Lane<V>>(), kIsTwin<V> ? either(first(mask), second(mask)) : first(mask));
}

/// False for NaN.
template <class V>
HWY_INLINE MaskOf<V> within(V x, double low, double high) {
  return both(x >= low, x <= high);
}

/// x, negated where `sign` has its sign bit set.
template <class V>
HWY_INLINE V flipped(V x, V sign) {
  return xor_bits(x, and_bits(sign, -0.0));
}

/// Keeps NaN.
template <class V>
HWY_INLINE V at_most(V x, double limit) {
  return select(x > limit, limit, x);
}

}  // namespace
}  // namespace cotan::detail::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
