// Views of a tensor as a stack of matrices. They move no data.
#pragma once

#include "devices/gpu/gpu.hpp"

namespace cotan::detail::gpu::matrices {

inline int64_t height(const Tensor& x) { return dims(x)[rank(x) - 2]; }
inline int64_t width(const Tensor& x) { return dims(x).back(); }
inline int64_t row_stride(const Tensor& x) { return node(x).strides[rank(x) - 2]; }
inline int64_t column_stride(const Tensor& x) { return node(x).strides.back(); }
inline DType type_of(const Tensor& x) { return node(x).dtype; }
inline Shape batch_of(const Tensor& x) { return without_last(dims(x), 2); }
inline int64_t count_of(const Tensor& x) { return element_count(batch_of(x)); }
/// Whether neighbours in a column are closer in memory than neighbours in a row.
bool runs_down_columns(const Tensor& x);

/// x's batch, with other axes in place of its last two.
Tensor with_matrix_axes(const Tensor& x, const Shape& shape, const Dims& strides,
                        int64_t offset = 0);
/// An undefined tensor stays so.
Tensor turned(const Tensor& x);
Tensor submatrix(const Tensor& x, int64_t top, int64_t left, int64_t rows, int64_t columns);
/// All that is neither above `top` nor to the left of `left`.
Tensor corner_from(const Tensor& x, int64_t top, int64_t left);
/// A stack of vectors, as matrices of one row. An undefined tensor stays so.
Tensor as_rows(const Tensor& vectors);
/// Entries first to first + count - 1 of each vector.
Tensor segment(const Tensor& vectors, int64_t first, int64_t count);
/// A stack of vectors as a kernel's lines. An undefined tensor gives a null `data`.
View vectors_of(const Tensor& vectors);

/// Working memory with the batch of `like`: dense column-major matrices, as LAPACK has them.
Tensor new_matrices(Gpu& gpu, const Tensor& like, int64_t rows, int64_t columns);
/// Dense working memory of that shape for each matrix of `like`.
Tensor for_each_matrix(Gpu& gpu, const Tensor& like, const Shape& shape, DType dtype);

}  // namespace cotan::detail::gpu::matrices
