// gpu_tests [--device=NAME] [GoogleTest's options]
//
//   cuda (the default), hip        hardware
//   cuda-stand-in, hip-stand-in    the real driver layer, on the stand-ins of driver/
//   warp32, warp64                 the bare emulator, as a CUDA and as a HIP device; either may be
//                                  followed by -backwards
//   hollow                         the emulator for huge tensors, which has tests of its own

#include <iostream>

#include "devices/gpu/devices.hpp"
#include "gpu/driver/stand_ins.hpp"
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

namespace {

struct Choice {
  bool is_hip, is_stand_in, is_bare, is_hollow = false;
};

// The tests that are about another kind of device. Any other skip is a failure, except on hardware.
std::string tests_for_other_devices(const Choice& choice) {
  std::string names = "HollowDevice.*";
  if (choice.is_stand_in || choice.is_bare)
    names += ":GpuBeyond32Bits.*:GpuReduce.IndexesBeyond32Bits";
  if (!choice.is_hip) names += ":GpuWithoutLibraries.*";
  if (choice.is_hip || choice.is_stand_in) names += ":InstalledLibraries.*";
  if (choice.is_hip || choice.is_bare) names += ":GpuLibraries.*:GpuLibraryTrouble.*";
  if (!choice.is_stand_in) names += ":GpuLibraryTrouble.*";
  if (choice.is_hip && !choice.is_bare) names += ":GpuGraphs.*";
  if (!choice.is_bare) names += ":Emulator.*:*.DlpackDeleterWaitsForTheReceiversStream";
  return names;
}

}  // namespace

int main(int count, char** arguments) {
  using namespace cotan;
  constexpr int kSkipped = 77;
  ::testing::InitGoogleTest(&count, arguments);
  const std::map<std::string_view, Choice> choices{
      {"--device=cuda", {false, false, false}},
      {"--device=hip", {true, false, false}},
      {"--device=cuda-stand-in", {false, true, false}},
      {"--device=hip-stand-in", {true, true, false}},
      {"--device=warp32", {false, false, true}},
      {"--device=warp32-backwards", {false, false, true}},
      {"--device=warp64", {true, false, true}},
      {"--device=warp64-backwards", {true, false, true}},
      {"--device=hollow", {false, false, true, true}}};
  const auto found = choices.find(count > 1 ? arguments[1] : "--device=cuda");
  if (count > 2 || found == choices.end()) {
    std::cerr << "usage: gpu_tests [--device=cuda|hip[-stand-in] or warp32|warp64[-backwards] or "
                 "hollow]\n";
    return 2;
  }
  const auto& [option, choice] = *found;
  const Device device = cotan::testing::chosen_device =
      choice.is_hip ? Device::hip() : Device::cuda();
  const bool is_emulated = cotan::testing::chose_emulator = choice.is_stand_in || choice.is_bare;
  if (choice.is_stand_in) stand_in::install(device.kind());
  if (choice.is_bare) {
    const emulator::Options small{.warp_size = choice.is_hip ? 64 : 32,
                                  .backwards = option.ends_with("-backwards")};
    detail::gpu::install_driver(
        device, emulator::make_driver(choice.is_hollow ? emulator::kHollow : small));
  }
  if (!device.available()) {
    std::cout << (is_emulated ? "" : "skipped: ") << device
              << " is not available: " << detail::gpu::why_unavailable(device) << '\n';
    return is_emulated ? 1 : kSkipped;
  }

  const std::string filter = GTEST_FLAG_GET(filter);
  if (!choice.is_hollow) {
    GTEST_FLAG_SET(filter, filter + (filter.find('-') == std::string::npos ? '-' : ':') +
                               tests_for_other_devices(choice));
  } else if (filter == "*") {
    GTEST_FLAG_SET(filter, "HollowDevice.*");
  }
  const int status = RUN_ALL_TESTS();
  if (!is_emulated || ::testing::UnitTest::GetInstance()->skipped_test_count() == 0) return status;
  std::cout << "A test was skipped. If it is not for this device, say so in main.cpp.\n";
  return 1;
}
