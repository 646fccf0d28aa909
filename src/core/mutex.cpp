#include "core/mutex.hpp"

#include <pthread.h>

#include <atomic>
#include <thread>

namespace cotan::detail {
namespace {

// The mutexes that are held or waited for, over all threads; negative during fork. Holders never
// wait for a fork that is only due, so mutexes may nest.
constinit std::atomic<int> holders = 0;
constexpr int kForking = -(1 << 30);

void wait_for_no_holders() {
  for (int none = 0; !holders.compare_exchange_weak(none, kForking); none = 0)
    std::this_thread::yield();
}

[[maybe_unused]] const int fork_handlers =
    pthread_atfork(wait_for_no_holders, [] { holders -= kForking; }, [] { holders = 0; });

}  // namespace

void ForkSafeMutex::lock() noexcept {
  if (holders++ < 0) {
    while (holders < 0) std::this_thread::yield();
  }
  mutex_.lock();
}

void ForkSafeMutex::unlock() noexcept {
  mutex_.unlock();
  --holders;
}

}  // namespace cotan::detail
