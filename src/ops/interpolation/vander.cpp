// Vandermonde matrices, as running products. Those are exact at zeros in every order.

#include "core/exports.hpp"
#include "cotan/arrays.hpp"
#include "ops/support.hpp"

namespace cotan {

using namespace detail;

template <class>
Tensor vander(In x, Whole<int64_t> columns, VanderOptions options) {
  if (columns < 0) fail<ShapeError>("vander: the count of columns is ", columns);
  const Tensor repeats =
      broadcast_to(expand_dims(x, -1), joined(dims(x), {std::max<int64_t>(columns - 1, 0)}));
  const Tensor powers = cumprod(repeats, -1);
  if (columns == 0) return powers;
  const Tensor all =
      concatenate({ones(joined(dims(x), {1}), powers.dtype(), x.device()), powers}, -1);
  return options.increasing ? all : flip(all, -1);
}
template COTAN_EXPORT Tensor vander<>(In, Whole<int64_t>, VanderOptions);

template <class>
Tensor vander(In x, VanderOptions options) {
  if (rank(x) != 1)
    fail<ShapeError>("vander needs a vector or a count of columns, but the shape is ", dims(x));
  return vander(x, x.size(), options);
}
template COTAN_EXPORT Tensor vander<>(In, VanderOptions);

}  // namespace cotan
