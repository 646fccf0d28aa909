#pragma once

#include "cotan/tensor.hpp"

namespace cotan::detail {

/// A row-major copy in that dtype, which no level or FiniteCheckScope sees.
Tensor dense_conversion(const Tensor& plain, DType dtype);

}  // namespace cotan::detail
