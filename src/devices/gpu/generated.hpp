// A kernel of the IR on a GPU. Fused kernels, and eager copies, maps and reductions, all come this
// way: kernel/bind_threads.hpp fits them to the device, and this file launches them.
#pragma once

#include "devices/gpu/backend.hpp"
#include "kernel/gpu_dialect.hpp"

namespace cotan::detail::gpu {

ir::ThreadTarget target_of(const Limits& limits);

/// Its machine code is made by the first launch. Any number of threads may launch it.
class GeneratedKernel {
 public:
  using Tensors = std::span<const Tensor* const>;

  GeneratedKernel(std::string name, const ir::Kernel& scalar_code, const ir::ThreadTarget& target);

  /// One tensor for each buffer that is not local, and for each joined output in turn what its
  /// terms are added to. False if a check failed, for which this waits. While a graph is captured
  /// it cannot wait, and whoever replays the graph asks take_kernel_failure instead.
  bool launch(const GpuBackend& backend, Tensors tensors, Tensors starts = {}) const;
  /// For a kernel with a buffer of sizes, which comes after the tensors' buffers.
  void launch(Gpu& gpu, Grid grid, Tensors tensors, std::span<const int64_t> sizes) const;

  const ir::ThreadPlan& plan() const { return plan_; }

  Source source;
  /// Why it cannot be launched; empty if it can.
  std::string_view obstacle;

 private:
  Tensor allocate_partials(Gpu& gpu, const ir::Buffer& output) const;

  ir::ThreadPlan plan_;
  std::vector<ir::Buffer> ports_;  // one for each tensor of a launch
  /// Each is a position among the ports, or past them the scratch memory and then the status.
  std::vector<int> pointers_;
  std::vector<int64_t> numbers_;
  bool may_fail_;
  mutable void* loaded_ = nullptr;  // within a Session
};

}  // namespace cotan::detail::gpu
