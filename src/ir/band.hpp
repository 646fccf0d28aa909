#pragma once

#include <cstdint>

namespace cotan::detail {

/// The entries (i, j) of a matrix with lowest <= j - i <= highest.
struct Band {
  static constexpr std::int64_t kFar = std::int64_t{1} << 60;
  std::int64_t lowest = -kFar, highest = kFar;

  constexpr Band transposed() const { return {-highest, -lowest}; }
  constexpr bool holds(std::int64_t i, std::int64_t j) const {
    return lowest <= j - i && j - i <= highest;
  }
};

inline constexpr Band kWhole;
inline constexpr Band kLower{.highest = 0}, kStrictlyLower{.highest = -1};
inline constexpr Band kUpper{.lowest = 0};

}  // namespace cotan::detail
