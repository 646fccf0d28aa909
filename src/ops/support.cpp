#include "ops/support.hpp"

#include <algorithm>

#include "devices/failure.hpp"

namespace cotan::detail {

Tensor scalar_like(double value, const Spec& like) {
  return Tensor(value).astype(like.dtype).to(like.device);
}

Tensor allocate(const Spec& spec) {
  return backend_for("allocate", Primitive::copy, spec.device, spec.dtype)
      .allocate(spec.shape, spec.dtype);
}

Tensor allocate_filled(const Spec& spec, double value) {
  Tensor out = allocate(spec);
  find_backend(spec.device, spec.dtype)->copy(scalar_like(value, spec), out);
  return out;
}

Tensor dense_copy(In x) {
  Tensor out = allocate(spec(x));
  find_backend(spec(x).device, spec(x).dtype)->copy(x, out);
  return out;
}

TensorList KernelOp::evaluate(Inputs x, const Attrs& attrs) const {
  const Specs results = infer(x, attrs);
  const Backend& device = backend_of(*this, spec(x[0]));
  TensorList y;
  for (const Spec& result : results) y.push_back(allocate(result));
  lower(device, x, y, attrs);
  if (spec(y[0]).device.kind() != Device::Kind::cpu) note_checked_results(y);
  return y;
}

TensorList linear_jvp(const Op& op, const Site& site, Inputs dx) {
  TensorList operands;
  for (int i = 0; i < length(dx); ++i) {
    // Integer operands are indices or masks, on which the op need not be linear.
    operands.push_back(is_inexact(spec(site.x[i]).dtype) ? or_zeros(dx[i], spec(site.x[i]))
                                                         : site.x[i]);
  }
  return dispatch(op, operands, site.attrs);
}

Attrs with_shifted_axes(Attrs attrs) {
  for (int64_t& axis : attrs.axes) ++axis;
  return attrs;
}

Tensor zeros_for(const Spec& spec) { return broadcast_to(scalar_like(0, spec), spec.shape); }

Tensor strengthened(const Tensor& x) { return spec(x).weak ? x.astype(spec(x).dtype) : x; }

Tensor sum_to(Tensor x, const Shape& shape) {
  if (dims(x) == shape) return x;
  const int added = rank(x) - length(shape);
  Dims axes = axis_range(0, added);
  for (int axis = 0; axis < length(shape); ++axis) {
    if (shape[axis] != dims(x)[added + axis]) axes.push_back(added + axis);
  }
  return reshape(sum(x, as_axes(axes)), shape);
}

Tensor positions_along(int axis, int rank, int64_t n, Device device) {
  Shape shape = Shape::filled(rank, 1);
  shape[axis] = n;
  Tensor out = allocate({shape, DType::i64, device});
  find_backend(device, DType::i64)->iota(strided_view(out, {n}, {1}));
  return out;
}

Tensor by_diagonal(int64_t m, int64_t n, Device device, FunctionRef<Tensor(In)> f) {
  return strided_view(f(positions_along(0, 1, m + n, device) - m), {m, n}, {-1, 1}, m);
}

}  // namespace cotan::detail
