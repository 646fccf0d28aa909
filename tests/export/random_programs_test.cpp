// Exported and eager runs of random programs must agree, in values, gradients and NaNs.
//
// For a longer search, COTAN_RANDOM_PROGRAMS sets the number of seeds in each test, and
// COTAN_RANDOM_SEED the first.

#include "compile/random_program.hpp"
#include "export/support.hpp"

namespace cotan {
namespace {

void compare(std::uint64_t first, std::uint64_t count, bool large, const std::string& compiler) {
  if (const char* wanted = std::getenv("COTAN_RANDOM_SEED")) first = std::stoull(wanted);
  if (const char* wanted = std::getenv("COTAN_RANDOM_PROGRAMS")) count = std::stoull(wanted);
  testing::Comparison both;
  both.least_scale =
      1;  // as for compiled programs: a small result may be a difference of large ones
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    const DType dtype = seed % 4 == 3 ? DType::f32 : DType::f64;
    const auto arguments = [&](bool awkward) {
      return RandomProgram(seed).arguments(large, awkward, dtype);
    };
    both.add(detail::text("seed ", seed),
             random_function(seed, {.has_gradient = seed % 2 == 0, .depth = seed % 2 == 0 ? 1 : 2}),
             {arguments(false), arguments(true)}, 2000 * epsilon(dtype));
  }
  both.check(compiler);
}

TEST(RandomPrograms, AgreeOnSmallTensorsUnderTheSanitizers) {
  compare(0, 6, false, testing::kSanitizingGcc);
}
TEST(RandomPrograms, AgreeOnLargeTensorsUnderTheSanitizers) {
  compare(100, 4, true, testing::kSanitizingGcc);
}
TEST(RandomPrograms, AgreeWhenGccOptimises) { compare(200, 2, false, COTAN_GCC " -O2"); }
TEST(RandomPrograms, AgreeWhenClangOptimises) {
  if (!testing::is_installed(COTAN_CLANG)) GTEST_SKIP() << "Clang is not installed";
  compare(300, 2, false, COTAN_CLANG " -O2");
}

}  // namespace
}  // namespace cotan
