// The element types of tensors, called dtypes.
#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <limits>
#include <string_view>
#include <type_traits>

#pragma GCC visibility push(default)

namespace cotan {

/// The type of a tensor's elements.
///
/// i32 and i64 are signed integers. f32 and f64 are float and double, and c64 and c128 are their
/// complex forms. mp and cmp are real and complex multiprecision numbers, good to 50 decimal
/// digits.
enum class DType : std::uint8_t { boolean, i32, i64, f32, f64, c64, c128, mp, cmp };

/// Returns whether the dtype is c64, c128 or cmp.
constexpr bool is_complex(DType type) {
  return type == DType::c64 || type == DType::c128 || type == DType::cmp;
}
/// Returns whether the dtype is floating point, real or complex. Only those dtypes have
/// derivatives.
constexpr bool is_inexact(DType type) { return type >= DType::f32; }
/// Returns whether the dtype is i32 or i64.
constexpr bool is_integer(DType type) { return type == DType::i32 || type == DType::i64; }

/// Returns the dtype of a complex dtype's real part, such as f64 for c128. Any other dtype is
/// returned unchanged.
constexpr DType real_dtype(DType type) {
  switch (type) {
    case DType::c64: return DType::f32;
    case DType::c128: return DType::f64;
    case DType::cmp: return DType::mp;
    default: return type;
  }
}
/// Returns the complex dtype of the same precision, such as c64 for f32. For boolean and the
/// integers it returns c128.
constexpr DType complex_dtype(DType type) {
  switch (real_dtype(type)) {
    case DType::f32: return DType::c64;
    case DType::mp: return DType::cmp;
    default: return DType::c128;
  }
}

/// Returns the dtype that results from combining tensors of the two dtypes, by NumPy's rules. For
/// example, f32 with i64 gives f64.
DType promote_types(DType a, DType b);
/// Returns the distance from 1 to the next larger number of the dtype. Raises DTypeError for
/// boolean and the integers.
double epsilon(DType type);
/// Returns the dtype's name, such as "f64".
std::string_view to_string(DType type);
/// Prints the dtype's name.
std::ostream& operator<<(std::ostream& out, DType type);

namespace detail {

template <class T>
inline constexpr bool is_std_complex = false;
template <class T>
inline constexpr bool is_std_complex<std::complex<T>> = true;

template <class T>
concept Number = std::is_arithmetic_v<T> || is_std_complex<T>;
template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool>;

template <Number T>
constexpr auto stored_zero() {
  if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, float> ||
                std::is_same_v<T, std::complex<float>>) {
    return T{};
  } else if constexpr (std::is_integral_v<T>) {
    return std::conditional_t<sizeof(T) < 4 || std::is_same_v<T, std::int32_t>, std::int32_t,
                              std::int64_t>{};
  } else {
    return std::conditional_t<is_std_complex<T>, std::complex<double>, double>{};
  }
}
/// The element type that holds a C++ number of type T.
template <class T>
using Stored = decltype(stored_zero<T>());

struct IntegerRange {
  std::int64_t lowest = std::numeric_limits<std::int64_t>::min();
  std::int64_t highest = std::numeric_limits<std::int64_t>::max();
};
/// The integers that can be read as a T. An unsigned T of 64 bits holds the bits of any i64.
template <Number T>
[[gnu::visibility("hidden")]] inline constexpr IntegerRange range_of = [] {
  if constexpr (Integer<T> && sizeof(T) < sizeof(std::int64_t)) {
    return IntegerRange{std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
  } else {
    return IntegerRange{};
  }
}();

}  // namespace detail

/// The dtype in which a C++ number of type T is stored, such as f32 for float.
template <detail::Number T>
inline constexpr DType dtype_of = [] {
  using S = detail::Stored<T>;
  if constexpr (std::is_same_v<S, bool>) return DType::boolean;
  if constexpr (std::is_same_v<S, std::int32_t>) return DType::i32;
  if constexpr (std::is_same_v<S, std::int64_t>) return DType::i64;
  if constexpr (std::is_same_v<S, float>) return DType::f32;
  if constexpr (std::is_same_v<S, double>) return DType::f64;
  return std::is_same_v<S, std::complex<float>> ? DType::c64 : DType::c128;
}();

}  // namespace cotan

#pragma GCC visibility pop
