// Each finding comes from asking, or trying, the very code that the library would use.

#include "cotan/diagnosis.hpp"

#include <cblas.h>
#include <dlfcn.h>

#include <cmath>

#include "core/fail.hpp"
#include "core/quota.hpp"
#include "cotan/creation.hpp"
#include "cotan/elementwise.hpp"
#include "cotan/reduction.hpp"
#include "devices/cpu/vector/chosen_target.hpp"
#include "devices/gpu/devices.hpp"
#include "devices/jit/disk_cache.hpp"
#include "devices/jit/process.hpp"
#include "devices/jit/toolchain.hpp"

namespace cotan {
namespace detail {
namespace {

std::string gibibytes(double bytes) { return text(std::round(bytes / 0x1p30 * 10) / 10, " GiB"); }

Finding vector_finding() {
  const std::string chosen = host::chosen_vector_target();
  return {"vectors", chosen.empty() ? "none: this build has no kernels for the processor's "
                                      "instruction sets, so portable loops run"
                                    : chosen};
}

Finding threads_finding() {
  const double quota = process_quota().cores;
  return {"threads", text(thread_count(),
                          std::isfinite(quota) ? text(", under a quota of ", quota, " cores") : "",
                          " (COTAN_NUM_THREADS sets them)")};
}

Finding blas_finding() {
  const int kind = openblas_get_parallel();
  const char* threads = kind == OPENBLAS_SEQUENTIAL ? "built without threads"
                        : kind == OPENBLAS_OPENMP   ? "built for OpenMP"
                                                    : "built for POSIX threads";
  Dl_info library = {};
  const bool has_file = dladdr(dlsym(RTLD_DEFAULT, "openblas_get_config"), &library) != 0;
  return {"BLAS", text(openblas_get_config(), "\nkernels for ", openblas_get_corename(), "; ",
                       threads, " and set to ", openblas_get_num_threads(),
                       ", but cotan calls it on its own threads",
                       has_file ? text('\n', library.dli_fname) : "")};
}

Finding compiler_finding() {
  const std::string name = jit::chosen_compiler();
  const std::string cost =
      "\ncompiled functions run unfused unless the cache has their code; COTAN_CC chooses the "
      "compiler";
  const std::string file = jit::find_program(name);
  if (file.empty()) return {"C compiler", text("there is no program '", name, '\'', cost), true};
  try {
    const jit::Library library =
        jit::build_afresh({"typedef double pair __attribute__((vector_size(16)));\n"
                           "double twice(double x) { pair p = {x, x}; return p[0] + p[1]; }\n"
                           "const char* version(void) { return __VERSION__; }\n"});
    const auto twice = reinterpret_cast<double (*)(double)>(library.symbol("twice"));
    const auto version = reinterpret_cast<const char* (*)()>(library.symbol("version"));
    if (twice == nullptr || version == nullptr || twice(21) != 42)
      throw std::runtime_error("it built something other than the trial function");
    return {"C compiler",
            text(file, ", version ", version(), "; a trial function was built and ran")};
  } catch (const std::runtime_error& error) {
    return {"C compiler", text(file, " does not work: ", error.what(), cost), true};
  }
}

Finding cache_finding() {
  const std::string folder = jit::cache_folder(), trouble = jit::cache_trouble();
  if (trouble.empty()) return {"kernel cache", folder + "; a trial file was written"};
  return {"kernel cache",
          text(folder.empty() ? "none" : folder + " cannot be written", ": ", trouble,
               "\neach process builds its kernels again; COTAN_CACHE_DIR chooses the folder"),
          true};
}

Finding gpu_finding(Device device, gpu::Gpu& gpu) {
  const std::string found = text(gpu.limits().multiprocessors, " multiprocessors, ",
                                 gibibytes(static_cast<double>(gpu.limits().memory_bytes)));
  try {
    const DeviceScope scope(device);
    if (sum(arange(100.0) * 2.0).item() != 9900) throw std::runtime_error("the sum is wrong");
    return {to_string(device),
            text(found, "; a trial kernel ran\n", gpu.driver().compiler().identity())};
  } catch (const std::exception& error) {
    return {to_string(device), text(found, "; a trial kernel failed: ", error.what()), true};
  }
}

}  // namespace
}  // namespace detail

std::vector<Finding> diagnose() {
  using namespace detail;
  std::vector<Finding> all{
      vector_finding(), threads_finding(),  {"memory", gibibytes(usable_memory())},
      blas_finding(),   compiler_finding(), cache_finding()};
  for (const bool is_cuda : {true, false}) {
    for (int index = 0;; ++index) {
      const Device device = is_cuda ? Device::cuda(index) : Device::hip(index);
      if (const gpu::GpuBackend* backend = gpu::find_gpu(device)) {
        all.push_back(gpu_finding(device, backend->gpu()));
        continue;
      }
      if (index == 0)
        all.push_back({is_cuda ? "cuda" : "hip", "none: " + gpu::why_unavailable(device)});
      break;
    }
  }
  return all;
}

}  // namespace cotan
