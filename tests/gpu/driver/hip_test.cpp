// What src/devices/hip does when a call fails, and that the stand-in holds it to HIP's rules.

#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

#include <thread>

#include "cotan/dlpack.hpp"
#include "devices/hip/libraries.hpp"
#include "gpu/driver/support.hpp"

namespace cotan::stand_in {
namespace {

using testing::counting;

// The calls of a user's own HIP code.
struct UsersHip {
  gpu::SharedLibrary library = gpu::rocm_library("amdhip64");
  COTAN_IMPORT(library, hipGetDevice);
  COTAN_IMPORT(library, hipSetDevice);
  COTAN_IMPORT(library, hipGetLastError);
  COTAN_IMPORT(library, hipStreamCreateWithFlags);
  COTAN_IMPORT(library, hipMemcpyAsync);
  COTAN_IMPORT(library, hipModuleOccupancyMaxActiveBlocksPerMultiprocessor);

  int current() const {
    int index = -1;
    EXPECT_EQ(hipGetDevice(&index), hipSuccess);
    return index;
  }
};

class HipLayer : public ::testing::Test {
 protected:
  void TearDown() override {
    machine() = {};
    EXPECT_EQ(user.current(), 0) << "the thread's device was changed";
  }

  static Device fresh() { return fresh_device(Device::Kind::hip); }
  // The header lists none for some calls, but any can return the error of earlier work.
  static std::vector<int> failures_of(const std::string& call) {
    std::vector<int> statuses = documented_failures("hip/hip_runtime_api.h", "hipError", call);
    statuses.push_back(hipErrorIllegalAddress);
    return statuses;
  }
  void expect_errors(const std::string& call, const std::function<void()>& work) const {
    for (const int status : failures_of(call)) {
      expect_typed_error(call, status, status == hipErrorOutOfMemory, work);
      EXPECT_EQ(user.current(), 0) << call;
    }
  }

  const Device device = fresh();
  const UsersHip user;
  const std::function<void()> work = [this] { work_on(device); };
};

TEST_F(HipLayer, ReadsTheFailuresOfACallFromTheHeader) {
  EXPECT_EQ(std::ranges::count(failures_of("hipMalloc"), hipErrorOutOfMemory), 1);
  EXPECT_EQ(std::ranges::count(failures_of("hipGetDeviceCount"), hipErrorOutOfMemory), 0);
}

TEST_F(HipLayer, AFailureWhileOpeningMakesTheDeviceUnavailable) {
  for (const char* call : {"hipGetDeviceCount", "hipGetDeviceProperties", "hipGetDevice",
                           "hipSetDevice", "hipStreamCreateWithFlags"}) {
    expect_errors(call, [&] { gpu::open_hip(device.index()); });
  }
  fail_next("hipGetDeviceCount", hipErrorNoDevice);
  EXPECT_FALSE(device.available());
  EXPECT_REFUSED(UnsupportedError, ones({3}).to(device), "not available", "hipGetDeviceCount");
  EXPECT_REFUSED(UnsupportedError, ones({3}).to(Device::hip(kDevices)), "100 devices");
  machine() = {.lacks = "hipModuleLaunchKernel"};
  EXPECT_REFUSED(UnsupportedError, ones({3}).to(fresh()), "too old", "hipModuleLaunchKernel");
}

TEST_F(HipLayer, AFailedCallIsATypedErrorAfterWhichTheDeviceWorks) {
  ASSERT_TRUE(device.available());
  for (const char* call : {"hipModuleLoadData", "hipModuleGetFunction"}) expect_errors(call, work);
  for (const char* call : {"hipGetDevice", "hipSetDevice", "hipStreamSynchronize", "hipFree",
                           "hipMemcpyAsync", "hipModuleLaunchKernel"}) {
    expect_errors(call, work);
    work();
  }
}

TEST_F(HipLayer, AFullDeviceGetsASecondTryAndLeavesNoErrorBehind) {
  work();
  for (const int status : failures_of("hipMalloc")) {
    if (status == hipErrorOutOfMemory) continue;
    expect_typed_error("hipMalloc", status, false,
                       [&] { (void)gpu_of(device).allocate({777}, DType::f64); });
  }
  (void)zeros({1000}, DType::f64, device);
  const int freed = calls_of("hipFree");
  expect_recovery("hipMalloc", hipErrorOutOfMemory,
                  [&] { EXPECT_EQ(counting({5000}).to(device)(4999).item(), 4999); });
  EXPECT_GT(calls_of("hipFree"), freed);
  EXPECT_EQ(user.hipGetLastError(), hipSuccess);
}

TEST_F(HipLayer, AFailureWhileCleaningUpIsNoError) {
  expect_recovery("hipDeviceSynchronize", hipErrorIllegalAddress, [&] {
    DLManagedTensor* managed = to_dlpack(counting({3}).to(device));
    managed->deleter(managed);
  });
}

TEST_F(HipLayer, AFailureOfTheCompilerIsAnError) {
  expect_compiler_failures_to_be_errors(
      gpu_of(device).driver().compiler(), "hipRTC",
      {"hiprtcCreateProgram", "hiprtcCompileProgram", "hiprtcGetCodeSize", "hiprtcGetCode"},
      HIPRTC_ERROR_INTERNAL_ERROR);
}

TEST_F(HipLayer, AFaultSticksToItsDevice) {
  expect_a_fault_to_stick(device, fresh(), "hipStreamSynchronize");
}

TEST_F(HipLayer, KeepsEachThreadsOwnDeviceCurrent) {
  const Device other = fresh();
  std::jthread([&] {
    EXPECT_EQ(user.hipSetDevice(other.index()), hipSuccess);
    work();
    EXPECT_EQ((counting({99}).to(device) * 2).to(other)(98).item(), 196);
    EXPECT_EQ(user.current(), other.index());
  }).join();
}

TEST_F(HipLayer, ADeleterWaitsForOtherStreams) {
  expect_a_deleter_to_wait_for_other_streams(device, [&](const void* from, void* to, size_t bytes) {
    hipStream_t stream = nullptr;
    EXPECT_EQ(user.hipStreamCreateWithFlags(&stream, hipStreamNonBlocking), hipSuccess);
    EXPECT_EQ(user.hipMemcpyAsync(to, from, bytes, hipMemcpyDeviceToHost, stream), hipSuccess);
  });
}

// The tests above prove something only if the stand-in notices a broken rule.
using HipStandIn = HipLayer;

TEST_F(HipStandIn, NeedsTheRightDevice) {
  const auto outside_a_session = [&] {
    EXPECT_THROW(gpu_of(device).driver().synchronize(), Error);
  };
  EXPECT_NONFATAL_FAILURE(outside_a_session(), "belongs to the current device");
}

TEST_F(HipStandIn, TellsTheOccupancyOfAKernel) {
  expect_occupancy_to_follow_the_block(device, [&](void* kernel, int threads, size_t bytes) {
    int blocks = -1;
    EXPECT_EQ(user.hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
                  &blocks, static_cast<hipFunction_t>(kernel), threads, bytes),
              hipSuccess);
    return blocks;
  });
}

TEST_F(HipStandIn, EnforcesTheLimitsOfALaunch) {
  expect_launches_beyond_the_limits_to_be_refused(device, 64 << 10);
}

}  // namespace
}  // namespace cotan::stand_in
