// The architecture that the tests of this folder compile for.
#pragma once

#include "gpu/compile/assembler.hpp"
#include "gpu/compile/dry_run.hpp"

namespace cotan::detail::gpu {

struct Target {
  /// For NVIDIA's cards it gives PTX, which ptxas then assembles.
  std::unique_ptr<Compiler> compiler;
  int capability = 0;  ///< 0 for AMD's cards
  bool is_full_sweep = false;

  int warp_size() const { return capability != 0 ? 32 : 64; }
};
const Target& target();

/// Gives their PTX, or for AMD's cards their machine code.
std::string expect_to_compile(const std::vector<Launched>& kernels);
/// Each must compile, and for NVIDIA's cards be able to launch. What they need goes into the report
/// under `group`.
void expect_to_launch(const std::string& group, const std::vector<Launched>& kernels);

}  // namespace cotan::detail::gpu
