// Each folder of src/ includes only from those before it (docs/architecture.md).

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace {

TEST(Rooms, IncludeOnlyFromThoseAbove) {
  const std::vector<std::string> order{"cotan", "core", "ir",         "devices",
                                       "ad",    "ops",  "compile",    "transforms",
                                       "optim", "io",   "distributed"};
  const auto place_of = [&](const std::filesystem::path& path) {
    return std::ranges::find(order, path.begin()->string()) - order.begin();
  };
  const std::filesystem::path source = COTAN_SOURCE_DIR "/src";
  const std::string directive = "#include \"";
  int includes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(source)) {
    if (!entry.is_regular_file()) continue;
    const auto file = entry.path().lexically_relative(source);
    std::ifstream text(entry.path());
    for (std::string line; std::getline(text, line);) {
      if (!line.starts_with(directive) || line.starts_with(directive + "hwy/")) continue;
      ++includes;
      EXPECT_LE(place_of(line.substr(directive.size())), place_of(file)) << file << ": " << line;
    }
  }
  EXPECT_GT(includes, 100);
}

}  // namespace
