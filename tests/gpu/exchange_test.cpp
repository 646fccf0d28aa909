// A GPU's tensors in checkpoints, and through DLPack.

#include "cotan/dlpack.hpp"
#include "gpu/emulator/emulator.hpp"
#include "gpu/support.hpp"
#include "scratch_folder.hpp"

namespace cotan::testing {
namespace {

TEST(GpuExchange, ACheckpointComesBackOnTheDevicesOfItsPattern) {
  const ScratchFolder folder;
  const Tensor x = transpose(noise(0, {3, 4}));
  const Tensors state{on_gpu(x), x, 0.5};
  save_npz(folder / "state.npz", state);
  const Tensors back = load_npz(folder / "state.npz", state);
  EXPECT_MATCHES(back[0] * back[2], x * 0.5);
  EXPECT_EQ(back[1].device(), Device::cpu());

  const DeviceScope scope(test_device());
  EXPECT_EQ(load_npz(folder / "state.npz").at("1").device(), test_device());
}

TEST(GpuExchange, DlpackKeepsTheDevice) {
  const Tensor x = noise(0, {3, 4});
  for (const Tensor& view : {x, transpose(x), flip(x, 1), x(Slice(0, 0))}) {
    DLManagedTensor* managed = to_dlpack(on_gpu(view));
    EXPECT_EQ(managed->dl_tensor.device.device_type,
              test_device().kind() == Device::Kind::cuda ? kDLCUDA : kDLROCM);
    EXPECT_MATCHES(from_dlpack(managed), view);
  }
}

/// The receiver queues a read of the memory, and calls the deleter at once.
template <class Managed>
void expect_deleter_waits(Managed* managed) {
  detail::gpu::Gpu& gpu = gpu_backend().gpu();
  std::vector<double> read(1000);
  emulator::download_on_other_stream(gpu.driver(), managed->dl_tensor.data, read.data(), 8000);
  managed->deleter(managed);
  const Tensor next = on_gpu(ones({1000}));  // takes the freed block
  const detail::gpu::Gpu::Session session(gpu);
  gpu.driver().synchronize_device();
  EXPECT_EQ(read, counting({1000}).to_vector());
}

TEST(GpuExchange, DlpackDeleterWaitsForTheReceiversStream) {
  if (!is_emulated()) GTEST_SKIP() << "only the emulator has a second stream";
  DLManagedTensor* managed = to_dlpack(on_gpu(counting({1000})));
  expect_deleter_waits(managed);
#if DLPACK_MAJOR_VERSION == 1
  DLManagedTensorVersioned* versioned = to_dlpack_versioned(on_gpu(counting({1000})));
  expect_deleter_waits(versioned);
#endif
}

}  // namespace
}  // namespace cotan::testing
