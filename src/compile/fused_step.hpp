// A segment as a kernel that is ready to launch.
#pragma once

#include "compile/lower.hpp"
#include "compile/module.hpp"

namespace cotan::detail {

class FusedStep {
 public:
  /// Lowers the segment, and adds its code to the module.
  FusedStep(const Dataflow& flow, const Segment& segment, Dataflows& others, Module& module);

  /// Its function's name in the source.
  const std::string& name() const { return kernel_->name; }
  /// Why it cannot run, once the module is built; empty if it can.
  std::string_view obstacle() const { return kernel_->obstacle; }
  /// Whether `run` can give nothing.
  bool may_decline() const { return may_decline_; }

  /// The outputs, which may take the memory of inputs that nobody else holds. Nothing if the step
  /// is left to the library, as when the kernel meets a bad value; the inputs then keep their
  /// values.
  /// An output for which `places` has a dense tensor is written there.
  std::optional<TensorList> run(TensorList& inputs, Inputs places) const;

 private:
  Tensor output(int which, const TensorList& inputs, const Tensor& place) const;

  std::vector<LoweredKernel::Argument> arguments_;
  std::vector<LoweredKernel::Argument> starts_;  // of the joined outputs
  std::vector<Slots> donors_;
  Specs results_;
  bool may_decline_;
  /// A strided input has to be made dense first. Past this size, that would outweigh the kernel.
  double most_copied_ = 4096;
  std::shared_ptr<const Launchable> kernel_;
};

}  // namespace cotan::detail
