// The cross product, component by component, so that a batch runs in the lanes of vectors.

#include "core/exports.hpp"
#include "cotan/arrays.hpp"
#include "ops/support.hpp"

namespace cotan {

using namespace detail;

template <class>
Tensor cross(In a, In b, Whole<int> axis) {
  const auto components = [&](In x) {
    const int own = normal_axis("cross", axis, rank(x));
    if (dims(x)[own] != 3) {
      fail<ShapeError>("cross needs 3-vectors along axis ", axis, ", but the shapes are ", dims(a),
                       " and ", dims(b));
    }
    require_dtype("cross", kNumbers, x.dtype());
    return split(moveaxis(x, own, -1), 3, -1);
  };
  const Tensors u = components(a), v = components(b);
  broadcast_shapes("cross", without_last(dims(u[0]), 1), without_last(dims(v[0]), 1));
  const auto area = [&](int i, int j) { return u[i] * v[j] - u[j] * v[i]; };
  return moveaxis(concatenate({area(1, 2), area(2, 0), area(0, 1)}, -1), -1, axis);
}
template COTAN_EXPORT Tensor cross<>(In, In, Whole<int>);

}  // namespace cotan
