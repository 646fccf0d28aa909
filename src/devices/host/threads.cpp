// The thread pool. It starts on first use and is never destroyed, so tensors work during exit.

#include "devices/host/threads.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "core/fail.hpp"
#include "cotan/device.hpp"

namespace cotan {
namespace detail::host {
namespace {

using std::int64_t;

constexpr int kMostThreads = 1024;
// Long enough to bridge the gap between two large ops, and no longer.
constexpr std::chrono::microseconds kSpinTime{100};

struct Job {
  FunctionRef<void(int64_t)> piece;
  int64_t count;
  int helpers;
  std::atomic<int64_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr error = nullptr;

  void work() noexcept {
    try {
      for (int64_t i = next++; i < count; i = next++) piece(i);
    } catch (...) {
      next = count;
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }
};

/// A condition that is polled for a moment before its waiter sleeps.
class Signal {
 public:
  template <class Ready>
  void wait(const Ready& ready) {
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    while (!ready()) {
      if (std::chrono::steady_clock::now() > deadline) {
        std::unique_lock lock(mutex_);
        return changed_.wait(lock, ready);
      }
      std::this_thread::yield();
    }
  }
  void notify() {
    // A waiter that has tested the condition is asleep by the time the mutex is free.
    mutex_.lock();
    mutex_.unlock();
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
};

class Pool {
 public:
  /// Does nothing, and returns false, if another job is running.
  bool try_run(Job& job) noexcept {
    if (busy_.exchange(true)) return false;
    hire(job.helpers);
    job_ = &job;
    ++generation_;
    posted_.notify();
    job.work();
    job_ = nullptr;
    idle_.wait([&] { return working_ == 0; });
    busy_ = false;
    return true;
  }

 private:
  void hire(int count) noexcept {
    try {
      for (; workers_ < count; ++workers_) std::thread(&Pool::serve, this, workers_).detach();
    } catch (const std::exception&) {
      return;  // the system allows no more threads, so those we have do the work
    }
  }

  [[noreturn]] void serve(int index) {
    for (std::uint64_t seen = 0;;) {
      posted_.wait([&] { return generation_ != seen; });
      seen = generation_;
      ++working_;  // before the job is read, so that it cannot end in between
      if (Job* job = job_; job != nullptr && index < job->helpers) job->work();
      if (--working_ == 0) idle_.notify();
    }
  }

  std::atomic<bool> busy_ = false;
  std::atomic<Job*> job_ = nullptr;
  std::atomic<std::uint64_t> generation_ = 0;
  std::atomic<int> working_ = 0;
  int workers_ = 0;
  Signal posted_, idle_;
};

constinit std::atomic<Pool*> started_pool = nullptr;
constinit std::atomic<int> chosen_thread_count = 0;

// A child has none of the workers, so it abandons the pool and starts its own.
[[maybe_unused]] const int fork_handler =
    pthread_atfork(nullptr, nullptr, [] { started_pool = nullptr; });

Pool& pool() {
  Pool* current = started_pool;
  if (current != nullptr) return *current;
  auto fresh = std::make_unique<Pool>();
  return started_pool.compare_exchange_strong(current, fresh.get()) ? *fresh.release() : *current;
}

int usable_cores() {
#ifdef CPU_COUNT
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

int default_thread_count() {
  const char* variable = std::getenv("COTAN_NUM_THREADS");  // NOLINT(concurrency-mt-unsafe)
  const std::string_view setting = variable == nullptr ? "" : variable;
  if (setting.empty()) return std::clamp(usable_cores(), 1, kMostThreads);
  int count = 0;
  const char* end = setting.data() + setting.size();
  if (std::from_chars(variable, end, count).ptr != end || count < 1 || count > kMostThreads) {
    fail<NumericError>("COTAN_NUM_THREADS must be an integer from 1 to ", kMostThreads,
                       ", but it is \"", setting, '"');
  }
  return count;
}

}  // namespace

void run_pieces(int64_t count, FunctionRef<void(int64_t)> piece) {
  Job job{piece, count, static_cast<int>(std::min<int64_t>(thread_count(), count)) - 1};
  if (job.helpers <= 0 || !pool().try_run(job)) job.work();
  if (job.error) std::rethrow_exception(job.error);
}

void split_range(int64_t count, double work, FunctionRef<void(int64_t, int64_t)> body) {
  const int threads = thread_count();
  if (threads == 1) return body(0, count);
  // Several pieces a thread, so that a late or slow thread holds up little.
  const auto pieces = std::min(
      count, static_cast<int64_t>(std::clamp(4 * work / kParallelWork, 1.0, 4.0 * threads)));
  run_pieces(pieces, [&](int64_t piece) {
    const auto start = [&](int64_t i) { return count / pieces * i + std::min(i, count % pieces); };
    body(start(piece), start(piece + 1));
  });
}

}  // namespace detail::host

int thread_count() {
  int count = detail::host::chosen_thread_count;
  if (count == 0) {
    detail::host::chosen_thread_count.compare_exchange_strong(count,
                                                              detail::host::default_thread_count());
    count = detail::host::chosen_thread_count;
  }
  return count;
}

void set_thread_count(int count) {
  if (count < 1 || count > detail::host::kMostThreads) {
    detail::fail<NumericError>("set_thread_count: the count must be from 1 to ",
                               detail::host::kMostThreads, ", but it is ", count);
  }
  detail::host::chosen_thread_count = count;
}

}  // namespace cotan
