// Which fused kernels a program would launch on a large GPU, found without one. The device of a dry
// run has no memory and runs nothing, so a program of any size takes only the host's time. Every
// value that the program reads back is 0.
#pragma once

#include <functional>
#include <vector>

#include "devices/gpu/kernel.hpp"

namespace cotan::detail::gpu {

/// A kernel, with the largest block and the most dynamic shared memory that it is launched with.
struct Launched {
  Source source;
  Grid grid;
};

/// Runs `program` with such a device as the current one. Gives the kernels that no earlier dry run
/// has launched. The warp size is the same for all runs of a process.
std::vector<Launched> fused_kernels_of(const std::function<void()>& program, int warp_size);

}  // namespace cotan::detail::gpu
