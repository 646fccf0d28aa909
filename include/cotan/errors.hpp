// Errors. A message names the op, the offending shapes or values, and the way out.
// After any of them the library, and every tensor, is still usable.
#pragma once

#include <stdexcept>

#pragma GCC visibility push(default)

namespace cotan {

struct Error : std::runtime_error {
  using runtime_error::runtime_error;
};
/// Shapes, axes, indices or subscripts that do not fit.
struct ShapeError : Error {
  using Error::Error;
};
/// A dtype that the op does not take.
struct DTypeError : Error {
  using Error::Error;
};
/// A singular or indefinite matrix, a tied spectrum, an option out of range.
struct NumericError : Error {
  using Error::Error;
};
/// An op, dtype or derivative that the device or a user's op does not offer.
struct UnsupportedError : Error {
  using Error::Error;
};
/// A traced value was read, or escaped its transform.
struct TraceError : Error {
  using Error::Error;
};
/// A file that is missing, damaged or cannot be written.
struct FileError : Error {
  using Error::Error;
};
/// A tensor that does not fit in memory.
struct MemoryError : Error {
  using Error::Error;
};

}  // namespace cotan

#pragma GCC visibility pop
