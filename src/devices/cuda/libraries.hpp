// cuBLAS, cuSOLVER and cuFFT. Every call goes through a table of entry points, so the libraries are
// not linked, and a test can stand in for them.
#pragma once

#include <functional>
#include <string>

#include "devices/gpu/matrices/libraries.hpp"

namespace cotan::detail::gpu::nvidia {

/// A library's functions by name.
struct Symbols {
  std::function<void*(const char* name)> symbol;
};
using Loader = Symbols (*)(const std::string& file);

/// From the CUDA toolkit. UnsupportedError if it does not load.
Symbols installed_library(const std::string& file);
std::unique_ptr<matrices::Libraries> libraries(Gpu& gpu, Loader load);

}  // namespace cotan::detail::gpu::nvidia
