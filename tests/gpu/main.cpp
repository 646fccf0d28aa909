// gpu_tests [--device=NAME] [GoogleTest's options]
//
// NAME is cuda (the default) or hip for hardware. For the emulator it is warp32, which stands in
// for a CUDA device, or warp64, for a HIP device, perhaps followed by -backwards.

#include <iostream>

#include "devices/gpu/devices.hpp"
#include "gpu/emulator/emulator.hpp"
#include "gpu/support.hpp"

namespace cotan::testing {
namespace {

Device chosen_device;
bool chose_emulator = false;

}  // namespace

Device test_device() { return chosen_device; }
bool is_emulated() { return chose_emulator; }
const detail::gpu::GpuBackend& gpu_backend() { return *detail::gpu::find_gpu(chosen_device); }

Tensor on_gpu(In x) {
  const detail::Node& layout = detail::node(x);
  if (layout.dense) return x.to(test_device());
  std::int64_t first = 0, last = 0;
  for (int axis = 0; axis < x.ndim(); ++axis)
    (layout.strides[axis] < 0 ? first : last) += layout.strides[axis] * (x.shape(axis) - 1);
  const Tensor memory = detail::strided_view(x, {last - first + 1}, {1}, first).to(test_device());
  return detail::strided_view(memory, x.shape(), layout.strides, -first);
}

Tensors on_gpu(const Tensors& x) {
  return tree_map([](In leaf) { return on_gpu(leaf); }, x);
}

::testing::AssertionResult matches(In got, In want, double tolerance) {
  if (got.device() != test_device() || got.dtype() != want.dtype())
    return ::testing::AssertionFailure() << "got " << got.dtype() << " on " << got.device();
  const DeviceScope host(Device::cpu());
  const Tensor here = got.to(Device::cpu());
  if (is_inexact(want.dtype()) || here.shape() != want.shape()) return near(here, want, tolerance);
  if (all(here == want)) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "got\n"
                                       << to_string(here) << "\nwant\n"
                                       << to_string(want);
}

}  // namespace cotan::testing

int main(int count, char** arguments) {
  using namespace cotan;
  constexpr int kSkipped = 77;
  ::testing::InitGoogleTest(&count, arguments);
  const std::string_view option = count > 1 ? arguments[1] : "--device=cuda";
  const bool backwards = option.ends_with("-backwards");
  const std::string_view name = option.substr(0, option.rfind("-backwards"));
  const bool is_hip = name == "--device=hip" || name == "--device=warp64";
  if (count > 2 || !(is_hip || name == "--device=cuda" || name == "--device=warp32")) {
    std::cerr << "usage: gpu_tests [--device=cuda|hip|warp32[-backwards]|warp64[-backwards]]\n";
    return 2;
  }
  const Device device = cotan::testing::chosen_device = is_hip ? Device::hip() : Device::cuda();
  cotan::testing::chose_emulator = name.starts_with("--device=warp");
  if (cotan::testing::chose_emulator) {
    detail::gpu::install_driver(
        device, emulator::make_driver({.warp_size = is_hip ? 64 : 32, .backwards = backwards}));
  }
  if (!device.available()) {
    std::cout << "skipped: " << device
              << " is not available: " << detail::gpu::why_unavailable(device) << '\n';
    return kSkipped;
  }
  return RUN_ALL_TESTS();
}
