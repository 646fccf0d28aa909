// How long a user waits for the compiler: one file that includes cotan.hpp and calls grad.
#include <benchmark/benchmark.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <string>
#include <vector>

namespace {

namespace fs = std::filesystem;

bool succeeds(std::vector<std::string> command) {
  std::vector<char*> argv;
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  pid_t child = 0;
  int status = 0;
  return posix_spawn(&child, argv[0], nullptr, nullptr, argv.data(), environ) == 0 &&
         waitpid(child, &status, 0) == child && status == 0;
}

void compile_a_users_file(benchmark::State& state) {
  const fs::path root = COTAN_SOURCE_DIR;
  const fs::path object = fs::temp_directory_path() / ("cotan-" + std::to_string(getpid()) + ".o");
  for ([[maybe_unused]] auto iteration : state) {
    if (!succeeds({COTAN_CXX_COMPILER, "-std=c++20", "-O2", "-I", root / "include", "-c",
                   root / "tests/install/consumer/uses_cotan.cpp", "-o", object})) {
      state.SkipWithError("the compiler failed");
      break;
    }
  }
  fs::remove(object);
}

BENCHMARK(compile_a_users_file)->Unit(benchmark::kSecond)->UseRealTime()->Iterations(3);

}  // namespace
