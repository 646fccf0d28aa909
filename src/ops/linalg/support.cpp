#include "ops/linalg/support.hpp"

namespace cotan::detail {

Tensor matrices(std::string_view caller, In a) {
  if (rank(a) < 2)
    fail<ShapeError>(caller, " needs a matrix or a stack of them, but the shape is ", dims(a));
  return as_inexact(a);
}

Tensor square_matrices(std::string_view caller, In a) {
  if (rank(a) < 2 || rows_of(a) != columns_of(a)) {
    fail<ShapeError>(caller, " needs a square matrix or a stack of them, but the shape is ",
                     dims(a));
  }
  return as_inexact(a);
}

Tensor lower_half(In a) {
  return a * by_diagonal(rows_of(a), columns_of(a), a.device(),
                         [&](In offset) { return (1 - sign(offset)).astype(a.dtype()) * 0.5; });
}

Tensor diagonal_mask(int64_t n, Device device) {
  return by_diagonal(n, n, device, [](In offset) { return offset == 0; });
}

Tensor identity_like(In a) {
  return broadcast_to(eye(columns_of(a), a.dtype(), a.device()), dims(a));
}

Tensor with_batch(In x, int own_axes, const Shape& batch) {
  return broadcast_to(x, joined(batch, Shape(dims(x).end() - own_axes, dims(x).end())));
}

Tensor solve_as_columns(In b, int count, FunctionRef<Tensor(In)> solve) {
  const Dims order = joined(axis_range(count, rank(b)), axis_range(0, count));
  const Shape moved = picked(dims(b), order);
  const int kept = rank(b) - count - 1;
  const Shape folded = joined(Shape(moved.begin(), moved.begin() + kept),
                              {element_count(Shape(moved.begin() + kept, moved.end()))});
  const Tensor x = solve(reshape(transpose(b, as_axes(order)), folded));
  return transpose(reshape(x, moved), as_axes(inverse_permutation(order)));
}

Tensor solve_system(std::string_view caller, In a, In b, FunctionRef<Tensor(In, In)> solve) {
  if (rank(b) == 0 || dims(b)[std::max(rank(b) - 2, 0)] != rows_of(a)) {
    fail<ShapeError>(caller, ": the matrix ", dims(a), " and the right-hand side ", dims(b),
                     " do not fit; b is a vector only if its ndim is 1");
  }
  const Borrowed given(a, b);
  const TensorList both = converted(caller, given, inexact_dtype(common_dtype(given)));
  if (rank(b) == 1) return squeeze(solve(both[0], as_column(both[1])), -1);
  broadcast_shapes(caller, batch_of(a), batch_of(b));
  return solve(both[0], both[1]);
}

}  // namespace cotan::detail
