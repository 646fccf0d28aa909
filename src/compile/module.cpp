#include "compile/module.hpp"

#include <algorithm>

#include "compile/on_gpu.hpp"
#include "core/fail.hpp"
#include "devices/backend.hpp"
#include "devices/jit/kernel_checks.hpp"
#include "devices/jit/launch.hpp"
#include "kernel/c_dialect.hpp"

namespace cotan::detail {
namespace {

// Cuts at the empty lines between functions. The cuts do not depend on the number of cores, so
// machines can share a cache.
std::vector<std::string> translation_units(const std::string& header, std::string_view functions) {
  // This much code takes several times as long as starting the compiler.
  constexpr std::size_t kLeastBytes = 40'000, kMostUnits = 16;
  const std::size_t bytes =
      functions.size() / std::clamp<std::size_t>(functions.size() / kLeastBytes, 1, kMostUnits);
  std::vector<std::string> units;
  while (!functions.empty()) {
    const std::string_view own = functions.substr(0, functions.find("\n\n", bytes));
    units.push_back(header + std::string(own) + '\n');
    functions.remove_prefix(own.size());
  }
  return units;
}

/// Their positions among the tensors of a launch.
std::vector<int> joined_outputs(const ir::Kernel& kernel) {
  std::vector<int> positions;
  int position = 0;
  for (const ir::Buffer& buffer : kernel.buffers) {
    if (buffer.joined) positions.push_back(position);
    position += buffer.role != ir::Buffer::Role::local ? 1 : 0;
  }
  return positions;
}

}  // namespace

class Module::OnCpu final : public Launchable {
 public:
  OnCpu(ir::Kernel code, std::vector<int> repeated)
      : joined(joined_outputs(code)), kernel(std::move(code), std::move(repeated)) {}
  bool launch(Tensors tensors, Tensors starts) const override {
    for (int k = 0; k < length(joined); ++k) {
      const Tensor &start = *starts[k], &out = *tensors[joined[k]];
      if (node(start).data != node(out).data)
        find_backend(Device::cpu(), node(out).dtype)->copy(start, out);
    }
    return kernel.launch(tensors);
  }

  std::vector<int> joined;
  jit::CpuKernel kernel;
};

Module::Module() = default;
Module::~Module() = default;

std::shared_ptr<const Launchable> Module::add(ir::Kernel kernel, std::vector<int> repeated,
                                              Device device) {
  if (device != Device::cpu())
    return launchable_on_gpu(kernel, device, text('g', on_gpu_++), source_);
  const auto added = std::make_shared<OnCpu>(std::move(kernel), std::move(repeated));
  on_cpu_.push_back(added);
  ir::Code& code = added->kernel.code;
  definitions_.merge(code.definitions);
  const auto [entry, is_new] = names_.try_emplace(std::move(code.text), text('k', names_.size()));
  added->name = entry->second;
  if (is_new) {
    std::string& function = functions_.emplace_back("\n");
    for (const char c : entry->first) c == '@' ? function += added->name : function += c;
  }
  return added;
}

void Module::build() {
  if (functions_.empty()) return;
  std::string header(ir::c_prelude()), body;
  for (const std::string& definition : definitions_) header += definition;
  for (const std::string& function : functions_) body += function;
  source_.insert(0, header + body);
  if (const auto* checks = jit::KernelChecks::current(); checks && checks->options.interpret)
    return;
  library_ = jit::build(translation_units(header, body));
  for (const std::shared_ptr<OnCpu>& added : on_cpu_) {
    if (library_) {
      added->kernel.link(library_.symbol(added->name));
    } else {
      added->obstacle = "no machine code could be built";
    }
  }
  names_ = {};
  functions_ = {};
}

}  // namespace cotan::detail
