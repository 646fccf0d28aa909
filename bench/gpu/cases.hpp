// Large cases for one device. cases.py has the same ones, on the same numbers, for the peers.
#pragma once

#include <functional>
#include <vector>

#include "cotan/tensor.hpp"

namespace gpu_bench {

using Call = std::function<cotan::Tensor()>;

struct Sizes {
  std::int64_t numbers, batch, side, bond;
};
inline constexpr Sizes kFull{100'000'000, 20'000, 2048, 1024}, kSmall{100'000, 20, 96, 16};

struct Case {
  const char* name;
  std::function<Call()> prepare;
  /// The least that it must read and write, if memory is what bounds it.
  double bytes = 0;
};

/// The first is a plain copy.
std::vector<Case> cases(const Sizes& n);

}  // namespace gpu_bench
