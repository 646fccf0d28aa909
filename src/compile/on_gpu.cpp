#include "compile/on_gpu.hpp"

#include <algorithm>

#include "ad/op.hpp"
#include "compile/module.hpp"
#include "devices/gpu/devices.hpp"
#include "devices/gpu/generated.hpp"
#include "devices/gpu/replay.hpp"
#include "ir/control_flow.hpp"

namespace cotan::detail {
namespace {

class OnGpu final : public Launchable {
 public:
  OnGpu(const gpu::GpuBackend& backend, const ir::Kernel& code)
      : kernel("fused", code, gpu::target_of(backend.gpu().limits())), backend_(backend) {
    obstacle = kernel.obstacle;
  }
  bool launch(Tensors tensors, Tensors starts) const override {
    return kernel.launch(backend_, tensors, starts);
  }

  gpu::GeneratedKernel kernel;

 private:
  const gpu::GpuBackend& backend_;
};

// A value on the host would be frozen into the graph, and so would the effects of a user's op.
bool is_confined(const Program& program, Device device) {
  const auto is_there = [&](int slot) { return program.slots[slot].spec.device == device; };
  const auto is_built_in = [&](const Instruction& instruction) {
    const ControlFlow* flow = control_flow_of(instruction);
    if (flow == nullptr) return std::ranges::count(registry(), instruction.op) != 0;
    return std::ranges::all_of(flow->programs,
                               [&](const Program& inner) { return is_confined(inner, device); });
  };
  return std::ranges::all_of(program.inputs, is_there) &&
         std::ranges::all_of(program.outputs, is_there) &&
         std::ranges::all_of(program.instructions, [&](const Instruction& instruction) {
           return std::ranges::all_of(instruction.results, is_there) && is_built_in(instruction);
         });
}

}  // namespace

std::shared_ptr<const Launchable> launchable_on_gpu(const ir::Kernel& kernel, Device device,
                                                    std::string name, std::string& source) {
  const gpu::GpuBackend* backend = gpu::find_gpu(device);
  if (backend == nullptr) fail<UnsupportedError>("compile: ", device, " is not available");
  const auto added = std::make_shared<OnGpu>(*backend, kernel);
  source += text("\n// ", name, '\n', added->kernel.source.text);
  added->name = std::move(name);
  return added;
}

void wait_for(Inputs tensors) {
  for (const Tensor& x : tensors) {
    if (const gpu::GpuBackend* backend = gpu::find_gpu(x.device())) {
      const gpu::Gpu::Session session(backend->gpu());
      backend->gpu().driver().synchronize();
    }
  }
}

std::shared_ptr<gpu::Replay> replay_for(const Program& program) {
  if (program.outputs.empty()) return nullptr;
  const Device device = program.slots[program.outputs[0]].spec.device;
  const gpu::GpuBackend* backend = gpu::find_gpu(device);
  if (backend == nullptr || !is_confined(program, device)) return nullptr;
  return std::make_shared<gpu::Replay>(*backend);
}

TensorList run_replayed(gpu::Replay& replay, TensorList& inputs,
                        FunctionRef<TensorList(TensorList&)> program) {
  return replay.run(inputs, program);
}

}  // namespace cotan::detail
