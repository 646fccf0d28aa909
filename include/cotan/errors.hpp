// The exceptions that cotan throws.
//
// Each message names the op, the shapes or values at fault, and where possible what to do instead.
// After any of these errors, the library and every tensor can still be used.
#pragma once

#include <stdexcept>

#pragma GCC visibility push(default)

namespace cotan {

/// The base of all cotan's exceptions. Catch it to catch any of them.
struct Error : std::runtime_error {
  using runtime_error::runtime_error;
};
/// Raised when shapes, axes, indices or einsum's subscripts do not fit.
struct ShapeError : Error {
  using Error::Error;
};
/// Raised when an op is given a dtype that it does not take.
struct DTypeError : Error {
  using Error::Error;
};
/// Raised when the values are at fault. Examples are a singular matrix, a solver that does not
/// converge, a derivative that does not exist, and an option that is out of range.
struct NumericError : Error {
  using Error::Error;
};
/// Raised when a device is absent or lacks an op or a dtype, when operands are on different
/// devices, or when a user's op lacks the derivative that is needed.
struct UnsupportedError : Error {
  using Error::Error;
};
/// Raised when a tensor that belongs to a transform, such as grad or compile, is read as a C++
/// number, or is used after that transform has returned.
struct TraceError : Error {
  using Error::Error;
};
/// Raised when a file is missing, is damaged or cannot be written.
struct FileError : Error {
  using Error::Error;
};
/// Raised when a tensor does not fit in memory.
struct MemoryError : Error {
  using Error::Error;
};

}  // namespace cotan

#pragma GCC visibility pop
