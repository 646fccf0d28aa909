// The device under test, which main.cpp chooses.
#pragma once

#include "cotan/tree.hpp"
#include "devices/gpu/backend.hpp"

namespace cotan::testing {

Device test_device();
bool is_emulated();
const detail::gpu::GpuBackend& gpu_backend();

/// On the test device, with the same strides.
Tensor on_gpu(const Tensor& x);
Tensors on_gpu(const Tensors& x);

}  // namespace cotan::testing
