// The header of a .npy file: a magic string, a version, a length and a Python dict.
#pragma once

#include <iosfwd>
#include <string>

#include "core/dims.hpp"

namespace cotan::detail {

/// A NumPy number type, such as "<f8".
struct NpyType {
  char kind = 'f';  ///< b, i, u, f or c
  int bytes = 8;
  bool big_endian = false;
};

struct NpyHeader {
  NpyType type;
  bool fortran_order = false;
  Shape shape;
};

/// Leaves the stream at the data. FileError, with the cause but not the file's name.
NpyHeader read_npy_header(std::istream& in);
/// Version 1, for a row-major array.
std::string npy_header_bytes(NpyType type, const Shape& shape);

}  // namespace cotan::detail
