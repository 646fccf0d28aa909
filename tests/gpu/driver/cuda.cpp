// The stand-ins of libcuda and of NVRTC. The rules are those in the comments of cuda.h and nvrtc.h.

#include <cuda.h>
#include <nvrtc.h>

#include <algorithm>
#include <limits>

#include "core/fail.hpp"
#include "gpu/driver/card.hpp"
#include "gpu/driver/rtc.hpp"
#include "gpu/matrices/stand_in.hpp"

namespace cotan::stand_in {
namespace {

static_assert(kInvalidValue == CUDA_ERROR_INVALID_VALUE &&
              kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY &&
              kInvalidDevice == CUDA_ERROR_INVALID_DEVICE &&
              kInvalidImage == CUDA_ERROR_INVALID_IMAGE &&
              kInvalidContext == CUDA_ERROR_INVALID_CONTEXT &&
              kNoBinary == CUDA_ERROR_NO_BINARY_FOR_GPU &&
              kInvalidHandle == CUDA_ERROR_INVALID_HANDLE && kNotFound == CUDA_ERROR_NOT_FOUND &&
              kLaunchFailed == CUDA_ERROR_LAUNCH_FAILED &&
              kCaptureUnsupported == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED &&
              kCaptureInvalidated == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
static_assert(rtc::kInvalidInput == NVRTC_ERROR_INVALID_INPUT &&
              rtc::kInvalidOption == NVRTC_ERROR_INVALID_OPTION &&
              rtc::kCompilationFailed == NVRTC_ERROR_COMPILATION);

using Direction = Card::Direction;

// Of a block. The second needs a kernel to opt in, and is the least of any card since Ampere.
constexpr int kSharedBytes = 48 << 10, kMostSharedBytes = 99 << 10;
constexpr int kArchitectures[] = {75, 80, 86, 89, 90, 100};

struct Context {
  Card* card;
};
struct Graph {
  Card* card;
  Steps steps;
};
struct Executable : Graph {};

bool is_initialised = false;

// Each thread has a stack of contexts, and the top one is current.
struct ContextStack {
  int depth;
  CUcontext contexts[16];
};
thread_local ContextStack stack;

// NOLINTNEXTLINE(performance-no-int-to-ptr)
void* pointer(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

void require_initialised() {
  require(is_initialised, CUDA_ERROR_NOT_INITIALIZED, "cuInit has been called");
}

Card& card_of(CUdevice device) {
  require_initialised();
  return Card::at(Device::cuda(device));
}

Card& current() { return current_cuda_card().healthy(); }

// ---- Devices and contexts

CUresult error_string(CUresult error, const char** words) {
  const bool is_known = error <= CUDA_ERROR_UNKNOWN;
  *words = is_known ? "the stand-in's reason" : nullptr;
  return is_known ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

void initialise(unsigned flags) {
  require(flags == 0, kInvalidValue, "the flags are 0");
  is_initialised = true;
}

void driver_version(int* version) { *version = CUDA_VERSION - 1000 * machine().driver_age; }

void device_count(int* count) {
  require_initialised();
  *count = kDevices;
}

void device_at(CUdevice* device, int index) { card_of(*device = index); }

int attribute_of(const Card& card, CUdevice_attribute which) {
  switch (which) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return card.capability / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return card.capability % 10;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return 32;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return Card::kMultiprocessors;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return std::numeric_limits<std::int32_t>::max();
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return kSharedBytes;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return kMostSharedBytes;
    default: require(false, kInvalidValue, "the stand-in knows the attribute"); return 0;
  }
}

void device_attribute(int* value, CUdevice_attribute which, CUdevice device) {
  *value = attribute_of(card_of(device), which);
}

void total_memory(std::size_t* bytes, CUdevice device) {
  card_of(device);
  *bytes = Card::kMemoryBytes;
}

void retain_primary_context(CUcontext* context, CUdevice device) {
  CUcontext& primary = lasting<std::map<CUdevice, CUcontext>>()[device];
  if (primary == nullptr) lasting<Handles<Context>>().add({&card_of(device)}, &primary);
  *context = primary;
}

void push_context(CUcontext context) {
  lasting<Handles<Context>>()[context];
  require(stack.depth < std::ssize(stack.contexts), kInvalidValue, "each push has its pop");
  stack.contexts[stack.depth++] = context;
}

void pop_context(CUcontext* context) {
  current_cuda_card();
  --stack.depth;
  if (context != nullptr) *context = stack.contexts[stack.depth];
}

void get_context(CUcontext* context) {
  *context = stack.depth > 0 ? stack.contexts[stack.depth - 1] : nullptr;
}

void wait_for_context() { current().wait_for_all(); }

// ---- Streams and memory

// A blocking stream would wait for the default one, and could not be captured beside its work.
void create_stream(CUstream* stream, unsigned flags) {
  require(flags == CU_STREAM_NON_BLOCKING, kInvalidValue, "the stream is non-blocking");
  *stream = reinterpret_cast<CUstream>(&current().add_stream());
}

void wait_for_stream(CUstream stream) { current().wait(current().stream(stream)); }

void allocate(CUdeviceptr* memory, std::size_t bytes) {
  require(bytes != 0, kInvalidValue, "the size is not 0");
  *memory = reinterpret_cast<CUdeviceptr>(current().allocate(bytes));
}

void release(CUdeviceptr memory) {
  require(current().is_idle(), kInvalidValue, "all that may use the memory has completed");
  current().release(pointer(memory));
}

void upload(CUdeviceptr to, const void* from, std::size_t bytes, CUstream stream) {
  current().copy(Direction::upload, from, pointer(to), bytes, current().stream(stream));
}
void download(void* to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  current().copy(Direction::download, pointer(from), to, bytes, current().stream(stream));
}
void copy(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  current().copy(Direction::within, pointer(from), pointer(to), bytes, current().stream(stream));
}

// ---- Kernels

int architecture_of(const std::string& target) {
  return std::stoi(target.substr(target.find('_') + 1));
}

// PTX runs on any later card, and machine code on those of its major version.
void load_module(CUmodule* module, const void* bytes) {
  Card& card = current();
  card.require_no_strict_capture();
  rtc::Image image = rtc::read_image(bytes);
  const int built_for = architecture_of(image.target);
  require(built_for <= card.capability &&
              (image.target.starts_with("compute_") || built_for / 10 == card.capability / 10),
          kNoBinary, "the image suits the device");
  lasting<Handles<Module>>().add({&card, std::move(image.code)}, module);
}

void find_function(CUfunction* function, CUmodule module, const char* name) {
  lasting<Handles<Function>>().add(
      current().find_function(lasting<Handles<Module>>()[module], name, kSharedBytes), function);
}

void function_attribute(int* value, CUfunction_attribute which, CUfunction function) {
  current();
  require(which == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, kInvalidValue,
          "the stand-in knows the attribute");
  *value = static_cast<int>(lasting<Handles<Function>>()[function].facts.shared_bytes);
}

void set_function_attribute(CUfunction handle, CUfunction_attribute which, int value) {
  current();
  Function& function = lasting<Handles<Function>>()[handle];
  require(which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, kInvalidValue,
          "the stand-in knows the attribute");
  require(value >= 0 && value + function.facts.shared_bytes <= kMostSharedBytes, kInvalidValue,
          "static and dynamic shared memory together are within the device's limit");
  function.most_dynamic_bytes = value;
}

void occupancy(int* blocks, CUfunction function, int threads, std::size_t dynamic_bytes) {
  *blocks =
      current().resident_blocks(lasting<Handles<Function>>()[function], threads, dynamic_bytes);
}

void launch(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
            unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream,
            void** parameters, void** extra) {
  const Function& function = lasting<Handles<Function>>()[handle];
  require(parameters != nullptr && extra == nullptr, kInvalidValue,
          "the parameters come as pointers, which is all that the stand-in knows");
  std::string bytes;
  for (const auto& wanted : function.facts.parameters)
    bytes.append(static_cast<const char*>(*parameters++), wanted.size);
  current().launch(function, {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes},
                   std::move(bytes), current().stream(stream));
}

// ---- Graphs

void begin_capture(CUstream handle, CUstreamCaptureMode mode) {
  Stream& stream = current().stream(handle);
  require(handle != nullptr, kCaptureUnsupported, "the stream is not the default one");
  require(!stream.capture, CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured already");
  stream.capture = Stream::Capture{.is_relaxed = mode == CU_STREAM_CAPTURE_MODE_RELAXED};
}

void end_capture(CUstream handle, CUgraph* graph) {
  Stream& stream = current().stream(handle);
  *graph = nullptr;
  require(stream.capture.has_value(), CUDA_ERROR_ILLEGAL_STATE, "the stream is being captured");
  Stream::Capture capture = std::exchange(stream.capture, {}).value_or(Stream::Capture());
  require(capture.is_relaxed || capture.thread == std::this_thread::get_id(),
          CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "the thread that began the capture ends it");
  if (capture.is_invalid) throw Refusal{kCaptureInvalidated};
  lasting<Handles<Graph>>().add({stream.card, std::move(capture.steps)}, graph);
}

void instantiate(CUgraphExec* executable, CUgraph graph, unsigned long long flags) {
  current();
  require(flags == 0, kInvalidValue, "the stand-in knows the flags");
  lasting<Handles<Executable>>().add({lasting<Handles<Graph>>()[graph]}, executable);
}

// The steps are copied, since a graph may be destroyed while it runs.
void launch_graph(CUgraphExec handle, CUstream stream) {
  const Executable& graph = lasting<Handles<Executable>>()[handle];
  require(graph.card == &current(), kInvalidValue, "the graph belongs to the current context");
  Stream& own = current().stream(stream);
  require(!own.capture, kCaptureUnsupported, "the stream is not being captured");
  for (const auto& step : graph.steps) own.submit(step);
}

void destroy_graph(CUgraph graph) { lasting<Handles<Graph>>().destroy(graph); }
void destroy_executable(CUgraphExec graph) { lasting<Handles<Executable>>().destroy(graph); }

// ---- NVRTC

void compiler_version(int* major, int* minor) {
  *major = CUDA_VERSION / 1000;
  *minor = rtc::edition();
}

void architecture_count(int* count) { *count = std::size(kArchitectures); }
void architectures(int* all) { std::ranges::copy(kArchitectures, all); }

void compile(nvrtcProgram program, int count, const char* const* options) {
  const std::string target = rtc::target_among(
      {options, options + count}, "--gpu-architecture=",
      {"--std=c++17", "--fmad=false", "--disable-warnings", "--device-as-default-execution-space"});
  require(std::ranges::count(kArchitectures, architecture_of(target)) != 0, rtc::kInvalidOption,
          "it knows the architecture");
  rtc::compile(program, target);
}

// A virtual architecture has no machine code.
void cubin_size(nvrtcProgram program, std::size_t* size) {
  rtc::image_size(program, size);
  if (!rtc::program(program).target.starts_with("sm_")) *size = 0;
}
void cubin(nvrtcProgram program, char* out) {
  if (rtc::program(program).target.starts_with("sm_")) rtc::image(program, out);
}

// libcuda keeps the first form of each function under its plain name, with 32-bit sizes and the
// like. Only the name that the header gives has the header's type.
CUresult superseded() {
  return static_cast<CUresult>(run_call("a superseded entry point", [] {
    require(false, CUDA_ERROR_NOT_SUPPORTED, "the caller asks for the version in its header");
  }));
}

#define DRIVER(name, body) CALL_ENTRY(static_cast<CUresult>, name, body)
#define COMPILER(name, body) CALL_ENTRY(static_cast<nvrtcResult>, name, body)

Table driver_table() {
  Table table{ENTRY(cuGetErrorString, error_string),
              DRIVER(cuInit, initialise),
              DRIVER(cuDriverGetVersion, driver_version),
              DRIVER(cuDeviceGetCount, device_count),
              DRIVER(cuDeviceGet, device_at),
              DRIVER(cuDeviceGetAttribute, device_attribute),
              DRIVER(cuDeviceTotalMem, total_memory),
              DRIVER(cuDevicePrimaryCtxRetain, retain_primary_context),
              DRIVER(cuCtxPushCurrent, push_context),
              DRIVER(cuCtxPopCurrent, pop_context),
              DRIVER(cuCtxGetCurrent, get_context),
              DRIVER(cuCtxSynchronize, wait_for_context),
              DRIVER(cuStreamCreate, create_stream),
              DRIVER(cuStreamSynchronize, wait_for_stream),
              DRIVER(cuMemAlloc, allocate),
              DRIVER(cuMemFree, release),
              DRIVER(cuMemcpyHtoDAsync, upload),
              DRIVER(cuMemcpyDtoHAsync, download),
              DRIVER(cuMemcpyDtoDAsync, copy),
              DRIVER(cuModuleLoadData, load_module),
              DRIVER(cuModuleGetFunction, find_function),
              DRIVER(cuFuncGetAttribute, function_attribute),
              DRIVER(cuFuncSetAttribute, set_function_attribute),
              DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor, occupancy),
              DRIVER(cuLaunchKernel, launch),
              DRIVER(cuStreamBeginCapture, begin_capture),
              DRIVER(cuStreamEndCapture, end_capture),
              DRIVER(cuGraphInstantiateWithFlags, instantiate),
              DRIVER(cuGraphDestroy, destroy_graph),
              DRIVER(cuGraphLaunch, launch_graph),
              DRIVER(cuGraphExecDestroy, destroy_executable)};
  for (const auto& [name, function] : Table(table))
    table.try_emplace(documented_name(name), reinterpret_cast<void*>(superseded));
  return table;
}

Table compiler_table() {
  return {ENTRY(nvrtcGetErrorString, [](nvrtcResult) { return "the stand-in's reason"; }),
          COMPILER(nvrtcVersion, compiler_version),
          COMPILER(nvrtcGetNumSupportedArchs, architecture_count),
          COMPILER(nvrtcGetSupportedArchs, architectures),
          COMPILER(nvrtcCreateProgram, rtc::create),
          COMPILER(nvrtcDestroyProgram, rtc::destroy),
          COMPILER(nvrtcCompileProgram, compile),
          COMPILER(nvrtcGetProgramLogSize, rtc::log_size),
          COMPILER(nvrtcGetProgramLog, rtc::log),
          COMPILER(nvrtcGetCUBINSize, cubin_size),
          COMPILER(nvrtcGetCUBIN, cubin),
          COMPILER(nvrtcGetPTXSize, rtc::image_size),
          COMPILER(nvrtcGetPTX, rtc::image)};
}

}  // namespace

Card& current_cuda_card() {
  require_initialised();
  require(stack.depth > 0, kInvalidContext, "this thread has a current context");
  return *lasting<Handles<Context>>()[stack.contexts[stack.depth - 1]].card;
}

void publish_cuda() {
  publish("libcuda.so.1", driver_table());
  publish(detail::text("libnvrtc.so.", CUDA_VERSION / 1000), compiler_table());
  detail::gpu::test::publish_libraries();
}

}  // namespace cotan::stand_in
