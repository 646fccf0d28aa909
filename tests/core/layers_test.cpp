// Each folder includes only what docs/architecture.md allows it.

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <functional>

namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;
using Rule = std::function<bool(const std::string& file, const std::string& included)>;

/// The position of the first prefix that the path has, or the number of prefixes.
std::size_t place_in(const Names& prefixes, const std::string& path) {
  return std::ranges::find_if(prefixes,
                              [&](const auto& start) { return path.starts_with(start); }) -
         prefixes.begin();
}
bool is_in(const Names& prefixes, const std::string& path) {
  return place_in(prefixes, path) < prefixes.size();
}

/// The rule gets each file's path below `folder`, and each name that it includes between `marks`.
void expect_includes(const std::string& folder, std::string_view marks, const Rule& allows) {
  const fs::path root = fs::path(COTAN_SOURCE_DIR) / folder;
  const std::string directive = std::string("#include ") + marks[0];
  int includes = 0;
  for (const auto& entry : fs::recursive_directory_iterator(root)) {
    if (!entry.is_regular_file()) continue;
    std::ifstream text(entry.path());
    for (std::string line; std::getline(text, line);) {
      if (!line.starts_with(directive)) continue;
      ++includes;
      const std::string rest = line.substr(directive.size());
      EXPECT_TRUE(
          allows(entry.path().lexically_relative(root), rest.substr(0, rest.find(marks[1]))))
          << entry.path() << ": " << line;
    }
  }
  EXPECT_GT(includes, 10) << folder;
}

constexpr std::string_view kOurs = R"("")", kOthers = "<>";

TEST(Layers, IncludeOnlyFromEarlierOnes) {
  const Names order{"cotan/", "core/",    "ir/",         "kernel/",      "devices/",    "ad/",
                    "ops/",   "compile/", "transforms/", "sparse/",      "solvers/",    "stats/",
                    "optim/", "io/",      "export/",     "constrained/", "distributed/"};
  expect_includes("src", kOurs, [&](const std::string& file, const std::string& included) {
    return is_in(order, file) && place_in(order, included) <= place_in(order, file);
  });
}

TEST(Layers, BackEndsBuildOnEachOtherInOrder) {
  const Names order{"host/", "cpu/", "multiprecision/", "jit/", "gpu/", "cuda/", "hip/"};
  expect_includes("src/devices", kOurs, [&](const std::string& file, const std::string& included) {
    const std::string inner = included.substr(included.find('/') + 1);
    return !is_in(order, inner) || place_in(order, inner) <= place_in(order, file);
  });
}

TEST(Layers, OpsAndTransformsKnowNoParticularDevice) {
  expect_includes("src", kOurs, [](const std::string& file, const std::string& included) {
    const bool is_particular =
        included.starts_with("devices/") && std::ranges::count(included, '/') > 1;
    return !is_particular || !is_in({"ad/", "ops/", "transforms/", "sparse/", "solvers/", "stats/",
                                     "optim/", "constrained/", "distributed/"},
                                    file);
  });
}

TEST(Layers, TheCheckerKnowsOnlyLevelsAndTheRegistry) {
  expect_includes("gradcheck", kOurs, [](const std::string&, const std::string& included) {
    return included.find('/') == std::string::npos || is_in({"cotan/", "core/", "ad/"}, included);
  });
}

TEST(Layers, OnlyOptInHeadersIncludeOtherLibraries) {
  const Names opt_in{"cotan/eigen.hpp", "cotan/dlpack.hpp", "cotan/mpi.hpp", "cotan/gradcheck/"};
  expect_includes("include", kOurs, [&](const std::string&, const std::string& included) {
    return included.starts_with("cotan/") && !is_in(opt_in, included);
  });
  expect_includes("include", kOthers, [&](const std::string& file, const std::string& included) {
    return is_in(opt_in, file) || included.find_first_of("./") == std::string::npos;
  });
}

}  // namespace
