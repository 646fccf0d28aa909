// Running part of a test in a process of its own.
#pragma once

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <functional>

namespace cotan::testing {

// In a unity build this namespace would hide GoogleTest's from the files that follow.
using namespace ::testing;

/// The wait status of a child of fork that runs `passes`: 0 if that returns true.
inline int status_of_child(const std::function<bool()>& passes) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(300);  // ends a deadlock
    _exit([&]() noexcept { return passes() ? 0 : 1; }());
  }
  int status = -1;
  if (child > 0) waitpid(child, &status, 0);
  return status;
}

/// From here on, this process runs `on_limit` when a file that it writes reaches that size.
inline void limit_files_to(rlim_t bytes, void (*on_limit)(int)) {
  const rlimit limit{bytes, bytes};
  setrlimit(RLIMIT_FSIZE, &limit);
  std::signal(SIGXFSZ, on_limit);
}

/// Whether a child that runs `write` was killed, as it is once it has written that much of a file.
inline bool is_killed_after(rlim_t bytes, const std::function<void()>& write) {
  const int status = status_of_child([&] {
    limit_files_to(bytes, [](int) { std::raise(SIGKILL); });
    write();
    return true;
  });
  return WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
}

}  // namespace cotan::testing
