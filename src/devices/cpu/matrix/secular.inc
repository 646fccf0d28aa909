// The secular equation of tuned.hpp, with one root or pole in each lane.
// Included once for each instruction set.

HWY_BEFORE_NAMESPACE();
namespace cotan::detail::host::HWY_NAMESPACE {
namespace {

class Secular {
  using V = Vector<double>;
  static constexpr Tag<double> kTag = {};
  static constexpr int64_t kStep = kLanes<double>;

 public:
  /// Each step fits a constant and the two nearest poles to the value and to the slopes of both
  /// sides (Li, "Solving secular equations stably and efficiently", 1993), or else bisects.
  static bool find_roots(const SecularEquation& e, int64_t first, int64_t last) {
    const V zero = all(0), half = all(0.5), one = all(1);
    double weight = 0;
    for (int64_t i = 0; last == e.count && i < e.count; ++i) weight += e.z[i] * e.z[i];
    for (int64_t j = first; j < last; j += kStep) {
      // Spare lanes repeat the last root, which lies at most `weight` above its pole.
      const V top = all(static_cast<double>(e.count - 1));
      const V index = hn::Min(hn::Iota(kTag, static_cast<double>(j)), top);
      const auto is_last = index == top;
      const V below = choose(is_last, all(e.poles[e.count - 1]), hn::LoadU(kTag, e.poles + j));
      const V above = hn::LoadU(kTag, e.poles + j + 1);
      const V gap = choose(is_last, all(2 * weight), distance(e, above, below));

      V x = gap * half;
      Sums sums = evaluate(e, j, index, below, x);
      const auto from_above = hn::AndNot(is_last, one + sums.left + sums.right < zero);
      const V origin = choose(from_above, above, below), far = choose(from_above, zero - gap, gap);
      x = far * half;
      V low = hn::Min(x, zero), high = hn::Max(x, zero);
      auto done = zero < zero;
      for (int round = 0;; ++round) {
        const V value = one + sums.left + sums.right;
        done = either(done, magnitude(value) <= all(4 * kEpsilon) * (one - sums.left + sums.right));
        low = choose(value < zero, x, low);
        high = choose(value < zero, high, x);

        // The model is c - s / x + t / (far - x), which is a quadratic in x / far.
        const V near_slope = choose(from_above, sums.right_slope, sums.left_slope);
        const V far_slope = choose(from_above, sums.left_slope, sums.right_slope), rest = far - x;
        const V s = near_slope * x * x, t = far_slope * rest * rest;
        const V c = (value + near_slope * x - far_slope * rest) * far;
        const V b = c + s + t, radical = root((c - s + t) * (c - s + t) + all(4) * s * t);
        const V fitted =
            far * choose(b > zero, s + s, b - radical) / choose(b > zero, b + radical, c + c);
        // The error after a fitted step is at most about the square of the step.
        const auto settles = magnitude(fitted - x) <= all(0x1p-28) * magnitude(x);
        const auto is_sound = either(settles, both(low < fitted, fitted < high));
        x = choose(done, x, choose(is_sound, fitted, (low + high) * half));
        done = either(either(done, settles), high - low <= all(2 * kEpsilon) * magnitude(x));
        if (hn::AllTrue(kTag, done)) break;
        if (round == kMostRounds) return false;
        sums = evaluate(e, j, index, origin, x);
      }
      hn::StoreU(origin, kTag, e.origins + j);
      hn::StoreU(x, kTag, e.offsets + j);
    }
    return true;
  }

  /// By Löwner's formula, which is what keeps the vectors orthogonal (Gu and Eisenstat, "A stable
  /// and efficient algorithm for the rank-one modification of the symmetric eigenproblem", 1994).
  static void refit(const SecularEquation& e, int64_t first, int64_t last) {
    for (int64_t i = first; i < last; i += kStep) {
      const V pole = hn::LoadU(kTag, e.poles + i), z = hn::LoadU(kTag, e.z + i);
      V product = all(1);
      for (int64_t j = 0; j < e.count; ++j) {
        const V other = all(e.poles[j]);
        product = product * ((distance(e, all(e.origins[j]), pole) + all(e.offsets[j])) /
                             choose(other == pole, all(1), distance(e, other, pole)));
      }
      hn::StoreU(choose(z == all(0), z, with_sign(root(magnitude(product)), z)), kTag, e.z + i);
    }
  }

  static void form_vectors(const SecularEquation& e, int64_t first, int64_t last, double* right,
                           double* left, int64_t row_stride) {
    const V zero = all(0);
    for (int64_t j = first; j < last; ++j) {
      const V origin = all(e.origins[j]), offset = all(e.offsets[j]);
      V right_size = zero, left_size = zero;
      for (int64_t i = 0; i < e.count; i += kStep) {
        const V pole = hn::LoadU(kTag, e.poles + i), z = hn::LoadU(kTag, e.z + i);
        const V entry = choose(z == zero, zero, z / (distance(e, pole, origin) - offset));
        right_size = plus_product(entry, entry, right_size);
        hn::StoreU(entry, kTag, right + j * row_stride + i);
        if (!e.squared) continue;
        const V other = choose(pole == zero, all(-1), pole * entry);
        left_size = plus_product(other, other, left_size);
        hn::StoreU(other, kTag, left + j * row_stride + i);
      }
      normalize(right + j * row_stride, e.count, right_size);
      if (e.squared) normalize(left + j * row_stride, e.count, left_size);
    }
  }

 private:
  static constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
  static constexpr int kMostRounds = 400;

  HWY_INLINE static V all(double x) { return hn::Set(kTag, x); }
  HWY_INLINE static V distance(const SecularEquation& e, V a, V b) {
    return e.squared ? (a - b) * (a + b) : a - b;
  }

  /// Over the poles on each side of a root.
  struct Sums {
    V left, left_slope, right, right_slope;
  };

  /// For the roots `index`, which start at j. Far poles go first, since their terms are smaller.
  HWY_INLINE static Sums evaluate(const SecularEquation& e, int64_t j, V index, V origin, V x) {
    const V zero = all(0);
    const auto ratio = [&](int64_t i) HWY_ATTR {
      return all(e.z[i]) / (distance(e, all(e.poles[i]), origin) - x);
    };
    const auto add = [&](V term, int64_t i, V& sum, V& slope) HWY_ATTR {
      sum = plus_product(term, all(e.z[i]), sum);
      slope = plus_product(term, term, slope);
    };
    Sums sums{zero, zero, zero, zero};
    const int64_t end = std::min(j + kStep, e.count);
    for (int64_t i = 0; i <= j; ++i) add(ratio(i), i, sums.left, sums.left_slope);
    for (int64_t i = e.count - 1; i >= end; --i) add(ratio(i), i, sums.right, sums.right_slope);
    for (int64_t i = j + 1; i < end; ++i) {
      const auto is_right = index < all(static_cast<double>(i));
      const V term = ratio(i);
      add(choose(is_right, zero, term), i, sums.left, sums.left_slope);
      add(choose(is_right, term, zero), i, sums.right, sums.right_slope);
    }
    return sums;
  }

  HWY_INLINE static void normalize(double* x, int64_t count, V squares) {
    const V inverse = all(1 / std::sqrt(hn::GetLane(hn::SumOfLanes(kTag, squares))));
    for (int64_t i = 0; i < count; i += kStep)
      hn::StoreU(hn::LoadU(kTag, x + i) * inverse, kTag, x + i);
  }
};

}  // namespace
}  // namespace cotan::detail::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
