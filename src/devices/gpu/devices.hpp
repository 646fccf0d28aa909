// Which GPUs there are. Each is opened when it is first asked for, and never closed.
#pragma once

#include "devices/gpu/backend.hpp"

namespace cotan::detail::gpu {

/// Null if the device is not available.
const GpuBackend* find_gpu(Device device);
/// Empty if it is available.
std::string why_unavailable(Device device);
/// Puts a driver behind a device that has not been asked for yet, as the tests do with the
/// emulator.
void install_driver(Device device, std::unique_ptr<Driver> driver);

/// What Backend::supports answers on a device of that kind, whether or not there is one.
bool kind_supports(Device::Kind kind, Primitive family, DType dtype);

// These are in cuda/ and hip/. An Error says why there is no such device or compiler, which may be
// that cotan was built without the toolkit.

std::unique_ptr<Driver> open_cuda(int index);
std::unique_ptr<Driver> open_hip(int index);
/// For a compute capability such as 90.
std::unique_ptr<Compiler> nvrtc_for(int capability);
/// For an architecture such as "gfx90a".
std::unique_ptr<Compiler> hiprtc_for(const std::string& architecture);

}  // namespace cotan::detail::gpu
