// Maps from unconstrained real numbers to parameters that have constraints, such as being positive.
//
// A sampler or an optimiser moves freely in u, and the model uses the mapped value x. The
// log-density of u is the log-density of x plus the map's log-Jacobian.
//
//   const auto [x, log_jacobian] = stats::to_positive(tensor({0, 1}));  // [1 2.72] and [0 1]
//
// Each `to_` function has an inverse, whose name begins with `from_`. An inverse raises
// NumericError for a value outside the map's range, and gives an infinity for a value on its edge.
#pragma once

#include "cotan/tree.hpp"

#pragma GCC visibility push(default)

namespace cotan::stats {

/// The result of a map.
struct [[nodiscard]] Mapped {
  Tensor value;  ///< The constrained parameter.
  /// The logarithm of the absolute determinant of the map's Jacobian. There is one for each number,
  /// vector or matrix in `value`, so sum them for a total.
  Tensor log_jacobian;
};
COTAN_TREE(Mapped, value, log_jacobian)

/// Maps each element of u to the positive number exp(u).
Mapped to_positive(const Tensor& u);
/// Returns the u that to_positive maps to x.
Tensor from_positive(const Tensor& x);

/// Maps each element of u to low + (high - low) sigmoid(u), which lies between the bounds. Raises
/// NumericError unless the bounds are finite and `low` is below `high`.
Mapped to_bounded(const Tensor& u, const Tensor& low, const Tensor& high);
/// Returns the u that to_bounded maps to x.
Tensor from_bounded(const Tensor& x, const Tensor& low, const Tensor& high);

/// Maps u of shape [..., k] to increasing vectors of the same shape. The first entry is that of u,
/// and entry i exceeds the one before it by exp(u(i)).
Mapped to_ordered(const Tensor& u);
/// Returns the u that to_ordered maps to x.
Tensor from_ordered(const Tensor& x);

/// Maps u of shape [..., k - 1] to vectors of k positive numbers that sum to 1. It appends a 0 to
/// u, and takes the softmax. The Jacobian is that of the first k - 1 entries, as Dirichlet needs.
Mapped to_simplex(const Tensor& u);
/// Returns the u that to_simplex maps to x.
Tensor from_simplex(const Tensor& x);

/// Maps u of shape [..., n (n - 1) / 2] to Cholesky factors of correlation matrices, of shape
/// [..., n, n]. tanh(u) gives the partial correlations, row by row. The Jacobian is that of the
/// entries below the diagonal, as LkjCholesky needs. Raises ShapeError if no n fits the length of
/// u.
Mapped to_correlation_factor(const Tensor& u);
/// Returns the u that to_correlation_factor maps to x.
Tensor from_correlation_factor(const Tensor& x);

}  // namespace cotan::stats

#pragma GCC visibility pop
