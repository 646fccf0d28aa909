#include "devices/multiprecision/kernels.hpp"
#include "devices/multiprecision/solver.hpp"

namespace cotan::detail::multiprecision {

void add_real_solver(host::Kernels& table) {
  table.matrices = &host::Factorizations<Mp, Solver<Mp>>::kKernels;
}

}  // namespace cotan::detail::multiprecision
