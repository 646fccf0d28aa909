// Stands in front of glibc's allocator, so that the count does not rest on cotan's own word.
#include "allocations.hpp"

#include <atomic>
#include <cerrno>
#include <cstdlib>

namespace {
constinit std::atomic<std::uint64_t> calls = 0;

void* counted(void* block) {
  calls.fetch_add(1, std::memory_order_relaxed);
  return block;
}
}  // namespace

std::uint64_t malloc_calls() { return calls.load(std::memory_order_relaxed); }

extern "C" {

void* __libc_malloc(std::size_t);
void* __libc_calloc(std::size_t, std::size_t);
void* __libc_realloc(void*, std::size_t);
void* __libc_memalign(std::size_t, std::size_t);

void* malloc(std::size_t size) noexcept { return counted(__libc_malloc(size)); }
void* calloc(std::size_t count, std::size_t size) noexcept {
  return counted(__libc_calloc(count, size));
}
void* realloc(void* block, std::size_t size) noexcept {
  return counted(__libc_realloc(block, size));
}
void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return counted(__libc_memalign(alignment, size));
}
int posix_memalign(void** block, std::size_t alignment, std::size_t size) noexcept {
  *block = aligned_alloc(alignment, size);
  return *block == nullptr ? ENOMEM : 0;
}
}
