// Decimal text for Mp.
#pragma once

#include <string>

#include "devices/multiprecision/number.hpp"

namespace cotan::detail::multiprecision {

/// As %g writes it, with digits > 0.
std::string decimal_text(const Mp& x, int digits);
/// The text is digits, an e and an exponent of at most eight digits.
Mp from_scientific(const std::string& text);

}  // namespace cotan::detail::multiprecision
