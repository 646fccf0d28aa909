// Working memory for kernels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>

#include "core/fail.hpp"
#include "cotan/detail/small_vector.hpp"

namespace cotan::detail::host {

/// An uninitialised array from the memory pool. T's bytes must be copyable.
template <class T = std::byte>
class Scratch {
 public:
  explicit Scratch(std::int64_t count) : bytes_(static_cast<std::size_t>(count) * sizeof(T)) {
    try {
      data_ = static_cast<T*>(pool_allocate(bytes_));
    } catch (const std::bad_alloc&) {
      fail<MemoryError>("out of memory: a kernel needs ", bytes_, " bytes of working space");
    }
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { pool_release(data_, bytes_); }

  T* data() const { return data_; }
  T& operator[](std::int64_t i) const { return data_[i]; }

 private:
  std::size_t bytes_;
  T* data_;
};

}  // namespace cotan::detail::host
