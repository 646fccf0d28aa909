#include "devices/jit/files.hpp"

#include <fcntl.h>

#include <cstdlib>

#include "devices/jit/descriptor.hpp"

namespace cotan::detail::jit {

std::string read_file(const std::filesystem::path& path) {
  const std::string name = path;
  return Descriptor(open(name.c_str(), O_RDONLY | O_CLOEXEC), name).read_all();
}

void write_file(const std::filesystem::path& path, const std::string& bytes) {
  const std::string name = path;
  Descriptor file(open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR),
                  name);
  file.write_all(bytes);
  file.finish();
}

std::vector<std::filesystem::directory_entry> list_folder(const std::filesystem::path& folder) {
  std::vector<std::filesystem::directory_entry> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator at(folder, error), end; !error && at != end;
       at.increment(error))
    entries.push_back(*at);
  return entries;
}

PrivateFolder::PrivateFolder(const std::filesystem::path& parent) {
  std::string name = (std::filesystem::absolute(parent) / kPrefix).string() + "XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw_system_error(parent);
  path_ = name;
}

PrivateFolder::~PrivateFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace cotan::detail::jit
