// Standard C99 for any processor, with no vectors and nothing but libm to call. All numbers are in
// the text, and all that is undefined in C, such as an integer's overflow, is spelt so as to give
// what an eager op gives.
#pragma once

#include "kernel/print.hpp"

namespace cotan::detail::ir {

/// Static functions, of which the last is
///
///   static int NAME(parameters..., char* s)
///
/// It returns whether it failed, and `s` is its scratch memory. `buffers` has a name for each that
/// is not local, and those of `parameters` are passed; the others are global. The kernel has been
/// through simplify_scalars. The text calls functions of c99_functions.hpp. A joined output is
/// volatile, so that each store to it stays in its place.
Code print_c99(const Kernel& kernel, const std::string& name, const Words& buffers,
               const std::vector<int>& parameters);

/// A number of a real, integer or bool dtype, from the bits of a Node::number.
std::string c99_literal(DType dtype, int64_t bits);

/// The definition of a constant array.
std::string c99_table(DType dtype, const std::string& name, std::span<const int64_t> bits);

/// How many nodes its regions hold.
int64_t code_length(const Kernel& kernel);

/// In nodes. A longer kernel is cut into functions, which bounds their frames on the stack and the
/// C compiler's time for each.
inline constexpr int64_t kLongestC99Function = 10'000;

}  // namespace cotan::detail::ir
