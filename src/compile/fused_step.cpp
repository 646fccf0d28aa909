#include "compile/fused_step.hpp"

#include "compile/donors.hpp"
#include "devices/jit/kernel_checks.hpp"
#include "ops/support.hpp"

namespace cotan::detail {

namespace {

constexpr double kCopiesPerAddition = 8;

}  // namespace

FusedStep::FusedStep(const Dataflow& flow, const Segment& segment, Dataflows& others,
                     Module& module) {
  LoweredKernel lowered = lower(flow, segment, others);
  donors_ = find_donors(flow, segment, lowered);
  may_decline_ = lowered.kernel.contains(ir::Node::Kind::fail_if);
  for (const Stage& stage : segment.stages) {
    for (const Member& member : stage.members)
      most_copied_ += kCopiesPerAddition * flow.work(member.root);
  }
  for (const int slot : segment.inputs)
    may_decline_ |= static_cast<double>(count_at(flow.program, slot)) > most_copied_;
  for (const int slot : segment.outputs) results_.push_back(flow.program.slots[slot].spec);
  const int last = flow.program.instructions[segment.instructions.back()].results[0];
  kernel_ = module.add(std::move(lowered.kernel), std::move(lowered.repeated),
                       flow.program.slots[last].spec.device);
  arguments_ = std::move(lowered.arguments);
  for (LoweredKernel::Argument& start : lowered.starts) {
    if (start.input >= 0 || start.constant.defined()) starts_.push_back(std::move(start));
  }
}

Tensor FusedStep::output(int which, const TensorList& inputs, const Tensor& place) const {
  const Spec& spec = results_[which];
  const bool is_on_cpu = spec.device == Device::cpu(),
             is_placed = place.defined() && node(place).dense;
  for (const int input : donors_[which]) {
    if (!is_placed && owns_alone(inputs[input])) return inputs[input];
  }
  Tensor out = is_placed   ? place
               : is_on_cpu ? allocate_on_host(spec.shape, spec.dtype)
                           : allocate(spec);
  Access::node(out).weak = spec.weak;
  return out;
}

std::optional<TensorList> FusedStep::run(TensorList& inputs, Inputs places) const {
  for (Tensor& input : inputs) {
    if (node(input).dense) continue;
    if (static_cast<double>(node(input).count) > most_copied_) return std::nullopt;
    const bool is_weak = node(input).weak;
    input = dense_copy(input);
    Access::node(input).weak = is_weak;
  }
  TensorList outputs;
  for (int k = 0; k < length(results_); ++k)
    outputs.push_back(output(k, inputs, places.empty() ? Tensor() : places[k]));

  SmallVector<const Tensor*, 16> tensors;
  for (const auto* list : {&arguments_, &starts_}) {
    for (const auto& [input, output, constant] : *list)
      tensors.push_back(input >= 0 ? &inputs[input] : output >= 0 ? &outputs[output] : &constant);
  }
  const Launchable::Tensors all(tensors.data(), tensors.size());
  if (kernel_->launch(all.first(arguments_.size()), all.last(starts_.size()))) return outputs;
  if (jit::KernelChecks* checks = jit::KernelChecks::current()) ++checks->failures;
  return std::nullopt;
}

}  // namespace cotan::detail
