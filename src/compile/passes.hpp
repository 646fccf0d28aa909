// Rewrites of a Program that keep its meaning.
#pragma once

#include "ir/program.hpp"

namespace cotan::detail {

/// Merges equal constants and equal instructions, and drops what no output or check needs.
Program optimized(Program program);

/// Whether two traces compute the same: the same instructions, on constants of equal values.
bool same_program(const Program& a, const Program& b);

}  // namespace cotan::detail
