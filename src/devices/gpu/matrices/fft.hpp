// The FFT from cotan's own kernels, for a device that has no library for it.
#pragma once

#include "devices/gpu/backend.hpp"

namespace cotan::detail::gpu::matrices {

/// The unscaled transform of a complex x along one axis. x has any strides; out is dense, and
/// shares no memory with it.
void fft_by_kernels(const GpuBackend& backend, const Tensor& x, int axis, bool inverse,
                    const Tensor& out);

}  // namespace cotan::detail::gpu::matrices
