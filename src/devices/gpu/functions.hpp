// The elementwise functions and conversions of ir/primitives.hpp, as kernel text.
#pragma once

#include <string_view>

#include "ir/primitives.hpp"

namespace cotan::detail::gpu {

/// It follows the prelude, and defines converted<To>(x) and a function for each MapFn.
std::string_view functions();
std::string_view function_name(MapFn fn);

}  // namespace cotan::detail::gpu
