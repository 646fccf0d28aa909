// What src/devices/cuda does when a call fails, and that the stand-in holds it to CUDA's rules.

#include <cuda.h>
#include <nvrtc.h>

#include <thread>

#include "cotan/dlpack.hpp"
#include "devices/gpu/shared_library.hpp"
#include "gpu/driver/support.hpp"

namespace cotan::stand_in {
namespace {

using testing::counting;

// The calls of a user's own CUDA code.
struct UsersCuda {
  gpu::SharedLibrary library{"libcuda.so.1"};
  COTAN_IMPORT(library, cuDevicePrimaryCtxRetain);
  COTAN_IMPORT(library, cuCtxGetCurrent);
  COTAN_IMPORT(library, cuCtxPushCurrent);
  COTAN_IMPORT(library, cuCtxPopCurrent);
  COTAN_IMPORT(library, cuStreamCreate);
  COTAN_IMPORT(library, cuStreamBeginCapture);
  COTAN_IMPORT(library, cuOccupancyMaxActiveBlocksPerMultiprocessor);
  COTAN_IMPORT(library, cuMemAlloc);
  COTAN_IMPORT(library, cuMemcpyDtoHAsync);

  CUcontext current() const {
    CUcontext context = nullptr;
    cuCtxGetCurrent(&context);
    return context;
  }
};

class CudaLayer : public ::testing::Test {
 protected:
  void TearDown() override {
    machine() = {};
    EXPECT_EQ(user.current(), nullptr) << "a context was left current";
  }

  static Device fresh() { return fresh_device(Device::Kind::cuda); }
  // Any call may also return the error of earlier work, which the header notes for each.
  static std::vector<int> failures_of(const std::string& call) {
    std::vector<int> statuses = documented_failures("cuda.h", "CUDA_ERROR_", call);
    EXPECT_FALSE(statuses.empty()) << call;
    statuses.push_back(CUDA_ERROR_ILLEGAL_ADDRESS);
    return statuses;
  }
  void expect_errors(const std::string& call, const std::function<void()>& work) const {
    for (const int status : failures_of(call)) {
      expect_typed_error(call, status, status == CUDA_ERROR_OUT_OF_MEMORY, work);
      EXPECT_EQ(user.current(), nullptr) << call;
    }
  }

  const Device device = fresh();
  const UsersCuda user;
  const std::function<void()> work = [this] { work_on(device); };
};

TEST_F(CudaLayer, ReadsTheFailuresOfACallFromTheHeader) {
  const std::vector<int> statuses = failures_of("cuMemAlloc");
  for (const CUresult status : {CUDA_ERROR_OUT_OF_MEMORY, CUDA_ERROR_INVALID_CONTEXT})
    EXPECT_EQ(std::ranges::count(statuses, status), 1);
  EXPECT_EQ(std::ranges::count(statuses, CUDA_ERROR_INVALID_PTX), 0);
}

TEST_F(CudaLayer, AFailureWhileOpeningMakesTheDeviceUnavailable) {
  for (const char* call :
       {"cuInit", "cuDriverGetVersion", "cuDeviceGetCount", "cuDeviceGet", "cuDeviceGetAttribute",
        "cuDeviceTotalMem", "cuDevicePrimaryCtxRetain", "cuCtxPushCurrent", "cuStreamCreate"}) {
    expect_errors(call, [&] { gpu::open_cuda(device.index()); });
  }
  fail_next("cuInit", CUDA_ERROR_NO_DEVICE);
  EXPECT_FALSE(device.available());
  EXPECT_REFUSED(UnsupportedError, ones({3}).to(device), "not available", "cuInit", "(100)");
}

TEST_F(CudaLayer, SaysWhatAnUnsuitableMachineLacks) {
  EXPECT_REFUSED(UnsupportedError, ones({3}).to(Device::cuda(kDevices)), "100 devices");
  machine() = {.driver_age = 1};
  EXPECT_REFUSED(UnsupportedError, ones({3}).to(fresh()), "the driver is for CUDA");
  machine() = {.lacks = "cuGraphInstantiateWithFlags"};
  EXPECT_REFUSED(UnsupportedError, ones({3}).to(fresh()), "too old", "cuGraphInstantiateWithFlags");
  machine() = {.capability = 52};
  EXPECT_REFUSED(UnsupportedError, ones({3}).to(fresh()), "compute capability 52");
}

TEST_F(CudaLayer, GivesPtxToACardThatItsCompilerDoesNotKnow) {
  for (const int capability : {75, 87, 130}) {
    machine() = {.capability = capability};
    const Device own = fresh();
    work_on(own);
    const std::string identity = gpu_of(own).driver().compiler().identity();
    EXPECT_EQ(identity.find("=compute_") == std::string::npos, capability == 75) << identity;
  }
}

TEST_F(CudaLayer, AFailedCallIsATypedErrorAfterWhichTheDeviceWorks) {
  work();
  for (const char* call :
       {"cuCtxPushCurrent", "cuStreamSynchronize", "cuMemFree", "cuMemcpyHtoDAsync",
        "cuMemcpyDtoHAsync", "cuMemcpyDtoDAsync", "cuLaunchKernel", "cuGraphLaunch"}) {
    expect_errors(call, work);
    work();
  }
}

TEST_F(CudaLayer, AKernelThatFailsToLoadIsLoadedAgain) {
  for (const char* call :
       {"cuModuleLoadData", "cuModuleGetFunction", "cuFuncGetAttribute", "cuFuncSetAttribute"}) {
    expect_errors(call, work);
  }
  work();
}

TEST_F(CudaLayer, AFullDeviceGetsItsCachedMemoryBackAndASecondTry) {
  work();
  for (const int status : failures_of("cuMemAlloc")) {
    if (status == CUDA_ERROR_OUT_OF_MEMORY) continue;
    expect_typed_error("cuMemAlloc", status, false,
                       [&] { (void)gpu_of(device).allocate({777}, DType::f64); });
  }
  (void)zeros({1000}, DType::f64, device);
  const int freed = calls_of("cuMemFree");
  expect_recovery("cuMemAlloc", CUDA_ERROR_OUT_OF_MEMORY,
                  [&] { EXPECT_EQ(counting({5000}).to(device)(4999).item(), 4999); });
  EXPECT_GT(calls_of("cuMemFree"), freed);
}

TEST_F(CudaLayer, AFunctionWhoseCaptureFailsRunsWithoutAGraph) {
  for (const char* call :
       {"cuStreamBeginCapture", "cuStreamEndCapture", "cuGraphInstantiateWithFlags"}) {
    // The header declares the last under the name of the macro that stands for it.
    const bool is_renamed = std::string_view(call).ends_with("WithFlags");
    for (const int status : failures_of(is_renamed ? "cuGraphInstantiate" : call)) {
      const int launched = calls_of("cuGraphLaunch");
      expect_recovery(call, status, work);
      EXPECT_EQ(calls_of("cuGraphLaunch"), launched);
    }
  }
  const int launched = calls_of("cuGraphLaunch");
  work();
  EXPECT_EQ(calls_of("cuGraphLaunch"), launched + 2);
}

TEST_F(CudaLayer, AFailureWhileCleaningUpIsNoError) {
  for (const char* call : {"cuGraphDestroy", "cuGraphExecDestroy"}) {
    for (const int status : failures_of(call)) expect_recovery(call, status, work);
  }
  for (const int status : failures_of("cuCtxPopCurrent")) {
    expect_recovery("cuCtxPopCurrent", status, work);
    user.cuCtxPopCurrent(nullptr);
  }
  for (const int status : failures_of("cuCtxSynchronize")) {
    expect_recovery("cuCtxSynchronize", status, [&] {
      DLManagedTensor* managed = to_dlpack(counting({3}).to(device));
      managed->deleter(managed);
    });
  }
}

TEST_F(CudaLayer, AFailureOfTheCompilerIsAnError) {
  expect_compiler_failures_to_be_errors(
      *gpu::nvrtc_for(90), "NVRTC",
      {"nvrtcCreateProgram", "nvrtcCompileProgram", "nvrtcGetCUBINSize", "nvrtcGetCUBIN"},
      NVRTC_ERROR_INTERNAL_ERROR);
  expect_compiler_failures_to_be_errors(*gpu::nvrtc_for(130), "NVRTC",
                                        {"nvrtcGetPTXSize", "nvrtcGetPTX"},
                                        NVRTC_ERROR_INTERNAL_ERROR);
  for (const char* call : {"nvrtcVersion", "nvrtcGetNumSupportedArchs", "nvrtcGetSupportedArchs"}) {
    fail_next(call, NVRTC_ERROR_INVALID_INPUT);
    EXPECT_REFUSED(UnsupportedError, ones({3}).to(fresh()), "NVRTC failed");
  }
}

TEST_F(CudaLayer, AFailureOfALibraryIsAnErrorAfterWhichItWorks) {
  constexpr int kInternalError = 5;  // to cuFFT; no library takes it for a lack of memory
  const Tensor a = testing::noise(1, {20, 20}), small = testing::noise(2, {3, 3});
  const auto all = [&](Device where) {
    return Tensors{matmul(a.to(where), a.to(where)), linalg::eig(small.to(where)).values,
                   fft::fft(small.to(where))};
  };
  const auto check = [&](Device where) {
    const Tensors got = all(where), want = all(Device::cpu());
    for (int i = 0; i < 3; ++i) EXPECT_CLOSE(got[i].to(Device::cpu()), want[i]);
  };
  for (const char* call :
       {"cublasCreate", "cublasSetStream", "cublasSetWorkspace", "cublasDgemmStridedBatched",
        "cusolverDnCreate", "cusolverDnSetStream", "cusolverDnCreateParams",
        "cusolverDnCreateGesvdjInfo", "cusolverDnXgeev_bufferSize", "cusolverDnXgeev",
        "cufftCreate", "cufftSetAutoAllocation", "cufftMakePlanMany64", "cufftSetStream",
        "cufftSetWorkArea", "cufftExecZ2Z"}) {
    fail_next(call, kInternalError);
    EXPECT_REFUSED(Error, check(device), "failed with status 5") << call;
    EXPECT_FALSE(withdraw_failure()) << call;
  }
  check(device);
}

TEST_F(CudaLayer, AFaultSticksToItsDevice) {
  expect_a_fault_to_stick(device, fresh(), "cuStreamSynchronize");
}

TEST_F(CudaLayer, KeepsEachThreadsOwnContextCurrent) {
  const Device other = fresh();
  work();
  std::jthread([&] {
    CUcontext own = nullptr;
    user.cuDevicePrimaryCtxRetain(&own, 0);
    user.cuCtxPushCurrent(own);
    work();
    EXPECT_EQ((counting({99}).to(device) * 2).to(other)(98).item(), 196);
    EXPECT_EQ(user.current(), own);
  }).join();
}

TEST_F(CudaLayer, ADeleterWaitsForOtherStreams) {
  expect_a_deleter_to_wait_for_other_streams(device, [&](const void* from, void* to, size_t bytes) {
    CUstream stream = nullptr;
    user.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    user.cuMemcpyDtoHAsync(to, reinterpret_cast<CUdeviceptr>(from), bytes, stream);
  });
}

// The tests above prove something only if the stand-in notices a broken rule.
class CudaStandIn : public CudaLayer {
 protected:
  static void refuse(const std::function<void()>& call) { EXPECT_THROW(call(), Error); }

  gpu::Gpu& own = gpu_of(device);
  gpu::Driver& driver = own.driver();
};

TEST_F(CudaStandIn, NeedsTheRightContextOnEachThread) {
  const gpu::Gpu::Session session(own);
  const auto on_another_thread = [&] {
    std::jthread([&] { refuse([&] { driver.allocate(8); }); }).join();
  };
  EXPECT_NONFATAL_FAILURE_ON_ALL_THREADS(on_another_thread(), "has a current context");
  const gpu::Gpu::Session other(gpu_of(fresh()));
  EXPECT_NONFATAL_FAILURE(refuse([&] { driver.synchronize(); }), "belongs to the current device");
}

TEST_F(CudaStandIn, WatchesOverMemory) {
  const gpu::Gpu::Session session(own);
  void *from = driver.allocate(8), *to = driver.allocate(8);
  EXPECT_NONFATAL_FAILURE(refuse([&] { driver.copy(from, to, 9); }), "within one allocation");
  driver.copy(from, to, 8);
  EXPECT_NONFATAL_FAILURE(refuse([&] { driver.release(from); }), "has completed");
  driver.synchronize();
  driver.release(from);
  EXPECT_NONFATAL_FAILURE(refuse([&] { driver.release(from); }), "freed once");
}

TEST_F(CudaStandIn, KnowsWhatACaptureForbids) {
  const gpu::Gpu::Session session(own);
  driver.begin_capture();
  void* memory = driver.allocate(8);
  const double number = 1;
  EXPECT_NONFATAL_FAILURE(refuse([&] { driver.upload(&number, memory, 8); }), "pageable");
  EXPECT_NONFATAL_FAILURE(refuse([&] { driver.synchronize(); }), "is being captured");
  EXPECT_REFUSED(Error, driver.end_capture(), "(901)");

  auto* const stream = static_cast<CUstream>(driver.stream());
  user.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  EXPECT_NONFATAL_FAILURE(refuse([&] { driver.allocate(8); }), "relaxed");
  EXPECT_REFUSED(Error, driver.end_capture(), "(901)");
}

TEST_F(CudaStandIn, TellsTheOccupancyOfAKernel) {
  expect_occupancy_to_follow_the_block(device, [&](void* kernel, int threads, size_t bytes) {
    int blocks = -1;
    EXPECT_EQ(user.cuOccupancyMaxActiveBlocksPerMultiprocessor(
                  &blocks, static_cast<CUfunction>(kernel), threads, bytes),
              CUDA_SUCCESS);
    return blocks;
  });
}

TEST_F(CudaStandIn, EnforcesTheLimitsOfALaunch) {
  expect_launches_beyond_the_limits_to_be_refused(device, 99 << 10);
}

TEST_F(CudaStandIn, RefusesAnEntryPointWithoutItsVersion) {
  const gpu::Gpu::Session session(own);
  const auto first_form = reinterpret_cast<CUresult (*)()>(user.library.symbol("cuMemAlloc"));
  EXPECT_NONFATAL_FAILURE(first_form(), "the version in its header");
  CUdeviceptr memory = 0;
  EXPECT_EQ(user.cuMemAlloc(&memory, 8), CUDA_SUCCESS);
}

}  // namespace
}  // namespace cotan::stand_in
