// Kernel text as a shared library for the host, by the compiler that built the tests.
#pragma once

#include <vector>

#include "devices/gpu/driver.hpp"

namespace cotan::emulator {

class HostCompiler final : public detail::gpu::Compiler {
 public:
  std::string identity() const override;
  std::string platform() const override;
  std::string compile(const std::string& source) const override;
};

/// The bytes of a shared library without dependencies. It is kept in the folder `emulator` of
/// COTAN_CACHE_DIR, if that is set, where the runs on every kind of emulated device find it.
std::string build_library(const std::string& source, const std::vector<std::string>& options = {});
/// A handle for dlsym. The library is never unloaded.
void* load_library(const std::string& bytes);

}  // namespace cotan::emulator
