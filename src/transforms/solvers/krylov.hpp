// Linear systems whose matrix is a function. Every loop is a while_loop over tensors of fixed
// shapes, so the same code runs eagerly, batched and compiled. Nothing here is differentiated.
#pragma once

#include "transforms/solvers/problem.hpp"

namespace cotan::detail {

using VectorMap = std::function<Tensor(In)>;

struct LinearSettings {
  LinearMethod method;
  double tolerance;  ///< for the residual's norm over b's
  double epsilon;    ///< of the arithmetic in the function
  int max_iterations, restart;

  bool operator==(const LinearSettings&) const = default;
};

struct LinearSystem {
  VectorMap a;
  Tensor b;
  VectorMap preconditioner = {};  ///< or none
  Tensor start = {};              ///< or zeros
};

/// It also counts as converged where rounding stops it with a third of the digits or more.
VectorSolution solve_linear(const LinearSystem& system, const LinearSettings& settings);

// ---- Orthonormal bases: a matrix whose first rows are the vectors, and whose others are zero

struct Orthogonalised {
  Tensor parts;  ///< along each row
  Tensor rest;
};
Orthogonalised orthogonalised(In basis, In vector);
Tensor row_at(In matrix, In position);
Tensor with_row(In matrix, In position, In row);

}  // namespace cotan::detail
