// Conversions between tensors and Eigen's matrices and arrays. Link Eigen3::Eigen yourself.
//
// An Eigen type that is a vector at compile time becomes a tensor of one axis, and any other type
// becomes one of two axes. No derivative passes through Eigen, so converting a tensor that belongs
// to a transform, such as grad, raises TraceError.
#pragma once

#include <Eigen/Core>
#include <Eigen/SparseCore>
#include <algorithm>
#include <limits>
#include <memory>
#include <numeric>
#include <vector>

#include "cotan/creation.hpp"
#include "cotan/detail/foreign_memory.hpp"
#include "cotan/sparse.hpp"
#include "cotan/structure.hpp"

namespace cotan {

namespace detail {

template <class M>
concept EigenOwner = std::derived_from<M, Eigen::PlainObjectBase<M>>;
/// Its entries are in memory, and are those of a dtype.
template <class M>
concept EigenInMemory = (int{M::Flags} & Eigen::DirectAccessBit) != 0 &&
                        std::same_as<typename M::Scalar, Stored<typename M::Scalar>>;

template <class T>
using RowMajorMap = Eigen::Map<Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>;
template <class M>
using StridedMap =
    Eigen::Map<const M, Eigen::Unaligned, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;

template <class M>
inline constexpr MatrixLimits limits_of{M::RowsAtCompileTime, M::ColsAtCompileTime,
                                        M::MaxRowsAtCompileTime, M::MaxColsAtCompileTime};

template <class M>
Shape eigen_shape(const M& m) {
  return M::IsVectorAtCompileTime ? Shape{m.size()} : Shape{m.rows(), m.cols()};
}

template <class M>
StridedMemory memory_of(const M& m) {
  return {m.data(), eigen_shape(m),
          M::IsVectorAtCompileTime ? Shape{m.innerStride()} : Shape{m.rowStride(), m.colStride()},
          dtype_of<typename M::Scalar>, Device::cpu()};
}

}  // namespace detail

/// Copies an Eigen matrix, array, block, map or expression into a tensor, whose dtype is the one
/// that holds its scalars.
///
///     const Tensor a = from_eigen(Eigen::Matrix2d::Identity());
///     const Eigen::VectorXd v = to_eigen<Eigen::VectorXd>(sum(a, 0));
template <class M>
Tensor from_eigen(const Eigen::DenseBase<M>& m) {
  static_assert(detail::Number<typename M::Scalar>, "cotan: no dtype holds this matrix's scalars");
  using T = detail::Stored<typename M::Scalar>;
  return detail::filled_by(detail::eigen_shape(m), dtype_of<T>, [&](void* entries) {
    detail::RowMajorMap<T>(static_cast<T*>(entries), m.rows(), m.cols()).noalias() =
        m.derived().template cast<T>().matrix();
  });
}

/// Copies a diagonal or sparse matrix, or a triangular or self-adjoint view, into a dense tensor.
template <class M>
Tensor from_eigen(const Eigen::EigenBase<M>& m) {
  return from_eigen(Eigen::Matrix<typename M::Scalar, Eigen::Dynamic, Eigen::Dynamic>(m.derived()));
}

/// Copies a tensor of at most two axes into an Eigen::Matrix or Eigen::Array of type M. A tensor of
/// one axis becomes a column, unless M is a row.
///
/// Raises ShapeError if the tensor does not fit M. The values are converted as by
/// Tensor::to_vector, with the same errors.
template <detail::EigenOwner M = Eigen::MatrixXd>
[[nodiscard]] M to_eigen(const Tensor& x) {
  using T = detail::Stored<typename M::Scalar>;
  const Tensor matrix = detail::as_matrix("to_eigen", x, detail::limits_of<M>);
  M m;
  m.resize(matrix.shape(0), matrix.shape(1));
  const auto copy = [&](T* entries) {
    detail::copy_entries("to_eigen", M::IsRowMajor ? matrix : transpose(matrix), dtype_of<T>,
                         detail::range_of<typename M::Scalar>, entries);
  };
  if constexpr (std::is_same_v<T, typename M::Scalar>) {
    copy(m.data());
  } else {
    std::vector<T> entries(static_cast<std::size_t>(m.size()));
    copy(entries.data());
    std::ranges::transform(entries, m.data(),
                           [](T entry) { return static_cast<typename M::Scalar>(entry); });
  }
  return m;
}

/// The read-only Eigen::Map that view_as_eigen returns. It keeps the tensor's memory alive, even if
/// the tensor is assigned to or destroyed.
template <detail::EigenOwner M>
class EigenView : public detail::StridedMap<M> {
 public:
  explicit EigenView(const detail::Loan& loan)
      : detail::StridedMap<M>(
            static_cast<const typename M::Scalar*>(loan.data), loan.shape[0], loan.shape[1],
            {loan.strides[M::IsRowMajor ? 0 : 1], loan.strides[M::IsRowMajor ? 1 : 0]}),
        keeper_(loan.keeper) {}

 private:
  Tensor keeper_;
};

/// Returns a read-only Eigen view of a tensor's memory, without copying it.
///
/// Raises ShapeError if the tensor does not fit M or is a broadcast, DTypeError unless its dtype is
/// that of M's scalars, and UnsupportedError unless it is on the CPU.
template <detail::EigenOwner M = Eigen::MatrixXd>
  requires detail::EigenInMemory<M>
EigenView<M> view_as_eigen(const Tensor& x) {
  constexpr const char* kCaller = "view_as_eigen";
  const auto loan =
      detail::lend_memory(kCaller, detail::as_matrix(kCaller, x, detail::limits_of<M>));
  detail::require_mappable(kCaller, loan, dtype_of<typename M::Scalar>);
  return EigenView<M>(loan);
}
/// A temporary tensor cannot be viewed, since an Eigen expression that uses the view could outlive
/// the memory. Give the tensor a name first.
template <class M = Eigen::MatrixXd>
void view_as_eigen(const Tensor&&) = delete;

/// Makes a tensor from a temporary or moved matrix, without copying the elements. The tensor takes
/// ownership of the matrix.
template <class M>
  requires detail::EigenOwner<M> && detail::EigenInMemory<M>
Tensor view_as_tensor(M&& m) {
  auto owner = std::make_unique<M>(std::forward<M>(m));
  Tensor x = detail::borrow_memory("view_as_tensor", detail::memory_of(*owner), owner.get(),
                                   [](void* matrix) { delete static_cast<M*>(matrix); });
  static_cast<void>(owner.release());
  return x;
}
/// Copies a named matrix into a tensor. It cannot safely share the memory, because C++ cannot tell
/// such a matrix from the temporary behind `finished()`, `setZero()` or `eval()`. To share it, pass
/// a named Map or Ref of the matrix.
template <class M>
  requires detail::EigenOwner<M> && detail::EigenInMemory<M>
Tensor view_as_tensor(const M& m) {
  return view_as_tensor(M(m));
}
/// Makes a tensor that shares the memory of a named block, Map or Ref, without copying it. That
/// memory must stay alive and unchanged while the tensor is in use, or any tape or compiled
/// function that holds the tensor.
template <detail::EigenInMemory M>
  requires(!detail::EigenOwner<M>)
Tensor view_as_tensor(const M& m) {
  return detail::borrow_memory("view_as_tensor", detail::memory_of(m));
}
/// A temporary block cannot be viewed, since it may be part of a temporary matrix. Give it a name
/// first, or copy it with from_eigen().
template <class M>
  requires(!detail::EigenOwner<M>)
void view_as_tensor(const M&&) = delete;

namespace sparse {

/// Copies an Eigen sparse matrix, block, map or expression into a sparse::Matrix. Zeros that it
/// stores stay in the pattern.
template <class M>
Matrix from_eigen(const Eigen::SparseMatrixBase<M>& m) {
  using Scalar = typename M::Scalar;
  static_assert(detail::Number<Scalar>, "cotan: no dtype holds this matrix's scalars");
  using ByRows = Eigen::SparseMatrix<Scalar, Eigen::RowMajor, typename M::StorageIndex>;
  const ByRows& stored = m.derived();
  std::vector<std::int64_t> rows, columns;
  std::vector<Scalar> values;
  for (Eigen::Index i = 0; i < stored.rows(); ++i) {
    for (typename ByRows::InnerIterator entry(stored, i); entry; ++entry) {
      rows.push_back(i);
      columns.push_back(entry.col());
      values.push_back(entry.value());
    }
  }
  return from_triplets(from_vector(rows), from_vector(columns), from_vector(values),
                       {stored.rows(), stored.cols()});
}

/// Copies a sparse::Matrix into an Eigen::SparseMatrix of type M. The values are converted as by
/// Tensor::to_vector. Raises ShapeError if the matrix is too large for M's index type, or is a
/// batch.
template <class M = Eigen::SparseMatrix<double>>
  requires std::derived_from<M, Eigen::SparseMatrixBase<M>>
[[nodiscard]] M to_eigen(const Matrix& a) {
  using Scalar = typename M::Scalar;
  using Index = typename M::StorageIndex;
  if (std::max({a.shape(0), a.shape(1), a.nonzeros()}) > std::numeric_limits<Index>::max())
    throw ShapeError("sparse::to_eigen: the matrix is too large for this type's StorageIndex");
  if (a.values().shape() != Shape{a.nonzeros()})
    throw ShapeError("sparse::to_eigen: the values are a batch, and not those of one matrix");
  const std::vector<Scalar> values = a.values().template to_vector<Scalar>();
  const std::vector<Index> columns = a.columns().template to_vector<Index>();
  std::vector<Index> starts(static_cast<std::size_t>(a.shape(0)) + 1);
  for (const std::size_t row : a.rows().template to_vector<std::size_t>()) ++starts[row + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  return M(Eigen::Map<const Eigen::SparseMatrix<Scalar, Eigen::RowMajor, Index>>(
      a.shape(0), a.shape(1), a.nonzeros(), starts.data(), columns.data(), values.data()));
}

}  // namespace sparse

}  // namespace cotan
