// Products of two tensors. None of them conjugates a complex operand. For more than two, see
// einsum.hpp.
#pragma once

#include <vector>

#include "cotan/tensor.hpp"

#pragma GCC visibility push(default)

namespace cotan {

/// Returns the matrix product, as NumPy's matmul does.
///
/// Operands of the shapes [..., m, k] and [..., k, n] give [..., m, n], and their leading axes
/// broadcast. A vector counts as a row on the left and as a column on the right, and the result
/// lacks that axis. So two vectors give their dot product.
///
///     const Tensor y = matmul(tensor({{1, 2}, {3, 4}}), tensor({1, 1}));  // [3 7]
///
/// Raises ShapeError if the shapes do not fit, or if an operand is a scalar.
Tensor matmul(const Tensor& a, const Tensor& b);
/// Returns the product of every element of a with every element of b, as a matrix of the shape
/// [a.size(), b.size()].
Tensor outer(const Tensor& a, const Tensor& b);
/// Returns the Kronecker product. Matrices of the shapes [m, n] and [p, q] give one of the shape
/// [m p, n q], whose block (i, j) is `a(i, j) * b`. Further axes are multiplied out in the same
/// way; they are not a batch.
Tensor kron(const Tensor& a, const Tensor& b);

/// Says which axes dot_general pairs. The `lhs` lists name axes of a, and the `rhs` lists name the
/// matching axes of b. Contracting axes are summed over, and batch axes are kept.
struct DotDimensions {
  std::vector<int> lhs_contracting = {}, rhs_contracting = {}, lhs_batch = {}, rhs_batch = {};
};
/// Multiplies a by b and sums over the contracting axes, separately for each position along the
/// batch axes. The result has the batch axes, then the remaining axes of a, then those of b. Raises
/// ShapeError if two paired axes differ in length.
Tensor dot_general(const Tensor& a, const Tensor& b, const DotDimensions& dimensions);

/// Multiplies a by b, and sums over the last `count` axes of a paired with the first `count` of b.
/// The result has the remaining axes of a, then those of b. Raises ShapeError if two paired axes
/// differ in length, or if an operand has too few axes.
Tensor tensordot(const Tensor& a, const Tensor& b, detail::Whole<int> count = 2);
/// Does the same, but pairs axis `a_axes[i]` of a with axis `b_axes[i]` of b.
Tensor tensordot(const Tensor& a, const Tensor& b, const Axes& a_axes, const Axes& b_axes);

}  // namespace cotan

#pragma GCC visibility pop
