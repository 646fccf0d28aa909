// For code that must run on numbers to know what it computes, as a function on Reals must.
#pragma once

#include "cotan/tensor.hpp"

namespace cotan::detail {

/// The plain tensor that holds x's numbers, with a leading axis for each vmap. For a traced x,
/// those are the numbers on which its trace decides branches. Undefined if the trace has none.
Tensor example_values(const Tensor& x);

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
