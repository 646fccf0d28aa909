#include "gpu/emulator/block.hpp"

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <cstring>
#include <vector>

#include "core/fail.hpp"

namespace cotan::emulator {
namespace {

namespace context = boost::context;

enum class State : std::uint8_t { at_shuffle, at_barrier, done };

constexpr int kMostThreads = 1024;
constexpr std::size_t kStackBytes = std::size_t{256} << 10, kGuardBytes = 256;

class Block {
 public:
  // Never destroyed, since that would unwind the fibers.
  static Block& only() {
    static Block& block = *new Block;
    return block;
  }

  void run(const EmulatedKernel& kernel, const detail::gpu::Grid& grid, void** parameters,
           const Options& options) {
    kernel_ = &kernel;
    parameters_ = parameters;
    backwards_ = options.backwards;
    dynamic_.assign(grid.shared_bytes + kGuardBytes, '\xff');
    seen_ = {
        .index = 0,
        .count = grid.threads,
        .warp_size = options.warp_size,
        .block = 0,
        .blocks = grid.blocks,
        .dynamic_bytes = dynamic_.data(),
        .barrier = [] { only().wait(State::at_barrier); },
        .shuffle = [](void* words, int bytes, int lane) { only().shuffle(words, bytes, lane); }};
    *kernel.thread = &seen_;
    const std::int64_t count = std::min(grid.blocks, options.blocks_run);
    for (std::int64_t b = 0; b < count; ++b) {
      seen_.block = backwards_ ? grid.blocks - 1 - b : grid.blocks - count + b;
      std::fill(kernel.shared_begin, kernel.shared_end, '\xff');
      std::fill(dynamic_.begin(), dynamic_.end() - kGuardBytes, '\xff');
      run_threads();
    }
    if (std::count(dynamic_.end() - kGuardBytes, dynamic_.end(), '\xff') != kGuardBytes)
      throw Error("it wrote beyond its dynamic shared memory");
  }

 private:
  struct Thread {
    context::fiber fiber;
    State state = State::done;
    void* words = nullptr;
    int bytes = 0, lane = 0;
  };

  int in_order(int i, int count) const { return backwards_ ? count - 1 - i : i; }

  void wait(State state) {
    threads_[seen_.index].state = state;
    scheduler_ = std::move(scheduler_).resume();
  }

  void shuffle(void* words, int bytes, int lane) {
    Thread& thread = threads_[seen_.index];
    thread.words = words;
    thread.bytes = bytes;
    thread.lane = lane;
    wait(State::at_shuffle);
  }

  void resume(int index) {
    context::fiber& fiber = threads_[index].fiber;
    if (!fiber) {
      // Without it, the tops of the stacks would all fall into the same cache sets.
      const std::size_t stagger = static_cast<std::size_t>(index % 61) * 64;
      fiber = {std::allocator_arg, context::protected_fixedsize_stack(kStackBytes),
               [this, stagger](context::fiber&& scheduler) -> context::fiber {
                 *static_cast<volatile char*>(__builtin_alloca(stagger + 1)) = 0;
                 scheduler_ = std::move(scheduler);
                 for (;; wait(State::done)) kernel_->run(parameters_);
               }};
    }
    seen_.index = index;
    fiber = std::move(fiber).resume();
  }

  // A fiber that is stuck inside a kernel cannot run another.
  [[noreturn]] void give_up(const char* trouble) {
    for (Thread& thread : threads_) {
      if (thread.state != State::done && thread.fiber) stuck_.push_back(std::move(thread.fiber));
      thread.state = State::done;
    }
    throw Error(trouble);
  }

  void exchange(Thread* lanes) {
    char sent[64][32];
    for (int i = 0; i < seen_.warp_size; ++i) std::memcpy(sent[i], lanes[i].words, lanes[i].bytes);
    for (int i = 0; i < seen_.warp_size; ++i) {
      if (lanes[i].bytes != lanes[0].bytes) give_up("a warp's lanes are at different shuffles");
      if (lanes[i].lane < 0 || lanes[i].lane >= seen_.warp_size) give_up("there is no such lane");
      std::memcpy(lanes[i].words, sent[lanes[i].lane], lanes[i].bytes);
    }
  }

  // Until its lanes are all done, or all at the block's barrier.
  State run_warp(int first) {
    const int count = std::min(seen_.warp_size, seen_.count - first);
    Thread* const lanes = &threads_[first];
    for (;; exchange(lanes)) {
      for (int i = 0; i < count; ++i) resume(first + in_order(i, count));
      const State state = lanes[0].state;
      if (std::any_of(lanes, lanes + count, [&](const Thread& t) { return t.state != state; }))
        give_up("only some lanes of a warp reached a barrier or a shuffle");
      if (state != State::at_shuffle) return state;
      if (count < seen_.warp_size) give_up("a shuffle needs a whole warp");
    }
  }

  void run_threads() {
    const int warps = (seen_.count + seen_.warp_size - 1) / seen_.warp_size;
    for (int waiting = warps; waiting != 0;) {
      waiting = 0;
      for (int w = 0; w < warps; ++w)
        waiting += run_warp(in_order(w, warps) * seen_.warp_size) == State::at_barrier ? 1 : 0;
      if (waiting != 0 && waiting != warps) give_up("only some warps reached a barrier");
    }
  }

  const EmulatedKernel* kernel_ = nullptr;
  void** parameters_ = nullptr;
  bool backwards_ = false;
  EmulatedThread seen_ = {};
  std::vector<char> dynamic_;
  std::vector<Thread> threads_ = std::vector<Thread>(kMostThreads);
  std::vector<context::fiber> stuck_;
  context::fiber scheduler_;
};

}  // namespace

void run_grid(const EmulatedKernel& kernel, const detail::gpu::Grid& grid, void** parameters,
              const Options& options) {
  Block::only().run(kernel, grid, parameters, options);
}

}  // namespace cotan::emulator
