// What the functions share: constants for both precisions, polynomials, and numbers in two parts.
//
// Each polynomial is a weighted least-squares fit at Chebyshev nodes, made in 60 digits with
// mpmath. The weight is the polynomial's effect on the result. Its coefficients were rounded from
// the lowest up, and the rest fitted again after each. Its comment gives the function and interval.

HWY_BEFORE_NAMESPACE();
namespace cotan::detail::host::HWY_NAMESPACE {
namespace {

template <class V>
constexpr Lane<V> by_precision(double for_double, double for_float) {
  return static_cast<Lane<V>>(std::same_as<Lane<V>, double> ? for_double : for_float);
}

template <class V>
using Bits = hwy::MakeUnsigned<Lane<V>>;
template <class V>
constexpr auto kSmallest = std::numeric_limits<Lane<V>>::min();
template <class V>
constexpr auto kLargest = std::numeric_limits<Lane<V>>::max();
/// The spacing of numbers from here on is 1.
template <class V>
constexpr auto kWhole = static_cast<Lane<V>>(Bits<V>{1} << kFractionBits<V>);
/// Adding this rounds to an integer, and leaves it in the low bits.
template <class V>
constexpr auto kRounder = static_cast<Lane<V>>(1.5 * kWhole<V>);
/// Between the inverse of this and itself, products of two numbers and their rounding errors are
/// normal numbers.
template <class V>
constexpr double kModerate = by_precision<V>(0x1p400, 0x1p40);

template <class V>
HWY_INLINE MaskOf<V> is_moderate_size(V size) {
  return within(size, 1 / kModerate<V>, kModerate<V>);
}

/// Coefficients, from the constant up.
template <int Doubles, int Floats>
struct Fit {
  double for_double[Doubles];
  float for_float[Floats];
};

/// Estrin's scheme: the two halves of the terms are independent, so the depth is logarithmic.
/// powers[i] is x^(2^i).
template <int Count, class V>
HWY_INLINE auto estrin(const V* powers, const Lane<V>* terms) {
  if constexpr (Count == 1) {
    return terms[0];
  } else {
    constexpr int kLevel = std::bit_width(unsigned{Count - 1}) - 1, kLower = 1 << kLevel;
    const auto upper = estrin<Count - kLower>(powers, terms + kLower);
    return fma(powers[kLevel], upper, estrin<kLower>(powers, terms));
  }
}

template <int Leading, int Count, class V>
HWY_INLINE V horner_then_estrin(V x, const Lane<V>* terms) {
  if constexpr (Leading > 0) {
    return fma(x, horner_then_estrin<Leading - 1, Count - 1>(x, terms + 1), terms[0]);
  } else {
    const V x2 = x * x, x4 = x2 * x2, x8 = x4 * x4;
    const V powers[] = {x, x2, x4, x8, x8 * x8};
    return spread<V>(estrin<Count>(powers, terms));
  }
}

/// The `Leading` terms are added one by one at the end, which is slower but rounds less.
template <int Leading = 0, class V, int Doubles, int Floats>
HWY_INLINE V polynomial(V x, const Fit<Doubles, Floats>& fit) {
  if constexpr (std::same_as<Lane<V>, double>) {
    return horner_then_estrin<Leading, Doubles>(x, fit.for_double);
  } else {
    return horner_then_estrin<Leading, Floats>(x, fit.for_float);
  }
}

/// high + low, which holds more digits than one number.
template <class V>
struct Parts {
  HWY_INLINE Parts() = default;  // see Twin
  HWY_INLINE Parts(V high, V low) : high(high), low(low) {}
  V high, low;
};

template <class V>
HWY_INLINE V total(Parts<V> x) {
  return x.high + x.low;
}

/// For |large| >= |small| (Dekker, 1971).
template <class V>
HWY_INLINE Parts<V> exact_sum(V large, V small) {
  const V high = large + small;
  return {high, (large - high) + small};
}

template <class V>
HWY_INLINE Parts<V> exact_product(V a, V b) {
  const V high = a * b;
  return {high, fms(a, b, high)};
}

/// large + a b, for |large| >= |a b|.
template <class V, class B>
HWY_INLINE Parts<V> plus_product(V large, V a, B b) {
  const V high = fma(a, b, large);
  return {high, fma(a, b, large - high)};
}

}  // namespace
}  // namespace cotan::detail::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
