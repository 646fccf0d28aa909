// A vendor's library, loaded on first use. Linking it would slow the start of every program, and
// stop it on a machine without the library.
#pragma once

#include <string>
#include <vector>

namespace cotan::detail::gpu {

class SharedLibrary {
 public:
  /// Tries the system's search path, and then each folder. It is never unloaded. An
  /// UnsupportedError gives the loader's reason.
  explicit SharedLibrary(const std::string& file, const std::vector<std::string>& folders = {});

  /// UnsupportedError if there is none.
  void* symbol(const char* name) const;

 private:
  std::string file_;
  void* handle_ = nullptr;
};

/// Where the CUDA toolkit's libraries may be: under CUDA_HOME, CUDA_PATH and /usr/local/cuda.
std::vector<std::string> cuda_folders();

}  // namespace cotan::detail::gpu

/// Declares a pointer with the name and type of a function in the vendor's header. Headers rename
/// functions by macros (cuMemAlloc is cuMemAlloc_v2), so the name is expanded before it is quoted.
#define COTAN_IMPORT(library, function) COTAN_IMPORT_EXPANDED(library, function)
// NOLINTBEGIN(bugprone-macro-parentheses): it declares that name
#define COTAN_IMPORT_EXPANDED(library, function) \
  decltype(&::function) function =               \
      reinterpret_cast<decltype(&::function)>((library).symbol(#function))
// NOLINTEND(bugprone-macro-parentheses)
