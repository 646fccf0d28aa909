#include "devices/gpu/pool.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace cotan::detail::gpu {
namespace {

// Eight sizes between one power of two and the next, so at most an eighth is wasted.
std::size_t rounded(std::size_t bytes) {
  const std::size_t step = std::max<std::size_t>(512, std::bit_floor(bytes) / 8);
  return (bytes + step - 1) / step * step;
}

}  // namespace

Pool::Block Pool::take(std::size_t bytes) {
  if (bytes > driver_.limits().memory_bytes) return {};
  Block block{nullptr, driver_.limits().rounds_sizes ? rounded(bytes) : bytes, capture_};
  {
    const std::scoped_lock lock(mutex_);
    for (Shelf* shelf : {&captured_, &cached_}) {
      const auto found = shelf->find(block.bytes);
      if (found == shelf->end()) continue;
      block.memory = found->second;
      shelf->erase(found);
      return block;
    }
  }
  block.memory = driver_.allocate(block.bytes);
  if (block.memory == nullptr && !is_capturing()) {
    trim();
    block.memory = driver_.allocate(block.bytes = bytes);
  }
  return block;
}

void Pool::give_back(const Block& block) noexcept {
  const std::scoped_lock lock(mutex_);
  (capture_ != 0 && block.capture == capture_ ? captured_ : cached_)
      .emplace(block.bytes, block.memory);
}

void Pool::trim() {
  driver_.synchronize();
  const std::scoped_lock lock(mutex_);
  while (!cached_.empty()) driver_.release(cached_.extract(cached_.begin()).mapped());
}

std::size_t Pool::cached_bytes() const {
  const std::scoped_lock lock(mutex_);
  std::size_t total = 0;
  for (const auto& entry : cached_) total += entry.first;
  return total;
}

void Pool::begin_capture() {
  const std::scoped_lock lock(mutex_);
  capture_ = ++captures_;
}

std::vector<Pool::Block> Pool::end_capture() {
  const std::scoped_lock lock(mutex_);
  capture_ = 0;
  std::vector<Block> blocks;
  for (const auto& [bytes, memory] : std::exchange(captured_, {}))
    blocks.push_back({memory, bytes});
  return blocks;
}

}  // namespace cotan::detail::gpu
