// Convolutions whose windows overlap, against the sum that defines them.

#include "gpu/matrices/support.hpp"

namespace cotan::detail::gpu::test {
namespace {

using testing::on_gpu;

// The gradient by the signal is the convolution that scatters each window back.
Tensor scattered(In signal, In kernel, In weights, const CorrelationOptions& options) {
  return grad([&](In x) { return sum(correlate(x, kernel, options) * weights); })(signal);
}

TEST(GpuConvolution, AddsOverlappingWindowsInFewLaunches) {
  struct Case {
    int64_t positions, taps, stride, dilation;
  };
  for (const auto [positions, taps, stride, dilation] :
       {Case{300, 41, 1, 1}, Case{23, 150, 1, 1}, Case{90, 50, 3, 2}, Case{40, 64, 24, 1},
        Case{60, 30, 1, 25}}) {
    const int64_t n = (positions - 1) * stride + (taps - 1) * dilation + 1;
    const Tensor kernel = round(9 * sin(arange(taps) + 1.0)),
                 weights = round(9 * cos(arange(positions) * 2.0));
    const std::vector<double> k = kernel.to_vector(), w = weights.to_vector();
    std::vector<double> want(n);
    for (int64_t p = 0; p < positions; ++p) {
      for (int64_t t = 0; t < taps; ++t) want[p * stride + t * dilation] += w[p] * k[t];
    }
    const CorrelationOptions options{
        .stride = {stride}, .dilation = {dilation}, .method = CorrelationMethod::direct};
    const Tensors moved = on_gpu(Tensors{zeros({n}), kernel, weights});
    const auto before = gpu_backend().gpu().counts().launches;
    EXPECT_EQ(scattered(moved[0], moved[1], moved[2], options).to_vector(), want) << taps;
    EXPECT_LT(gpu_backend().gpu().counts().launches - before, 25U) << taps;
    EXPECT_EQ(scattered(zeros({n}), kernel, weights, options).to_vector(), want) << taps;
  }
}

TEST(GpuConvolution, OfImagesKeepsItsDType) {
  const Tensor image = round(9 * sin(reshape(arange(31 * 40) * 1.0, {31, 40}))),
               kernel = round(9 * cos(reshape(arange(7 * 9) * 1.0, {7, 9})));
  for (const DType dtype : {DType::i32, DType::f32, DType::c128}) {
    const Tensor a = image.astype(dtype), b = kernel.astype(dtype);
    EXPECT_MATCHES(convolve(on_gpu(a), on_gpu(b)),
                   convolve(a, b, {.method = CorrelationMethod::direct}));
  }
}

}  // namespace
}  // namespace cotan::detail::gpu::test
