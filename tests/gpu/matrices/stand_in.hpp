// cuBLAS, cuSOLVER and cuFFT for the stand-in of CUDA's driver: their entry points, with the types
// of NVIDIA's headers, on top of LAPACK. A call that breaks a documented requirement fails the
// test. It shows that cotan keeps to the documentation as we read it, and nothing about the real
// libraries.
#pragma once

#include <map>
#include <string>

#include "devices/gpu/matrices/libraries.hpp"

namespace cotan::detail::gpu::test {

/// From now on dlopen finds them under the libraries' names.
void publish_libraries();

/// While it lives, the device has fresh handles and plans, and their calls are counted here.
class StandIn {
 public:
  explicit StandIn(Gpu& device);
  StandIn(const StandIn&) = delete;
  StandIn& operator=(const StandIn&) = delete;
  ~StandIn();

  Gpu& gpu;
  /// By routine, without prefix and dtype: "gemm", "getrf", "plan", "destroy". Making a
  /// handle counts under the library's name, such as "libcublas".
  std::map<std::string, int> calls;
  /// What the next call returns instead of working, and the info of the next one that works.
  int next_status = 0, next_info = 0;

 private:
  std::unique_ptr<matrices::Libraries> replaced_;
};

}  // namespace cotan::detail::gpu::test
