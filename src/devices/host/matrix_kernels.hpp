// The kernels of factorisations and solves. Each takes one matrix and writes dense results, under
// the conventions of backend.hpp. A null result is not computed.
#pragma once

#include "devices/host/kernels.hpp"

namespace cotan::detail::host {

struct MatrixKernels {
  using In = const AnyMatrix&;
  void (*lu)(In a, void* packed, int64_t* rows, void* parity);
  void (*full_pivots)(In a, int64_t* rows, int64_t* columns);
  /// b's data is null for the identity.
  void (*lu_solve)(In packed, const int64_t* rows, In b, bool adjoint, void* x);
  int64_t (*cholesky)(In a, void* l);
  void (*solve_triangular)(In a, In b, bool lower, bool unit_diagonal, void* x);
  void (*qr)(In a, int64_t q_columns, void* q, void* r);
  void (*eigh)(In a, void* values, void* vectors);
  void (*eig)(In a, void* values, void* vectors);
  void (*svd)(In a, void* u, void* s, void* vh);
};

}  // namespace cotan::detail::host
