// The fused kernels of the benchmarks, at their full sizes.

#include <gtest/gtest.h>

#include "gpu/cases.hpp"
#include "gpu/compile/target.hpp"
#include "models/all.hpp"

namespace cotan::detail::gpu {
namespace {

void add_kernels_of(const std::string& name, const std::function<void()>& program,
                    std::vector<Launched>& kernels) {
  for (Launched& kernel : fused_kernels_of(program, target().warp_size())) {
    kernel.source.name = name;
    kernels.push_back(std::move(kernel));
  }
}

TEST(Benchmarks, LargeCases) {
  std::vector<Launched> kernels;
  for (const gpu_bench::Case& next : gpu_bench::cases(gpu_bench::kFull))
    add_kernels_of(next.name, [&] { (void)next.prepare()(); }, kernels);
  expect_to_launch("benchmark: large cases", kernels);
}

TEST(Benchmarks, Models) {
  std::vector<Launched> kernels;
  for (const auto& [name, make] : models::all_models()) {
    const auto differentiate = [make = make] {
      const models::Problem problem = make({});
      (void)compile(value_and_grad(problem.f))(problem.start);
    };
    EXPECT_NO_THROW(add_kernels_of(name, differentiate, kernels)) << name;
  }
  // Unrolled whole, mps_thin would have 86,000 lines, which NVRTC does not finish in five minutes.
  for (const Launched& kernel : kernels)
    ASSERT_LE(std::ranges::count(kernel.source.text, '\n'), 20'000) << kernel.source.name;
  std::erase_if(kernels, [few = models::array_models()](const Launched& kernel) {
    return !target().is_full_sweep && !few.contains(kernel.source.name);
  });
  expect_to_launch("benchmark: models", kernels);
}

}  // namespace
}  // namespace cotan::detail::gpu
