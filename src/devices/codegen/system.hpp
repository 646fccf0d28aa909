// What building code needs of the operating system. Failures are std::runtime_errors.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace cotan::detail::codegen {

/// The variable's value, unless it is unset or empty.
std::string environment(const char* name, const std::string& otherwise = {});

std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, const std::string& bytes);

struct CommandFailure : std::runtime_error {
  CommandFailure(const std::string& summary, std::string all)
      : runtime_error(summary), output(std::move(all)) {}
  std::string output;
};

/// Runs a program from the PATH, without a shell, and gives all that it wrote.
std::string output_of(const std::vector<std::string>& command);

/// Writes to the standard error stream, the first time for each subject.
void warn_once(const std::string& subject, const std::string& message);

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

}  // namespace cotan::detail::codegen
