// Matrix products for the factorisations to build on.
#pragma once

#include "devices/host/kernels.hpp"

namespace cotan::detail::host {

/// The work of one multiply-add in a tuned product, in the units of threads.hpp.
inline double multiply_add_work(const Kernels& kernels) {
  return kernels.work < 8 ? kernels.work * kernels.work / 4 : kernels.work;
}

/// One product, over the thread pool if it is large.
void run_product(const Kernels& kernels, int64_t item, const Product& product);

}  // namespace cotan::detail::host
