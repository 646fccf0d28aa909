#pragma once

#include "cotan/real.hpp"
#include "support/expect.hpp"

namespace cotan::testing {

using Reals = std::span<const Real>;

/// f(x), compiled, after so many calls that its path has machine code.
inline Tensor hot(const Function& f, In x) {
  const auto compiled = compile(f);
  for (int call = 0; call < 10; ++call) static_cast<void>(compiled(x));
  return compiled(x);
}

}  // namespace cotan::testing
