// Moving elements, for which only their size matters.
#pragma once

#include <cstring>

#include "devices/host/walk.hpp"

namespace cotan::detail::host {

/// Calls f with the element size as a std::integral_constant.
template <class F>
void with_item_size(int64_t item, const F& f) {
  static_assert(kMultiprecisionBytes == 32);
  switch (item) {
    case 1: return f(std::integral_constant<int64_t, 1>());
    case 4: return f(std::integral_constant<int64_t, 4>());
    case 8: return f(std::integral_constant<int64_t, 8>());
    case 16: return f(std::integral_constant<int64_t, 16>());
    case 32: return f(std::integral_constant<int64_t, 32>());
    default: return f(std::integral_constant<int64_t, 64>());
  }
}

/// Steps are in bytes.
template <int64_t Item>
void move_items(std::byte* __restrict to, int64_t to_step, const std::byte* __restrict from,
                int64_t from_step, int64_t count) {
  if (count * Item >= 64 && to_step == Item && from_step == Item) {
    std::memcpy(to, from, static_cast<std::size_t>(count * Item));
  } else if (count * Item >= 64 && to_step == Item && from_step == 0) {
    for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * Item, from, Item);
  } else {
#pragma GCC unroll 2
    for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * to_step, from + i * from_step, Item);
  }
}

/// To dense memory, from elements `step` bytes apart.
void copy_run(std::byte* to, const std::byte* from, int64_t step, int64_t count, int64_t item);

/// The walk's operands are `to` and `from`. It takes them in the order that suits the caches.
void copy_strided(std::byte* to, const std::byte* from, const Walk& walk, int64_t item);

/// To dense memory, from positions [first, last) of the walk's only operand.
void pack(std::byte* to, const std::byte* from, const Walk& walk, int64_t first, int64_t last,
          int64_t item);

}  // namespace cotan::detail::host
