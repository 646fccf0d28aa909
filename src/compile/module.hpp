// The kernels of one program, which become machine code together.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "devices/jit/toolchain.hpp"
#include "ir/kernel.hpp"

namespace cotan::detail {

/// A kernel for one device.
class Launchable {
 public:
  virtual ~Launchable() = default;
  using Tensors = std::span<const Tensor* const>;
  /// One tensor for each buffer that is not local. `starts` has, for each joined output in turn,
  /// what the grid's terms are added to, which may be that output. False if the kernel failed.
  virtual bool launch(Tensors tensors, Tensors starts) const = 0;

  std::string name;
  /// Why it cannot be launched; empty if it can.
  std::string_view obstacle;
};

class Module {
 public:
  Module();
  ~Module();

  /// Kernels with the same code share a function. `repeated` is as in LoweredKernel.
  std::shared_ptr<const Launchable> add(ir::Kernel kernel, std::vector<int> repeated,
                                        Device device);
  /// After the last `add`. The module must outlive every launch.
  void build();
  const std::string& source() const { return source_; }

 private:
  class OnCpu;

  std::vector<std::shared_ptr<OnCpu>> on_cpu_;
  int on_gpu_ = 0;
  std::map<std::string, std::string> names_;  // by a function's text
  std::vector<std::string> functions_;
  std::set<std::string> definitions_;
  std::string source_;
  jit::Library library_;
};

}  // namespace cotan::detail
