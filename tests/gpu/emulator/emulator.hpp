// A driver that runs the GPU layer's own kernel text on the host, for tests.
//
// A block's threads are fibers, and each runs as far as it can before the next one starts, so a
// missing barrier gives a wrong result in one thread order or the other. Fresh memory and shared
// memory hold NaN, a write beyond a tensor's ends is an Error, and so is a barrier that not every
// thread reaches. Device addresses are not mapped, so the host crashes if it reads one.
#pragma once

#include "devices/gpu/driver.hpp"

namespace cotan::emulator {

struct Options {
  int warp_size = 32;
  bool backwards = false;  ///< the order of threads and blocks
  std::size_t memory_bytes = std::size_t{1} << 28;
};

std::unique_ptr<detail::gpu::Driver> make_driver(const Options& options);

/// As another library would queue it. It runs as late as it may: when the whole device is waited
/// for.
void download_on_other_stream(detail::gpu::Driver& driver, const void* device, void* host,
                              std::size_t bytes);

}  // namespace cotan::emulator
