// AMD's run-time compiler, which needs no device if it is told the architecture.

#include <hip/hiprtc.h>

#include "devices/gpu/devices.hpp"
#include "devices/gpu/rtc_program.hpp"
#include "devices/hip/libraries.hpp"

namespace cotan::detail::gpu {
namespace {

struct Api {
  SharedLibrary library = rocm_library(HIP_VERSION_MAJOR >= 6 ? "hiprtc" : "amdhip64");
  COTAN_IMPORT(library, hiprtcGetErrorString);
  COTAN_IMPORT(library, hiprtcCreateProgram);
  COTAN_IMPORT(library, hiprtcDestroyProgram);
  COTAN_IMPORT(library, hiprtcCompileProgram);
  COTAN_IMPORT(library, hiprtcGetProgramLogSize);
  COTAN_IMPORT(library, hiprtcGetProgramLog);
  COTAN_IMPORT(library, hiprtcGetCodeSize);
  COTAN_IMPORT(library, hiprtcGetCode);
};

// A wavefront runs in lockstep, so its barrier only has to order memory.
constexpr const char* kPlatform = R"(
#define DEVICE __device__ inline __attribute__((always_inline))
#define OUT_OF_LINE static __device__ __attribute__((noinline))
#define SHARED __shared__
#define PRAGMA(words) _Pragma(#words)
#define UNROLL PRAGMA(unroll)
#define UNROLL_BY(count) PRAGMA(unroll count)
#define ENTRY(name, threads, ...) \
  extern "C" __global__ void __attribute__((amdgpu_flat_work_group_size(1, threads))) name(__VA_ARGS__)
extern __shared__ __attribute__((aligned(16))) char cotan_dynamic_bytes[];
namespace cotan {
DEVICE int thread_index() { return threadIdx.x; }
DEVICE int thread_count() { return blockDim.x; }
DEVICE long long block_index() { return blockIdx.x; }
DEVICE long long block_count() { return gridDim.x; }
DEVICE int warp_size() { return warpSize; }
DEVICE void barrier() { __syncthreads(); }
DEVICE void warp_barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
template <int N> DEVICE void shuffle_words(unsigned (&words)[N], int lane) {
  UNROLL for (int i = 0; i < N; ++i) words[i] = __shfl(words[i], lane);
}
DEVICE void copy_bytes(void* to, const void* from, size_t bytes) { __builtin_memcpy(to, from, bytes); }
DEVICE char* dynamic_bytes() { return cotan_dynamic_bytes; }
DEVICE void atomic_min(unsigned long long* x, unsigned long long y) { atomicMin(x, y); }
}
)";

// HIP 5.2 ends the process when it meets an architecture that it does not know.
bool is_known(const std::string& architecture) {
  if (HIP_VERSION_MAJOR >= 6 || HIP_VERSION_MINOR >= 7) return true;
  const std::string name = architecture.substr(0, architecture.find(':'));
  return name.starts_with("gfx80") || name.starts_with("gfx90") || name.starts_with("gfx101") ||
         name.starts_with("gfx103");
}

class Hiprtc final : public Compiler {
 public:
  explicit Hiprtc(const std::string& architecture) : target_("--offload-arch=" + architecture) {
    if (!is_known(architecture)) {
      fail<UnsupportedError>("HIP ", HIP_VERSION_MAJOR, '.', HIP_VERSION_MINOR,
                             " cannot compile for ", architecture,
                             "; build cotan with a newer ROCm");
    }
  }

  std::string identity() const override {
    std::string words = text("hiprtc ", HIP_VERSION);
    for (const char* option : options()) words += text(' ', option);
    return words;
  }

  std::string platform() const override { return kPlatform; }

  std::string compile(const std::string& source) const override {
    const RtcProgram<hiprtcProgram, hiprtcResult> program(
        {"hipRTC", api_.hiprtcGetErrorString, api_.hiprtcDestroyProgram,
         api_.hiprtcGetProgramLogSize, api_.hiprtcGetProgramLog},
        api_.hiprtcCreateProgram, source, "cotan.hip");
    program.build(api_.hiprtcCompileProgram, options());
    return program.fetch(api_.hiprtcGetCodeSize, api_.hiprtcGetCode);
  }

 private:
  // Without contraction, a fused kernel rounds as its ops do one by one.
  std::vector<const char*> options() const {
    return {target_.c_str(), "-std=c++17", "-ffp-contract=off", "-w"};
  }

  Api api_;
  std::string target_;
};

}  // namespace

std::unique_ptr<Compiler> hiprtc_for(const std::string& architecture) {
  return std::make_unique<Hiprtc>(architecture);
}

}  // namespace cotan::detail::gpu
