// A device behind CUDA's driver API. It works in the primary context, which the runtime API and
// NVIDIA's libraries use too.

#include <cuda.h>

#include "devices/gpu/devices.hpp"
#include "devices/gpu/shared_library.hpp"

namespace cotan::detail::gpu {
namespace {

struct Api {
  SharedLibrary library{"libcuda.so.1"};
  COTAN_IMPORT(library, cuGetErrorString);
  COTAN_IMPORT(library, cuInit);
  COTAN_IMPORT(library, cuDriverGetVersion);
  COTAN_IMPORT(library, cuDeviceGetCount);
  COTAN_IMPORT(library, cuDeviceGet);
  COTAN_IMPORT(library, cuDeviceGetAttribute);
  COTAN_IMPORT(library, cuDeviceTotalMem);
  COTAN_IMPORT(library, cuDevicePrimaryCtxRetain);
  COTAN_IMPORT(library, cuCtxPushCurrent);
  COTAN_IMPORT(library, cuCtxPopCurrent);
  COTAN_IMPORT(library, cuCtxSynchronize);
  COTAN_IMPORT(library, cuStreamCreate);
  COTAN_IMPORT(library, cuStreamSynchronize);
  COTAN_IMPORT(library, cuMemAlloc);
  COTAN_IMPORT(library, cuMemFree);
  COTAN_IMPORT(library, cuMemcpyHtoDAsync);
  COTAN_IMPORT(library, cuMemcpyDtoHAsync);
  COTAN_IMPORT(library, cuMemcpyDtoDAsync);
  COTAN_IMPORT(library, cuModuleLoadData);
  COTAN_IMPORT(library, cuModuleGetFunction);
  COTAN_IMPORT(library, cuFuncGetAttribute);
  COTAN_IMPORT(library, cuFuncSetAttribute);
  COTAN_IMPORT(library, cuLaunchKernel);
  COTAN_IMPORT(library, cuStreamBeginCapture);
  COTAN_IMPORT(library, cuStreamEndCapture);
  COTAN_IMPORT(library, cuGraphInstantiateWithFlags);
  COTAN_IMPORT(library, cuGraphDestroy);
  COTAN_IMPORT(library, cuGraphLaunch);
  COTAN_IMPORT(library, cuGraphExecDestroy);

  void check(const char* call, CUresult result) const {
    if (result == CUDA_SUCCESS) return;
    const char* reason = nullptr;
    cuGetErrorString(result, &reason);
    const std::string message =
        text("CUDA's ", call, " failed: ", reason != nullptr ? reason : "error", " (", result, ')');
    if (result == CUDA_ERROR_OUT_OF_MEMORY) throw MemoryError(message);
    throw Error(message);
  }
};

#define CALL(function, ...) api_.check(#function, api_.function(__VA_ARGS__))

CUdeviceptr address_of(const void* device) { return reinterpret_cast<CUdeviceptr>(device); }

class CudaGraph final : public Graph {
 public:
  CudaGraph(const Api& api, CUgraph graph, CUstream stream) : api_(api), stream_(stream) {
    CALL(cuGraphInstantiateWithFlags, &ready_, graph, 0);
  }
  CudaGraph(const CudaGraph&) = delete;
  CudaGraph& operator=(const CudaGraph&) = delete;
  // A graph that is still running is freed when it ends.
  ~CudaGraph() override { api_.cuGraphExecDestroy(ready_); }

  void replay() override { CALL(cuGraphLaunch, ready_, stream_); }

 private:
  const Api& api_;
  CUstream stream_;
  CUgraphExec ready_ = nullptr;
};

class CudaDriver final : public Driver {
 public:
  explicit CudaDriver(int index) {
    int count = 0, version = 0;
    CALL(cuInit, 0);
    CALL(cuDriverGetVersion, &version);
    if (version / 1000 < CUDA_VERSION / 1000) {
      fail<UnsupportedError>("the driver is for CUDA ", version / 1000,
                             ", and cotan was built for CUDA ", CUDA_VERSION / 1000);
    }
    CALL(cuDeviceGetCount, &count);
    if (index < 0 || index >= count) fail<UnsupportedError>("CUDA has ", count, " devices");
    CALL(cuDeviceGet, &device_, index);
    compiler_ = nvrtc_for(10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                          attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
    limits_ = {.warp_size = attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE),
               .multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
               .most_blocks = attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
               .shared_bytes = static_cast<std::size_t>(
                   attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK))};
    CALL(cuDeviceTotalMem, &limits_.memory_bytes, device_);
    CALL(cuDevicePrimaryCtxRetain, &context_, device_);
    enter();
    const CUresult created = api_.cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING);
    leave();
    api_.check("cuStreamCreate", created);
  }

  const Limits& limits() const override { return limits_; }
  const Compiler& compiler() const override { return *compiler_; }
  void enter() override { CALL(cuCtxPushCurrent, context_); }
  void leave() noexcept override {
    CUcontext popped = nullptr;
    api_.cuCtxPopCurrent(&popped);
  }
  void* stream() const override { return stream_; }

  void* allocate(std::size_t bytes) override {
    CUdeviceptr memory = 0;
    const CUresult result = api_.cuMemAlloc(&memory, bytes);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
    api_.check("cuMemAlloc", result);
    return reinterpret_cast<void*>(memory);  // NOLINT(performance-no-int-to-ptr)
  }
  void release(void* memory) override { CALL(cuMemFree, address_of(memory)); }

  // It waits, since a copy from pinned memory would still be running.
  void upload(const void* host, void* device, std::size_t bytes) override {
    CALL(cuMemcpyHtoDAsync, address_of(device), host, bytes, stream_);
    synchronize();
  }
  void download(const void* device, void* host, std::size_t bytes) override {
    CALL(cuMemcpyDtoHAsync, host, address_of(device), bytes, stream_);
    synchronize();
  }
  void copy(const void* from, void* to, std::size_t bytes) override {
    CALL(cuMemcpyDtoDAsync, address_of(to), address_of(from), bytes, stream_);
  }
  void synchronize() override { CALL(cuStreamSynchronize, stream_); }
  void synchronize_device() override { api_.check("cuCtxSynchronize", api_.cuCtxSynchronize()); }

  // The prelude's own shared memory comes on top of Limits::shared_bytes, so each kernel opts in to
  // all that the device has.
  void* load(const std::string& binary, const std::string& name) override {
    CUmodule module = nullptr;
    CUfunction kernel = nullptr;
    int fixed = 0;
    CALL(cuModuleLoadData, &module, binary.c_str());
    CALL(cuModuleGetFunction, &kernel, module, name.c_str());
    CALL(cuFuncGetAttribute, &fixed, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, kernel);
    CALL(cuFuncSetAttribute, kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
         attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) - fixed);
    return kernel;
  }
  void launch(void* kernel, const Grid& grid, std::span<const Parameter> parameters) override {
    SmallVector<void*, 16> pointers;
    for (const Parameter& parameter : parameters)
      pointers.push_back(const_cast<void*>(parameter.bytes));
    CALL(cuLaunchKernel, static_cast<CUfunction>(kernel), static_cast<unsigned>(grid.blocks), 1, 1,
         grid.threads, 1, 1, static_cast<unsigned>(grid.shared_bytes), stream_, pointers.data(),
         nullptr);
  }

  bool can_capture() const override { return true; }
  // The relaxed mode lets the pool call cuMemAlloc meanwhile.
  void begin_capture() override {
    CALL(cuStreamBeginCapture, stream_, CU_STREAM_CAPTURE_MODE_RELAXED);
  }
  std::unique_ptr<Graph> end_capture() override {
    CUgraph graph = nullptr;
    CALL(cuStreamEndCapture, stream_, &graph);
    const std::unique_ptr<CUgraph_st, decltype(api_.cuGraphDestroy)> owner(graph,
                                                                           api_.cuGraphDestroy);
    return std::make_unique<CudaGraph>(api_, graph, stream_);
  }

 private:
  int attribute(CUdevice_attribute which) const {
    int value = 0;
    CALL(cuDeviceGetAttribute, &value, which, device_);
    return value;
  }

  Api api_;
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
  CUstream stream_ = nullptr;
  Limits limits_;
  std::unique_ptr<Compiler> compiler_;
};

}  // namespace

std::unique_ptr<Driver> open_cuda(int index) { return std::make_unique<CudaDriver>(index); }

}  // namespace cotan::detail::gpu
