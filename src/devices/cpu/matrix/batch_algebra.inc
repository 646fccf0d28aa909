// Products, substitution and elimination on row-major matrices of packs, one matrix in each lane.
// Included once for each instruction set.

HWY_BEFORE_NAMESPACE();
namespace cotan::detail::host::HWY_NAMESPACE {
namespace {

template <class T>
struct LaneAlgebra {
  using R = RealOf<T>;
  using P = Pack<T>;
  using Q = Reals<T>;

  HWY_INLINE static P zero() { return filled(T(0)); }

  /// The sum of |re| + |im|, which is finite only if all entries are.
  HWY_NOINLINE static Q total_size(const P* x, int64_t count) {
    Q even = reals<T>(0), odd = even;
    for (; count >= 2; count -= 2, x += 2) {
      even = even + taxicab(x[0]);
      odd = odd + taxicab(x[1]);
    }
    return count == 0 ? even + odd : even + odd + taxicab(x[0]);
  }
  HWY_INLINE static Flags<T> is_finite(Q size) {
    return size < reals<T>(std::numeric_limits<R>::max() / 4);
  }
  /// Whether reciprocals and sums of products of this size keep all their digits.
  HWY_INLINE static Flags<T> is_safe(Q size) {
    constexpr double kLeast = std::numeric_limits<R>::min() / std::numeric_limits<R>::epsilon();
    return both(size > reals<T>(kLeast), size < reals<T>(1 / kLeast));
  }

  HWY_NOINLINE static void set_identity(P* x, int64_t rows, int64_t columns) {
    for (int64_t i = 0; i < rows * columns; ++i) x[i] = zero();
    for (int64_t i = 0; i < std::min(rows, columns); ++i) x[i * columns + i] = filled(T(1));
  }

  HWY_INLINE static void conjugate_all(P* x, int64_t count) {
    for (int64_t i = 0; Complex<T> && i < count; ++i) x[i] = conjugate(x[i]);
  }

  template <class Vectors>
  HWY_INLINE static void swap_where(Flags<T> flags, Vectors* x, Vectors* y, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      const Vectors first = x[i], second = y[i];
      x[i] = choose(flags, second, first);
      y[i] = choose(flags, first, second);
    }
  }

  /// Divides as host/scalar.hpp does, to the bit.
  class Divisor {
   public:
    HWY_INLINE explicit Divisor(P pivot) {
      if constexpr (Complex<T>) {
        const auto steep = magnitude(pivot.re) < magnitude(pivot.im);
        const Q major = choose(steep, pivot.im, pivot.re),
                minor = choose(steep, pivot.re, pivot.im);
        const Q ratio = minor / major, one = reals<T>(1);
        turn_ = {choose(steep, ratio, one), negative(choose(steep, one, ratio))};
        size_ = major + minor * ratio;
      } else {
        turn_ = size_ = pivot;
      }
    }
    HWY_INLINE P into(P x) const { return (Complex<T> ? times(x, turn_) : x) / size_; }

   private:
    P turn_;
    Q size_;
  };

  /// c (m x n) becomes a b, or has that added.
  HWY_NOINLINE static void multiply(const P* a, const P* b, P* c, int64_t m, int64_t k, int64_t n,
                                    bool adds) {
    int64_t j = 0;
    for (; j + 4 <= n; j += 4) multiply_columns<4>(a, b + j, c + j, m, k, n, adds);
    if (n - j == 3) multiply_columns<3>(a, b + j, c + j, m, k, n, adds);
    if (n - j == 2) multiply_columns<2>(a, b + j, c + j, m, k, n, adds);
    if (n - j == 1) multiply_columns<1>(a, b + j, c + j, m, k, n, adds);
  }

  /// x (n x width) becomes a^-1 x.
  HWY_NOINLINE static void substitute(const P* a, int64_t n, bool lower, bool unit_diagonal, P* x,
                                      int64_t width) {
    // Read backwards, an upper triangle is a lower one.
    const int64_t step = lower ? 1 : -1;
    if (!lower) {
      a += n * n - 1;
      x += (n - 1) * width;
    }
    int64_t j = 0;
    for (; j + 4 <= width; j += 4) substitute_columns<4>(a, n, step, unit_diagonal, x + j, width);
    if (width - j >= 2) substitute_columns<2>(a, n, step, unit_diagonal, x + j, width);
    if (width % 2 == 1) substitute_columns<1>(a, n, step, unit_diagonal, x + width - 1, width);
  }

  /// In place, with the pivots and roundings of Elimination::lu, so that a matrix is singular in a
  /// batch if it is so alone. Returns the lanes whose pivots are all safe.
  HWY_NOINLINE static Flags<T> factor(P* a, int64_t m, int64_t n, Q* rows, Q& parity) {
    Flags<T> sound = is_finite(total_size(a, m * n));
    Q sign = reals<T>(1);
    for (int64_t i = 0; i < m; ++i) rows[i] = reals<T>(i);
    for (int64_t k = 0; k < std::min(m, n); ++k) {
      P* top = a + k * n;
      Q largest = taxicab(top[k]), best = reals<T>(k), row = best;
      const Q one = reals<T>(1), own = best;
      for (int64_t i = k + 1; i < m; ++i) {
        const Q size = taxicab(a[i * n + k]);
        row = row + one;
        best = choose(size > largest, row, best);
        largest = larger(size, largest);
      }
      sound = both(sound, is_safe(largest));
      if (const Flags<T> moves = best > own; any_lane<T>(moves)) {
        sign = choose(moves, negative(sign), sign);
        int64_t j = 0;
        for (; j + 4 <= n; j += 4) swap_with_row<4>(top + j, n, m - k, best - own);
        for (; j < n; ++j) swap_with_row<1>(top + j, n, m - k, best - own);
        swap_with_row<1>(rows + k, 1, m - k, best - own);
      }
      const Divisor pivot(top[k]);
      for (P* below = top + n; below != a + m * n; below += n) {
        const P ratio = below[k] = pivot.into(below[k]);
        for (int64_t j = k + 1; j < n; ++j) below[j] = below[j] - times(ratio, top[j]);
      }
    }
    parity = sign;
    return sound;
  }

  /// Row i of `to` is row rows[i] of `from`; backwards, it is the other way round.
  HWY_NOINLINE static void permute(const P* from, const Q* rows, bool backwards, P* to, int64_t n,
                                   int64_t width) {
    for (int64_t i = 0; i < n; ++i) {
      P* row = to + i * width;
      for (int64_t j = 0; j < width; ++j) row[j] = from[i * width + j];
      if (!any_lane<T>(opposite(rows[i] == reals<T>(i)))) continue;
      for (int64_t l = 0; l < n; ++l) {
        const Flags<T> wanted = backwards ? rows[l] == reals<T>(i) : rows[i] == reals<T>(l);
        for (int64_t j = 0; j < width; ++j) row[j] = choose(wanted, from[l * width + j], row[j]);
      }
    }
  }

  /// a (n x n) becomes (a + a^H) / 2.
  HWY_NOINLINE static void make_hermitian(P* a, int64_t n) {
    const Q half = reals<T>(0.5);
    for (int64_t i = 0; i < n; ++i) {
      for (int64_t j = 0; j < i; ++j) {
        a[i * n + j] = a[i * n + j] * half + conjugate(a[j * n + i]) * half;
        a[j * n + i] = conjugate(a[i * n + j]);
      }
      a[i * n + i] = from_reals<T>(real_part(a[i * n + i]));
    }
  }

  HWY_INLINE static Q sum_of_squares(const P* x, int64_t count) {
    Q sum = reals<T>(0);
    for (int64_t i = 0; i < count; ++i) sum = plus_square(x[i], sum);
    return sum;
  }

  /// x^H y.
  HWY_INLINE static P inner_product(const P* x, const P* y, int64_t count) {
    P sum = zero();
    for (int64_t i = 0; i < count; ++i) sum = plus_inner(x[i], y[i], sum);
    return sum;
  }

 private:
  /// Swaps the first row with the one that is `distance` below it.
  template <int Columns, class Vectors>
  HWY_INLINE static void swap_with_row(Vectors* x, int64_t stride, int64_t rows, Q distance) {
    Vectors top[Columns];
    HWY_UNROLL(4)
    for (int j = 0; j < Columns; ++j) top[j] = x[j];
    for (Vectors* row = x + stride; row != x + rows * stride; row += stride) {
      distance = distance - reals<T>(1);
      const Flags<T> swaps = distance == reals<T>(0);
      HWY_UNROLL(4)
      for (int j = 0; j < Columns; ++j) {
        const Vectors entry = row[j];
        row[j] = choose(swaps, top[j], entry);
        top[j] = choose(swaps, entry, top[j]);
      }
    }
    HWY_UNROLL(4)
    for (int j = 0; j < Columns; ++j) x[j] = top[j];
  }

  template <int Columns>
  HWY_INLINE static void multiply_columns(const P* a, const P* b, P* c, int64_t m, int64_t k,
                                          int64_t n, bool adds) {
    for (; m > 0; --m, c += n) {
      P sums[Columns];
      HWY_UNROLL(4)
      for (int j = 0; j < Columns; ++j) sums[j] = zero();
      for (const P *row = b, *end = a + k; a != end; ++a, row += n) {
        const P factor = *a;
        HWY_UNROLL(4)
        for (int j = 0; j < Columns; ++j) sums[j] = plus_product(factor, row[j], sums[j]);
      }
      HWY_UNROLL(4)
      for (int j = 0; j < Columns; ++j) c[j] = adds ? c[j] + sums[j] : sums[j];
    }
  }

  template <int Columns>
  HWY_INLINE static void substitute_columns(const P* a, int64_t n, int64_t step, bool unit_diagonal,
                                            P* x, int64_t width) {
    for (int64_t i = 0; i < n; ++i, a += step * n) {
      P* own = x + i * step * width;
      P sums[Columns];
      HWY_UNROLL(4)
      for (int j = 0; j < Columns; ++j) sums[j] = own[j];
      const P* factor = a;
      for (const P* row = x; row != own; row += step * width, factor += step) {
        HWY_UNROLL(4)
        for (int j = 0; j < Columns; ++j) sums[j] = less_product(*factor, row[j], sums[j]);
      }
      if (!unit_diagonal) {
        const Divisor pivot(*factor);
        HWY_UNROLL(4)
        for (int j = 0; j < Columns; ++j) sums[j] = pivot.into(sums[j]);
      }
      HWY_UNROLL(4)
      for (int j = 0; j < Columns; ++j) own[j] = sums[j];
    }
  }
};

}  // namespace
}  // namespace cotan::detail::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
