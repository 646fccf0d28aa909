#include "devices/gpu/devices.hpp"

namespace cotan::detail::gpu {
namespace {

struct Slot {
  std::unique_ptr<Gpu> gpu;
  std::unique_ptr<GpuBackend> backend;
  std::string trouble;
};

const Slot& slot_for(Device device, std::unique_ptr<Driver> driver = {}) {
  static std::mutex mutex;
  // Never destroyed: tensors may outlive it, and a vendor's library may be gone by then.
  static auto& slots = *new std::map<std::pair<Device::Kind, int>, Slot>;
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] = slots.try_emplace({device.kind(), device.index()});
  Slot& slot = entry->second;
  if (driver && !is_new) fail<Error>(device, " has been asked for, so its driver cannot change");
  if (!is_new) return slot;
  try {
    if (!driver)
      driver = (device.kind() == Device::Kind::cuda ? open_cuda : open_hip)(device.index());
    slot.gpu = std::make_unique<Gpu>(device, std::move(driver));
    slot.backend = std::make_unique<GpuBackend>(*slot.gpu);
  } catch (const Error& error) {
    slot.trouble = error.what();
  }
  return slot;
}

template <class T>
[[maybe_unused]] std::unique_ptr<T> built_without(const char* toolkit) {
  fail<UnsupportedError>("cotan was built without ", toolkit);
}

}  // namespace

const GpuBackend* find_gpu(Device device) {
  return device.kind() == Device::Kind::cpu ? nullptr : slot_for(device).backend.get();
}

std::string why_unavailable(Device device) {
  return device.kind() == Device::Kind::cpu ? std::string() : slot_for(device).trouble;
}

void install_driver(Device device, std::unique_ptr<Driver> driver) {
  slot_for(device, std::move(driver));
}

bool kind_supports(Device::Kind kind, Primitive family, DType dtype) {
  if (is_multiprecision(dtype)) return false;
  if (family >= Primitive::gemm) return supports_matrices(kind, family, dtype);
  if (family == Primitive::scan) return dtype == DType::i64 || is_inexact(dtype);
  return family != Primitive::sort || !is_complex(dtype);
}

bool GpuBackend::supports(Primitive family, DType dtype) const {
  return kind_supports(gpu_.device().kind(), family, dtype);
}

#ifndef COTAN_WITH_CUDA
std::unique_ptr<Driver> open_cuda(int /*index*/) { return built_without<Driver>("CUDA"); }
std::unique_ptr<Compiler> nvrtc_for(int /*capability*/) { return built_without<Compiler>("CUDA"); }
#endif
#ifndef COTAN_WITH_HIP
std::unique_ptr<Driver> open_hip(int /*index*/) { return built_without<Driver>("HIP"); }
std::unique_ptr<Compiler> hiprtc_for(const std::string& /*architecture*/) {
  return built_without<Compiler>("HIP");
}
#endif

}  // namespace cotan::detail::gpu
