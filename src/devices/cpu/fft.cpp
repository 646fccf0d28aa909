#include "devices/cpu/kernels.hpp"
#include "devices/host/fft_kernels.hpp"

namespace cotan::detail::host {

void add_machine_fft_kernels(KernelTables& tables) {
  add_fft_kernels<float>(entry(tables, DType::c64));
  add_fft_kernels<double>(entry(tables, DType::c128));
}

}  // namespace cotan::detail::host
