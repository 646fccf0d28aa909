#include "devices/codegen/system.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <set>
#include <system_error>

#include "core/mutex.hpp"

namespace cotan::detail::codegen {
namespace {

[[noreturn]] void throw_system_error(const std::string& what, int code = errno) {
  throw std::system_error(code, std::generic_category(), what);
}

class Descriptor {
 public:
  Descriptor(int number, const std::string& what) : number_(number), what_(what) {
    if (number < 0) throw_system_error(what);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(number_); }

  std::string read_all() const {
    std::string bytes;
    char buffer[1 << 14];
    while (const ssize_t count = read(number_, buffer, sizeof buffer)) {
      if (count < 0 && errno != EINTR) throw_system_error(what_);
      if (count > 0) bytes.append(buffer, static_cast<std::size_t>(count));
    }
    return bytes;
  }

  void write_all(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t count = write(number_, bytes.data(), bytes.size());
      if (count < 0 && errno != EINTR) throw_system_error(what_);
      if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
    }
  }

 private:
  int number_;
  std::string what_;
};

pid_t spawn(const std::vector<std::string>& command, int output) {
  const Descriptor closes_output(output, command[0]);
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw_system_error(command[0], error);
  return child;
}

}  // namespace

std::string environment(const char* name, const std::string& otherwise) {
  const char* value = secure_getenv(name);
  return value == nullptr || *value == '\0' ? otherwise : value;
}

std::string read_file(const std::filesystem::path& path) {
  const std::string name = path;
  return Descriptor(open(name.c_str(), O_RDONLY | O_CLOEXEC), name).read_all();
}

void write_file(const std::filesystem::path& path, const std::string& bytes) {
  const std::string name = path;
  Descriptor(open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR), name)
      .write_all(bytes);
}

std::string output_of(const std::vector<std::string>& command) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) throw_system_error("pipe");
  const Descriptor from_child(ends[0], command[0]);
  const pid_t child = spawn(command, ends[1]);
  std::string output = from_child.read_all();
  // A program that ignores SIGCHLD gets no status; a failure then shows in the missing output.
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (status == 0) return output;
  const std::string first_line = output.substr(0, output.find('\n'));
  throw CommandFailure(command[0] + " failed" + (first_line.empty() ? "" : ": ") + first_line,
                       output);
}

void warn_once(const std::string& subject, const std::string& message) {
  static ForkSafeMutex mutex;
  static auto& warned = *new std::set<std::string>;  // never destroyed, so it works during exit
  const std::scoped_lock lock(mutex);
  if (warned.insert(subject).second) std::fprintf(stderr, "cotan: warning: %s\n", message.c_str());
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

}  // namespace cotan::detail::codegen
