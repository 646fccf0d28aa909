// Compiled programs on the device: fused against unfused and the CPU, host steps, and graphs.

#include <algorithm>

#include "compile/random_program.hpp"
#include "gpu/device.hpp"

namespace cotan {
namespace {

using testing::gpu_backend;
using testing::on_gpu;
using testing::test_device;
using Counts = detail::gpu::Gpu::Counts;

// Gives the number of kernels.
int check_on_gpu(const Function& f, const Tensors& x, double tolerance = 1e-12) {
  const Tensors want = f(x), moved = on_gpu(x);
  const DeviceScope scope(test_device());
  EXPECT_TRUE(agree(f(moved), want, tolerance));
  return check_fused(f, moved, tolerance);
}

Counts counts_of(const std::function<void()>& work) {
  detail::gpu::Gpu& gpu = gpu_backend().gpu();
  const detail::gpu::Gpu::Session session(gpu);
  const Counts before = gpu.counts();
  work();
  const Counts& after = gpu.counts();
  return {after.launches - before.launches, after.host_steps - before.host_steps,
          after.checks - before.checks, after.replays - before.replays};
}

// Of a function that is one kernel, and calls no library.
std::string source_of_one_kernel(const Function& f, const Tensors& x) {
  EXPECT_EQ(check_on_gpu(f, x), 1);
  const DeviceScope scope(test_device());
  const auto compiled = compile(f);
  for (const Profile::Step& step : compiled.profile(on_gpu(x)).steps)
    EXPECT_TRUE(!step.kernel.empty() || step.why.starts_with("it is a view"))
        << step.ops << ": " << step.why;
  return compiled.source(on_gpu(x));
}

bool has(const std::string& source, const char* words) {
  return source.find(words) != std::string::npos;
}

// Whatever is in no kernel must have one of the reasons that the compiler is allowed.
void expect_fused(const Profile& profile) {
  constexpr const char* kReasons[] = {"a view",
                                      "alone",
                                      "is empty",
                                      "large",
                                      "in place",
                                      "FFT",
                                      "its body has a library call",
                                      "one GPU thread",
                                      "long lines"};
  EXPECT_LT(std::ranges::count(profile.steps, "", &Profile::Step::kernel),
            std::ssize(profile.steps));
  for (const Profile::Step& step : profile.steps) {
    const auto is_given = [&](const char* reason) { return has(step.why, reason); };
    EXPECT_TRUE(!step.kernel.empty() || std::ranges::any_of(kReasons, is_given))
        << step.why << ": " << step.ops;
  }
}

// Its running sums are left to the library.
constexpr std::int64_t kLongLine = 9000;

Tensor many_launches(In x) {
  Tensor y = x;
  for (int i = 0; i < 4; ++i) y = cumsum(sin(y) * x, 0) / kLongLine + 1;
  return y;
}

TEST(GpuFusion, RandomProgramsAgree) {
  const char* wanted = std::getenv("COTAN_RANDOM_PROGRAMS");
  const std::uint64_t count = wanted == nullptr ? 8 : std::stoull(wanted);
  for (std::uint64_t seed = 0; seed < count; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const DType dtype = seed % 4 == 3 ? DType::f32 : DType::f64;
    const Function f = random_function(seed);
    const auto fused = compile(f), unfused = compile(f, {.fuse = false});
    for (const bool awkward : {false, true}) {
      const Tensors x = RandomProgram(seed).arguments(seed % 3 != 0, awkward, dtype), want = f(x),
                    moved = on_gpu(x);
      const DeviceScope scope(test_device());
      EXPECT_TRUE(agree(unfused(moved), want, 2000 * epsilon(dtype)));
      EXPECT_TRUE(agree(fused(moved), want, 2000 * epsilon(dtype)));
      // A kernel may leave NaN to the library.
      if (!awkward) expect_fused(fused.profile(moved));
    }
  }
}

TEST(GpuFusion, SlicesAndTheirCotangentsNeedNoMemory) {
  const auto rosenbrock = [](const Tensors& x) {
    const Tensor head = x[0](Slice(0, -1)), tail = x[0](Slice(1));
    return sum(100 * square(tail - square(head)) + square(1 - head));
  };
  EXPECT_EQ(check_on_gpu(with_gradient(rosenbrock), {noise(1, {30})}), 1);
  EXPECT_EQ(check_on_gpu(with_gradient(rosenbrock), {noise(1, {40'003})}), 2);
}

TEST(GpuFusion, OneKernelReducesAlongSeveralSetsOfAxes) {
  const Function f = [](const Tensors& x) {
    const Tensor y = exp(x[0] / 8) + x[0](Slice(), Slice(), Slice(0, 1));
    return Tensors{sum(y, 0), min(y, 1), any(y > 3, {0, 1}), sum(y), y};
  };
  for (const Shape& shape : {Shape{600, 17, 3}, Shape{14, 19, 101}})
    EXPECT_GT(check_on_gpu(f, {noise(1, shape)}), 0);
}

TEST(GpuFusion, TakesComplexNumbersAndIntegers) {
  const Function f = [](const Tensors& x) {
    const Tensor z = exp(x[0] * std::complex<double>(0.1, 1)), i = (x[0] * 3e9).astype(DType::i32);
    return Tensors{abs(sum(z * z, 0) + 1), imag(z / (conj(z) + 2)), mod(i * i, 7) ^ ~i};
  };
  EXPECT_GT(check_on_gpu(f, {noise(1, {100, 90})}), 0);
}

TEST(GpuFusion, AKernelWithTooManyArgumentsRunsUnfused) {
  const Function pairwise = [](Tensors x) {
    for (std::size_t i = 0; i + 1 < x.size(); i += 2) x.push_back(x[i] + x[i + 1]);
    return Tensors{x.back()};
  };
  for (const std::uint64_t count : {64, 512}) {
    Tensors x;
    for (std::uint64_t seed = 0; seed < count; ++seed) x.push_back(noise(seed, {3, 14, 15}));
    EXPECT_EQ(check_on_gpu(pairwise, x), count == 64 ? 1 : 0);
  }
}

TEST(GpuFusion, AMapAndItsSumReadMemoryOnceInPacks) {
  const auto f = compile([](In x) { return sum(sin(x) * x); });
  const Tensor x = on_gpu(noise(1, {16'000}).astype(DType::f32));
  EXPECT_NEAR(f(x).item(), sum(sin(x) * x).item(), 1e-2);
  EXPECT_EQ(f.profile(x).steps.size(), 1U);
  EXPECT_TRUE(has(f.source(x), "load_pack<4>"));
}

TEST(GpuFusion, LongSumsStayAccurateAndRepeatable) {
  const auto f = compile([](In x) { return Tensors{sum(x * x), sum(x * x, 0)}; });
  const Tensor x = full({200'000, 2}, 0.1, DType::f32, test_device());
  const Tensors first = f(x);
  EXPECT_NEAR(first[0].item(), 4000, 1e-3);
  EXPECT_NEAR(first[1](1).item(), 2000, 1e-3);
  EXPECT_TRUE(agree(f(x), first, 0));
}

TEST(GpuFusion, NumbersBeyondTheRoomForArgumentsAreInTheText) {
  const Function horner = [](const Tensors& x) {
    Tensor y = x[0];
    for (int k = 0; k < 600; ++k) y = y * x[0] + 1.0 / (k + 3);
    return Tensors{y};
  };
  source_of_one_kernel(horner, {tanh(noise(1, {50}))});
}

TEST(GpuFusion, ARowGetsAThreadAWarpOrABlock) {
  const Function f = [](const Tensors& x) { return Tensors{softmax(x[0], -1) * x[0]}; };
  const std::string few = source_of_one_kernel(f, {noise(1, {3000, 3})}),
                    some = source_of_one_kernel(f, {noise(1, {300, 100})}),
                    many = source_of_one_kernel(f, {noise(1, {8, 9000})});
  EXPECT_FALSE(has(few, "_reduce"));
  EXPECT_TRUE(has(some, "warp_reduce"));
  EXPECT_TRUE(has(many, "block_reduce"));
}

TEST(GpuFusion, NormalisesRowsAndSumsColumnsForTheGradient) {
  const Function f = with_gradient([](const Tensors& x) {
    const Tensor centred = x[0] - mean(x[0], -1, {.keepdims = true});
    return sum(sin(centred / sqrt(mean(square(centred), -1, {.keepdims = true})) * x[1]));
  });
  for (const Shape& shape : {Shape{900, 5}, Shape{90, 130}, Shape{9, 11, 600}})
    EXPECT_GT(check_on_gpu(f, {noise(1, shape), noise(2, {shape.back()})}), 0);
}

TEST(GpuFusion, ExamplesRunTheirOwnLoopsAndBranches) {
  const auto example = [](In v) {
    const Tensor grown = while_loop([](In w) { return sum(w * w) < 50; },
                                    [&](In w) { return 1.5 * w + sin(v) / 8; }, v);
    const auto step = [](In carry, In seen) { return std::pair{tanh(carry + seen), carry}; };
    const auto [last, before] = scan(step, sum(v), grown);
    return where(last > 0, before, -before);
  };
  const Function f = [&](const Tensors& x) { return Tensors{vmap(example)(x[0])}; };
  EXPECT_TRUE(has(source_of_one_kernel(f, {noise(1, {700, 3})}), "for (;;)"));
}

TEST(GpuFusion, AWholeSmallLoopIsOneLaunch) {
  for (const std::int64_t n : {3, 40}) {
    const Function f = [](const Tensors& x) {
      const auto step = [&](In h, In seen) {
        return std::pair{tanh(matmul(x[0], h) + seen), sum(h)};
      };
      const auto [last, sums] = scan(step, x[1](0), x[1]);
      return Tensors{last, sums};
    };
    const Tensors x{noise(1, {n, n}) / n, noise(2, {20, n})}, moved = on_gpu(x);
    source_of_one_kernel(f, x);
    const auto compiled = compile(f);
    static_cast<void>(compiled(moved));
    EXPECT_EQ(counts_of([&] { static_cast<void>(compiled(moved)); }).launches, 1U);
    const Function gradient = with_gradient([&](const Tensors& y) { return sum(sin(f(y)[1])); });
    // The larger matrix's gradient has enough work for a grid.
    EXPECT_EQ(check_on_gpu(gradient, x), n == 3 ? 1 : 2);
  }
}

TEST(GpuFusion, GathersAndScatters) {
  const Function f = [](const Tensors& x) {
    const auto loss = [&](In table) { return sum(sin(take(table, x[1], 0)) * x[2]); };
    const auto [value, slope] = value_and_grad(loss)(x[0]);
    return Tensors{value, slope};
  };
  for (const Shape& table : {Shape{7, 1}, Shape{100, 1}, Shape{50, 40}}) {
    const Tensor picks = mod((abs(noise(2, {4000})) * 1e6).astype(DType::i64), table[0]);
    EXPECT_GT(check_on_gpu(f, {noise(1, table), picks, noise(3, {4000, 1})}), 0);
    const Tensors bad = on_gpu({noise(1, table), picks + 1, noise(3, {4000, 1})});
    EXPECT_THROW(compile(f)(bad)[0].item(), ShapeError);
  }
}

TEST(GpuFusion, FactorsSmallMatricesAndKeepsTheirErrors) {
  const Function f = [](const Tensors& x) {
    return Tensors{linalg::solve(linalg::cholesky(2 * x[0]), x[0]) + 1};
  };
  const Tensor root = noise(1, {70, 4, 4}),
               positive = matmul(root, transpose(root, {0, 2, 1})) + eye(4);
  source_of_one_kernel(f, {positive});
  EXPECT_THROW(compile(f)(on_gpu(Tensors{-positive}))[0].to_vector(), NumericError);
}

TEST(GpuFusion, LongSerialWorkGoesToTheLibrary) {
  const Function f = [](const Tensors& x) { return Tensors{sin(cumsum(x[0] * x[0], -1)) + 1}; };
  source_of_one_kernel(f, {noise(1, {300, 40})});
  const auto steps = compile(f).profile(on_gpu(Tensors{noise(1, {2, 30'000})})).steps;
  EXPECT_TRUE(std::ranges::any_of(steps, [](const Profile::Step& step) {
    return step.ops == "cumsum" && step.kernel.empty();
  }));
}

TEST(GpuFusion, ReusesOnlyAnArgumentThatNobodyElseHolds) {
  const auto step = [](In x) { return sin(x) * x + 1; };
  const auto f = compile(step);
  Tensor x = on_gpu(noise(1, {9001}));
  const Tensor wanted = step(x);
  EXPECT_TRUE(agree({f(x)}, {wanted}));
  const std::byte* memory = detail::node(x).data;
  const Tensor y = f(std::move(x));
  EXPECT_EQ(detail::node(y).data, memory);
  EXPECT_TRUE(agree({y}, {wanted}));
}

TEST(GpuFusion, HostStepsRunBetweenDeviceSegments) {
  const auto f = with_gradient([](const Tensors& x) {
    const Tensor y = (sin(x[0]) * x[0]).to(Device::cpu());
    const Tensor z = (y * y + 1).to(x[0].device());
    const Tensor grown =
        while_loop([](In w) { return sum(w) < 1000; }, [&](In w) { return w * z + 1; }, z);
    return sum(z) > 0 ? sum(sqrt(grown) * z) : sum(z);
  });
  const Tensors x{noise(1, {100})}, moved = on_gpu(x);
  const auto compiled = compile(f);
  const auto thrice = [&] {
    for (int i = 0; i < 3; ++i) EXPECT_TRUE(agree(compiled(moved), f(x), 1e-12));
  };
  EXPECT_EQ(counts_of(thrice).replays, 0U);
}

class GpuGraphs : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!gpu_backend().gpu().driver().can_capture()) GTEST_SKIP() << "this driver has no graphs";
  }
};

TEST_F(GpuGraphs, ReplayWithNewArgumentsAndKeepOldResults) {
  const Function f = with_gradient([](const Tensors& x) {
    const auto step = [](In carry, In seen) { return std::pair{tanh(carry + seen), sum(carry)}; };
    const auto [last, sums] = scan(step, x[0](0), x[0]);
    return sum(many_launches(last)) + sum(sums * sums);
  });
  const auto compiled = compile(f);
  std::vector<Tensors> got, want;
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    const Tensors x{seed % 2 == 0 ? noise(seed, {3, kLongLine})
                                  : transpose(noise(seed, {kLongLine, 3}))},
        moved = on_gpu(x);
    want.push_back(f(x));
    const Counts counts = counts_of([&] { got.push_back(compiled(moved)); });
    EXPECT_EQ(counts.replays, seed > 0 ? 1U : 0U);
    if (seed > 1) {
      EXPECT_EQ(counts.launches, 2U);  // one copies the arguments in, and one the results out
    }
    // Other work must not be given the graph's memory.
    want.back().push_back(full({20}, 7.0));
    got.back().push_back(full({20}, 7.0, DType::f64, test_device()));
  }
  for (std::size_t i = 0; i < got.size(); ++i) EXPECT_TRUE(agree(got[i], want[i], 1e-12));
}

TEST_F(GpuGraphs, KeepTheirChecks) {
  const auto f = compile([](In x, In i) { return many_launches(2 * take(x, i, 0) - x); });
  const Tensor x = on_gpu(noise(1, {kLongLine})), good = on_gpu(arange(kLongLine)), bad = good + 3;
  const Tensor want = many_launches(x);
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(agree({f(x, good)}, {want}));
  EXPECT_EQ(counts_of([&] { EXPECT_THROW(f(x, bad).to_vector(), ShapeError); }).replays, 1U);
  EXPECT_TRUE(agree({f(x, good)}, {want}));
}

TEST_F(GpuGraphs, NeverFreezeTheHostsValuesOrAUsersCode) {
  int calls = 0;
  const auto counted =
      define_op("counted", {.primal = [&](const Tensors& x) { return Tensors{x[0] + ++calls}; },
                            .result_like = [](const Tensors& x) { return x; }});
  const auto with_op = compile([&](In x) { return many_launches(counted({x})[0]); });
  const auto with_number = compile([](In x, In shift) { return many_launches(x + shift); });
  const Tensor x = on_gpu(noise(1, {kLongLine}));
  for (int i = 1; i <= 4; ++i)
    EXPECT_TRUE(agree({with_op(x), with_number(x, Tensor(i))}, Tensors(2, many_launches(x + i))));
}

}  // namespace
}  // namespace cotan
