// Sparse matrices, with products, linear solves and log-determinants.
//
// A sparse matrix stores only some of its entries. The set of their positions is its *pattern*,
// which is fixed when the matrix is made. Their values are an ordinary tensor, so every function
// here can be differentiated by them, batched and compiled. docs/sparse.md has the details.
#pragma once

#include <iosfwd>
#include <memory>

#include "cotan/tree.hpp"

#pragma GCC visibility push(default)

namespace cotan {

namespace detail {
struct [[gnu::visibility("hidden")]] SparseAccess;
struct SparseState;
}  // namespace detail

namespace sparse {

/// An immutable sparse matrix of two axes. Make one with from_triplets().
///
/// The entries are stored in row-major order, and an entry stays in the pattern even if its value
/// is zero. A copy shares the original's memory. A matrix is a tree whose only tensor is its
/// values, so the gradient by a matrix is a matrix with the same pattern.
class [[nodiscard]] Matrix {
 public:
  /// Makes a handle that holds no matrix yet. Assign to it before use: any other use raises an
  /// Error.
  Matrix() = default;

  /// Returns the numbers of rows and of columns.
  Shape shape() const;
  /// Returns the number of rows for axis 0, and the number of columns for axis 1.
  std::int64_t shape(detail::Whole<int> axis) const;
  /// Returns the number of stored entries.
  std::int64_t nonzeros() const;
  /// Returns the row of each stored entry, as an i64 vector.
  Tensor rows() const;
  /// Returns the column of each stored entry, as an i64 vector.
  Tensor columns() const;
  /// Returns the value of each stored entry.
  Tensor values() const;

  /// Returns a matrix with the same pattern and other values. It reuses the work that has been done
  /// on the pattern, such as the ordering for a factorisation.
  ///
  /// The last axis of `values` must have the length nonzeros(), or the call raises ShapeError.
  /// Leading axes make a batch of matrices, which vmap or scan can go through.
  Matrix with_values(const Tensor& values) const;
  /// Returns the matrix as a dense tensor, with zeros where no entry is stored.
  Tensor to_dense() const;

  /// Returns the dtype of the values.
  DType dtype() const;
  /// Returns the device that holds the values.
  Device device() const;
  /// Returns the matrix with its values converted to another dtype.
  Matrix astype(DType dtype) const;
  /// Returns the matrix with its values on another device.
  Matrix to(Device device) const;

  /// Adds two matrices. The pattern of a sum or a difference is the union of the two patterns.
  /// Raises ShapeError if the shapes differ.
  friend Matrix operator+(const Matrix& a, const Matrix& b);
  /// Subtracts two matrices of the same shape.
  friend Matrix operator-(const Matrix& a, const Matrix& b);
  /// Negates every entry.
  friend Matrix operator-(const Matrix& a);
  /// Multiplies every entry by a scalar. Raises ShapeError for a tensor that is not a scalar: use
  /// matmul() for a matrix product.
  friend Matrix operator*(const Tensor& scalar, const Matrix& a);
  /// Multiplies every entry by a scalar.
  friend Matrix operator*(const Matrix& a, const Tensor& scalar);
  /// Divides every entry by a scalar.
  friend Matrix operator/(const Matrix& a, const Tensor& scalar);

  /// Prints the shape, and then one entry on each line. A long list is shortened.
  friend std::ostream& operator<<(std::ostream& out, const Matrix& a);

  template <class Self>
    requires std::same_as<std::remove_const_t<Self>, Matrix>
  friend auto cotan_tree_fields(Self& a) {
    return std::tie(a.values_);
  }
  friend const char* cotan_tree_names(const Matrix& /*a*/) { return "values"; }

 private:
  friend struct detail::SparseAccess;
  std::shared_ptr<detail::SparseState> state_;
  /// Stands for the pattern, since compile notices a change in a capture only by its tensors.
  Tensor witness_;
  Tensor values_;
};

/// Makes a matrix of the given shape that has `values(k)` at row `rows(k)` and column `columns(k)`.
/// Values at the same position are added up.
///
/// `rows` and `columns` hold integers. The three tensors have one common shape, or `values` is one
/// number for all entries. The result can be differentiated by `values`.
///
///     const Tensor i = from_vector(std::vector{0, 1, 1}), j = from_vector(std::vector{0, 0, 1});
///     const sparse::Matrix a = sparse::from_triplets(i, j, tensor({2, 1, 3}), {2, 2});
///     const Tensor x = solve(a, tensor({2, 7}));  // [1 2]
///
/// Raises ShapeError if the tensors' shapes differ, or if a position is negative or outside the
/// matrix. The positions must be known, so they raise TraceError as arguments of compile or vmap:
/// capture them instead.
Matrix from_triplets(const Tensor& rows, const Tensor& columns, const Tensor& values,
                     const Shape& shape);
/// Makes a sparse matrix from the entries of a dense one that are not zero. Raises ShapeError
/// unless that has two axes. It must read the values, so a tensor that belongs to a transform
/// raises TraceError.
Matrix from_dense(const Tensor& dense);
/// Returns the identity matrix of n rows.
Matrix eye(detail::Whole<std::int64_t> n, DType dtype = DType::f64,
           Device device = Device::current());
/// Returns the square matrix that has the given vector on its diagonal. Raises ShapeError unless
/// that has one axis.
Matrix diag_embed(const Tensor& diagonal);

/// Returns the diagonal as a dense vector, with zeros where no entry is stored.
Tensor diagonal(const Matrix& a);
/// Returns the transpose.
Matrix transpose(const Matrix& a);
/// Returns the conjugate transpose.
Matrix adjoint(const Matrix& a);

/// Multiplies a sparse matrix of shape [m, n] by a dense vector [n] or by dense matrices
/// [..., n, k]. The result is dense, of shape [m] or [..., m, k]. Raises ShapeError if the shapes
/// do not fit.
Tensor matmul(const Matrix& a, const Tensor& x);
/// Multiplies a dense vector [m] or dense matrices [..., k, m] by a sparse matrix of shape [m, n].
/// The result is dense, of shape [n] or [..., k, n].
Tensor matmul(const Tensor& x, const Matrix& a);
/// Multiplies two sparse matrices, and returns a sparse one. Raises ShapeError if the shapes do not
/// fit.
Matrix matmul(const Matrix& a, const Matrix& b);

/// Solves a x = b for x, by a sparse factorisation. It chooses the kind by itself: Cholesky's for a
/// Hermitian positive definite matrix, and LU for a general one. The factors are kept with a, so
/// further solves are cheaper.
///
/// a has the shape [n, n]. b is a vector [n] or a matrix [n, k], and x has the shape of b.
///
/// Raises ShapeError if the shapes do not fit, and NumericError if a is singular or holds NaN or
/// inf. Raises MemoryError if the factors would not fit in memory, and UnsupportedError unless the
/// operands are on the CPU.
Tensor solve(const Matrix& a, const Tensor& b);
/// Returns the logarithm of the determinant, as a scalar. Raises NumericError unless the matrix is
/// Hermitian and positive definite, with both of its triangles stored. The other errors are those
/// of solve().
Tensor logdet(const Matrix& positive_definite);

}  // namespace sparse

namespace detail {
template <>
void describe(const sparse::Matrix& tree, Structure& structure);
}

}  // namespace cotan

#pragma GCC visibility pop
