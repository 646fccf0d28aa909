// How every device words the error of Backend::require_none.
#pragma once

#include "devices/backend.hpp"

namespace cotan::detail {

/// The index of a row-major position.
Dims unravel(int64_t position, const Shape& shape);
/// `offender` may be null.
[[noreturn]] void raise_failure(const Failure& failure, const Dims& index, const int64_t* offender);

}  // namespace cotan::detail
