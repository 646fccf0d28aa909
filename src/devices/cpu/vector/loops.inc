// The loops that turn a function of vectors into a MapKernel.
// dispatch.cpp includes this once for each instruction set.

HWY_BEFORE_NAMESPACE();
namespace cotan::detail::host::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vector = hn::Vec<Tag<T>>;
template <class V>
using LaneOf = hn::TFromV<V>;
template <class T>
constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(Tag<T>()));

template <class V>
HWY_INLINE V splat(double value) {
  return hn::Set(hn::DFromV<V>(), static_cast<LaneOf<V>>(value));
}

/// An operand, seen as lanes of its real type.
template <class Element>
class Source {
 public:
  using T = RealOf<Element>;
  static constexpr int kParts = Complex<Element> ? 2 : 1;

  HWY_INLINE Source(const void* data, bool repeated)
      : data_(static_cast<const T*>(data)), moves_(repeated ? 0 : -1) {
    if (!repeated) return;
    hn::Store(element(0), Tag<T>(), copies_);
    data_ = copies_;
  }

  HWY_INLINE Vector<T> whole(int64_t lane) const {
    return hn::LoadU(Tag<T>(), data_ + (lane & moves_));
  }

  /// Padded with copies of the last element. It is built in registers, since a vector load from
  /// fresh scalar stores would stall.
  HWY_INLINE Vector<T> part(int64_t lane, int64_t count) const {
    Vector<T> x = element(lane);
    for (int64_t i = kParts; i < count; i += kParts)
      x = hn::IfThenElse(hn::FirstN(Tag<T>(), i), x, element(lane + i));
    return x;
  }

 private:
  HWY_INLINE Vector<T> element(int64_t lane) const {
    const T* at = data_ + (lane & moves_);
    if constexpr (kParts == 2)
      return hn::OddEven(hn::Set(Tag<T>(), at[1]), hn::Set(Tag<T>(), at[0]));
    return hn::Set(Tag<T>(), at[0]);
  }

  const T* data_;
  int64_t moves_;
  HWY_ALIGN T copies_[kLanes<T>];
};

/// The tail goes through the same function, so a result does not depend on its position.
template <class T, auto Function, class... Sources>
HWY_INLINE void map_lanes(int64_t lanes, T* out, const Sources&... in) {
  int64_t i = 0;
  for (; i + kLanes<T> <= lanes; i += kLanes<T>)
    hn::StoreU(Function(in.whole(i)...), Tag<T>(), out + i);
  if (i == lanes) return;
  HWY_ALIGN T tail[kLanes<T>];
  hn::Store(Function(in.part(i, lanes - i)...), Tag<T>(), tail);
  HWY_UNROLL(16)
  for (int64_t j = 0; j + 1 < kLanes<T>; ++j) {
    if (i + j < lanes) out[i + j] = tail[j];
  }
}

template <class Element, auto Function>
void unary(int64_t n, void* out, const void* a, const void* /*b*/, const void* /*c*/,
           unsigned repeated) {
  using In = Source<Element>;
  map_lanes<typename In::T, Function>(n * In::kParts, static_cast<In::T*>(out),
                                      In(a, repeated != 0));
}

template <class Element, auto Function>
void binary(int64_t n, void* out, const void* a, const void* b, const void* /*c*/,
            unsigned repeated) {
  using In = Source<Element>;
  map_lanes<typename In::T, Function>(n * In::kParts, static_cast<In::T*>(out),
                                      In(a, (repeated & 1) != 0), In(b, (repeated & 2) != 0));
}

/// For functions that mix element sizes, the compiler vectorises the portable loop. `Last` is the
/// bit of the last operand, which is often one number, as is the one before it.
template <unsigned Last, class F, class... In>
HWY_FLATTEN void compiled(int64_t n, void* out, const void* a, const void* b, const void* c,
                          unsigned repeated) {
  switch (repeated) {
    case 0: return map_elements<F, In...>(n, out, a, b, c, Repeated<0>());
    case Last: return map_elements<F, In...>(n, out, a, b, c, Repeated<Last>());
    case Last / 2: return map_elements<F, In...>(n, out, a, b, c, Repeated<Last / 2>());
    default: return map_elements<F, In...>(n, out, a, b, c, repeated);
  }
}

/// `usual`, but with the scalar function in the lanes of `odd`, which are rare.
template <auto Scalar, class M, class V>
HWY_INLINE V patched(M odd, V usual, V x) {
  using T = LaneOf<V>;
  if (HWY_LIKELY(hn::AllFalse(Tag<T>(), odd))) return usual;
  HWY_ALIGN T lanes[kLanes<T>];
  hn::Store(x, Tag<T>(), lanes);
  for (T& lane : lanes) lane = static_cast<T>(Scalar(lane));
  return hn::IfThenElse(odd, hn::Load(Tag<T>(), lanes), usual);
}

}  // namespace
}  // namespace cotan::detail::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
