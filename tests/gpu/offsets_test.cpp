// Offsets that do not fit in 32 bits, without a card: these tests run on the emulator's hollow
// device. A kernel that cut such an offset short would read zeros or crash. Kernels that join
// results from the whole of a huge grid are left to large_test.cpp.

#include "gpu/large.hpp"
#include "registry/samples.hpp"

namespace cotan::testing {
namespace {

TEST(HollowDevice, EveryKindOfKernelReachesTheLastRowsOfADenseMatrix) {
  const Tensor x = gpu_backend().allocate({large::kRows, large::kWidth}, DType::f32);
  gpu_backend().copy(on_gpu(large::last_rows()), large::end_of(x));
  large::expect_every_kind_of_kernel_to_reach_the_last_rows(x);
  // A deeper product would be cut into parts, of which only the last would run.
  large::expect_rows_of(x, [](In y) {
    const Tensor product = matmul(reshape(y, {-1, 20}), ones({20, 20}, DType::f32, y.device()));
    return reshape(product, {-1, large::kWidth});
  });
}

// On the device, with its first axis spread over 2^32 elements. The host finds each slice's place.
Tensor spread(In x) {
  const Tensor dense = on_gpu(contiguous(x));
  if (x.ndim() == 0 || x.shape(0) < 2 || x.size() == 0) return dense;
  constexpr std::int64_t kSpan = std::int64_t{1} << 32;
  detail::Dims strides = detail::node(dense).strides;
  strides[0] = kSpan / (x.shape(0) - 1) + 1;
  const Tensor memory = gpu_backend().allocate({kSpan + (1 << 20)}, x.dtype());
  Tensor view = detail::strided_view(memory, x.shape(), strides);
  for (std::int64_t i = 0; i < x.shape(0); ++i) gpu_backend().copy(dense(i), view(i));
  return view;
}

TEST(HollowDevice, EveryOpReadsOperandsWhoseEntriesLieFarApart) {
  for_each_case([](const Case& c) {
    const Tensors x = c.draw(0), dense = on_gpu(x), far = tree_map(spread, x);
    const DeviceScope scope(test_device());
    Tensor want;
    try {
      want = c.with_derivatives(dense).to(Device::cpu());
    } catch (const UnsupportedError&) {
      return;  // registry_test.cpp knows which ops a GPU may lack
    }
    EXPECT_MATCHES(c.with_derivatives(far), want, 1e-10);
  });
}

}  // namespace
}  // namespace cotan::testing
