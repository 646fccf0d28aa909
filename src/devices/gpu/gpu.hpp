// One GPU at run time: its stream, its memory and its kernels. Threads share all three.
#pragma once

#include <map>
#include <mutex>
#include <tuple>
#include <typeindex>
#include <unordered_map>

#include "devices/gpu/failures.hpp"
#include "devices/gpu/kernel.hpp"
#include "devices/gpu/pool.hpp"

namespace cotan::detail::gpu {

class Gpu {
 public:
  Gpu(Device device, std::unique_ptr<Driver> driver);

  /// While it lives, this thread alone uses the stream, and the device is its current one. Sessions
  /// nest. The methods below open their own; calls of the driver or a vendor's library need one.
  class Session {
   public:
    [[nodiscard]] explicit Session(Gpu& gpu);
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;
    ~Session();

   private:
    Gpu& gpu_;
    std::scoped_lock<std::recursive_mutex> lock_;
  };

  Device device() const { return device_; }
  const Limits& limits() const { return driver_->limits(); }
  Driver& driver() { return *driver_; }
  Pool& pool() { return pool_; }
  Failures& failures() { return failures_; }

  /// Dense and uninitialised. It may be dropped as soon as its last use has been launched.
  Tensor allocate(const Shape& shape, DType dtype);

  /// UnsupportedError if it is on another device, where a kernel would meet a wild pointer. It
  /// also raises the error of another thread that has spoiled x (failures.hpp). Needs a Session.
  void require_own(const Tensor& x);

  /// A grid without blocks does nothing.
  template <class... Arguments>
  void launch(const Member& member, const Grid& grid, const Arguments&... arguments) {
    if (grid.blocks > 0) run(kernel(member), grid, {Argument(arguments)...});
  }
  /// These compile on first use, through the disk cache.
  void* kernel(const Member& member);
  void* kernel(const Source& source);
  void run(void* kernel, Grid grid, std::initializer_list<Argument> arguments);

  /// Must come before work that a graph cannot hold: a transfer, or a library call that waits for
  /// the device or allocates. A program that meets one is never replayed.
  void note_host_step();

  /// A graph that is being captured reads x, which nothing else may be keeping. Both need a
  /// Session.
  void keep_for_graph(const Tensor& x);
  Tensors take_kept_for_graph() { return std::exchange(kept_for_graph_, {}); }

  /// What has been asked of the device so far.
  struct Counts {
    std::uint64_t launches = 0, host_steps = 0, checks = 0, replays = 0;
    /// Of fused kernels that check values.
    std::uint64_t fallible_launches = 0;
  };
  /// Needs a Session.
  Counts& counts() { return counts_; }

  /// This device's one T, made as T(*this) on first use: a library's handles, say. Needs a Session.
  template <class T>
  T& local() {
    std::shared_ptr<void>& held = locals_[typeid(T)];
    if (!held) held = std::make_shared<T>(*this);
    return *static_cast<T*>(held.get());
  }

 private:
  void* build(const Source& source);

  Device device_;
  std::unique_ptr<Driver> driver_;
  std::recursive_mutex mutex_;
  int sessions_ = 0;
  Pool pool_;
  Failures failures_{*this};
  Counts counts_;
  Tensors kept_for_graph_;
  std::map<std::tuple<const Family*, DType, int>, void*> members_;
  std::unordered_map<std::string, void*> kernels_;  // by their text
  std::map<std::type_index, std::shared_ptr<void>> locals_;
};

}  // namespace cotan::detail::gpu
