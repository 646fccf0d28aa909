// Included for one width, COTAN_VECTOR_BYTES, by a file that is compiled for it. Nothing else may
// be in that file, or the linker could pick its copy of an inline function for any processor.

#if defined(__clang__) && defined(__x86_64__)
#include "devices/cpu/vector/wide_call.hpp"

namespace cotan::detail::host {

template <class Raw>
void call_wide(Raw (*f)(Raw), Raw& x) {
  x = f(x);
}
template <class Raw>
void call_wide(Raw (*f)(Raw, Raw), Raw& a, const Raw& b) {
  a = f(a, b);
}

using Doubles [[gnu::vector_size(COTAN_VECTOR_BYTES)]] = double;
using Floats [[gnu::vector_size(COTAN_VECTOR_BYTES)]] = float;
template void call_wide(Doubles (*)(Doubles), Doubles&);
template void call_wide(Floats (*)(Floats), Floats&);
template void call_wide(Doubles (*)(Doubles, Doubles), Doubles&, const Doubles&);
template void call_wide(Floats (*)(Floats, Floats), Floats&, const Floats&);

}  // namespace cotan::detail::host
#endif
