// Kernel text as a shared library for the host, by the compiler that built the tests.
#pragma once

#include "devices/gpu/driver.hpp"

namespace cotan::emulator {

class HostCompiler final : public detail::gpu::Compiler {
 public:
  std::string identity() const override;
  std::string platform() const override;
  std::string compile(const std::string& source) const override;
};

}  // namespace cotan::emulator
