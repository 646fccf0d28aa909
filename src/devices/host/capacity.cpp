// How much memory this process can have.

#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <fstream>

#include "devices/host/host_backend.hpp"

namespace cotan::detail::host {

double HostBackend::memory_capacity() const {
  static const double installed = [] {
    struct sysinfo machine = {};
    sysinfo(&machine);
    double memory = static_cast<double>(machine.totalram) * machine.mem_unit;
    // A container's limit. The file holds "max" where there is none.
    if (double limit = 0; std::ifstream("/sys/fs/cgroup/memory.max") >> limit) {
      memory = std::min(memory, limit);
    }
    return memory + static_cast<double>(machine.totalswap) * machine.mem_unit;
  }();
  rlimit addresses = {RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &addresses);
  return std::min(installed, static_cast<double>(addresses.rlim_cur));
}

}  // namespace cotan::detail::host
