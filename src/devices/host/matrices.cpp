// The driver of factorisations and solves: one kernel call for each matrix of a batch.

#include "devices/host/host_backend.hpp"
#include "devices/host/matrix_kernels.hpp"
#include "devices/host/threads.hpp"

namespace cotan::detail::host {
namespace {

/// The matrices of an input.
class Batch {
 public:
  explicit Batch(const Tensor& x)
      : first_(first_matrix(node(x))), walk_(leading_axes(rank(x) - 2, node(x))) {}

  int64_t count() const { return walk_.count(); }
  /// Of eliminating in one matrix with that many columns, in multiply-adds.
  double work(int64_t columns) const {
    const auto side = static_cast<double>(std::min(first_.rows, first_.columns));
    return 32 + side * static_cast<double>(first_.rows) * static_cast<double>(columns);
  }
  double work() const { return work(first_.columns); }

  AnyMatrix operator[](int64_t position) const {
    AnyMatrix matrix = first_;
    if (walk_.axes().size() == 1) {
      matrix.data += position * walk_.inner().stride[0];
    } else {
      walk_.for_each(position, position + 1, [&](const Offsets& at) { matrix.data += at[0]; });
    }
    return matrix;
  }

 private:
  AnyMatrix first_;
  Walk walk_;
};

/// A dense tensor with one equal part for each matrix, or an undefined one with null parts.
template <class T = void>
class Parts {
 public:
  Parts(const Tensor& x, const Batch& batch) {
    if (!x.defined() || batch.count() == 0) return;
    data_ = node(x).data;
    bytes_ = batch.count() == 1 ? 0 : node(x).count / batch.count() * item_bytes(node(x));
  }
  T* operator[](int64_t position) const { return reinterpret_cast<T*>(data_ + position * bytes_); }

 private:
  std::byte* data_ = nullptr;
  int64_t bytes_ = 0;
};

void for_each_matrix(const Batch& batch, double work, FunctionRef<void(int64_t)> body) {
  const auto range = [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) body(i);
  };
  // A lone matrix leaves the pool free for its kernel.
  if (batch.count() <= 1) return range(0, batch.count());
  parallel_for(batch.count(), work, range);
}

// The work of a spectral decomposition, relative to an elimination.
constexpr double kIterative = 30;

}  // namespace

const MatrixKernels& HostBackend::matrix_kernels(const char* family, const Tensor& a) const {
  return *required(kernels(node(a).dtype).matrices, family, node(a).dtype);
}

void HostBackend::lu(const Tensor& a, const Tensor& packed, const Tensor& rows,
                     const Tensor& parity) const {
  const auto kernel = matrix_kernels("lu", a).lu;
  const Batch batch(a);
  const Parts factors(packed, batch), signs(parity, batch);
  const Parts<int64_t> orders(rows, batch);
  for_each_matrix(batch, work(a) * batch.work(),
                  [&](int64_t i) { kernel(batch[i], factors[i], orders[i], signs[i]); });
}

void HostBackend::full_pivots(const Tensor& a, const Tensor& rows, const Tensor& columns) const {
  const auto kernel = matrix_kernels("lu", a).full_pivots;
  const Batch batch(a);
  const Parts<int64_t> row_orders(rows, batch), column_orders(columns, batch);
  for_each_matrix(batch, work(a) * batch.work(),
                  [&](int64_t i) { kernel(batch[i], row_orders[i], column_orders[i]); });
}

void HostBackend::lu_solve(const Tensor& packed, const Tensor& rows, const Tensor& b, bool adjoint,
                           const Tensor& x) const {
  if (node(x).count == 0) return;
  const auto kernel = matrix_kernels("solve", packed).lu_solve;
  const Batch batch(packed), sides(b.defined() ? b : packed);
  const Tensor dense_rows = dense(rows);
  const Parts<int64_t> orders(dense_rows, batch);
  const Parts solutions(x, batch);
  for_each_matrix(batch, work(x) * batch.work(dims(x).back()), [&](int64_t i) {
    AnyMatrix side = sides[i];
    if (!b.defined()) side.data = nullptr;
    kernel(batch[i], orders[i], side, adjoint, solutions[i]);
  });
}

void HostBackend::cholesky(const Tensor& a, const Tensor& l, const Tensor& failed_at) const {
  const auto kernel = matrix_kernels("cholesky", a).cholesky;
  const Batch batch(a);
  const Parts factors(l, batch);
  for_each_matrix(batch, work(a) * batch.work(), [&](int64_t i) {
    data_of<int64_t>(failed_at)[i] = kernel(batch[i], factors[i]);
  });
}

void HostBackend::solve_triangular(const Tensor& a, const Tensor& b, bool lower, bool unit_diagonal,
                                   const Tensor& x) const {
  if (node(x).count == 0) return;
  const auto kernel = matrix_kernels("solve_triangular", a).solve_triangular;
  const Batch batch(a), sides(b);
  const Parts solutions(x, batch);
  for_each_matrix(batch, work(a) * batch.work(dims(x).back()), [&](int64_t i) {
    kernel(batch[i], sides[i], lower, unit_diagonal, solutions[i]);
  });
}

void HostBackend::qr(const Tensor& a, const Tensor& q, const Tensor& r) const {
  const auto kernel = matrix_kernels("qr", a).qr;
  const Batch batch(a);
  const Parts unitary(q, batch), triangular(r, batch);
  for_each_matrix(batch, 4 * work(a) * batch.work(),
                  [&](int64_t i) { kernel(batch[i], dims(q).back(), unitary[i], triangular[i]); });
}

void HostBackend::eigh(const Tensor& a, const Tensor& values, const Tensor& vectors) const {
  if (node(a).count == 0) return;
  const auto kernel = matrix_kernels("eigh", a).eigh;
  const Batch batch(a);
  const Parts spectra(values, batch), bases(vectors, batch);
  for_each_matrix(batch, kIterative * work(a) * batch.work(),
                  [&](int64_t i) { kernel(batch[i], spectra[i], bases[i]); });
}

void HostBackend::eig(const Tensor& a, const Tensor& values, const Tensor& vectors) const {
  if (node(a).count == 0) return;
  const auto kernel = matrix_kernels("eig", a).eig;
  const Batch batch(a);
  const Parts spectra(values, batch), bases(vectors, batch);
  for_each_matrix(batch, kIterative * work(a) * batch.work(),
                  [&](int64_t i) { kernel(batch[i], spectra[i], bases[i]); });
}

void HostBackend::svd(const Tensor& a, const Tensor& u, const Tensor& s, const Tensor& vh) const {
  if (node(a).count == 0) return;
  const auto kernel = matrix_kernels("svd", a).svd;
  const Batch batch(a);
  const Parts left(u, batch), spectra(s, batch), right(vh, batch);
  for_each_matrix(batch, kIterative * work(a) * batch.work(),
                  [&](int64_t i) { kernel(batch[i], left[i], spectra[i], right[i]); });
}

}  // namespace cotan::detail::host
