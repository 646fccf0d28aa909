// Whole files and temporary folders. Failures are std::system_errors.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace cotan::detail::jit {

std::string read_file(const std::filesystem::path& path);
/// The file must be new.
void write_file(const std::filesystem::path& path, const std::string& bytes);
/// As much of the folder as can be read. It never fails.
std::vector<std::filesystem::directory_entry> list_folder(const std::filesystem::path& folder);

/// A new folder that only this user can enter, until the object goes.
class PrivateFolder {
 public:
  explicit PrivateFolder(const std::filesystem::path& parent);
  PrivateFolder(const PrivateFolder&) = delete;
  PrivateFolder& operator=(const PrivateFolder&) = delete;
  ~PrivateFolder();

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

  static constexpr std::string_view kPrefix = "cotan-build-";

 private:
  std::filesystem::path path_;
};

}  // namespace cotan::detail::jit
