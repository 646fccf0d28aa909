// NVIDIA's assembler, ptxas, which turns PTX into machine code and says what each kernel needs.
#pragma once

#include <map>
#include <string>

#include "devices/gpu/driver.hpp"

namespace cotan::detail::gpu {

struct Resources {
  int registers = 0;      ///< for each thread
  int stack_bytes = 0;    ///< for each thread, in slow local memory; spills are a part of it
  int spilled_bytes = 0;  ///< stored there for want of registers, by the kernel's own code
  int shared_bytes = 0;   ///< the static ones
};

/// By entry name, for a compute capability such as 90. An Error holds the assembler's log.
std::map<std::string, Resources> assemble(const std::string& ptx, int capability);

/// Why a card of that capability would refuse to launch the kernel so; empty if it would not.
/// `most_threads` is the bound with which the kernel was compiled.
std::string launch_obstacle(const Resources& needs, int most_threads, const Grid& grid,
                            int capability);

}  // namespace cotan::detail::gpu
