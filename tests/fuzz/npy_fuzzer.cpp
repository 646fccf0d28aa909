// Any bytes give a FileError, or a tensor that can be written and read again unchanged.

#include <cstdlib>

#include "io/npy.hpp"

namespace cotan::detail {
namespace {

Tensor read(std::string_view bytes) {
  const auto source = [&](char* to, std::int64_t count) {
    if (count > std::ssize(bytes)) std::abort();
    bytes.remove_prefix(bytes.copy(to, count));
  };
  ByteStream in(source, std::ssize(bytes));
  return read_npy(in);
}

std::string written(const Tensor& x) {
  const NpyImage image("the fuzzer", x);
  return std::string(image.header()) += image.data();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  Tensor x;
  try {
    x = read({reinterpret_cast<const char*>(data), size});
  } catch (const FileError&) {
    return 0;
  }
  const std::string bytes = written(x);
  if (written(read(bytes)) != bytes) std::abort();
  return 0;
}

}  // namespace cotan::detail
