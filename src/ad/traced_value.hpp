// For code that must run on numbers to know what it computes, as a function on Reals must.
#pragma once

#include "ad/op.hpp"

namespace cotan::detail {

/// The plain tensor that holds x's numbers, with a leading axis for each vmap. For a traced x,
/// those are the numbers on which its trace decides branches. Undefined if the trace has none.
Tensor example_values(const Tensor& x);

/// Whether it is the op of such code. Unlike those that hold code (ad/singular.hpp), it leaves no
/// marks in its derivatives.
inline bool is_scalar_code(const Op& op, const Attrs& attrs) {
  return op.family == Primitive::map && attrs.object && !op.checks_values &&
         op.singular_operand == Op::kAnyOperand;
}

/// While one lives, this thread traces a program that will be taken apart, to export it or to find
/// a sparsity pattern. Such code then traces to the registry's ops, with guards for its branches.
class OrdinaryOps {
 public:
  OrdinaryOps();
  OrdinaryOps(const OrdinaryOps&) = delete;
  OrdinaryOps& operator=(const OrdinaryOps&) = delete;
  ~OrdinaryOps();

  static bool are_wanted();
};

}  // namespace cotan::detail
