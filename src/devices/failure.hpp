// How every device words the error of Backend::require_none.
#pragma once

#include "devices/backend.hpp"

namespace cotan::detail {

/// The index of a row-major position.
Dims unravel(int64_t position, const Shape& shape);
/// `offender` may be null. Where the message has "{f64}" for "{}", it holds the bits of a double.
[[noreturn]] void raise_failure(const Failure& failure, const Dims& index, const int64_t* offender);

/// An op may check its results after it has computed them. On a GPU it must then call this, so that
/// any thread that is handed them gets the error (see gpu/failures.hpp).
void note_checked_results(Inputs results);

}  // namespace cotan::detail
