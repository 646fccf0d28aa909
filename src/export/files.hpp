// The text of an exported function's header and source.
#pragma once

#include "cotan/export.hpp"
#include "export/kernels.hpp"

namespace cotan::detail {

/// One pointer among the C function's parameters.
struct CParameter {
  std::string name;
  bool is_input;
  Spec spec;
  /// The matrix whose values it holds, or null.
  const sparse::Matrix* matrix;
};

/// The parameters are the program's inputs and then its outputs.
CSource c_files(const std::string& name, const std::vector<CParameter>& parameters,
                const ExportedKernels& kernels);

}  // namespace cotan::detail
