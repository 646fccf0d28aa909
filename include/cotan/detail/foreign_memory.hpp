// Memory shared with other libraries: what eigen.hpp and dlpack.hpp are built on.
#pragma once

#include "cotan/detail/function_ref.hpp"
#include "cotan/tensor.hpp"

#pragma GCC visibility push(default)

namespace cotan::detail {

struct StridedMemory {
  const void* data = nullptr;
  Shape shape;
  Shape strides;  ///< in elements; empty for row-major
  DType dtype = DType::f64;
  Device device;
};

/// A tensor on that memory, which no op ever writes to. Once the last tensor that sees it has
/// gone, release(owner) runs, if there is one. After an error the memory is still the caller's.
/// A GPU's memory is copied there, and released at once.
Tensor borrow_memory(const char* caller, const StridedMemory& memory, void* owner = nullptr,
                     void (*release)(void* owner) = nullptr);

/// A tensor's memory, with its values complete, and a handle that keeps it as it is.
struct Loan : StridedMemory {
  Tensor keeper;
};
/// With `forward_strides`, a view that runs backwards is copied.
Loan lend_memory(const char* caller, const Tensor& x, bool forward_strides = false);
/// Before a loan ends: waits for the work that the borrower has queued on a GPU, on any stream.
void wait_for_borrower(const Loan& loan) noexcept;

/// A tensor on the current device, from row-major entries that `fill` writes on the host.
Tensor filled_by(const Shape& shape, DType dtype, FunctionRef<void(void* entries)> fill);
/// Writes x's entries, converted as by Tensor::to_vector, in row-major order.
void copy_entries(const char* caller, const Tensor& x, DType dtype, IntegerRange range,
                  void* entries);

/// The sizes that a matrix type admits; a negative one is any.
struct MatrixLimits {
  std::int64_t rows, columns, most_rows, most_columns;
};
/// x with two axes. A vector becomes a column, unless the type cannot hold that but holds a row.
Tensor as_matrix(const char* caller, const Tensor& x, MatrixLimits limits);
/// An error unless a matrix of that dtype can refer to the memory.
void require_mappable(const char* caller, const StridedMemory& memory, DType dtype);

}  // namespace cotan::detail

#pragma GCC visibility pop
