// What the stand-ins of NVRTC and hipRTC share. Both cut the vendor's platform off a source, and
// give the rest to the emulator's compiler, so they share its cache of kernels.
#pragma once

#include <string>
#include <vector>

#include "gpu/driver/calls.hpp"

namespace cotan::stand_in::rtc {

/// Both vendors number these alike.
inline constexpr int kInvalidInput = 3, kInvalidOption = 5, kCompilationFailed = 6;

struct Program {
  std::string source, log = {};
  /// What a compilation gives: the target's name and the emulator's code, as one image.
  std::string target = {}, image = {};
};

/// It differs with the emulator's compiler. As a part of a version or of an architecture's name, it
/// keeps the stand-ins' images apart from real and from stale ones in cotan's cache.
int edition();

Program& program(const void* handle);

template <class Handle, class Headers>
void create(Handle* handle, const char* source, const char* /*name*/, int headers, Headers,
            Headers) {
  require(source != nullptr && headers == 0, kInvalidInput, "there is a source, and no header");
  lasting<Handles<Program>>().add({source}, handle);
}
template <class Handle>
void destroy(Handle* handle) {
  lasting<Handles<Program>>().destroy(std::exchange(*handle, nullptr));
}

/// Each option must be one of `flags`, or be `target_option` followed by a target, which it gives.
std::string target_among(const std::vector<std::string>& options, std::string_view target_option,
                         const std::vector<std::string>& flags);
void compile(const void* handle, const std::string& target);

void log_size(const void* handle, std::size_t* size);
void log(const void* handle, char* out);
void image_size(const void* handle, std::size_t* size);
void image(const void* handle, char* out);

struct Image {
  std::string target, code;
};
Image read_image(const void* image);

}  // namespace cotan::stand_in::rtc
