// A driver that runs the GPU layer's own kernel text on the host, for tests.
//
// A block's threads are fibers, and each runs as far as it can before the next one starts, so a
// missing barrier gives a wrong result in one thread order or the other. Fresh memory and shared
// memory hold NaN, a write beyond a tensor's ends is an Error, and so is a barrier that not every
// thread reaches. Device addresses are not mapped, so the host crashes if it reads one.
#pragma once

#include <vector>

#include "devices/gpu/driver.hpp"

namespace cotan::emulator {

struct Options {
  int warp_size = 32;
  bool backwards = false;  ///< the order of threads and blocks
  std::size_t memory_bytes = std::size_t{1} << 28;
  /// A small device with short grids, so that small tensors already fill it.
  std::int64_t most_blocks = 5;
  std::size_t shared_bytes = std::size_t{48} << 10;
  int multiprocessors = 2;
  /// Of a longer grid, only this many blocks run: the last ones.
  std::int64_t blocks_run = INT64_MAX;
};

/// A device for tensors of billions of elements, of which only a few are looked at. It has so many
/// multiprocessors that no block goes round a loop over the grid, and runs just the end of each
/// grid. Its large allocations start as zeros, and cost the host only the pages that are touched.
inline constexpr Options kHollow{.memory_bytes = std::size_t{1} << 44,
                                 .most_blocks = INT32_MAX,
                                 .multiprocessors = 1 << 20,
                                 .blocks_run = 128};

std::unique_ptr<detail::gpu::Driver> make_driver(const Options& options);

/// What a real driver reads from a kernel's machine code.
struct KernelFacts {
  int most_threads;
  std::size_t shared_bytes;                        ///< the static ones
  std::vector<detail::gpu::Parameter> parameters;  ///< without their bytes

  std::size_t parameter_bytes() const;
};
/// Of what the emulator's Driver::load has given.
KernelFacts facts_of(const void* kernel);

/// As another library would queue it. It runs as late as it may: when the whole device is waited
/// for.
void download_on_other_stream(detail::gpu::Driver& driver, const void* device, void* host,
                              std::size_t bytes);

}  // namespace cotan::emulator
