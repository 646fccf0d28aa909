// Pairwise contractions as batches of matrices, and a user's semiring.

#include "ops/einsum/algebra.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

/// The axes of one of a pairing's tensors that have that role, in the pairing's own order.
Dims axes_with(const Pairing& pairing, int tensor, Role role) {
  Dims axes;
  for (const Pairing::Axis& axis : pairing.axes) {
    if (axis.role() == role) axes.push_back(axis.position[tensor]);
  }
  return axes;
}

Tensor as_matrices(In x, const Pairing& pairing, int operand, Role rows, Role columns) {
  Dims order;
  Shape shape;
  for (const Role role : {Role::batch, rows, columns}) {
    const Dims axes = axes_with(pairing, operand, role);
    order = joined(order, axes);
    shape.push_back(element_count(picked(dims(x), axes)));
  }
  return reshape(transpose(x, as_axes(order)), shape);
}

/// The operand with the result's axes, and extent 1 along those that it lacks.
Tensor aligned(In x, const Pairing& pairing, int operand) {
  Dims order;
  Shape shape;
  for (const Pairing::Axis& axis : pairing.axes) {
    if (axis.position[operand] >= 0) order.push_back(axis.position[operand]);
    shape.push_back(axis.position[operand] >= 0 ? axis.extent : 1);
  }
  return reshape(transpose(x, as_axes(order)), shape);
}

Tensor apply_elementwise(const char* name, const CustomSemiring::Function& function, In a, In b) {
  Tensor result = function(a, b);
  if (const Shape shape = broadcast_shapes("einsum", dims(a), dims(b)); dims(result) != shape) {
    fail<ShapeError>("einsum: the semiring's ", name, " must be elementwise, but from ", dims(a),
                     " and ", dims(b), " it gave ", dims(result), " and not ", shape);
  }
  return result;
}

}  // namespace

Tensor MatrixAlgebra::contract(In a, In b, const Attrs& attrs) const {
  const auto& pairing = attrs.object_as<Pairing>();
  const Shape& shape = pairing.shapes[Pairing::kResult];
  const bool sums = pairing.axes.size() > shape.size();
  if (!sums) return multiply(aligned(a, pairing, 0), aligned(b, pairing, 1));
  const Tensor product = matrix_product(as_matrices(a, pairing, 0, Role::left, Role::summed),
                                        as_matrices(b, pairing, 1, Role::summed, Role::right));
  Dims order;
  for (const Role role : {Role::batch, Role::left, Role::right}) {
    order = joined(order, axes_with(pairing, Pairing::kResult, role));
  }
  return transpose(reshape(product, picked(shape, order)), as_axes(inverse_permutation(order)));
}

CustomAlgebra::CustomAlgebra(const CustomSemiring& semiring) : semiring_(semiring) {
  if (!semiring.add || !semiring.multiply || !semiring.zero.defined()) {
    fail<Error>("einsum: a CustomSemiring needs add, multiply and zero, but one is empty");
  }
  if (rank(semiring.zero) != 0) {
    fail<ShapeError>("einsum: a semiring's zero must be a scalar, but has shape ",
                     dims(semiring.zero));
  }
}

Tensor CustomAlgebra::add(In a, In b) const {
  return apply_elementwise("add", semiring_.add, a, b);
}
Tensor CustomAlgebra::multiply(In a, In b) const {
  return apply_elementwise("multiply", semiring_.multiply, a, b);
}
Tensor CustomAlgebra::zero(const Spec& like) const {
  const Tensor one = scalar_like(1, like);
  const Borrowed both(semiring_.zero, one);
  return semiring_.zero.astype(common_dtype(both)).to(like.device);
}

/// By halves, in log n calls. The axis stays, with extent 1.
Tensor CustomAlgebra::sum_along(Tensor x, int axis) const {
  Tensor odd_ones;
  for (int64_t count = dims(x)[axis]; count > 1; count /= 2) {
    if (count % 2 != 0) {
      const Tensor last = slice_along(x, axis, count - 1, count);
      odd_ones = odd_ones.defined() ? add(odd_ones, last) : last;
    }
    const int64_t half = count / 2;
    x = add(slice_along(x, axis, 0, half), slice_along(x, axis, half, 2 * half));
  }
  return odd_ones.defined() ? add(x, odd_ones) : x;
}

Tensor CustomAlgebra::sum(In x, const Dims& axes) const {
  Tensor total = x;
  for (const int64_t axis : axes) total = sum_along(total, static_cast<int>(axis));
  return reshape(total, picked(dims(x), other_axes(axes, rank(x))));
}

Tensor CustomAlgebra::matrix_product(In a, In b) const {
  // The products are made a slab at a time, no larger than this or than the result.
  constexpr int64_t kSlabSize = int64_t{1} << 18;
  const Shape shape{dims(a)[0], dims(a)[1], dims(b)[2]};
  const int64_t depth = dims(a)[2], slab = std::max<int64_t>(1, kSlabSize / element_count(shape));
  const Tensor left = expand_dims(a, 3), right = expand_dims(b, 1);
  Tensor total;
  for (int64_t first = 0; first < depth; first += slab) {
    const int64_t last = std::min(first + slab, depth);
    const Tensor part = sum_along(
        multiply(slice_along(left, 2, first, last), slice_along(right, 2, first, last)), 2);
    total = total.defined() ? add(total, part) : part;
  }
  return reshape(total, shape);
}

}  // namespace cotan::detail
