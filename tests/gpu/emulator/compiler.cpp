#include "gpu/emulator/compiler.hpp"

#include <dlfcn.h>
#include <xxhash.h>

#include "core/fail.hpp"
#include "devices/jit/environment.hpp"
#include "devices/jit/files.hpp"
#include "devices/jit/process.hpp"

namespace cotan::emulator {
namespace {

namespace jit = detail::jit;

// A misaligned access is a fault on a GPU, so here it is a trap.
const std::vector<std::string> kCommand{COTAN_CXX_COMPILER,
                                        "-std=c++17",
                                        "-O0",
                                        "-ffp-contract=off",
                                        "-fno-exceptions",
                                        "-fvisibility=hidden",
                                        "-fsanitize=alignment,bounds,integer-divide-by-zero",
                                        "-fsanitize-undefined-trap-on-error",
                                        "-w",
                                        "-pipe",
                                        "-fPIC",
                                        "-shared",
                                        "-nostdlib"};

#define COTAN_EMULATOR_ABI(...) #__VA_ARGS__
constexpr const char* kAbi =
#include "gpu/emulator/abi.inc"
    ;

// Shared arrays are the only variables that start as zeros, so the linker gathers them in .bss.
// The kinds of parameters are those of gpu::Parameter.
constexpr const char* kPlatform = R"(
#define DEVICE inline
#define OUT_OF_LINE inline
#define SHARED static
#define UNROLL
#define UNROLL_BY(count)
#define C_1(name) double name(double); float name##f(float);
#define C_2(name) double name(double, double); float name##f(float, float);
extern "C" {
C_1(sqrt) C_1(exp) C_1(expm1) C_1(log) C_1(log1p) C_1(sin) C_1(cos) C_1(tan) C_1(asin) C_1(acos)
C_1(atan) C_1(sinh) C_1(cosh) C_1(tanh) C_1(asinh) C_1(acosh) C_1(atanh) C_1(floor) C_1(ceil)
C_1(rint) C_1(erf) C_1(erfc) C_1(lgamma) C_1(fabs) C_2(pow) C_2(atan2) C_2(fmod) C_2(hypot)
C_2(copysign)
double ldexp(double, int); float ldexpf(float, int); int ilogb(double); int ilogbf(float);
double fma(double, double, double); float fmaf(float, float, float);
__attribute__((visibility("hidden"))) extern char __bss_start[], _end[];
}
namespace cotan {
static EmulatedThread* self = reinterpret_cast<EmulatedThread*>(8);
DEVICE int thread_index() { return self->index; }
DEVICE int thread_count() { return self->count; }
DEVICE long long block_index() { return self->block; }
DEVICE long long block_count() { return self->blocks; }
DEVICE int warp_size() { return self->warp_size; }
DEVICE void barrier() { self->barrier(); }
DEVICE void warp_barrier() { self->shuffle(&self, 0, 0); }
template <int N> DEVICE void shuffle_words(unsigned (&words)[N], int lane) {
  self->shuffle(words, sizeof words, lane);
}
DEVICE void copy_bytes(void* to, const void* from, int bytes) { __builtin_memcpy(to, from, bytes); }
DEVICE char* dynamic_bytes() { return self->dynamic_bytes; }
DEVICE void atomic_min(unsigned long long* x, unsigned long long y) { if (y < *x) *x = y; }

template <class T> constexpr int kind_of = __is_class(T) && alignof(T) <= 8 && sizeof(T) % 8 == 0 ? 3 : -1;
template <class T> constexpr int kind_of<T*> = 0;
template <> constexpr int kind_of<long long> = 1;
template <> constexpr int kind_of<double> = 2;
template <class... A> struct Call {
  Call(void (*body)(A...), A&... parameters) { body(parameters...); }
};
template <auto Body, class... A> void run_body(void** parameters) {
  Call<A...>{Body, *static_cast<A*>(*parameters++)...};
}
template <auto Body, class... A> constexpr EmulatedKernel describe(void (*)(A...), int threads) {
  return {run_body<Body, A...>, &self, __bss_start, _end, threads, sizeof...(A), {{kind_of<A>, sizeof(A)}...}};
}
}
#define ENTRY(name, threads, ...) \
  static void body(__VA_ARGS__); \
  extern "C" __attribute__((visibility("default"))) constexpr EmulatedKernel name = describe<body>(body, threads); \
  static void body(__VA_ARGS__)
)";

}  // namespace

std::string HostCompiler::identity() const {
  std::string words = __VERSION__;
  for (const std::string& word : kCommand) words += ' ' + word;
  return words;
}

std::string HostCompiler::platform() const { return std::string(kAbi) + kPlatform; }

std::string HostCompiler::compile(const std::string& source) const { return build_library(source); }

std::string build_library(const std::string& source, const std::vector<std::string>& options) {
  namespace fs = std::filesystem;
  std::string recipe = HostCompiler().identity() + source;
  for (const std::string& option : options) recipe += option;
  const fs::path cache = jit::environment("COTAN_CACHE_DIR");
  const fs::path kept =
      cache / "emulator" / std::to_string(XXH3_64bits(recipe.data(), recipe.size()));
  if (!cache.empty() && exists(kept)) return jit::read_file(kept);
  // cotan's own cache refuses a folder that other users could write to.
  if (!cache.empty() && create_directories(cache)) permissions(cache, fs::perms::owner_all);
  if (!cache.empty()) create_directory(kept.parent_path());
  try {
    const jit::PrivateFolder folder(cache.empty() ? fs::temp_directory_path() : kept.parent_path());
    jit::write_file(folder / "kernel.cpp", source);
    std::vector<std::string> command = kCommand;
    command.insert(command.end(), options.begin(), options.end());
    command.insert(command.end(), {"-o", folder / "kernel.so", folder / "kernel.cpp"});
    jit::output_of(command);
    std::string bytes = jit::read_file(folder / "kernel.so");
    if (!cache.empty()) fs::rename(folder / "kernel.so", kept);
    return bytes;
  } catch (const jit::CommandFailure& error) {
    detail::fail<Error>("the emulator could not build a kernel:\n", error.output);
  }
}

void* load_library(const std::string& bytes) {
  const jit::PrivateFolder folder(std::filesystem::temp_directory_path());
  const std::string path = folder / "kernel.so";
  jit::write_file(path, bytes);
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) detail::fail<Error>("the emulator could not load a library: ", dlerror());
  return library;
}

}  // namespace cotan::emulator
