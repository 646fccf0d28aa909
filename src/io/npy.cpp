#include <algorithm>
#include <bit>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <fstream>

#include "ad/level.hpp"
#include "cotan/io.hpp"
#include "cotan/structure.hpp"
#include "io/npy_header.hpp"
#include "io/replace_file.hpp"

namespace cotan::detail {
namespace {

constexpr bool kHostIsBigEndian = std::endian::native == std::endian::big;

/// The narrowest dtype that holds every value of the type (u8 aside).
DType dtype_for(NpyType type) {
  switch (type.kind) {
    case 'b': return DType::boolean;
    case 'i': return type.bytes <= 4 ? DType::i32 : DType::i64;
    case 'u': return type.bytes < 4 ? DType::i32 : DType::i64;
    case 'f': return type.bytes <= 4 ? DType::f32 : DType::f64;
    default: return type.bytes == 8 ? DType::c64 : DType::c128;
  }
}

NpyType npy_type_for(DType dtype) {
  char kind = 'b';
  if (is_integer(dtype)) kind = 'i';
  if (is_inexact(dtype)) kind = is_complex(dtype) ? 'c' : 'f';
  return {kind, static_cast<int>(item_size(dtype)), kHostIsBigEndian};
}

float from_half(std::uint16_t bits) {
  const int exponent = (bits >> 10) & 31;
  const auto fraction = static_cast<float>(bits & 1023);
  float modulus = std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 0) modulus = std::ldexp(fraction, -24);
  if (exponent == 31) modulus = fraction == 0 ? INFINITY : NAN;
  return (bits >> 15) != 0 ? -modulus : modulus;
}

int64_t from_unsigned(std::uint64_t value) {
  if (value > INT64_MAX) fail<FileError>("it holds ", value, ", which does not fit in i64");
  return static_cast<int64_t>(value);
}

/// The file's entries fill the front of x's memory. Going backwards, none is overwritten unread.
template <class From, class To>
void widen(
    const Tensor& x, To (*convert)(From) = [](From value) { return static_cast<To>(value); }) {
  std::byte* memory = node(x).data;
  for (int64_t i = x.size() - 1; i >= 0; --i) {
    From narrow;
    std::memcpy(&narrow, memory + i * sizeof(From), sizeof(From));
    const To wide = convert(narrow);
    std::memcpy(memory + i * sizeof(To), &wide, sizeof(To));
  }
}

void decode(const Tensor& x, NpyType type) {
  if (type.big_endian != kHostIsBigEndian) {
    const int word = type.kind == 'c' ? type.bytes / 2 : type.bytes;
    std::byte* memory = node(x).data;
    for (int64_t at = 0; at < x.size() * type.bytes; at += word) {
      std::reverse(memory + at, memory + at + word);
    }
  }
  const auto is = [&](char kind, int bytes) { return type.kind == kind && type.bytes == bytes; };
  if (is('b', 1)) widen<std::uint8_t, bool>(x);
  if (is('i', 1)) widen<std::int8_t, std::int32_t>(x);
  if (is('i', 2)) widen<std::int16_t, std::int32_t>(x);
  if (is('u', 1)) widen<std::uint8_t, std::int32_t>(x);
  if (is('u', 2)) widen<std::uint16_t, std::int32_t>(x);
  if (is('u', 4)) widen<std::uint32_t, int64_t>(x);
  if (is('u', 8)) widen(x, from_unsigned);
  if (is('f', 2)) widen(x, from_half);
}

/// `size` is the length of the stream, which bounds what a header can make us allocate.
Tensor read_npy(std::istream& in, int64_t size) {
  NpyHeader header = read_npy_header(in);
  const int64_t available = size - in.tellg();
  const int64_t count = element_count(header.shape);
  if (count > available / header.type.bytes) {
    fail<FileError>("it is cut off or damaged: the shape ", header.shape, " needs ", count,
                    " entries of ", header.type.bytes, " bytes, but only ", available,
                    " bytes follow the header");
  }
  if (header.fortran_order) std::ranges::reverse(header.shape);
  const Tensor x = allocate_on_host(header.shape, dtype_for(header.type));
  in.read(data_of<char>(x), count * header.type.bytes);
  if (!in) fail<FileError>("reading its data failed");
  decode(x, header.type);
  return header.fortran_order ? contiguous(transpose(x)) : x;
}

Tensor read_npy_file(const std::filesystem::path& path) {
  std::error_code error;
  const auto size = std::filesystem::file_size(path, error);
  if (error == std::errc::not_supported) fail<FileError>("it is not a regular file");
  if (error) throw FileError(error.message());
  std::ifstream in(path, std::ios::binary);
  if (!in) throw FileError(std::generic_category().message(errno));
  try {
    return read_npy(in, static_cast<int64_t>(size));
  } catch (const ShapeError& absurd) {
    fail<FileError>("its header is damaged: ", absurd.what());
  } catch (const MemoryError& absurd) {
    throw FileError(absurd.what());
  }
}

}  // namespace
}  // namespace cotan::detail

namespace cotan {

Tensor load_npy(const std::filesystem::path& path) {
  try {
    return detail::read_npy_file(path).to(Device::current());
  } catch (const FileError& cause) {
    detail::fail<FileError>("load_npy: cannot read '", path.string(), "': ", cause.what());
  }
}

void save_npy(const std::filesystem::path& path, const Tensor& x) {
  using namespace detail;
  if (is_multiprecision(x.dtype())) {
    fail<DTypeError>("save_npy: NumPy has no dtype for ", x.dtype(),
                     "; save x.astype(DType::", is_complex(x.dtype()) ? "c128" : "f64",
                     "), or keep every digit of an entry as text with to_string");
  }
  const Tensor dense = contiguous(readable("save_npy", x).to(Device::cpu()));
  const std::string_view data(data_of<char>(dense), dense.size() * item_size(x.dtype()));
  try {
    replace_file(path, {npy_header_bytes(npy_type_for(x.dtype()), x.shape()), data});
  } catch (const FileError& cause) {
    fail<FileError>("save_npy: cannot write '", path.string(), "': ", cause.what());
  }
}

}  // namespace cotan
