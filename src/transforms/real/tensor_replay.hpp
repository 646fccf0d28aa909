// A recording in tensor ops, one for each operation.
#pragma once

#include "core/node.hpp"
#include "transforms/real/derivative.hpp"
#include "transforms/real/recording.hpp"

namespace cotan::detail::scalar {

/// The vector of results at x, which may be of any level, in its dtype. With `guarded`, each guard
/// is a C++ branch on a tensor, so a trace records it. The result is then undefined if one comes
/// out otherwise than it did on doubles.
Tensor replayed(Recorded function, const Tensor& x, bool guarded);

/// Whether a derivative of that order takes at most some seconds, and fits in memory.
bool fits_as_tensors(const Recorded& function, int order);

/// The derivative at vectors of any level, by the levels' own rules.
Tensor differentiated_as_tensors(const Recorded& function, const Request& request, Inputs operands);

}  // namespace cotan::detail::scalar
