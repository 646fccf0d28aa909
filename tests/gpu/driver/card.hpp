// One device of either vendor: its memory, its kernels and its streams.
//
// A stream only queues its work. That runs when somebody waits for this very stream or for the
// whole device, and a copy touches the host's memory only then, as a copy of pinned memory may.
// A kernel that faults leaves the device failed for good, and every later call returns that error.
#pragma once

#include <functional>
#include <list>
#include <optional>
#include <thread>
#include <vector>

#include "gpu/driver/calls.hpp"
#include "gpu/emulator/emulator.hpp"

namespace cotan::stand_in {

class Card;
using Steps = std::vector<std::function<void()>>;

struct Stream {
  struct Capture {
    bool is_relaxed = false, is_invalid = false;
    std::thread::id thread = std::this_thread::get_id();
    Steps steps = {};
  };
  Card* card;
  Steps queued = {};
  std::optional<Capture> capture = {};

  void submit(std::function<void()> step) {
    (capture ? capture->steps : queued).push_back(std::move(step));
  }
};

struct Module {
  Card* card;
  std::string code;  ///< the emulator's
};

struct Function {
  Card* card;
  void* loaded;
  emulator::KernelFacts facts;
  std::size_t most_dynamic_bytes;
};

struct Launch {
  unsigned grid[3], block[3], shared_bytes;
};

class Card {
 public:
  /// Those of the emulator's own device, so that both are given the same kernels.
  static constexpr int kMultiprocessors = 2;
  static constexpr std::size_t kMemoryBytes = emulator::Options().memory_bytes;

  /// Made on first use.
  static Card& at(Device device);
  /// For run_call. The first runs all that is queued on any card.
  static void finish_everywhere();
  static void abandon_captures();

  /// Refuses the call if a kernel has faulted.
  Card& healthy();

  void* allocate(std::size_t bytes);
  void release(void* memory);
  void require_own(const void* memory, std::size_t bytes) const;
  bool is_idle() const;
  bool is_capturing() const;
  /// For a call that no capture can hold, but that a relaxed one allows.
  void require_no_strict_capture();

  Stream& add_stream();
  /// A null handle is the default stream.
  Stream& stream(const void* handle);
  void wait(Stream& stream);
  void wait_for_all();

  enum class Direction : std::uint8_t { upload, download, within };
  void copy(Direction direction, const void* from, void* to, std::size_t bytes, Stream& stream);

  /// `shared_bytes` is what a block may have unless the kernel opts in to more.
  Function find_function(const Module& module, const char* name, std::size_t shared_bytes);
  /// How many such blocks a multiprocessor holds at once; 0 if the kernel cannot launch so. The
  /// emulator has no registers, so only threads and shared memory count.
  int resident_blocks(const Function& function, int threads, std::size_t dynamic_bytes) const;
  /// `parameters` holds the kernel's parameters, one after another.
  void launch(const Function& function, const Launch& launch, std::string parameters,
              Stream& stream);

  /// For work that a stream is running, which reaches the device's memory at once.
  detail::gpu::Driver& emulator() { return *emulator_; }

  const int capability = machine().capability;

 private:
  explicit Card(int warp_size);
  void run_queued(Stream& stream);

  std::unique_ptr<detail::gpu::Driver> emulator_;
  std::map<const char*, std::size_t> blocks_;
  std::list<Stream> streams_{Stream{this}};  // the first is the default stream
  bool has_faulted_ = false;
};

/// The card of this thread's current CUDA context, for NVIDIA's other libraries.
Card& current_cuda_card();

}  // namespace cotan::stand_in
