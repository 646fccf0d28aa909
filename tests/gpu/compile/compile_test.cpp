// Every kind of kernel, in every dtype, must compile for real GPUs. That needs no device.

#include <gtest/gtest.h>

#include "devices/gpu/array_kernels.hpp"
#include "devices/gpu/devices.hpp"
#include "devices/gpu/functions.hpp"
#include "gpu/compile/target.hpp"
#include "gpu/sample_kernels.hpp"
#include "kernel/functions.hpp"

namespace cotan::detail::gpu {
namespace {

constexpr DType kDTypes[] = {DType::boolean, DType::i32, DType::i64, DType::f32,
                             DType::f64,     DType::c64, DType::c128};

// With the largest block, and as much dynamic shared memory as Limits lets any launch ask for.
Launched at_its_limits(const Source& source) {
  return {source, {.threads = source.most_threads, .shared_bytes = std::size_t{48} << 10}};
}

Launched as_planned(const GeneratedKernel& kernel, const std::string& name) {
  Source source = kernel.source;
  source.name = name;
  const ir::ThreadPlan& plan = kernel.plan();
  return {source, {plan.blocks, plan.threads, static_cast<std::size_t>(plan.shared_bytes)}};
}

std::vector<Launched> members_of(const std::vector<const Family*>& families) {
  std::vector<Launched> kernels;
  for (const Family* family : families) {
    for (const DType dtype : kDTypes) {
      for (int variant = 0; variant < family->variants && family->dtypes.contains(dtype);
           ++variant) {
        kernels.push_back(at_its_limits(source_of({*family, dtype, variant})));
        kernels.back().source.name += text('_', dtype, '_', variant);
      }
    }
  }
  return kernels;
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

ir::ThreadTarget large_device() { return {target().warp_size(), 100, 1 << 30, int64_t{1} << 36}; }

TEST(GpuCompile, ArrayKernels) { expect_to_launch("array families", members_of(array_families())); }

TEST(GpuCompile, MatrixKernels) {
  expect_to_launch("matrix families", members_of(matrix_families()));
}

// For each dtype, a kernel of the functions whose code is long, or else one of all the others.
std::vector<Launched> kernels_of_functions(bool long_ones) {
  using Role = ir::Buffer::Role;
  std::vector<Launched> kernels;
  for (const DType dtype : kDTypes) {
    if (long_ones && !kReals.contains(dtype)) continue;
    ir::Builder b;
    const auto input = [&](DType own) {
      return b.load(b.add_buffer({Role::input, own, 1}), b.integer(0));
    };
    const auto output = [&](ir::Value y) {
      b.store(b.add_buffer({Role::output, y.dtype(), 1}), b.integer(0), y);
    };
    const ir::Value x = input(dtype), y = input(dtype), mask = input(DType::boolean);
    for (int i = 0; i < kMapFnCount; ++i) {
      const bool is_long = uses_special_partials(text(ir::name_of(MapFn(i)), '('));
      if (operands_of(MapFn(i)).contains(dtype) && is_long == long_ones)
        output(b.map(MapFn(i), operands_for(MapFn(i), x, y, mask)));
    }
    for (const DType to : kDTypes) output(b.convert(x, to));
    for (const double number : {-0.0, 1.5, 1000.25}) output(b.number(dtype, number));
    if (!is_complex(dtype)) output(b.neutral(MapFn::maximum, dtype));
    if (is_inexact(dtype)) output(b.fma(x, y, x));
    kernels.push_back(
        as_planned({"", std::move(b).finish(), large_device()}, text("functions_", dtype)));
  }
  return kernels;
}

TEST(GpuCompile, EveryFunctionConversionAndLiteral) {
  expect_to_launch("elementwise functions", kernels_of_functions(false));
}

// ptxas takes as long for these as for all other kernels together.
TEST(GpuCompile, IncompleteAndBesselFunctions) {
  const std::vector<Launched> kernels = kernels_of_functions(true);
  if (target().is_full_sweep) return expect_to_launch("incomplete, Bessel functions", kernels);
  expect_to_compile(kernels);
}

using Work = ArrayForm::Work;
using Step = ArrayForm::Step;

TEST(GpuCompile, EveryFormOfArrayKernel) {
  std::vector<Launched> kernels;
  const auto add = [&](const ArrayForm& form) {
    kernels.push_back(at_its_limits(array_kernel(form, large_device()).source));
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
  expect_to_launch("eager maps and reductions", kernels);
}

TEST(GpuCompile, EveryKindOfTeamAndMemory) {
  std::vector<Launched> kernels;
  ir::ThreadTarget device = large_device();
  for (const int64_t n : {int64_t{70}, int64_t{1} << 29}) {
    for (const auto& [name, code] : cotan::testing::SampleWriter::all(n)) {
      for (const int team : {1, device.warp_size, ir::kBlockThreads}) {
        device.team = team;
        kernels.push_back(as_planned({"", code, device}, text("sample_", n, "_team_", team)));
      }
    }
  }
  expect_to_launch("teams and memories", kernels);
}

TEST(Nvidia, DenseLoopsMoveWholePacksAndStayInRegisters) {
  const Compiler* to_ptx = target().compiler.get();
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

TEST(Nvidia, ACardThatNvrtcKnowsGetsMachineCode) {
  const std::unique_ptr<Compiler> native = nvrtc_for(target().capability);
  const Source source = source_of({*array_families()[0], DType::boolean});
  EXPECT_TRUE(native->compile(translation_unit(*native, {&source, 1})).starts_with("\177ELF"));
}

TEST(Nvidia, AKernelThatIsTooGreedyIsFoundOut) {
  // Each value stays alive until the barrier, and 1024 threads can have only 64 registers each.
  const Source greedy{"greedy", R"(KERNEL(volatile f64* x) {
    SHARED f64 tile[1024];
    f64 held[60];
    UNROLL for (int k = 0; k < 60; ++k) held[k] = x[k];
    tile[thread_index()] = x[60];
    barrier();
    UNROLL for (int k = 0; k < 60; ++k) x[k] = held[k] * tile[17 * k];
  })",
                      1024};
  const Compiler& compiler = *target().compiler;
  const int capability = target().capability;
  const std::string ptx = compiler.compile(translation_unit(compiler, {&greedy, 1}));
  Resources needs = assemble(ptx, capability).at(entry_name(greedy, 0));
  EXPECT_LE(needs.registers, 64);
  EXPECT_GE(needs.spilled_bytes, 60 * 8 - 64 * 4);
  EXPECT_GE(needs.stack_bytes, 60 * 8 - 64 * 4);
  EXPECT_EQ(needs.shared_bytes, 8192);
  EXPECT_EQ(launch_obstacle(needs, 1024, {1, 1024}, capability), "");
  EXPECT_NE(launch_obstacle(needs, 256, {1, 512}, capability), "");
  EXPECT_NE(launch_obstacle(needs, 1024, {1, 1024, 220 << 10}, capability), "");
  needs.registers = 65;
  EXPECT_NE(launch_obstacle(needs, 1024, {1, 1024}, capability), "");
  EXPECT_THROW(assemble("no PTX", capability), Error);
}

TEST(GpuCompile, AnErrorHoldsTheCompilersLog) {
  const Source broken{"broken", "KERNEL(i64 n) { no_such_function(n); }"};
  try {
    target().compiler->compile(translation_unit(*target().compiler, {&broken, 1}));
    FAIL() << "no error";
  } catch (const Error& error) {
    EXPECT_NE(std::string(error.what()).find("no_such_function"), std::string::npos)
        << error.what();
  }
}

}  // namespace
}  // namespace cotan::detail::gpu
