#pragma once

#include "ops/linalg/support.hpp"

namespace cotan::detail {

/// The derivative of the exponential at a along each of the directions in turn; with none, the
/// exponential. All are plain and of one shape.
Tensor exponential_derivative(In a, Inputs directions);

}  // namespace cotan::detail
