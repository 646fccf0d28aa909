// Pairwise reductions of dense runs.
// dispatch.cpp includes this once for each instruction set.

HWY_BEFORE_NAMESPACE();
namespace cotan::detail::host::HWY_NAMESPACE {
namespace {

/// Of count > 0 whole vectors, lane by lane.
template <class T, auto Combine>
Vector<T> reduce_vectors(const T* x, int64_t count) {
  constexpr int64_t kChains = 4, kLeaf = 64, kStep = kLanes<T>;
  const Tag<T> tag;
  if (count > kLeaf) {
    const int64_t half = ceil_div(count, 2 * kLeaf) * kLeaf;
    const Vector<T> first = reduce_vectors<T, Combine>(x, half);
    return Combine(first, reduce_vectors<T, Combine>(x + half * kStep, count - half));
  }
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

template <class Element, auto Combine, auto CombineScalars>
void reduce_runs(const void* data, int64_t n, int64_t rows, int64_t stride, void* out) {
  using T = RealOf<Element>;
  constexpr int64_t kEach = kLanes<T> / Source<Element>::kParts;
  const int64_t vectors = n < 2 * kEach ? 0 : n / kEach;
  for (int64_t row = 0; row < rows; ++row) {
    const Element* x = static_cast<const Element*>(data) + row * stride;
    Element result = x[0];
    if (vectors != 0) {
      Element lanes[kEach];
      hn::StoreU(reduce_vectors<T, Combine>(reinterpret_cast<const T*>(x), vectors), Tag<T>(),
                 reinterpret_cast<T*>(lanes));
      for (int64_t half = kEach / 2; half > 0; half /= 2) {
        for (int64_t i = 0; i < half; ++i) lanes[i] = CombineScalars(lanes[i], lanes[i + half]);
      }
      result = lanes[0];
    }
    for (int64_t i = std::max<int64_t>(1, vectors * kEach); i < n; ++i)
      result = CombineScalars(result, x[i]);
    static_cast<Element*>(out)[row] = result;
  }
}

template <class T>
void install_reductions(Kernels& reals, Kernels& complexes) {
  using V = Vector<T>;
  using C = std::complex<T>;
  entry(reals.reductions, ReduceFn::sum) = reduce_runs<T, add_lanes<V>, plus<T>>;
  entry(reals.reductions, ReduceFn::max) = reduce_runs<T, larger_lanes<V>, larger<T>>;
  entry(reals.reductions, ReduceFn::min) = reduce_runs<T, smaller_lanes<V>, smaller<T>>;
  entry(complexes.reductions, ReduceFn::sum) = reduce_runs<C, add_lanes<V>, plus<C>>;
}

}  // namespace
}  // namespace cotan::detail::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
