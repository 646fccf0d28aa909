#include "devices/gpu/shared_library.hpp"

#include <dlfcn.h>

#include <filesystem>

#include "core/fail.hpp"
#include "devices/jit/environment.hpp"

namespace cotan::detail::gpu {

SharedLibrary::SharedLibrary(const std::string& file, const std::vector<std::string>& folders)
    : file_(file), handle_(dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ != nullptr) return;
  std::string reason = dlerror();
  for (const std::filesystem::path folder : folders) {
    const std::filesystem::path path = folder / file;
    if (std::error_code ignored; !exists(path, ignored)) continue;
    handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    reason = dlerror();
  }
  fail<UnsupportedError>(file, " does not load (", reason, ")");
}

void* SharedLibrary::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) fail<UnsupportedError>(file_, " is too old: it lacks ", name);
  return address;
}

std::vector<std::string> cuda_folders() {
  std::vector<std::string> folders;
  for (const std::string& root : {jit::environment("CUDA_HOME"), jit::environment("CUDA_PATH"),
                                  std::string("/usr/local/cuda")}) {
    if (root.empty()) continue;
    // NVIDIA's HPC SDK has cuda/VERSION beside math_libs/VERSION, and links without the version.
    const std::filesystem::path own = (std::filesystem::path(root) / "").parent_path();
    folders.insert(folders.end(),
                   {own / "lib64", own / "lib",
                    own.parent_path().parent_path() / "math_libs" / own.filename() / "lib64",
                    own.parent_path() / "math_libs" / "lib64"});
  }
  return folders;
}

}  // namespace cotan::detail::gpu
