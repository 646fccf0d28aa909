// NVIDIA's run-time compiler, which needs no driver and no device.

#include <cuda.h>
#include <nvrtc.h>

#include "devices/gpu/devices.hpp"
#include "devices/gpu/rtc_program.hpp"
#include "devices/gpu/shared_library.hpp"

namespace cotan::detail::gpu {
namespace {

struct Api {
  SharedLibrary library{text("libnvrtc.so.", CUDA_VERSION / 1000), cuda_folders()};
  COTAN_IMPORT(library, nvrtcVersion);
  COTAN_IMPORT(library, nvrtcGetErrorString);
  COTAN_IMPORT(library, nvrtcGetNumSupportedArchs);
  COTAN_IMPORT(library, nvrtcGetSupportedArchs);
  COTAN_IMPORT(library, nvrtcCreateProgram);
  COTAN_IMPORT(library, nvrtcDestroyProgram);
  COTAN_IMPORT(library, nvrtcCompileProgram);
  COTAN_IMPORT(library, nvrtcGetProgramLogSize);
  COTAN_IMPORT(library, nvrtcGetProgramLog);
  COTAN_IMPORT(library, nvrtcGetCUBINSize);
  COTAN_IMPORT(library, nvrtcGetCUBIN);
  COTAN_IMPORT(library, nvrtcGetPTXSize);
  COTAN_IMPORT(library, nvrtcGetPTX);
};

constexpr const char* kPlatform = R"(
#define DEVICE __device__ __forceinline__
#define OUT_OF_LINE static __device__ __noinline__
#define SHARED __shared__
#define PRAGMA(words) _Pragma(#words)
#define UNROLL PRAGMA(unroll)
#define UNROLL_BY(count) PRAGMA(unroll count)
#define ENTRY(name, threads, ...) \
  extern "C" __global__ void __launch_bounds__(threads) name(__VA_ARGS__)
extern __shared__ __align__(16) char cotan_dynamic_bytes[];
namespace cotan {
DEVICE int thread_index() { return threadIdx.x; }
DEVICE int thread_count() { return blockDim.x; }
DEVICE long long block_index() { return blockIdx.x; }
DEVICE long long block_count() { return gridDim.x; }
DEVICE int warp_size() { return 32; }
DEVICE void barrier() { __syncthreads(); }
DEVICE void warp_barrier() { __syncwarp(); }
template <int N> DEVICE void shuffle_words(unsigned (&words)[N], int lane) {
  UNROLL for (int i = 0; i < N; ++i) words[i] = __shfl_sync(0xffffffff, words[i], lane);
}
DEVICE void copy_bytes(void* to, const void* from, size_t bytes) { memcpy(to, from, bytes); }
DEVICE char* dynamic_bytes() { return cotan_dynamic_bytes; }
DEVICE void atomic_min(unsigned long long* x, unsigned long long y) { atomicMin(x, y); }
}
)";

class Nvrtc final : public Compiler {
 public:
  // A device newer than the compiler gets PTX, which its driver finishes.
  explicit Nvrtc(int capability) {
    load_builtins();
    int count = 0, best = 0;
    check(api_.nvrtcGetNumSupportedArchs(&count));
    std::vector<int> known(count);
    check(api_.nvrtcGetSupportedArchs(known.data()));
    for (const int architecture : known) {
      if (architecture <= capability) best = std::max(best, architecture);
    }
    if (best == 0)
      fail<UnsupportedError>("this NVRTC no longer compiles for compute capability ", capability);
    is_native_ = best == capability;
    target_ = text("--gpu-architecture=", is_native_ ? "sm_" : "compute_", best);
  }

  std::string identity() const override {
    int major = 0, minor = 0;
    check(api_.nvrtcVersion(&major, &minor));
    std::string words = text("nvrtc ", major, '.', minor);
    for (const char* option : options()) words += text(' ', option);
    return words;
  }

  std::string platform() const override { return kPlatform; }

  std::string compile(const std::string& source) const override {
    const RtcProgram<nvrtcProgram, nvrtcResult> program(
        {"NVRTC", api_.nvrtcGetErrorString, api_.nvrtcDestroyProgram, api_.nvrtcGetProgramLogSize,
         api_.nvrtcGetProgramLog},
        api_.nvrtcCreateProgram, source, "cotan.cu");
    program.build(api_.nvrtcCompileProgram, options());
    return is_native_ ? program.fetch(api_.nvrtcGetCUBINSize, api_.nvrtcGetCUBIN)
                      : program.fetch(api_.nvrtcGetPTXSize, api_.nvrtcGetPTX);
  }

 private:
  // NVRTC opens this library by name, which fails in a toolkit that is not on the loader's path.
  void load_builtins() const {
    int major = 0, minor = 0;
    check(api_.nvrtcVersion(&major, &minor));
    try {
      const SharedLibrary builtins(text("libnvrtc-builtins.so.", major, '.', minor),
                                   cuda_folders());
    } catch (const UnsupportedError&) {  // NOLINT(bugprone-empty-catch): it may be beside NVRTC
    }
  }
  // Without contraction, a fused kernel rounds as its ops do one by one.
  std::vector<const char*> options() const {
    return {target_.c_str(), "--std=c++17", "--fmad=false", "--disable-warnings",
            "--device-as-default-execution-space"};
  }
  void check(nvrtcResult result) const {
    if (result != NVRTC_SUCCESS) fail<Error>("NVRTC failed: ", api_.nvrtcGetErrorString(result));
  }

  Api api_;
  bool is_native_ = false;
  std::string target_;
};

}  // namespace

std::unique_ptr<Compiler> nvrtc_for(int capability) { return std::make_unique<Nvrtc>(capability); }

}  // namespace cotan::detail::gpu
