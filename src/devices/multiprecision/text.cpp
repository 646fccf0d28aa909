// Decimal text to and from Mp, in the same form in every locale.

#include <algorithm>

#include "devices/backend.hpp"
#include "devices/multiprecision/mpfr.hpp"

namespace cotan::detail {
namespace {

using multiprecision::Mp;
using multiprecision::Mpfr;

constexpr const char* kAllButThePoint = "0123456789eE+-";

/// MPFR would also read spaces, other exponent marks and the locale's decimal point.
bool is_plain_decimal(std::string_view text) {
  if (text.starts_with('+') || text.starts_with('-')) text.remove_prefix(1);
  if (text == "inf" || text == "infinity" || text == "nan") return true;
  return !text.empty() &&
         text.find_first_not_of(std::string(kAllButThePoint) + '.') == std::string_view::npos;
}

}  // namespace

std::string multiprecision_to_text(const Tensor& x, int64_t offset, int digits) {
  constexpr int kMostDigits = 1000;
  const Mp& number = data_of<Mp>(x)[offset];
  const multiprecision::MpfrCaches caches;
  char buffer[kMostDigits + 32];
  mpfr_snprintf(buffer, sizeof buffer, "%.*RNg", std::clamp(digits, 1, kMostDigits),
                Mpfr(number).get());
  std::string text = buffer;
  const std::size_t point = text.find_first_not_of(kAllButThePoint);
  if (isfinite(number) && point != std::string::npos)
    text.replace(point, text.find_first_of(kAllButThePoint, point) - point, 1, '.');
  return text;
}

Tensor multiprecision_from_text(const std::string& decimal) {
  Mpfr number;
  char* end = nullptr;
  if (is_plain_decimal(decimal)) {
    const multiprecision::MpfrCaches caches;
    mpfr_strtofr(number.get(), decimal.c_str(), &end, 10, MPFR_RNDN);
  }
  if (end != decimal.c_str() + decimal.size())
    fail<NumericError>("from_decimal: \"", decimal, "\" is not a decimal number");
  Tensor x = allocate_on_host({}, DType::mp);
  *data_of<Mp>(x) = number.value();
  return x;
}

}  // namespace cotan::detail
