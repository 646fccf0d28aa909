// The limits that eigenvalues and singular values set to the order of a derivative.
#pragma once

#include "transforms/real/derivative.hpp"
#include "transforms/real/recording.hpp"

namespace cotan::detail::scalar {

/// A NumericError if this derivative passes through values that are tied, and an UnsupportedError
/// if its order is higher than any decomposition has.
void require_derivative(const Recorded& function, const Request& request);

}  // namespace cotan::detail::scalar
