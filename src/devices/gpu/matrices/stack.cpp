#include "devices/gpu/matrices/stack.hpp"

#include <cstdlib>

namespace cotan::detail::gpu::matrices {

bool runs_down_columns(const Tensor& x) {
  return height(x) > 1 && (width(x) == 1 || std::abs(row_stride(x)) < std::abs(column_stride(x)));
}

Tensor with_matrix_axes(const Tensor& x, const Shape& shape, const Dims& strides, int64_t offset) {
  return strided_view(x, joined(batch_of(x), shape),
                      joined(without_last(node(x).strides, 2), strides), offset);
}

Tensor turned(const Tensor& x) {
  if (!x.defined()) return x;
  return with_matrix_axes(x, {width(x), height(x)}, {column_stride(x), row_stride(x)});
}

Tensor submatrix(const Tensor& x, int64_t top, int64_t left, int64_t rows, int64_t columns) {
  return with_matrix_axes(x, {rows, columns}, {row_stride(x), column_stride(x)},
                          top * row_stride(x) + left * column_stride(x));
}

Tensor corner_from(const Tensor& x, int64_t top, int64_t left) {
  return submatrix(x, top, left, height(x) - top, width(x) - left);
}

Tensor as_rows(const Tensor& vectors) {
  if (!vectors.defined()) return vectors;
  const Dims& strides = node(vectors).strides;
  return strided_view(vectors, joined(without_last(dims(vectors), 1), {1, width(vectors)}),
                      joined(without_last(strides, 1), {0, strides.back()}));
}

Tensor segment(const Tensor& vectors, int64_t first, int64_t count) {
  return strided_view(vectors, joined(without_last(dims(vectors), 1), {count}),
                      node(vectors).strides, first * column_stride(vectors));
}

View vectors_of(const Tensor& vectors) { return matrices_of(turned(as_rows(vectors))); }

Tensor new_matrices(Gpu& gpu, const Tensor& like, int64_t rows, int64_t columns) {
  return turned(for_each_matrix(gpu, like, {columns, rows}, type_of(like)));
}

Tensor for_each_matrix(Gpu& gpu, const Tensor& like, const Shape& shape, DType dtype) {
  return gpu.allocate(joined(batch_of(like), shape), dtype);
}

}  // namespace cotan::detail::gpu::matrices
