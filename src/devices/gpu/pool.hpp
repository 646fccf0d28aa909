// A device's memory, kept for reuse. All work is on one stream, so a block that is handed back can
// be handed out at once: its next use is launched after its last.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "devices/gpu/driver.hpp"

namespace cotan::detail::gpu {

class Pool {
 public:
  struct Block {
    void* memory = nullptr;
    std::size_t bytes = 0;
    std::uint64_t capture = 0;  ///< the one in which it was taken, if any
  };

  explicit Pool(Driver& driver) : driver_(driver) {}

  /// Needs a Gpu::Session. The memory is null if the device is full even without the cache.
  Block take(std::size_t bytes);
  /// From any thread.
  void give_back(const Block& block) noexcept;
  /// Returns the cached blocks to the driver. Needs a Gpu::Session.
  void trim();
  std::size_t cached_bytes() const;

  /// A graph writes to its blocks at every replay. So between these two calls, the blocks that are
  /// taken and handed back stay apart, and the caller then holds them for as long as the graph.
  void begin_capture();
  std::vector<Block> end_capture();
  bool is_capturing() const { return capture_ != 0; }

 private:
  using Shelf = std::multimap<std::size_t, void*>;

  Driver& driver_;
  mutable std::mutex mutex_;
  Shelf cached_, captured_;
  std::uint64_t capture_ = 0, captures_ = 0;
};

}  // namespace cotan::detail::gpu
