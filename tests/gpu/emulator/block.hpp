// One block of threads, as fibers on the calling thread.
#pragma once

#include <cstddef>
#include <memory>

#include "gpu/emulator/emulator.hpp"

namespace cotan::emulator {

#define COTAN_EMULATOR_ABI(...) __VA_ARGS__
#include "gpu/emulator/abi.inc"
#undef COTAN_EMULATOR_ABI

/// Runs the grid's blocks one after another. One call at a time, in the whole process.
void run_grid(const EmulatedKernel& kernel, const detail::gpu::Grid& grid, void** parameters,
              const Options& options);

}  // namespace cotan::emulator
