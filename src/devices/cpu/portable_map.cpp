#include "devices/cpu/kernels.hpp"
#include "devices/host/map_kernels.hpp"

namespace cotan::detail::host {

void add_portable_map_kernels(KernelTables& tables) {
  for_each_machine_type([&]<class T>(T /*zero*/) {
    Kernels& table = entry(tables, dtype_of<T>);
    MapKernels<T>(table).add_all();
    for_each_machine_type(
        [&]<class To>(To /*zero*/) { add_conversion<T, To>(table, dtype_of<To>); });
  });
}

}  // namespace cotan::detail::host
