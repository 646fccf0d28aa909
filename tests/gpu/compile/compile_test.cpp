// Every kind of kernel, in every dtype, must compile for real GPUs. That needs no device.
//
// usage: gpu_compile_tests TARGET [GoogleTest's options], where TARGET is like sm_90 or gfx90a.

#include <gtest/gtest.h>

#include <iostream>

#include "devices/gpu/array_kernels.hpp"
#include "devices/gpu/devices.hpp"
#include "devices/jit/disk_cache.hpp"
#include "gpu/sample_kernels.hpp"

namespace cotan::detail::gpu {
namespace {

constexpr DType kDTypes[] = {DType::boolean, DType::i32, DType::i64, DType::f32,
                             DType::f64,     DType::c64, DType::c128};

std::unique_ptr<Compiler> compiler;

// Many kernels go into one unit, since a compiler is slow to start. What has compiled before is
// remembered by the cache, as a product's kernels are.
void expect_to_compile(const std::vector<Source>& sources) {
  ASSERT_FALSE(sources.empty());
  const std::string unit = translation_unit(*compiler, sources);
  const jit::CacheEntry entry(compiler->identity() + unit);
  std::optional<std::string> binary = entry.read();
  if (!binary) entry.store(binary.emplace(compiler->compile(unit)));
  EXPECT_NE(binary->find("\177ELF"), std::string::npos);
  for (int i = 0; i < length(sources); ++i)
    EXPECT_NE(binary->find(entry_name(sources[i], i)), std::string::npos) << sources[i].name;
}

void expect_to_compile(const std::vector<const Family*>& families) {
  std::vector<Source> sources;
  for (const Family* family : families) {
    for (const DType dtype : kDTypes) {
      for (int variant = 0; variant < family->variants && family->dtypes.contains(dtype); ++variant)
        sources.push_back(source_of({*family, dtype, variant}));
    }
  }
  expect_to_compile(sources);
}

// As ir/primitives.hpp lists them.
DTypeSet operands_of(MapFn fn) {
  // These are slow to compile, and single precision calls the same code.
  if (fn >= MapFn::lbeta && fn <= MapFn::bessel) return {DType::f64};
  if (fn == MapFn::betainc) return {DType::c128};
  if (fn <= MapFn::pow) return kNumbers;
  if (fn <= MapFn::where) return kAnyDType;
  if (fn <= MapFn::isnan) return kInexact;
  if (fn <= MapFn::imag) return kComplexes;
  if (fn <= MapFn::hypot) return kReals;
  if (fn <= MapFn::minimum) return kOrdered;
  if (fn == MapFn::mod) return kIntegers | kReals;
  return fn == MapFn::threefry ? DTypeSet{DType::i64} : kBoolean | kIntegers;
}

ir::Values operands_for(MapFn fn, ir::Value a, ir::Value b, ir::Value mask) {
  using enum MapFn;
  const auto among = [&](auto... listed) { return ((fn == listed) || ...); };
  if (among(where, threefry, lbeta, gammainc, bessel)) return {fn == where ? mask : a, a, b};
  const bool is_binary =
      among(subtract, pow, add, multiply, equal, not_equal, divide, strong_multiply, propagate,
            make_complex, polygamma, erfcx, betainc) ||
      (fn >= logaddexp && fn != bit_not);
  return is_binary ? ir::Values{a, b} : ir::Values{a};
}

ir::ThreadTarget large_device() {
  return {compiler->identity().starts_with("nvrtc") ? 32 : 64, 100, 1 << 30, int64_t{1} << 36};
}

TEST(GpuCompile, ArrayKernels) { expect_to_compile(array_families()); }

TEST(GpuCompile, MatrixKernels) { expect_to_compile(matrix_families()); }

TEST(GpuCompile, EveryFunctionConversionAndLiteral) {
  using Role = ir::Buffer::Role;
  std::vector<Source> sources;
  for (const DType dtype : kDTypes) {
    ir::Builder b;
    const auto input = [&](DType own) {
      return b.load(b.add_buffer({Role::input, own, 1}), b.integer(0));
    };
    const auto output = [&](ir::Value y) {
      b.store(b.add_buffer({Role::output, y.dtype(), 1}), b.integer(0), y);
    };
    const ir::Value x = input(dtype), y = input(dtype), mask = input(DType::boolean);
    for (int i = 0; i < kMapFnCount; ++i) {
      if (operands_of(MapFn(i)).contains(dtype))
        output(b.map(MapFn(i), operands_for(MapFn(i), x, y, mask)));
    }
    for (const DType to : kDTypes) output(b.convert(x, to));
    for (const double number : {-0.0, 1.5, 1000.25}) output(b.number(dtype, number));
    if (!is_complex(dtype)) output(b.neutral(MapFn::maximum, dtype));
    if (is_inexact(dtype)) output(b.fma(x, y, x));
    sources.push_back(GeneratedKernel("functions", std::move(b).finish(), large_device()).source);
  }
  expect_to_compile(sources);
}

using Work = ArrayForm::Work;
using Step = ArrayForm::Step;

TEST(GpuCompile, EveryFormOfArrayKernel) {
  std::vector<Source> sources;
  const auto add = [&](const ArrayForm& form) {
    sources.push_back(array_kernel(form, large_device()).source);
  };
  for (const DType dtype : kDTypes) {
    for (const int axes : {1, 3}) {
      add({Work::map,
           MapFn::where,
           4,
           {dtype, DType::boolean, dtype, dtype},
           {Step::one, Step::one, Step::none, axes == 1 ? Step::one : Step::any},
           axes});
    }
    // Each function takes another team in each dtype.
    const int teams[] = {1, large_device().warp_size, ir::kBlockThreads};
    for (int i = 0; i < 4; ++i) {
      const auto fn = static_cast<ReduceFn>(i);
      if (fn >= ReduceFn::max ? is_complex(dtype) : dtype < DType::i64) continue;
      add({Work::reduce,
           ir::combiner(fn),
           2,
           {dtype, dtype},
           {Step::any, Step::one},
           2,
           1 + i / 2,
           teams[(i + static_cast<int>(dtype)) % 3]});
    }
  }
  expect_to_compile(sources);
}

TEST(GpuCompile, EveryKindOfTeamAndMemory) {
  std::vector<Source> sources;
  ir::ThreadTarget target = large_device();
  for (const int64_t n : {int64_t{70}, int64_t{1} << 29}) {
    for (const auto& [name, code] : cotan::testing::SampleWriter::all(n)) {
      for (const int team : {1, target.warp_size, ir::kBlockThreads}) {
        target.team = team;
        sources.push_back(GeneratedKernel("sample", code, target).source);
      }
    }
  }
  expect_to_compile(sources);
}

// A device that NVRTC does not know gets PTX, which is text.
TEST(GpuCompile, DenseLoopsMoveWholePacksAndStayInRegisters) {
  if (!compiler->identity().starts_with("nvrtc")) GTEST_SKIP() << "it reads NVIDIA's PTX";
  const std::unique_ptr<Compiler> to_ptx = nvrtc_for(91);
  const auto ptx_of = [&](const ArrayForm& form) {
    const Source source = array_kernel(form, large_device()).source;
    return to_ptx->compile(translation_unit(*to_ptx, {&source, 1}));
  };
  constexpr DType kReal = DType::f32;
  const std::string map =
      ptx_of({Work::map, MapFn::add, 3, {kReal, kReal, kReal}, {Step::one, Step::one, Step::one}});
  const std::string sum = ptx_of({Work::reduce,
                                  MapFn::add,
                                  2,
                                  {kReal, kReal},
                                  {Step::any, Step::one},
                                  1,
                                  1,
                                  ir::kBlockThreads});
  EXPECT_NE(map.find("st.global.v4"), std::string::npos) << map;
  for (const std::string& ptx : {map, sum}) {
    EXPECT_NE(ptx.find("ld.global.v4"), std::string::npos) << ptx;
    EXPECT_EQ(ptx.find(".local"), std::string::npos) << ptx;
  }
}

TEST(GpuCompile, AnErrorHoldsTheCompilersLog) {
  const Source broken{"broken", "KERNEL(i64 n) { no_such_function(n); }"};
  try {
    compiler->compile(translation_unit(*compiler, {&broken, 1}));
    FAIL() << "no error";
  } catch (const Error& error) {
    EXPECT_NE(std::string(error.what()).find("no_such_function"), std::string::npos)
        << error.what();
  }
}

}  // namespace
}  // namespace cotan::detail::gpu

int main(int count, char** arguments) {
  namespace gpu = cotan::detail::gpu;
  constexpr int kSkipped = 77;
  ::testing::InitGoogleTest(&count, arguments);
  if (count != 2) return 2;
  const std::string target = arguments[1];
  try {
    gpu::compiler = target.starts_with("sm_") ? gpu::nvrtc_for(std::stoi(target.substr(3)))
                                              : gpu::hiprtc_for(target);
  } catch (const cotan::UnsupportedError& error) {
    std::cout << "skipped: " << error.what() << '\n';
    // A back end that was built must find its compiler.
    return std::string_view(error.what()).find("built without") != std::string::npos ? kSkipped : 1;
  }
  return RUN_ALL_TESTS();
}
