// The kernels of an exported function. The compiler lowers the whole program to one, with every
// tensor between its ops in a variable or in the workspace.
//
// A small derivative gets a second one, which is tried first: its speculative twin
// (compile/passes/speculate.hpp), unrolled, so that the zeros of seeds and constants drop out.
// Where its guess could have changed a result, it fails or leaves a doubt, and the exact one
// decides.
#pragma once

#include <optional>

#include "compile/lower.hpp"

namespace cotan::detail {

/// Their buffers begin with the program's inputs, its outputs, and the flag of lower_whole.
struct ExportedKernels {
  LoweredKernel exact;
  /// Its results hold only if its last output is finite.
  std::optional<LoweredKernel> quick = {};
};

ExportedKernels kernels_for_export(const Program& traced);

}  // namespace cotan::detail
