// An op of the compiler's own, which no rule ever meets.
#pragma once

#include "ad/op.hpp"

namespace cotan::detail {

/// a b + c, with broadcasting, in one dtype. A kernel rounds it once. It stands for a strong
/// product, so standalone code drops it where a factor is a constant zero; with mode 1, only where
/// the first is.
const Op& multiply_add_op();

}  // namespace cotan::detail
