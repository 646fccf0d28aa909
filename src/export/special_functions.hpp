// lgamma, erfcx, and the functions with parameters, for exported code. They are the library's own
// text, rewritten as C, and so have its accuracy and its derivatives.
#pragma once

#include "ir/kernel.hpp"
#include "kernel/c99_functions.hpp"

namespace cotan::detail {

/// How many Taylor coefficients the kernel's special functions take; 0 if it calls none.
int terms_of_special_functions(const ir::Kernel& kernel);

/// Appends their definitions, for jets of that many coefficients.
void add_special_functions(int terms, std::vector<ir::C99Definition>& definitions);

}  // namespace cotan::detail
