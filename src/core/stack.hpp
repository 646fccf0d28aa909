// Turns a runaway nesting of transforms into an error, before the thread's stack overflows.
#pragma once

#include <cstdint>

namespace cotan::detail {

/// The last bytes of this thread's stack. Until they have been looked up, every address is in it.
struct StackReserve {
  std::uintptr_t first = 0, size = UINTPTR_MAX;

  bool holds(const void* frame) const {
    return reinterpret_cast<std::uintptr_t>(frame) - first < size;
  }
};
extern constinit thread_local StackReserve stack_reserve;

[[gnu::cold]] void refuse_if_in_reserve(const void* frame);

/// TraceError if little stack is left. A fiber's stack is elsewhere, so it always passes.
inline void require_stack() {
  const void* frame = __builtin_frame_address(0);
  if (stack_reserve.holds(frame)) [[unlikely]]
    refuse_if_in_reserve(frame);
}

}  // namespace cotan::detail
