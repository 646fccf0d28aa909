// A list that grows a block at a time. Unlike a vector, it neither moves its items nor leaves the
// pool a trail of outgrown buffers.
#pragma once

#include <bit>

#include "cotan/detail/small_vector.hpp"

namespace cotan::detail {

template <class T>
class BlockList {
 public:
  BlockList() = default;
  BlockList(const BlockList&) = delete;
  BlockList& operator=(const BlockList&) = delete;
  ~BlockList() { clear(); }

  std::size_t size() const { return size_; }
  const T& operator[](std::size_t i) const { return blocks_[i / kEach][i % kEach]; }

  void push_back(const T& item) {
    if (size_ == blocks_.size() * kEach) {
      if (size_ != 0) blocks_.reserve(std::bit_ceil(blocks_.size() + 1));
      blocks_.push_back(static_cast<T*>(pool_allocate(kEach * sizeof(T))));
    }
    new (blocks_.back() + size_ % kEach) T(item);
    ++size_;
  }

  void clear() noexcept {
    while (size_ != 0) (*this)[--size_].~T();
    for (T* block : blocks_) pool_release(block, kEach * sizeof(T));
    blocks_ = {};
  }

 private:
  static constexpr std::size_t kEach = 64;
  SmallVector<T*, 2> blocks_;
  std::size_t size_ = 0;
};

}  // namespace cotan::detail
