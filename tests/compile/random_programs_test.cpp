// Eager, unfused and fused runs of random programs must agree, in values and gradients.

#include "compile/random_program.hpp"

namespace cotan {
namespace {

class RandomPrograms : public CompileTest {
 protected:
  static void check(std::uint64_t first_seed, bool large) {
    const char* wanted = std::getenv("COTAN_RANDOM_PROGRAMS");
    const std::uint64_t count = wanted == nullptr ? 16 : std::stoull(wanted);
    for (std::uint64_t seed = first_seed; seed < first_seed + count; ++seed) {
      SCOPED_TRACE("seed " + std::to_string(seed));
      const DType dtype = seed % 4 == 3 ? DType::f32 : DType::f64;
      const Function f = random_function(seed);
      const auto fused = compile(f), unfused = compile(f, {.fuse = false});
      for (const bool awkward : {false, true}) {
        const Tensors x = RandomProgram(seed).arguments(large, awkward, dtype), eager = f(x);
        EXPECT_TRUE(agree(unfused(x), eager, 0));
        EXPECT_TRUE(agree(fused(x), eager, 2000 * epsilon(dtype)));
      }
      EXPECT_EQ(fused.trace_count(), 1);
    }
  }
};

TEST_F(RandomPrograms, AgreeOnSmallTensors) { check(0, false); }
TEST_F(RandomPrograms, AgreeOnLargeTensors) { check(1'000'000, true); }

}  // namespace
}  // namespace cotan
