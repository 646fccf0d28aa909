// The FFT of cotan's own kernels, which HIP uses. Here a CUDA device uses it too.

#include "devices/gpu/matrices/libraries.hpp"
#include "gpu/matrices/support.hpp"

namespace cotan::detail::gpu::test {
namespace {

using testing::on_gpu;

class GpuOwnFft : public ::testing::Test {
 protected:
  void SetUp() override { libraries_ = matrices::exchange_libraries(gpu_backend().gpu(), nullptr); }
  void TearDown() override {
    matrices::exchange_libraries(gpu_backend().gpu(), std::move(libraries_));
  }

  // The root mean square error against the CPU's c128 result, in roundings of the dtype.
  static double error_of(In signal, int axis, bool inverse) {
    const auto transform = [&](In x) { return inverse ? fft::ifft(x, axis) : fft::fft(x, axis); };
    const Tensor want = transform(signal.astype(DType::c128));
    const Tensor got = transform(on_gpu(signal)).to(Device::cpu());
    EXPECT_EQ(got.dtype(), signal.dtype());
    return sqrt(sum(square(abs(got - want))) / sum(square(abs(want)))).item() /
           (signal.dtype() == DType::c64 ? 0x1p-23 : 0x1p-52);
  }

 private:
  std::unique_ptr<matrices::Libraries> libraries_;
};

TEST_F(GpuOwnFft, TakesEveryLength) {
  Dims lengths{128, 210, 243, 343, 625, 1009, 4096, 5040, 4099};
  for (int64_t n = 1; n <= 40; ++n) lengths.push_back(n);
  if (!testing::is_emulated()) lengths = joined(lengths, {1 << 22, 1'000'000, 1'000'003});
  for (const DType dtype : {DType::c64, DType::c128}) {
    for (const int64_t n : lengths)
      EXPECT_LT(error_of(normal({2, n}, dtype), 1, n % 3 == 1), 5) << dtype << ' ' << n;
  }
}

TEST_F(GpuOwnFft, TakesEveryAxisAndLayout) {
  for (const DType dtype : {DType::c64, DType::c128}) {
    const Tensor x = normal({6, 11, 1, 32}, dtype);
    for (int axis = 0; axis < 4; ++axis) {
      EXPECT_LT(error_of(x, axis, true), 5);
      EXPECT_LT(error_of(other_layouts(x)[axis % 3], axis, false), 5);
      EXPECT_LT(error_of(broadcast_to(x(0), dims(x)), axis, false), 5);
    }
    EXPECT_EQ(fft::fft(on_gpu(zeros({0, 11}, dtype))).shape(), (Shape{0, 11}));
  }
}

TEST_F(GpuOwnFft, KeepsNaNInItsLineAndExtremeSizesInRange) {
  for (const int64_t n : {12, 13}) {
    const Tensor x = normal({3, n}, DType::c128);
    const Tensor y = fft::fft(on_gpu(with_entry(x, n + 5, kNan))).to(Device::cpu());
    EXPECT_TRUE(all(isnan(y(1))).item<bool>());
    expect_near(y(Slice(0, 3, 2)), fft::fft(x(Slice(0, 3, 2))), 16);
    for (const double scale : {1e300, 1e-300})
      expect_near(fft::fft(on_gpu(x * scale)).to(Device::cpu()) / scale, fft::fft(x), 16);
  }
}

TEST_F(GpuOwnFft, ServesRealSignalsDerivativesAndGraphs) {
  const auto slope =
      grad([](In x) { return sum(sin(fft::irfftn(square(fft::rfftn(x)) / 100, x.shape()))); });
  const auto compiled = compile(slope);
  for (const DType dtype : {DType::f32, DType::f64}) {
    const double tolerance = dtype == DType::f32 ? 1e-4 : 1e-12;
    for (int seed = 0; seed < 3; ++seed) {
      const Tensor x = normal({10, 13}, dtype, seed);
      EXPECT_MATCHES(slope(on_gpu(x)), slope(x), tolerance);
      EXPECT_MATCHES(compiled(on_gpu(x)), slope(x), tolerance);
    }
  }
}

}  // namespace
}  // namespace cotan::detail::gpu::test
