// Real matrix products in which b stays in the cache, so that nothing need be packed: small ones,
// batches of tiny ones, outer products, and a tall matrix times a small one.
// dispatch.cpp includes this once for each instruction set.

HWY_BEFORE_NAMESPACE();
namespace cotan::detail::host::HWY_NAMESPACE {
namespace {

template <class T>
class SmallProduct {
 public:
  HWY_INLINE SmallProduct(const Product& p, const Matrix<T>& b)
      : rows_(p.c.rows),
        columns_(p.c.columns),
        depth_(p.a.columns),
        a_row_(p.a.row_stride),
        a_column_(p.a.column_stride),
        b_row_(b.row_stride),
        c_row_(p.c.row_stride),
        alpha_(static_cast<T>(p.alpha)),
        beta_(static_cast<T>(p.beta)) {}

  HWY_INLINE void run(const T* a, const T* b, T* c) const {
    int64_t i = 0;
    for (; i + 4 <= rows_; i += 4) band<4>(a + i * a_row_, b, c + i * c_row_);
    if (rows_ - i == 3) band<3>(a + i * a_row_, b, c + i * c_row_);
    if (rows_ - i == 2) band<2>(a + i * a_row_, b, c + i * c_row_);
    if (rows_ - i == 1) band<1>(a + i * a_row_, b, c + i * c_row_);
  }

 private:
  template <int Rows>
  HWY_NOINLINE void band(const T* a, const T* b, T* c) const {
    int64_t j = 0;
    for (; j + 2 * kLanes<T> <= columns_; j += 2 * kLanes<T>)
      tile<Rows, 2, kLanes<T>>(a, b + j, c + j);
    edge<Rows, kLanes<T>>(a, b + j, c + j);
  }

  /// The last columns go in ever narrower vectors, one for each bit of their count.
  template <int Rows, int Lanes>
  HWY_INLINE void edge(const T* a, const T* b, T* c) const {
    const int64_t width = columns_ & Lanes;
    if (width != 0) tile<Rows, 1, Lanes>(a, b, c);
    if constexpr (Lanes > 1) edge<Rows, Lanes / 2>(a, b + width, c + width);
  }

  template <int Rows, int Vectors, int Lanes>
  HWY_INLINE void tile(const T* a, const T* b, T* c) const {
    const hn::CappedTag<T, Lanes> tag;
    hn::Vec<decltype(tag)> sums[Rows * Vectors];
    HWY_UNROLL(8)
    for (auto& sum : sums) sum = hn::Zero(tag);
    for (int64_t l = depth_; l > 0; --l, a += a_column_, b += b_row_) {
      HWY_UNROLL(8)
      for (int64_t s = 0; s < int64_t{Rows} * Vectors; ++s) {
        sums[s] = hn::MulAdd(hn::Set(tag, a[s / Vectors * a_row_]),
                             hn::LoadU(tag, b + s % Vectors * Lanes), sums[s]);
      }
    }
    const auto alpha = hn::Set(tag, alpha_), beta = hn::Set(tag, beta_);
    const bool adds = beta_ != 0;
    const int64_t c_row = c_row_;
    HWY_UNROLL(8)
    for (int64_t s = 0; s < int64_t{Rows} * Vectors; ++s) {
      T* at = c + s / Vectors * c_row + s % Vectors * Lanes;
      const auto term = sums[s] * alpha;
      hn::StoreU(adds ? hn::MulAdd(hn::LoadU(tag, at), beta, term) : term, tag, at);
    }
  }

  int64_t rows_, columns_, depth_, a_row_, a_column_, b_row_, c_row_;
  T alpha_, beta_;
};

template <class T>
void vector_gemm(const Product& p) {
  constexpr int64_t kCached = (32 << 10) / sizeof(T);
  const int64_t m = p.c.rows, n = p.c.columns, k = p.a.columns;
  const bool packs = n > 1 && p.b.column_stride != 1;
  // A long dot product has too few sums to keep the vector units busy.
  const bool dots = n == 1 ? k > 16 : packs && m < 4 && k > 8;
  const bool fits = k <= 2 || (k <= 256 && n <= kCached / k);
  if (dots || !fits || (packs && n > kCached / k)) return blas_gemm<T>(p);

  alignas(64) T storage[kCached];
  const Matrix<T> packed = row_major(storage, k, n);
  const SmallProduct<T> product(p, packs ? packed : p.b.as<T>());
  const auto [count, step] = p.batch;
  for (int64_t i = 0; i < count; ++i) {
    Matrix<T> b = p.b.as<T>();
    b.data = &element<T>(p.b.data, i * step[2]);
    if (packs && (i == 0 || step[2] != 0)) assign(packed, b);
    product.run(&element<T>(p.a.data, i * step[1]), packs ? storage : b.data,
                &element<T>(p.c.data, i * step[0]));
  }
}

}  // namespace
}  // namespace cotan::detail::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
