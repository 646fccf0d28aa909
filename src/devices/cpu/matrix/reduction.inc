// Householder's reductions to tridiagonal and bidiagonal form, of matrices whose largest entry is
// of moderate size. Each step makes one pass over the matrix, which applies one update and finds
// the products that the next one needs (Van Zee, van de Geijn, Quintana-Ortí and Elizondo,
// "Families of algorithms for reducing a matrix to condensed form", 2012).
//
// Rows and vectors are runs of whole packs. Vectors are zero in the finished columns, so that no
// loop has a ragged edge. Included once for each instruction set.

HWY_BEFORE_NAMESPACE();
namespace cotan::detail::host::HWY_NAMESPACE {
namespace {

template <class T>
class Reduction {
  using R = RealOf<T>;
  using P = Pack<T>;
  static constexpr int64_t kColumns = kWidth<T>;

 public:
  static void tridiagonalize(const Matrix<T>& a, double* diagonal, double* beside,
                             const Reflections<T>& q) {
    const int64_t n = a.rows;
    const Reduction self(n, n);
    const int64_t packs = self.packs_;
    // A row starts with the pack that holds its diagonal entry.
    for (int64_t i = 0; i < n; ++i) {
      for (int64_t j = i / kColumns * kColumns; j < i; ++j) set_number(self.row(i), j, a(i, j));
      for (int64_t j = i; j < n; ++j) set_number(self.row(i), j, conjugate(a(j, i)));
    }
    const Zeros vectors(3 * packs);
    P *v = vectors.data(), *w = v + packs, *next = w + packs;
    for (int64_t k = 0;; ++k) {
      const int64_t from = k / kColumns;
      const P v_k = filled(conjugate(number_at<T>(v, k))),
              w_k = filled(conjugate(number_at<T>(w, k)));
      const P* row = self.row(k);
      for (int64_t j = from; j < packs; ++j)
        next[j] = less_product(v_k, w[j], less_product(w_k, v[j], conjugate(row[j])));
      diagonal[k] = real_part(number_at<T>(next, k));
      if (k == n - 1) return;
      const Reflection h = make_reflection(next, k + 1, n, q, k);
      beside[k] = h.beta;

      const P* product = self.pass(k + 1, from, (n - k) * (n - k) / 2,
                                   [&](int64_t first, int64_t last, P* sums) HWY_ATTR {
                                     self.hermitian_rows(first, last, v, w, next, sums);
                                   });
      P along = filled(T(0));
      for (int64_t j = from; j < packs; ++j) along = plus_inner(next[j], product[j], along);
      const P tau = filled(h.tau);
      const auto shift = reals<T>(sum_of_reals<T>(real_part(along)) * squared_modulus(h.tau) / 2);
      for (int64_t j = from; j < packs; ++j) w[j] = times(tau, product[j]) - next[j] * shift;
      clear_before(w, k + 1);
      std::swap(v, next);
    }
  }

  static void bidiagonalize(const Matrix<T>& a, double* diagonal, double* beside,
                            const Reflections<T>& q, const Reflections<T>& p) {
    const int64_t m = a.rows, n = a.columns;
    const Reduction self(m, n);
    const int64_t packs = self.packs_, long_packs = ceil_div(m + kRows, kColumns);
    for (int64_t top = 0; top < m; top += kChunk) {
      for (int64_t j = 0; j < n; ++j) {
        for (int64_t i = top; i < std::min(m, top + kChunk); ++i)
          set_number(self.row(i), j, a(i, j));
      }
    }
    const Zeros vectors(2 * packs + 2 * long_packs);
    P *y = vectors.data(), *v = y + packs;
    Step step{.u = v + packs, .y = y, .v = v, .column = v + packs + long_packs};
    for (int64_t k = 0;; ++k) {
      const int64_t from = k / kColumns;
      step.k = k;
      P overlap = filled(T(0));
      for (int64_t j = from; j < packs; ++j) overlap = plus_product(y[j], v[j], overlap);
      step.overlap = sum_of_lanes<T>(overlap);
      const P* z = self.pass(k, from, (m - k) * (n - k),
                             [&](int64_t first, int64_t last, P* sums)
                                 HWY_ATTR { self.general_rows(first, last, step, sums); });
      std::swap(step.u, step.column);
      const Reflection left = make_reflection(step.u, k, m, q, k);
      diagonal[k] = left.beta;
      if (k == n - 1) return;

      // z is the old column's product with the matrix, and u differs from it in scale and head.
      const P head = filled(conjugate(left.head)), scale = filled(conjugate(left.scale)),
              tau = filled(conjugate(left.tau));
      P* row = self.row(k);
      for (int64_t j = from; j < packs; ++j) {
        y[j] = times(tau, plus_product(scale, less_product(head, row[j], z[j]), row[j]));
        v[j] = conjugate(row[j] - y[j]);
        row[j] = filled(T(0));
      }
      clear_before(y, k + 1);
      set_number(step.u, k, T(0));
      const Reflection right = make_reflection(v, k + 1, n, p, k);
      beside[k] = right.beta;
      step.sigma = right.tau;
    }
  }

 private:
  static constexpr int kRows = Complex<T> ? 2 : 4;
  /// Threads take turns at this many rows, so each keeps the same ones in its cache.
  static constexpr int64_t kChunk = 16;
  static constexpr int64_t kBytesWorthAThread = 96 << 10;

  struct Zeros : Scratch<P> {
    HWY_NOINLINE explicit Zeros(int64_t count) : Scratch<P>(count) {
      std::memset(static_cast<void*>(this->data()), 0, count * sizeof(P));
    }
  };

  // An odd stride spreads the rows over the cache's sets.
  Reduction(int64_t m, int64_t n)
      : rows_(m),
        packs_(ceil_div(n, kColumns)),
        stride_(packs_ | 1),
        threads_(thread_count()),
        matrix_((m + kRows + threads_) * stride_) {}

  P* row(int64_t i) const { return matrix_.data() + i * stride_; }

  /// Calls visit(first, last, sums) for the rows from `top` on, and returns the total of the sums.
  HWY_NOINLINE const P* pass(int64_t top, int64_t from, int64_t entries,
                             FunctionRef<void(int64_t, int64_t, P*)> visit) const {
    const int64_t pieces =
        std::clamp<int64_t>(entries * sizeof(T) / kBytesWorthAThread, 1, threads_);
    P* total = row(rows_ + kRows);
    const auto piece = [&](int64_t own) HWY_ATTR {
      P* sums = total + own * stride_;
      for (int64_t j = from; j < packs_; ++j) sums[j] = filled(T(0));
      if (pieces == 1) return visit(top, rows_, sums);
      for (int64_t first = own * kChunk; first < rows_; first += pieces * kChunk) {
        if (first + kChunk > top)
          visit(std::max(first, top), std::min(first + kChunk, rows_), sums);
      }
    };
    pieces == 1 ? piece(0) : run_pieces(pieces, piece);
    for (int64_t other = 1; other < pieces; ++other) {
      for (int64_t j = from; j < packs_; ++j) total[j] = total[j] + total[other * stride_ + j];
    }
    return total;
  }

  /// Subtracts v w^H + w v^H, and adds the rows' part of the product with `next` to the sums.
  HWY_NOINLINE void hermitian_rows(int64_t first, int64_t last, const P* v, const P* w,
                                   const P* next, P* sums) const {
    for (int64_t i = first / 2 * 2; i < last; i += 2) {
      P *rows[2], v_i[2], w_i[2], next_i[2], dots[2];
      int64_t j = i / kColumns;
      HWY_UNROLL(2)
      for (int r = 0; r < 2; ++r) {
        rows[r] = row(i + r);
        v_i[r] = filled(number_at<T>(v, i + r));
        w_i[r] = filled(number_at<T>(w, i + r));
        next_i[r] = filled(number_at<T>(next, i + r));
        // Both triangles are stored here, and these roundings keep them exact mirror images.
        rows[r][j] = rows[r][j] - (times(v_i[r], conjugate(w[j])) + times(w_i[r], conjugate(v[j])));
        dots[r] = times(rows[r][j], next[j]);
      }
      for (const int64_t end = packs_; ++j < end;) {
        const P v_j = conjugate(v[j]), w_j = conjugate(w[j]), next_j = next[j];
        P sum = sums[j];
        HWY_UNROLL(2)
        for (int r = 0; r < 2; ++r) {
          const P entry = less_product(v_i[r], w_j, less_product(w_i[r], v_j, rows[r][j]));
          rows[r][j] = entry;
          dots[r] = plus_product(entry, next_j, dots[r]);
          sum = plus_inner(entry, next_i[r], sum);
        }
        sums[j] = sum;
      }
      HWY_UNROLL(2)
      for (int r = 0; r < 2; ++r)
        set_number(sums, i + r, number_at<T>(sums, i + r) + sum_of_lanes<T>(dots[r]));
    }
  }

  /// The matrix is to lose u y, and then to be multiplied by I - sigma v v^H.
  struct Step {
    P* u;
    const P *y, *v;
    P* column;  ///< receives column k
    int64_t k = 0;
    T sigma = 0, overlap = 0;  ///< the latter is y v
  };

  /// Takes the step, and adds the rows' part of column^H times the matrix to the sums.
  HWY_NOINLINE void general_rows(int64_t first, int64_t last, const Step& step, P* sums) const {
    const P *y = step.y, *v = step.v;
    const int64_t from = step.k / kColumns, end = packs_;
    const T y_k = number_at<T>(y, step.k);
    for (int64_t i = first / kRows * kRows; i < last; i += kRows) {
      P *rows[kRows], dots[kRows], u_i[kRows], x_i[kRows], c_i[kRows];
      HWY_UNROLL(4)
      for (int r = 0; r < kRows; ++r) {
        rows[r] = row(i + r);
        dots[r] = filled(T(0));
      }
      for (int64_t j = from; j < end; ++j) {
        HWY_UNROLL(4)
        for (int r = 0; r < kRows; ++r) dots[r] = plus_product(rows[r][j], v[j], dots[r]);
      }
      HWY_UNROLL(4)
      for (int r = 0; r < kRows; ++r) {
        const T u = number_at<T>(step.u, i + r);
        const T x = times(step.sigma, sum_of_lanes<T>(dots[r]) - times(u, step.overlap));
        const T c = number_at<T>(rows[r], step.k) - times(u, y_k) - x;
        set_number(step.column, i + r, c);
        u_i[r] = filled(u);
        x_i[r] = filled(x);
        c_i[r] = filled(c);
      }
      for (int64_t j = from; j < end; ++j) {
        const P y_j = y[j], v_j = conjugate(v[j]);
        P sum = sums[j];
        HWY_UNROLL(4)
        for (int r = 0; r < kRows; ++r) {
          const P entry = less_product(x_i[r], v_j, less_product(u_i[r], y_j, rows[r][j]));
          rows[r][j] = entry;
          sum = plus_inner(c_i[r], entry, sum);
        }
        sums[j] = sum;
      }
    }
  }

  /// Zeroes the numbers before `first`, as far back as the pack that holds number first - 1.
  HWY_INLINE static void clear_before(P* x, int64_t first) {
    if (first == 0) return;
    P& pack = x[(first - 1) / kColumns];
    pack = choose(lane_numbers<T>() > reals<T>((first - 1) % kColumns), pack, filled(T(0)));
  }

  /// (I - tau v v^H)^H x is beta times a unit vector; past its head, v is x times `scale`.
  struct Reflection {
    T head, tau, scale;
    R beta;
  };

  /// Turns the numbers [first, last) of x into v, which also becomes reflection k of `out`.
  HWY_NOINLINE static Reflection make_reflection(P* x, int64_t first, int64_t last,
                                                 const Reflections<T>& out, int64_t k) {
    constexpr R kLeast = std::numeric_limits<R>::min() / std::numeric_limits<R>::epsilon();
    const T head = number_at<T>(x, first);
    clear_before(x, first);
    clear_before(x, first + 1);
    const int64_t from = first / kColumns, end = ceil_div(last, kColumns);
    Reals<T> squares = reals<T>(0);
    for (int64_t j = from; j < end; ++j) squares = plus_square(x[j], squares);
    const R rest = sum_of_reals<T>(squares);
    // What is too small to square is far below the rounding errors of a moderate matrix.
    Reflection h{head, 0, 0, real_part(head)};
    if (rest > kLeast || (head != conjugate(head) && taxicab(head) > kLeast)) {
      const R size = rest > kLeast ? sqrt(rest + squared_modulus(head)) : modulus(head);
      h.beta = -copysign(size, real_part(head));
      h.tau = (h.beta - head) / h.beta;
      if (rest > kLeast) h.scale = quotient(T(1), head - h.beta);
    }
    for (int64_t j = from; j < end; ++j) x[j] = times(x[j], filled(h.scale));
    x[from] = choose(lane_numbers<T>() == reals<T>(first % kColumns), filled(T(1)), x[from]);
    out.taus[k] = h.tau;
    T* to = &out.vectors(k, k) - first;
    for (int64_t i = first + 1; i < last; ++i) to[i] = number_at<T>(x, i);
    return h;
  }

  int64_t rows_, packs_, stride_, threads_;
  Zeros matrix_;  ///< then spare rows, then the sums of each thread
};

}  // namespace
}  // namespace cotan::detail::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
