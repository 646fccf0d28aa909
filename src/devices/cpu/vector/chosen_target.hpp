// Which instruction set the vector kernels run in.
#pragma once

#include <string>

namespace cotan::detail::host {

/// Its usual name, such as "AVX2". Empty if the portable kernels run.
std::string chosen_vector_target();

}  // namespace cotan::detail::host
