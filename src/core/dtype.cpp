#include "cotan/dtype.hpp"

#include <algorithm>
#include <limits>

#include "core/node.hpp"

namespace cotan {

DType promote_types(DType a, DType b) {
  if (a > b) std::swap(a, b);
  if (a == DType::boolean || !is_inexact(b)) return b;
  // f32 cannot hold every i32, so an integer counts as f64.
  const DType precision = std::max(is_integer(a) ? DType::f64 : real_dtype(a), real_dtype(b));
  return is_complex(a) || is_complex(b) ? complex_dtype(precision) : precision;
}

double epsilon(DType type) {
  switch (real_dtype(type)) {
    case DType::f32: return std::numeric_limits<float>::epsilon();
    case DType::f64: return std::numeric_limits<double>::epsilon();
    case DType::mp: return 0x1p-183;  // 184 bits: 50 digits, and five to absorb rounding
    default: detail::fail<DTypeError>("epsilon: ", type, " is not a floating-point dtype");
  }
}

std::string_view to_string(DType type) {
  constexpr std::string_view kNames[detail::kDTypeCount] = {"bool", "i32",  "i64", "f32", "f64",
                                                            "c64",  "c128", "mp",  "cmp"};
  return kNames[static_cast<int>(type)];
}

std::ostream& operator<<(std::ostream& out, DType type) { return out << to_string(type); }

}  // namespace cotan
