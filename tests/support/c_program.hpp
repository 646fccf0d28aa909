// Exported functions in a C program of their own, which is built under the strictest flags and
// run. Each array and each workspace is a block of the heap of just its size, full of NaNs, so the
// sanitizers see any step outside one and the results show any read of what was not written.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

#include "core/fail.hpp"
#include "core/node.hpp"
#include "cotan/cotan.hpp"
#include "scratch_folder.hpp"

namespace cotan::testing {

inline constexpr const char* kSanitizingGcc =
    COTAN_GCC " -O0 -fsanitize=address,undefined -fno-sanitize-recover=all";

class CProgram {
 public:
  using Flat = std::function<Tensors(const Tensors&)>;
  struct Outcome {
    int status;
    Tensors results;
  };

  /// Exports f at `like`, to be called at each of the points.
  void add(const Flat& f, const Tensors& like, const std::vector<Tensors>& points) {
    const std::string name = detail::text("F", count_);
    const CSource code = export_c(name, f, like);
    ++count_;
    code.save(folder_.path());
    const Tensors results = f(like);
    std::string arguments, sizes;
    int position = 0;
    for (const Tensors* list : {&like, &results}) {
      for (const Tensor& x : *list) {
        arguments += detail::text("p[", position++, "], ");
        sizes += detail::text(bytes_of(x), ", ");
      }
    }
    driver_ +=
        detail::text("#include \"", name, ".h\"\nstatic int call", name, "(void** p) { return ",
                     name, '(', arguments, "p[", position, "]); }\n");
    for (const Tensors& x : points) {
      calls_ += detail::text("  run(call", name, ", ", like.size(), ", ", position, ", (size_t[]){",
                             sizes, name, "_WORK_BYTES});\n");
      for (const Tensor& leaf : x) {
        const Tensor dense = contiguous(leaf);
        inputs_.append(reinterpret_cast<const char*>(detail::node(dense).data), bytes_of(dense));
      }
      likes_.push_back(results);
    }
  }

  /// Whether the compiler, with its options, makes a program of that name without a warning.
  bool build(const std::string& compiler, const std::string& libraries = "-lm") const {
    std::ofstream(folder_ / "main.c") << kRunner << driver_ << "int main(void) {\n"
                                      << calls_ << "  return 0;\n}\n";
    return shell(compiler + " -std=c99 -Wall -Wextra -pedantic -Werror *.c -o program " +
                 libraries);
  }

  /// One for each point of each function, in order. None if the build or the run fails.
  std::vector<Outcome> run(const std::string& compiler) const {
    std::ofstream(folder_ / "inputs", std::ios::binary) << inputs_;
    if (!build(compiler) || !shell("ASAN_OPTIONS=detect_leaks=0 ./program <inputs >outputs"))
      return {};
    std::ifstream file(folder_ / "outputs", std::ios::binary);
    std::vector<Outcome> all;
    for (const Tensors& like : likes_) {
      Outcome& own = all.emplace_back(Outcome{file.get(), {}});
      for (const Tensor& y : like) {
        own.results.push_back(detail::allocate_on_host(y.shape(), y.dtype()));
        file.read(reinterpret_cast<char*>(detail::node(own.results.back()).data),
                  static_cast<std::streamsize>(bytes_of(y)));
      }
    }
    return all;
  }

  /// Runs a command among the files. If it fails, so does the test, with what it wrote.
  bool shell(const std::string& command) const {
    const std::string whole =
        "cd '" + folder_.path().string() + "' && { " + command + "; } >log 2>&1";
    if (std::system(whole.c_str()) == 0) return true;  // NOLINT(bugprone-command-processor)
    std::ostringstream log;
    log << std::ifstream(folder_ / "log").rdbuf();
    ADD_FAILURE() << command << '\n' << log.str().substr(0, 3000);
    return false;
  }

 private:
  static std::size_t bytes_of(const Tensor& x) {
    return static_cast<std::size_t>(x.size()) * detail::item_size(x.dtype());
  }

  static constexpr const char* kRunner = R"(#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static void run(int (*call)(void**), int inputs, int arrays, const size_t* sizes) {
  void** p = calloc((size_t)arrays + 1, sizeof *p);
  for (int k = 0; k <= arrays; ++k) {
    p[k] = memset(malloc(sizes[k] + (sizes[k] == 0)), 0xFF, sizes[k]);
    if (k < inputs && fread(p[k], 1, sizes[k], stdin) != sizes[k]) exit(2);
  }
  putchar(call(p));
  for (int k = inputs; k < arrays; ++k) fwrite(p[k], 1, sizes[k], stdout);
  for (int k = 0; k <= arrays; ++k) free(p[k]);
  free(p);
}
)";

  ScratchFolder folder_;
  int count_ = 0;
  std::string driver_, calls_, inputs_;
  std::vector<Tensors> likes_;  // by call, of its results
};

}  // namespace cotan::testing
