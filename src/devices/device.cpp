// Which devices there are, and which back end serves each.

#include "cotan/device.hpp"

#include "devices/backend.hpp"
#include "devices/cpu/kernels.hpp"
#include "devices/gpu/devices.hpp"
#include "devices/host/host_backend.hpp"
#include "devices/multiprecision/kernels.hpp"

namespace cotan {
namespace detail {
namespace {

constinit thread_local Device current_device;

[[gnu::noinline]] host::KernelTables host_kernels() {
  host::KernelTables tables;
  host::add_cpu_kernels(tables);
  multiprecision::add_kernels(tables);
  return tables;
}

const host::HostBackend& host_backend() {
  static const host::HostBackend backend(host_kernels);
  return backend;
}

[[gnu::noinline]] const Backend& gpu_backend_for(std::string_view op, Primitive family,
                                                 Device device, DType dtype) {
  const Backend* backend = gpu::find_gpu(device);
  if (backend != nullptr && backend->supports(family, dtype)) return *backend;
  const std::string trouble = gpu::why_unavailable(device);
  fail<UnsupportedError>(op, ": not supported for ", dtype, " on ", device,
                         trouble.empty() ? "" : ", which is not available: ", trouble);
}

}  // namespace

const Backend* find_backend(Device device, DType /*dtype*/) {
  if (device.kind() == Device::Kind::cpu) return &host_backend();
  return gpu::find_gpu(device);
}

const Backend& backend_for(std::string_view op, Primitive family, Device device, DType dtype) {
  if (device.kind() != Device::Kind::cpu || !host_backend().supports(family, dtype)) [[unlikely]]
    return gpu_backend_for(op, family, device, dtype);
  return host_backend();
}

}  // namespace detail

Device Device::current() { return detail::current_device; }

bool Device::available() const {
  return kind_ == Kind::cpu || detail::gpu::find_gpu(*this) != nullptr;
}

DeviceScope::DeviceScope(Device device) : outer_(std::exchange(detail::current_device, device)) {}

DeviceScope::~DeviceScope() { detail::current_device = outer_; }

std::string to_string(Device device) {
  if (device.kind() == Device::Kind::cpu) return "cpu";
  return (device.kind() == Device::Kind::cuda ? "cuda:" : "hip:") + std::to_string(device.index());
}

std::ostream& operator<<(std::ostream& out, Device device) { return out << to_string(device); }

}  // namespace cotan
