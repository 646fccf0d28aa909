#include "core/mutex.hpp"

#include <pthread.h>

namespace cotan::detail {
namespace {

// Every holder of a mutex reads it, and fork writes. Unlike std::shared_mutex, it may be read twice
// by one thread, as nested mutexes need.
constexpr pthread_rwlock_t kOpenGate = PTHREAD_RWLOCK_INITIALIZER;
constinit pthread_rwlock_t gate = kOpenGate;

// The child's thread has another id than the one that locked the gate, so it cannot unlock it.
[[maybe_unused]] const int fork_handlers =
    pthread_atfork([] { pthread_rwlock_wrlock(&gate); }, [] { pthread_rwlock_unlock(&gate); },
                   [] { gate = kOpenGate; });

}  // namespace

void ForkSafeMutex::lock() noexcept {
  pthread_rwlock_rdlock(&gate);
  mutex_.lock();
}

void ForkSafeMutex::unlock() noexcept {
  mutex_.unlock();
  pthread_rwlock_unlock(&gate);
}

}  // namespace cotan::detail
