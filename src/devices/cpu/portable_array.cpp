#include "devices/cpu/kernels.hpp"
#include "devices/host/array_kernels.hpp"
#include "devices/host/map_kernels.hpp"

namespace cotan::detail::host {

void add_portable_array_kernels(KernelTables& tables) {
  for_each_machine_type(
      [&]<class T>(T /*zero*/) { add_array_kernels<T>(entry(tables, dtype_of<T>)); });
}

}  // namespace cotan::detail::host
