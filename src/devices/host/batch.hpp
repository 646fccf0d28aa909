// The matrices of a tensor, as the drivers of matrix kernels hand them out.
#pragma once

#include "devices/host/host_backend.hpp"
#include "devices/host/matrix_kernels.hpp"
#include "devices/host/threads.hpp"

namespace cotan::detail::host {

inline const HostBackend& backend_of(DType dtype) {
  return static_cast<const HostBackend&>(*find_backend(Device::cpu(), dtype));
}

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

/// A tensor as a Stack, of a copy if its matrices are not evenly spaced. It may be undefined.
class Stacked : public Stack {
 public:
  explicit Stacked(const Tensor& x);

 private:
  Tensor copy_;
};

/// Shares out whole groups of lanes, so that the groups do not depend on the number of threads.
/// `work` is that of a kernel that takes one matrix at a time.
void for_each_span(int64_t count, int64_t lanes, double work, FunctionRef<void(int64_t)> decline,
                   FunctionRef<void(const Span&)> kernel);

}  // namespace cotan::detail::host
