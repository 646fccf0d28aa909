#include "devices/multiprecision/text.hpp"

#include <algorithm>
#include <optional>

#include "devices/backend.hpp"

namespace cotan::detail {
namespace {

using multiprecision::Mp;

bool take(std::string_view& text, std::string_view choices) {
  const bool found = !text.empty() && choices.find(text.front()) != std::string_view::npos;
  if (found) text.remove_prefix(1);
  return found;
}

bool take_minus(std::string_view& text) { return !take(text, "+") && take(text, "-"); }

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

/// Boost's parser passes some malformed text and overflows on long exponents, so it gets neither.
std::optional<Mp> parse_unsigned(std::string_view text) {
  constexpr int64_t kOutOfRange = 10'000'000;
  constexpr std::size_t kMostDigits = 400;
  if (text == "inf" || text == "infinity") return std::numeric_limits<Mp>::infinity();
  if (text == "nan") return std::numeric_limits<Mp>::quiet_NaN();

  std::string digits(take_digits(text));
  const std::string_view fraction = take(text, ".") ? take_digits(text) : "";
  digits += fraction;
  int64_t exponent = 0;
  if (take(text, "eE")) {
    const int sign = take_minus(text) ? -1 : 1;
    const std::string_view written = take_digits(text);
    if (written.empty()) return std::nullopt;
    for (const char digit : written)
      exponent = std::min(exponent * 10 + (digit - '0'), int64_t{1} << 48);
    exponent *= sign;
  }
  if (digits.empty() || !text.empty()) return std::nullopt;

  digits.erase(0, digits.find_first_not_of('0'));
  if (digits.empty()) return Mp(0);
  exponent += std::ssize(digits) - std::ssize(fraction);
  digits.resize(std::min(digits.size(), kMostDigits));
  exponent = std::clamp(exponent - std::ssize(digits), -kOutOfRange, kOutOfRange);
  return multiprecision::from_scientific(digits + 'e' + std::to_string(exponent));
}

}  // namespace

std::string multiprecision_to_text(const Tensor& x, int64_t offset, int digits) {
  constexpr int kMostDigits = 1000;
  return decimal_text(data_of<Mp>(x)[offset], std::clamp(digits, 1, kMostDigits));
}

Tensor multiprecision_from_text(const std::string& decimal) {
  std::string_view text = decimal;
  const bool negative = take_minus(text);
  const std::optional<Mp> size = parse_unsigned(text);
  if (!size) fail<NumericError>("from_decimal: \"", decimal, "\" is not a decimal number");
  Tensor x = allocate_on_host({}, DType::mp);
  *data_of<Mp>(x) = negative ? -*size : *size;
  return x;
}

}  // namespace cotan::detail
