// Calls to C functions of 256- and 512-bit vectors, which expect them in registers. Clang passes
// them on the stack unless the whole file is compiled for that width, so it goes through these.
#pragma once

namespace cotan::detail::host {

/// x = f(x)
template <class Raw>
void call_wide(Raw (*f)(Raw), Raw& x);
/// a = f(a, b)
template <class Raw>
void call_wide(Raw (*f)(Raw, Raw), Raw& a, const Raw& b);

}  // namespace cotan::detail::host
