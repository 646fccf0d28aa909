// How a pairwise contraction runs on device primitives, given its operands' strides.
#pragma once

#include "ops/einsum/pairing.hpp"

namespace cotan::detail {

struct Layout {
  Shape shape;
  Dims strides;
};

struct Lowering {
  struct Operand {
    Dims given_strides;
    /// If set, this view of the operand is first copied to dense memory.
    std::optional<Layout> copied;
    Layout view;          ///< what the primitive sees, of the operand or of its copy
    Dims repeat_strides;  ///< the view's offset along each axis of `repeats`
  };
  std::array<Operand, 2> operands;

  bool elementwise = false;  ///< nothing is summed: a broadcast product, and no GEMM
  bool swapped = false;      ///< the second operand is GEMM's first
  /// Summed labels that do not merge into GEMM's inner axis. They are a loop, with beta = 1.
  Shape repeats;
  int64_t repeat_count = 1;
  Layout product;       ///< what the primitive writes, densely
  Dims result_strides;  ///< the result, as a view of that
  bool row_major = false;
  /// One GEMM takes the operands and the result as they are, with no copy or view.
  bool direct = false;
};

/// The cheapest way by a simple model, which also counts what the result's layout will cost the
/// next step. No extent is 0.
Lowering lower(const Pairing& pairing, const Dims& a_strides, const Dims& b_strides);

}  // namespace cotan::detail
