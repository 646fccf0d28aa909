// What FiniteCheckScope switches on.
#pragma once

#include "ad/op.hpp"

namespace cotan::detail {

extern constinit thread_local bool checking_finite;

/// Runs one step of an op (`part` is "value", "forward rule" or "reverse rule"), and raises if it
/// makes NaN or inf from finite `given` tensors. The ops inside the step go unchecked, since a
/// partial derivative may well be infinite where its tangent is zero.
TensorList checked_step(const Op& op, const Attrs& attrs, const char* part,
                        std::initializer_list<Inputs> given, FunctionRef<TensorList()> step);

}  // namespace cotan::detail
