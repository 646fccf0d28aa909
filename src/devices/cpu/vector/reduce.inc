// Pairwise reductions of dense runs.
// dispatch.cpp includes this once for each instruction set.

HWY_BEFORE_NAMESPACE();
namespace cotan::detail::host::HWY_NAMESPACE {
namespace {

/// Of count > 0 whole vectors, lane by lane.
template <class T, auto Combine>
HWY_INLINE Vector<T> reduce_leaf(const T* x, int64_t count) {
  constexpr int64_t kChains = 4, kStep = kLanes<T>;
  const Tag<T> tag;
  Vector<T> result = hn::LoadU(tag, x);
  int64_t i = 1;
  if (count >= kChains) {
    Vector<T> chains[kChains];
    for (int j = 0; j < kChains; ++j) chains[j] = hn::LoadU(tag, x + j * kStep);
    for (i = kChains; i + kChains <= count; i += kChains) {
      for (int j = 0; j < kChains; ++j)
        chains[j] = Combine(chains[j], hn::LoadU(tag, x + (i + j) * kStep));
    }
    result = Combine(Combine(chains[0], chains[1]), Combine(chains[2], chains[3]));
  }
  for (; i < count; ++i) result = Combine(result, hn::LoadU(tag, x + i * kStep));
  return result;
}

constexpr int64_t kLeaf = 64;

template <class T, auto Combine>
HWY_NOINLINE Vector<T> reduce_vectors(const T* x, int64_t count) {
  if (count <= kLeaf) return reduce_leaf<T, Combine>(x, count);
  const int64_t half = ceil_div(count, 2 * kLeaf) * kLeaf;
  const Vector<T> first = reduce_vectors<T, Combine>(x, half);
  return Combine(first, reduce_vectors<T, Combine>(x + half * kLanes<T>, count - half));
}

/// In one lane, since the scalar maximum would branch at random.
template <auto Combine, class Element>
HWY_INLINE Element combine_two(Element a, Element b) {
  if constexpr (Complex<Element>) {
    return {combine_two<Combine>(a.real(), b.real()), combine_two<Combine>(a.imag(), b.imag())};
  } else {
    return hn::GetLane(Combine(hn::Set(Tag<Element>(), a), hn::Set(Tag<Element>(), b)));
  }
}

template <class Element, auto Combine>
void reduce_runs(const void* data, int64_t n, int64_t rows, int64_t stride, void* out) {
  using T = RealOf<Element>;
  constexpr int64_t kEach = kLanes<T> / Source<Element>::kParts;
  const int64_t vectors = n < 2 * kEach ? 0 : n / kEach;
  for (int64_t row = 0; row < rows; ++row) {
    const Element* x = static_cast<const Element*>(data) + row * stride;
    Element result = x[0];
    if (vectors != 0) {
      Element lanes[kEach];
      const auto* parts = reinterpret_cast<const T*>(x);
      hn::StoreU(vectors <= kLeaf ? reduce_leaf<T, Combine>(parts, vectors)
                                  : reduce_vectors<T, Combine>(parts, vectors),
                 Tag<T>(), reinterpret_cast<T*>(lanes));
      for (int64_t half = kEach / 2; half > 0; half /= 2) {
        for (int64_t i = 0; i < half; ++i)
          lanes[i] = combine_two<Combine>(lanes[i], lanes[i + half]);
      }
      result = lanes[0];
    }
    for (int64_t i = std::max<int64_t>(1, vectors * kEach); i < n; ++i)
      result = combine_two<Combine>(result, x[i]);
    static_cast<Element*>(out)[row] = result;
  }
}

template <class T>
void install_reductions(Kernels& reals, Kernels& complexes) {
  using V = Vector<T>;
  using C = std::complex<T>;
  entry(reals.reductions, ReduceFn::sum) = reduce_runs<T, add_lanes<V>>;
  entry(reals.reductions, ReduceFn::max) = reduce_runs<T, larger_lanes<V>>;
  entry(reals.reductions, ReduceFn::min) = reduce_runs<T, smaller_lanes<V>>;
  entry(complexes.reductions, ReduceFn::sum) = reduce_runs<C, add_lanes<V>>;
}

}  // namespace
}  // namespace cotan::detail::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
