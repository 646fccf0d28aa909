// The stand-ins of HIP's runtime and of hipRTC. The rules are those in the comments of
// hip_runtime_api.h and hiprtc.h.

#include <hip/hip_runtime_api.h>
#include <hip/hip_version.h>
#include <hip/hiprtc.h>

#include <algorithm>

#include "core/fail.hpp"
#include "gpu/driver/card.hpp"
#include "gpu/driver/rtc.hpp"

namespace cotan::stand_in {
namespace {

static_assert(kInvalidValue == hipErrorInvalidValue && kOutOfMemory == hipErrorOutOfMemory &&
              kInvalidDevice == hipErrorInvalidDevice && kInvalidImage == hipErrorInvalidImage &&
              kInvalidContext == hipErrorInvalidContext && kNoBinary == hipErrorNoBinaryForGpu &&
              kInvalidHandle == hipErrorInvalidHandle && kNotFound == hipErrorNotFound &&
              kLaunchFailed == hipErrorLaunchFailure);
static_assert(rtc::kInvalidInput == HIPRTC_ERROR_INVALID_INPUT &&
              rtc::kInvalidOption == HIPRTC_ERROR_INVALID_OPTION &&
              rtc::kCompilationFailed == HIPRTC_ERROR_COMPILATION);

constexpr std::size_t kSharedBytes = 64 << 10;

// HIP may read an image only when it needs a kernel, so a module keeps just its address.
struct LazyModule {
  Card* card;
  const void* image;
};

thread_local int current_device = 0;
thread_local int last_error = 0;

Card& current() { return Card::at(Device::hip(current_device)).healthy(); }

std::string architecture() { return detail::text("gfx90a:stand-in-", rtc::edition(), '+'); }

hipError_t take_last_error() { return static_cast<hipError_t>(std::exchange(last_error, 0)); }

hipError_t noted(int status) {
  if (status != 0) last_error = status;
  return static_cast<hipError_t>(status);
}

void device_count(int* count) { *count = kDevices; }

void device_properties(hipDeviceProp_t* properties, int device) {
  Card::at(Device::hip(device));
  *properties = {};
  std::ranges::copy(architecture(), properties->gcnArchName);
  properties->warpSize = 64;
  properties->multiProcessorCount = Card::kMultiprocessors;
  properties->totalGlobalMem = Card::kMemoryBytes;
  properties->sharedMemPerBlock = kSharedBytes;
}

void get_device(int* device) { *device = current_device; }

void set_device(int device) {
  Card::at(Device::hip(device));
  current_device = device;
}

void wait_for_device() { current().wait_for_all(); }

void create_stream(hipStream_t* stream, unsigned flags) {
  require(flags == hipStreamNonBlocking, kInvalidValue, "the stream is non-blocking");
  *stream = reinterpret_cast<hipStream_t>(&current().add_stream());
}

void wait_for_stream(hipStream_t stream) { current().wait(current().stream(stream)); }

hipError_t allocate(void** memory, std::size_t bytes) {
  return noted(run_call("hipMalloc", [&] { *memory = current().allocate(bytes); }));
}

void release(void* memory) {
  current().wait_for_all();
  current().release(memory);
}

void copy(void* to, const void* from, std::size_t bytes, hipMemcpyKind kind, hipStream_t stream) {
  using enum Card::Direction;
  require(kind >= hipMemcpyHostToDevice && kind <= hipMemcpyDeviceToDevice, kInvalidValue,
          "the kind of copy names a device");
  current().copy(kind == hipMemcpyHostToDevice   ? upload
                 : kind == hipMemcpyDeviceToHost ? download
                                                 : within,
                 from, to, bytes, current().stream(stream));
}

void load_module(hipModule_t* module, const void* image) {
  require(rtc::read_image(image).target == architecture(), kNoBinary, "the image suits the device");
  lasting<Handles<LazyModule>>().add({&current(), image}, module);
}

void find_function(hipFunction_t* function, hipModule_t handle, const char* name) {
  const LazyModule& module = lasting<Handles<LazyModule>>()[handle];
  lasting<Handles<Function>>().add(
      current().find_function({module.card, rtc::read_image(module.image).code}, name,
                              kSharedBytes),
      function);
}

void occupancy(int* blocks, hipFunction_t function, int threads, std::size_t dynamic_bytes) {
  *blocks =
      current().resident_blocks(lasting<Handles<Function>>()[function], threads, dynamic_bytes);
}

void launch(hipFunction_t function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
            unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
            hipStream_t stream, void** parameters, void** extra) {
  require(std::uint64_t{grid_x} * block_x >> 32 == 0, kInvalidValue,
          "a grid has fewer than 2^32 threads");
  // NOLINTBEGIN(performance-no-int-to-ptr): the header's markers
  require(parameters == nullptr && extra != nullptr &&
              extra[0] == HIP_LAUNCH_PARAM_BUFFER_POINTER &&
              extra[2] == HIP_LAUNCH_PARAM_BUFFER_SIZE && extra[4] == HIP_LAUNCH_PARAM_END,
          kInvalidValue, "the parameters come packed, with their size");
  // NOLINTEND(performance-no-int-to-ptr)
  current().launch(lasting<Handles<Function>>()[function],
                   {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes},
                   {static_cast<const char*>(extra[1]), *static_cast<std::size_t*>(extra[3])},
                   current().stream(stream));
}

void compile(hiprtcProgram program, int count, const char* const* options) {
  rtc::compile(program, rtc::target_among({options, options + count}, "--offload-arch=",
                                          {"-std=c++17", "-ffp-contract=off", "-w"}));
}

#define RUNTIME(name, body) CALL_ENTRY(noted, name, body)
#define COMPILER(name, body) CALL_ENTRY(static_cast<hiprtcResult>, name, body)

Table runtime_table() {
  return {ENTRY(hipGetErrorString, [](hipError_t) { return "the stand-in's reason"; }),
          ENTRY(hipGetLastError, take_last_error),
          RUNTIME(hipGetDeviceCount, device_count),
          RUNTIME(hipGetDeviceProperties, device_properties),
          RUNTIME(hipGetDevice, get_device),
          RUNTIME(hipSetDevice, set_device),
          RUNTIME(hipDeviceSynchronize, wait_for_device),
          RUNTIME(hipStreamCreateWithFlags, create_stream),
          RUNTIME(hipStreamSynchronize, wait_for_stream),
          {"hipMalloc", reinterpret_cast<void*>(allocate)},  // the header overloads it
          RUNTIME(hipFree, release),
          RUNTIME(hipMemcpyAsync, copy),
          RUNTIME(hipModuleLoadData, load_module),
          RUNTIME(hipModuleGetFunction, find_function),
          RUNTIME(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, occupancy),
          RUNTIME(hipModuleLaunchKernel, launch)};
}

Table compiler_table() {
  return {ENTRY(hiprtcGetErrorString, [](hiprtcResult) { return "the stand-in's reason"; }),
          COMPILER(hiprtcCreateProgram, rtc::create),
          COMPILER(hiprtcDestroyProgram, rtc::destroy),
          COMPILER(hiprtcCompileProgram, compile),
          COMPILER(hiprtcGetProgramLogSize, rtc::log_size),
          COMPILER(hiprtcGetProgramLog, rtc::log),
          COMPILER(hiprtcGetCodeSize, rtc::image_size),
          COMPILER(hiprtcGetCode, rtc::image)};
}

}  // namespace

// Before version 6, the compiler was a part of the runtime's library.
void publish_hip() {
  Table runtime = runtime_table();
  if (HIP_VERSION_MAJOR >= 6) {
    publish(detail::text("libhiprtc.so.", HIP_VERSION_MAJOR), compiler_table());
  } else {
    runtime.merge(compiler_table());
  }
  publish(detail::text("libamdhip64.so.", HIP_VERSION_MAJOR), runtime);
}

}  // namespace cotan::stand_in
