#include "gpu/compile/assembler.hpp"

#include "core/fail.hpp"
#include "devices/gpu/kernel.hpp"
#include "devices/jit/disk_cache.hpp"
#include "devices/jit/files.hpp"
#include "devices/jit/process.hpp"

namespace cotan::detail::gpu {
namespace {

std::string log_of(const std::string& ptx, int capability) {
  static const std::string version = jit::output_of({COTAN_PTXAS, "--version"});
  const std::string target = text("--gpu-name=sm_", capability);
  const jit::CacheEntry entry(version + target + ptx);
  if (const std::optional<std::string> known = entry.read()) return *known;
  const jit::PrivateFolder folder(std::filesystem::temp_directory_path());
  jit::write_file(folder / "kernels.ptx", ptx);
  try {
    std::string log = jit::output_of({COTAN_PTXAS, "--verbose", "--fmad=false", target, "-o",
                                      folder / "kernels.cubin", folder / "kernels.ptx"});
    entry.store(log);
    return log;
  } catch (const jit::CommandFailure& failure) {
    fail<Error>("ptxas failed:\n", failure.output);
  }
}

// The number just before those words, or 0 if the text lacks them.
int number_before(const std::string& report, const char* words) {
  const std::size_t end = report.find(words);
  return end == std::string::npos ? 0 : std::stoi(report.substr(report.rfind(' ', end - 1)));
}

}  // namespace

// For each entry the log has its name in quotes, its own frame and spills, and then its totals. The
// functions that it calls may follow.
std::map<std::string, Resources> assemble(const std::string& ptx, int capability) {
  constexpr std::string_view kOpening = "Compiling entry function '";
  // NVRTC's text ends with a zero.
  const std::string log = log_of(ptx.substr(0, ptx.find('\0')), capability);
  std::map<std::string, Resources> kernels;
  for (std::size_t at = log.find(kOpening); at != std::string::npos;) {
    const std::size_t name = at + kOpening.size();
    at = log.find(kOpening, name);
    const std::string report = log.substr(name, at - name);
    kernels[report.substr(0, report.find('\''))] = {
        .registers = number_before(report, " registers"),
        .stack_bytes = std::max(number_before(report, " bytes stack frame"),
                                number_before(report, " bytes cumulative stack size")),
        .spilled_bytes = number_before(report, " bytes spill stores"),
        .shared_bytes = number_before(report, " bytes smem")};
  }
  return kernels;
}

// The limits are those of the table of compute capabilities in CUDA's programming guide. A warp
// gets its registers in steps of 256, from one of a multiprocessor's four files.
std::string launch_obstacle(const Resources& needs, int most_threads, const Grid& grid,
                            int capability) {
  constexpr int64_t kRegistersOfAFile = 16 << 10, kMostStackBytes = 512 << 10;
  const std::size_t most_shared_bytes = (capability == 80 ? 163 : 227) * std::size_t{1024};
  const int64_t warps_of_a_file = ceil_div(ceil_div(grid.threads, 32), 4);
  if (grid.threads < 1 || grid.threads > std::min(most_threads, 1024))
    return text("a block of ", grid.threads, " threads is beyond its bounds");
  if (warps_of_a_file * ceil_div(needs.registers, 8) * 256 > kRegistersOfAFile)
    return text(grid.threads, " threads cannot have ", needs.registers, " registers each");
  if (needs.shared_bytes + grid.shared_bytes > most_shared_bytes)
    return text("a block cannot have ", needs.shared_bytes + grid.shared_bytes, " shared bytes");
  if (needs.stack_bytes > kMostStackBytes)
    return text("a thread cannot have a stack of ", needs.stack_bytes, " bytes");
  return {};
}

}  // namespace cotan::detail::gpu
