// One path of a function on Reals, or of a derivative, as a kernel of straight code.
#pragma once

#include "compile/module.hpp"
#include "transforms/real/recording.hpp"

namespace cotan::detail::scalar {

class MachineCode {
 public:
  /// Waits for the C compiler, unless the cache on disk has the code.
  explicit MachineCode(const Recorded& recorded);

  /// False if the C compiler failed.
  bool exists() const { return kernel_->obstacle.empty(); }
  /// On dense f64 tensors. False, as soon as a guard shows that the point lies on another path.
  bool run(const Tensor& inputs, const Tensor& outputs) const;

 private:
  Module module_;
  std::shared_ptr<const Launchable> kernel_;
};

}  // namespace cotan::detail::scalar
