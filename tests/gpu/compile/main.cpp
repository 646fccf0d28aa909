// gpu_compile_tests TARGET [GoogleTest's options], where TARGET is like sm_90 or gfx90a.
//
// For NVIDIA's cards it prints what each group of kernels needs at most, and writes every kernel's
// figures to TARGET.tsv. To save time, all of those cards get the PTX of sm_80, only some of the
// benchmark's models are compiled (for AMD's cards, no benchmark), and the longest functions are
// not assembled. With COTAN_GPU_FULL_SWEEP=1, none of these savings is made.

#include <gtest/gtest.h>

#include <cstdio>
#include <fstream>

#include "devices/gpu/devices.hpp"
#include "devices/jit/disk_cache.hpp"
#include "devices/jit/environment.hpp"
#include "gpu/compile/target.hpp"

namespace cotan::detail::gpu {
namespace {

Target chosen;
std::ofstream table;

// NVRTC gives PTX for a card that it does not know. Toolkit 12.8 knows 10.1, so there 10.0 gets the
// PTX of 9.0.
std::unique_ptr<Compiler> ptx_compiler(int capability) {
  std::unique_ptr<Compiler> compiler = nvrtc_for(capability + 1);
  const bool gives_ptx = compiler->identity().find("=compute_") != std::string::npos;
  return gives_ptx ? std::move(compiler) : ptx_compiler(capability - 10);
}

void summarise(const std::string& group, const std::vector<Resources>& all) {
  const auto most = [&](int Resources::* need) { return std::ranges::max(all, {}, need).*need; };
  const auto spilling = std::ssize(all) - std::ranges::count(all, 0, &Resources::spilled_bytes);
  std::printf("%-28s %7d %9d %8d %7d %7d %7d\n", group.c_str(), length(all),
              most(&Resources::registers), static_cast<int>(spilling),
              most(&Resources::spilled_bytes), most(&Resources::stack_bytes),
              most(&Resources::shared_bytes));
}

}  // namespace

const Target& target() { return chosen; }

// Many kernels go into one unit, since a compiler is slow to start. What has compiled before is
// remembered by the cache, as a product's kernels are.
std::string expect_to_compile(const std::vector<Launched>& kernels) {
  std::vector<Source> sources;
  sources.reserve(kernels.size());
  for (const Launched& kernel : kernels) sources.push_back(kernel.source);
  const std::string unit = translation_unit(*chosen.compiler, sources);
  const jit::CacheEntry entry(chosen.compiler->identity() + unit);
  std::optional<std::string> code = entry.read();
  if (!code) entry.store(code.emplace(chosen.compiler->compile(unit)));
  EXPECT_NE(code->find(chosen.capability == 0 ? "\177ELF" : ".entry"), std::string::npos);
  for (int i = 0; i < length(sources); ++i)
    EXPECT_NE(code->find(entry_name(sources[i], i)), std::string::npos) << sources[i].name;
  return *code;
}

void expect_to_launch(const std::string& group, const std::vector<Launched>& kernels) {
  ASSERT_FALSE(kernels.empty()) << group;
  const std::string code = expect_to_compile(kernels);
  if (chosen.capability == 0) return;
  const std::map<std::string, Resources> assembled = assemble(code, chosen.capability);
  std::vector<Resources> all;
  for (int i = 0; i < length(kernels); ++i) {
    const auto& [source, grid] = kernels[i];
    const Resources& needs = all.emplace_back(assembled.at(entry_name(source, i)));
    EXPECT_GT(needs.registers, 0) << source.name;
    EXPECT_EQ(launch_obstacle(needs, source.most_threads, grid, chosen.capability), "")
        << source.name;
    table << group << '\t' << source.name << '\t' << grid.threads << '\t' << needs.registers << '\t'
          << needs.spilled_bytes << '\t' << needs.stack_bytes << '\t' << needs.shared_bytes << '\t'
          << grid.shared_bytes << '\n';
  }
  table.flush();
  summarise(group, all);
}

}  // namespace cotan::detail::gpu

int main(int count, char** arguments) try {
  namespace gpu = cotan::detail::gpu;
  ::testing::InitGoogleTest(&count, arguments);
  if (count != 2) throw std::invalid_argument("usage: gpu_compile_tests sm_90|gfx90a|...");
  const std::string name = arguments[1];
  gpu::Target& chosen = gpu::chosen;
  chosen.is_full_sweep = cotan::detail::jit::environment("COTAN_GPU_FULL_SWEEP") == "1";
  if (name.starts_with("sm_")) {
    chosen.capability = std::stoi(name.substr(3));
    chosen.compiler = gpu::ptx_compiler(chosen.is_full_sweep ? chosen.capability : 80);
    gpu::table.open(name + ".tsv");
    gpu::table
        << "group\tkernel\tthreads\tregisters\tspilled\tstack\tstatic shared\tdynamic shared\n";
    std::printf("%-28s %7s %9s %8s %7s %7s %7s\n", "the most of any kernel", "kernels", "registers",
                "spilling", "spilled", "stack", "shared");
  } else {
    chosen.compiler = gpu::hiprtc_for(name);
    const std::string filter = GTEST_FLAG_GET(filter);
    GTEST_FLAG_SET(filter, filter + (filter.find('-') == std::string::npos ? '-' : ':') +
                               "Nvidia.*" + (chosen.is_full_sweep ? "" : ":Benchmarks.*"));
  }
  return RUN_ALL_TESTS();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
