// An image is its magic word, its target and the size of its code, on one line, and then the code.

#include "gpu/driver/rtc.hpp"

#include <algorithm>
#include <cstring>
#include <sstream>

#include "core/fail.hpp"
#include "devices/gpu/prelude.hpp"
#include "gpu/emulator/compiler.hpp"

namespace cotan::stand_in::rtc {
namespace {

constexpr std::string_view kMagic = "stand-in ";

}  // namespace

int edition() {
  const emulator::HostCompiler host;
  static const std::size_t hash = std::hash<std::string>()(host.identity() + host.platform());
  return static_cast<int>(1000 + hash % 1'000'000'000);
}

Program& program(const void* handle) { return lasting<Handles<Program>>()[handle]; }

std::string target_among(const std::vector<std::string>& options, std::string_view target_option,
                         const std::vector<std::string>& flags) {
  std::string target;
  for (const std::string& option : options) {
    if (option.starts_with(target_option)) {
      target = option.substr(target_option.size());
    } else {
      require(std::ranges::count(flags, option) != 0, kInvalidOption, option + " is an option");
    }
  }
  require(!target.empty(), kInvalidOption, "the options name a target");
  return target;
}

void compile(const void* handle, const std::string& target) {
  Program& own = program(handle);
  const std::size_t start =
      own.source.find(detail::text("namespace cotan {", detail::gpu::prelude()));
  require(start != std::string::npos, kInvalidInput, "the source has cotan's prelude");
  const emulator::HostCompiler host;
  try {
    const std::string code = host.compile(host.platform() + own.source.substr(start));
    own.target = target;
    own.image = detail::text(kMagic, target, ' ', code.size(), '\n', code);
  } catch (const Error& error) {
    own.log = error.what();
    throw Refusal{kCompilationFailed};
  }
}

// The size of a log counts its final zero.
void log_size(const void* handle, std::size_t* size) { *size = program(handle).log.size() + 1; }
void log(const void* handle, char* out) {
  std::memcpy(out, program(handle).log.c_str(), program(handle).log.size() + 1);
}

void image_size(const void* handle, std::size_t* size) {
  require(!program(handle).image.empty(), kInvalidInput, "the program has been compiled");
  *size = program(handle).image.size();
}
void image(const void* handle, char* out) { std::ranges::copy(program(handle).image, out); }

Image read_image(const void* image) {
  const auto* start = static_cast<const char*>(image);
  require(std::strncmp(start, kMagic.data(), kMagic.size()) == 0, kInvalidImage,
          "the image is what the compiler gave");
  const char* line_end = std::strchr(start, '\n');
  std::string target;
  std::size_t size = 0;
  std::istringstream(std::string(start + kMagic.size(), line_end)) >> target >> size;
  return {target, std::string(line_end + 1, size)};
}

}  // namespace cotan::stand_in::rtc
