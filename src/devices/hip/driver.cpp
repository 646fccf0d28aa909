// A device behind HIP's runtime.

#include <hip/hip_runtime_api.h>

#include <forward_list>

#include "devices/gpu/devices.hpp"
#include "devices/hip/libraries.hpp"

namespace cotan::detail::gpu {
namespace {

struct Api {
  SharedLibrary library = rocm_library("amdhip64");
  COTAN_IMPORT(library, hipGetErrorString);
  COTAN_IMPORT(library, hipGetLastError);
  COTAN_IMPORT(library, hipGetDeviceCount);
  COTAN_IMPORT(library, hipGetDeviceProperties);
  COTAN_IMPORT(library, hipGetDevice);
  COTAN_IMPORT(library, hipSetDevice);
  COTAN_IMPORT(library, hipDeviceSynchronize);
  COTAN_IMPORT(library, hipStreamCreateWithFlags);
  COTAN_IMPORT(library, hipStreamSynchronize);
  COTAN_IMPORT(library, hipFree);
  COTAN_IMPORT(library, hipMemcpyAsync);
  COTAN_IMPORT(library, hipModuleLoadData);
  COTAN_IMPORT(library, hipModuleGetFunction);
  COTAN_IMPORT(library, hipModuleLaunchKernel);
  // The header overloads this one.
  using Malloc = hipError_t (*)(void**, std::size_t);
  Malloc hipMalloc = reinterpret_cast<Malloc>(library.symbol("hipMalloc"));

  void check(const char* call, hipError_t result) const {
    if (result == hipSuccess) return;
    const std::string message = text("HIP's ", call, " failed: ", hipGetErrorString(result));
    if (result == hipErrorOutOfMemory) throw MemoryError(message);
    throw Error(message);
  }
};

#define CALL(function, ...) api_.check(#function, api_.function(__VA_ARGS__))

class HipDriver final : public Driver {
 public:
  explicit HipDriver(int index) : index_(index) {
    int count = 0;
    CALL(hipGetDeviceCount, &count);
    if (index < 0 || index >= count) fail<UnsupportedError>("HIP has ", count, " devices");
    hipDeviceProp_t properties = {};
    CALL(hipGetDeviceProperties, &properties, index);
    compiler_ = hiprtc_for(properties.gcnArchName);
    // A grid has fewer than 2^32 threads. Of 64 KiB of shared memory, the prelude needs some.
    limits_ = {.warp_size = properties.warpSize,
               .multiprocessors = properties.multiProcessorCount,
               .most_blocks = UINT32_MAX / 1024,
               .shared_bytes = std::size_t{48} << 10,
               .memory_bytes = properties.totalGlobalMem};
    enter();
    const hipError_t created = api_.hipStreamCreateWithFlags(&stream_, hipStreamNonBlocking);
    leave();
    api_.check("hipStreamCreateWithFlags", created);
  }

  const Limits& limits() const override { return limits_; }
  const Compiler& compiler() const override { return *compiler_; }
  void enter() override {
    CALL(hipGetDevice, &outer_index_);
    if (outer_index_ != index_) CALL(hipSetDevice, index_);
  }
  void leave() noexcept override {
    if (outer_index_ != index_) std::ignore = api_.hipSetDevice(outer_index_);
  }
  void* stream() const override { return stream_; }

  void* allocate(std::size_t bytes) override {
    void* memory = nullptr;
    const hipError_t result = api_.hipMalloc(&memory, bytes);
    if (result == hipErrorOutOfMemory) {
      std::ignore = api_.hipGetLastError();  // or the user's own HIP code would find it
      return nullptr;
    }
    api_.check("hipMalloc", result);
    return memory;
  }
  void release(void* memory) override { CALL(hipFree, memory); }

  // It waits, since a copy from pinned memory would still be running.
  void upload(const void* host, void* device, std::size_t bytes) override {
    CALL(hipMemcpyAsync, device, host, bytes, hipMemcpyHostToDevice, stream_);
    synchronize();
  }
  void download(const void* device, void* host, std::size_t bytes) override {
    CALL(hipMemcpyAsync, host, device, bytes, hipMemcpyDeviceToHost, stream_);
    synchronize();
  }
  void copy(const void* from, void* to, std::size_t bytes) override {
    CALL(hipMemcpyAsync, to, from, bytes, hipMemcpyDeviceToDevice, stream_);
  }
  void synchronize() override { CALL(hipStreamSynchronize, stream_); }
  void synchronize_device() override {
    api_.check("hipDeviceSynchronize", api_.hipDeviceSynchronize());
  }

  // The runtime may read the image again when it first launches a kernel, so a copy stays.
  void* load(const std::string& binary, const std::string& name) override {
    hipModule_t module = nullptr;
    hipFunction_t kernel = nullptr;
    CALL(hipModuleLoadData, &module, images_.emplace_front(binary).data());
    CALL(hipModuleGetFunction, &kernel, module, name.c_str());
    return kernel;
  }
  // HIP 5.2 documents only the packed form. Every parameter fills whole words, so none is padded.
  void launch(void* kernel, const Grid& grid, std::span<const Parameter> parameters) override {
    packed_.clear();
    for (const Parameter& parameter : parameters)
      packed_.append(static_cast<const char*>(parameter.bytes), parameter.size);
    std::size_t size = packed_.size();
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the header's markers
    void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, packed_.data(), HIP_LAUNCH_PARAM_BUFFER_SIZE,
                     &size, HIP_LAUNCH_PARAM_END};
    CALL(hipModuleLaunchKernel, static_cast<hipFunction_t>(kernel),
         static_cast<unsigned>(grid.blocks), 1, 1, grid.threads, 1, 1,
         static_cast<unsigned>(grid.shared_bytes), stream_, nullptr, extra);
  }

  bool can_capture() const override { return false; }
  void begin_capture() override { fail<UnsupportedError>("cotan does not use HIP's graphs"); }
  std::unique_ptr<Graph> end_capture() override { return nullptr; }

 private:
  Api api_;
  int index_, outer_index_ = 0;
  hipStream_t stream_ = nullptr;
  Limits limits_;
  std::unique_ptr<Compiler> compiler_;
  std::forward_list<std::string> images_;
  std::string packed_;
};

}  // namespace

std::unique_ptr<Driver> open_hip(int index) { return std::make_unique<HipDriver>(index); }

}  // namespace cotan::detail::gpu
