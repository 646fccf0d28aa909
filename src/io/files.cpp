#include "io/replace_file.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>

#include "core/fail.hpp"

namespace cotan::detail {
namespace {

namespace fs = std::filesystem;

void require(bool success) {
  if (!success) throw FileError(std::generic_category().message(errno));
}

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

}  // namespace

void replace_file(const fs::path& path, std::initializer_list<std::string_view> parts) {
  std::error_code error;
  const fs::file_status old = fs::status(path, error);
  const bool exists = fs::exists(old);
  if (exists && !fs::is_regular_file(old)) fail<FileError>("it is not a regular file");
  const fs::path target = exists ? fs::canonical(path, error) : path;
  // A rename asks only the folder's permission.
  if (exists) require(access(target.c_str(), W_OK) == 0);

  std::random_device entropy;
  const fs::path draft = target.parent_path() / (".cotan-" + std::to_string(entropy()) +
                                                 std::to_string(entropy()) + ".tmp");
  const std::unique_ptr<std::FILE, Close> file(std::fopen(draft.c_str(), "wbx"));
  require(file != nullptr);
  try {
    if (exists) fs::permissions(draft, old.permissions(), error);
    for (const std::string_view part : parts) {
      require(part.empty() || std::fwrite(part.data(), 1, part.size(), file.get()) == part.size());
    }
    require(std::fflush(file.get()) == 0 && fsync(fileno(file.get())) == 0);
    require(std::rename(draft.c_str(), target.c_str()) == 0);
  } catch (const FileError&) {
    fs::remove(draft, error);
    throw;
  }
}

}  // namespace cotan::detail
