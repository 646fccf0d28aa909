// Counts, and can refuse, every allocation by operator new and from cotan's pool.
#pragma once

#include <cstdint>

namespace cotan::testing {

/// Blocks that have been allocated and not yet freed.
std::int64_t live_blocks();

enum class Shortage : std::uint8_t { passing, lasting };

/// While it lives, the allocation after that many is refused; in a lasting shortage, all later ones
/// too.
class FailingAllocator {
 public:
  FailingAllocator(std::int64_t granted, Shortage shortage);
  FailingAllocator(const FailingAllocator&) = delete;
  FailingAllocator& operator=(const FailingAllocator&) = delete;
  ~FailingAllocator();
};

/// Whether the last FailingAllocator came to refuse anything.
bool refused_any();

}  // namespace cotan::testing
