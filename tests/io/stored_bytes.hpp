// Files as bytes, and the fixtures.
#pragma once

#include <filesystem>
#include <fstream>
#include <string>

namespace cotan::testing {

inline std::filesystem::path fixture(const std::string& name) {
  return COTAN_SOURCE_DIR "/tests/io/fixtures/" + name;
}
inline std::string bytes_of(const std::filesystem::path& path) {
  std::ifstream in(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(in), {}};
}
inline void put_bytes(const std::filesystem::path& path, const std::string& bytes) {
  std::filesystem::remove(path);  // truncating makes some file systems flush
  std::ofstream(path, std::ios::binary) << bytes;
}

}  // namespace cotan::testing
