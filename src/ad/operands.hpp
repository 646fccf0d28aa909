// What the transforms ask of the tensors that users hand them.
#pragma once

#include "core/node.hpp"

namespace cotan::detail {

/// x as a point to differentiate at: a C++ number becomes f64, and an integer tensor is an error.
Tensor differentiable_input(const char* caller, const Tensor& x);
/// A tangent or cotangent (`role`) in the dtype and on the device of `like`, whose shape it must
/// have.
Tensor direction_for(const char* caller, const char* role, const Tensor& direction,
                     const Spec& like);
/// A derivative as users get it: zeros for a symbolic zero, and contiguous if it is plain.
Tensor finished_derivative(Tensor derivative, const Spec& like);

}  // namespace cotan::detail
