// An open file or pipe, which is closed with the object.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

namespace cotan::detail::jit {

[[noreturn]] inline void throw_system_error(const std::string& what, int code = errno) {
  throw std::system_error(code, std::generic_category(), what);
}

class Descriptor {
 public:
  Descriptor(int number, const std::string& what) : number_(number), what_(what) {
    if (number < 0) throw_system_error(what);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int number() const { return number_; }

  /// Waits for more bytes and appends them. False at the end.
  bool read_some(std::string& bytes) const {
    char buffer[1 << 14];
    const ssize_t count = read(number_, buffer, sizeof buffer);
    if (count < 0 && errno != EINTR) throw_system_error(what_);
    if (count > 0) bytes.append(buffer, static_cast<std::size_t>(count));
    return count != 0;
  }

  std::string read_all() const {
    std::string bytes;
    while (read_some(bytes)) {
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

  /// Closes a file that was written. NFS reports a full disk or quota only then.
  void finish() {
    if (close(std::exchange(number_, -1)) != 0 && errno != EINTR) throw_system_error(what_);
  }

 private:
  int number_;
  std::string what_;
};

}  // namespace cotan::detail::jit
