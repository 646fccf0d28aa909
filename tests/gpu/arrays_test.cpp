// Each array kernel, at the sizes and layouts where it takes another path.

#include "gpu/support.hpp"

namespace cotan::testing {
namespace {

// Sums and products of these are exact in every dtype, and they have many ties.
Tensor small_integers(std::uint64_t seed, const Shape& shape, DType dtype = DType::f64) {
  const Tensor x = round(4 * noise(seed, shape));
  if (dtype == DType::boolean) return x > 0;
  return (is_complex(dtype) ? x + kI * round(4 * noise(seed + 1, shape)) : x).astype(dtype);
}

// Row-major, column-major, backwards with gaps, and off any alignment.
Tensors layouts_of(In x) {
  const Tensor gapped = stack({x, x}, -1)(ellipsis, 1);
  const Tensor flat = reshape(x, {-1});
  return {x, transpose(contiguous(transpose(x))), flip(flip(gapped, 0) + zeros_like(x), 0), gapped,
          reshape(concatenate({flat(Slice(0, 1)), flat})(Slice(1)), x.shape())};
}

void expect_same(const Function& f, In x, double tolerance = 0) {
  EXPECT_MATCHES(f(on_gpu(x)), f(x), tolerance)
      << x.dtype() << x.shape() << " with strides " << detail::node(x).strides;
}

TEST(GpuCopy, MovesBetweenAnyLayouts) {
  for (const DType dtype : kMachineDTypes) {
    for (const Shape& shape : {Shape{5, 3}, Shape{2, 67, 131}}) {
      for (const Tensor& x : layouts_of(small_integers(1, shape, dtype)))
        expect_same([](In y) { return contiguous(y); }, x);
    }
  }
  for (const Tensor& x : layouts_of(noise(1, {90, 100})))
    expect_same([](In y) { return concatenate({y, flip(y, 1), y(Slice(), Slice(0, 3))}, 1); }, x);
}

TEST(GpuCopy, PermutesManyAxes) {
  const Function reversed = [](In y) { return contiguous(transpose(y)); };
  expect_same(reversed, counting(Shape::filled(14, 2)));
  expect_same(reversed, counting({9, 2, 3, 2, 2, 3, 2, 8}));
  expect_same([](In y) { return cumsum(transpose(y), 3); }, counting(Shape::filled(9, 2)));
}

TEST(GpuCopy, ConvertsBetweenAllDTypes) {
  const Tensor x = tensor({0.0, -0.0, 1, -2.75, 3e9, -3e9, 1e19, -1e19, 1e300, kInf, -kInf, kNan});
  for (const DType from : kMachineDTypes) {
    for (const DType to : kMachineDTypes)
      expect_same([=](In y) { return part_in(to, y); }, x.astype(from));
  }
}

TEST(GpuMap, BroadcastsOverAnyLayouts) {
  for (const Shape& shape : {Shape{3, 5}, Shape{91, 101}, Shape{91, 100}, Shape{3001, 3}}) {
    const Tensor row = noise(2, {shape[1]}, DType::f32),
                 column = noise(3, {shape[0], 1}, DType::f32);
    for (const Tensor& x : layouts_of(noise(1, shape, DType::f32))) {
      const auto f = [&](In y) {
        return where(y > 0, y * row.to(y.device()), column.to(y.device())) * 3;
      };
      expect_same(f, x);
    }
  }
  expect_same([](In y) { return y + 1; }, zeros({0, 3}));
}

TEST(GpuReduce, TakesAnyAxesOfAnyLayout) {
  for (const Shape& shape : {Shape{2, 3, 5}, Shape{37, 3, 130}, Shape{2, 4100, 2}}) {
    for (const Tensor& x : layouts_of(small_integers(1, shape))) {
      for (const Axes& axes : {Axes{0}, Axes{1}, Axes{2}, Axes{0, 2}, Axes{0, 1, 2}})
        expect_same([&](In y) { return sum(y, axes); }, x);
    }
  }
  expect_same([](In y) { return sum(y, 0); }, zeros({0, 3}));
  expect_same([](In y) { return prod(y, 1); }, zeros({3, 0}));
}

TEST(GpuReduce, HasEveryFunctionInEveryDType) {
  for (const DType dtype : kMachineDTypes) {
    const Tensor x = small_integers(1, {3, 300}, dtype);
    expect_same([](In y) { return sum(y, 1); }, x);
    expect_same([](In y) { return prod(y, 0); }, x);
    if (is_complex(dtype)) continue;
    const Tensor odd =
        where(counting({3, 300}) == 450, kNan, x.astype(DType::f64) - 9).astype(dtype);
    expect_same([](In y) { return stack({max(y, 1), min(y, 1)}); }, concatenate({x, odd}));
  }
}

TEST(GpuReduce, LongSumsStayAccurate) {
  const Tensor x = full({500'000, 2}, 0.1, DType::f32, test_device());
  EXPECT_NEAR(sum(x).item(), 100'000, 0.1);
  EXPECT_NEAR(sum(x, 0)(1).item(), 50'000, 0.05);
}

TEST(GpuReduce, IndexesBeyond32Bits) {
  if (is_emulated()) GTEST_SKIP() << "it takes billions of steps";
  constexpr std::int64_t kCount = (std::int64_t{1} << 32) + 5;
  const Tensor x =
      pad(zeros({kCount - 1}, DType::boolean, test_device()) == false, {0}, {1}) == false;
  EXPECT_TRUE(any(x).item<bool>());
  EXPECT_EQ(argmax(x, 0).item<std::int64_t>(), kCount - 1);
}

const Shape kLineShapes[] = {{3, 1}, {5, 7}, {70, 33}, {2, 5000}};

TEST(GpuScan, RunsAlongAnyAxis) {
  for (const Shape& shape : kLineShapes) {
    for (const int axis : {0, 1}) {
      for (const Tensor& x : layouts_of(small_integers(1, shape)))
        expect_same([=](In y) { return cumsum(y, axis); }, x);
      const Function products = [=](In y) { return cumprod(y, axis); };
      const Tensor x = where(counting(shape) == 1234, 0.0, 1 + noise(2, shape) / 50);
      expect_same(products, x, 1e-12);
      expect_same(grad([&](In y) { return sum(products(y)); }), x, 1e-12);
    }
  }
  for (const DType dtype : kMachineDTypes)
    expect_same([](In y) { return cumsum(y, 0); }, small_integers(3, {3000}, dtype));
  expect_same([](In y) { return cumsum(y, 0); }, full({100'000}, 0.1, DType::f32), 1e-7);
}

TEST(GpuOrder, SortsStablyAndFindsTheFirstExtreme) {
  const auto check = [](In x, int axis) {
    expect_same([=](In y) { return argsort(y, axis); }, x);
    expect_same([=](In y) { return stack({argmax(y, axis), argmin(y, axis)}); }, x);
  };
  for (const Shape& shape : kLineShapes) {
    const Tensor x = small_integers(1, shape), draw = noise(2, shape);
    for (const int axis : {0, 1}) {
      check(x, axis);
      check(layouts_of(where(draw > 0.99, kNan, where(draw < -0.9, -kInf * x, x)))[1], axis);
    }
  }
  for (const DType dtype : {DType::boolean, DType::i32, DType::i64, DType::f32})
    check((small_integers(3, {1025}) * 4e18).astype(dtype), 0);
}

TEST(GpuIndexing, GathersAndScattersInOrder) {
  const detail::Backend& cpu = *detail::find_backend(Device::cpu(), DType::f64);
  for (const DType dtype : kMachineDTypes) {
    for (const std::int64_t n : {5, 300}) {
      const Tensor target = small_integers(1, {2, 7, 3}, dtype);
      const Tensor updates =
          is_inexact(dtype) ? noise(2, {2, n, 3}, dtype) : small_integers(2, {2, n, 3}, dtype);
      const Tensor each = (3.5 + 3.5 * noise(3, {2, n, 3})).astype(DType::i64);
      for (const Tensor& indices : {each, broadcast_to(each(0, Slice(), Slice(0, 1)), {2, n, 3})}) {
        EXPECT_MATCHES(take_along_axis(on_gpu(updates), on_gpu(mod(indices, n)), 1),
                       take_along_axis(updates, mod(indices, n), 1));
        for (int mode = 0; mode < (is_complex(dtype) ? 2 : 4); ++mode) {
          const Tensor got = on_gpu(target), want = got.to(Device::cpu());
          gpu_backend().scatter(ScatterMode(mode), got, on_gpu(indices), on_gpu(updates), 1);
          cpu.scatter(ScatterMode(mode), want, indices, updates, 1);
          EXPECT_MATCHES(got, want) << dtype << ", mode " << mode << ", " << n << " updates";
        }
      }
    }
  }
}

// Whole numbers, since groups of a long run are added in another order than on the CPU.
TEST(GpuIndexing, ScattersLongRunsOfOneIndex) {
  const detail::Backend& cpu = *detail::find_backend(Device::cpu(), DType::f64);
  for (const Shape& shape : {Shape{4100, 2}, Shape{132'000, 1}}) {
    const Tensor updates = small_integers(1, shape, DType::f64);
    const Tensor indices = floor(3 * pow(abs(noise(2, shape)), 12)).astype(DType::i64);
    const Tensor there = on_gpu(indices);
    for (int mode = 0; mode < (shape[1] == 2 ? 4 : 2); ++mode) {
      const Tensor got = on_gpu(ones({4, shape[1]})), want = got.to(Device::cpu());
      gpu_backend().scatter(ScatterMode(mode), got, there, on_gpu(updates), 0);
      cpu.scatter(ScatterMode(mode), want, indices, updates, 0);
      EXPECT_MATCHES(got, want) << "mode " << mode << ", " << shape;
    }
  }
}

TEST(GpuIndexing, SortsTheSameIndicesOnceAndNewOnesAgain) {
  detail::gpu::Gpu& gpu = gpu_backend().gpu();
  const auto launches_of_scatter = [&](In indices) {
    const Tensor got = on_gpu(zeros({9})), updates = small_integers(1, {3000}, DType::f64);
    const Tensor there = on_gpu(updates);
    const detail::gpu::Gpu::Session session(gpu);
    const std::uint64_t before = gpu.counts().launches;
    gpu_backend().scatter(ScatterMode::add, got, indices, there, 0);
    const std::uint64_t launches = gpu.counts().launches - before;
    EXPECT_MATCHES(got, segment_sum(updates, indices.to(Device::cpu()), 9));
    return launches;
  };
  // Each round's indices could get the memory of the last one's.
  for (int round = 0; round < 3; ++round) {
    const Tensor indices = on_gpu(floor(9 * abs(noise(round, {3000}))).astype(DType::i64));
    EXPECT_GT(launches_of_scatter(indices), 1U);
    EXPECT_EQ(launches_of_scatter(indices), 1U);
  }
}

TEST(GpuRandom, DrawsTheSameNumbers) {
  const auto draw = [] { return random::uniform(random::fold_in(random::key(7), 3), {1001}); };
  const Tensor want = draw();
  const DeviceScope scope(test_device());
  EXPECT_MATCHES(draw(), want);
}

}  // namespace
}  // namespace cotan::testing
