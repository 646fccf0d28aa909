// A folder for one test's files.
#pragma once

#include <filesystem>
#include <random>
#include <string>

class ScratchFolder {
 public:
  ScratchFolder() { std::filesystem::create_directory(path_); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path_); }

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_ = std::filesystem::temp_directory_path() /
                                ("cotan-test-" + std::to_string(std::random_device()()));
};
