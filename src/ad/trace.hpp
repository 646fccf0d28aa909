// Tracing: running a function on tensors without values, to record it as a Program.
#pragma once

#include "ad/op.hpp"
#include "cotan/derivatives.hpp"
#include "ir/program.hpp"

namespace cotan::detail {

struct Trace {
  Program program;
  /// Tensors of outer levels that the function used. They follow its arguments as inputs.
  TensorList captures;
};

/// Plain tensors that f captures become constants. A C++ branch on a traced value is an error.
Trace trace(const char* caller, FlatFunction f, const Specs& arguments);
/// The same, but a branch is decided on these arguments, and recorded as a guard.
Trace trace_with_guards(const char* caller, FlatFunction f, const TensorList& arguments);
/// Whether this thread is inside either.
bool is_tracing();

Specs specs_of(Inputs tensors);

}  // namespace cotan::detail
