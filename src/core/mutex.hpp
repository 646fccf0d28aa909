// A mutex that a child of fork never finds locked: fork waits until no thread holds one.
#pragma once

#include <mutex>

namespace cotan::detail {

class ForkSafeMutex {
 public:
  void lock() noexcept;
  void unlock() noexcept;

 private:
  std::mutex mutex_;
};

}  // namespace cotan::detail
