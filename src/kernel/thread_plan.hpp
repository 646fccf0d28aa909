// How a kernel is laid over a GPU: who runs a point of the grid, and where each buffer lives.
//
// One *team* of threads runs each point. A team is a single thread, a warp or a whole block,
// whichever an estimate of the time favours. So an element or a small example gets a thread, a row
// gets a warp or a block, and a kernel without a grid is one team.
#pragma once

#include <map>

#include "kernel/parallel_nests.hpp"

namespace cotan::detail::ir {

/// The most threads in a block, and the size of a team that is a block.
inline constexpr int kBlockThreads = 256;

struct ThreadTarget {
  int warp_size = 32, multiprocessors = 1;
  int64_t most_blocks = 1, memory_bytes = 0;
  /// For a kernel that is not written for one shape: the input that holds its extents and strides,
  /// and its team.
  int sizes = -1;
  std::optional<int> team = {};
};

/// Where a buffer lives.
struct Home {
  enum class Space : std::uint8_t {
    tensor,     ///< an input or output of the launch
    partials,   ///< the copies of a joined output
    sizes,      ///< among the launch's arguments
    variables,  ///< a local that stays one
    stack,      ///< an array of the thread's
    shared,     ///< the block's shared memory
    scratch,    ///< global memory that the launch provides
    // bind_threads adds one buffer in each of these.
    position,  ///< see Position
    status,    ///< see Status
  };

  Space space = Space::tensor;
  /// Whether the threads of a team have one copy between them, rather than one each.
  bool is_common = false;
  /// In shared or scratch memory: the element at which its copies begin.
  int64_t first = 0;
  /// Of partials: a team adds to its copy in shared memory, and writes it out at the end.
  bool is_staged = false;
};

struct ThreadPlan {
  int team = 1;
  int threads = 1;  ///< in a block
  int64_t blocks = 1;
  int width = 1;  ///< the points of the grid that a team takes at once
  /// By its outermost loop: the grid, which teams share, and the nests that a team's threads share.
  std::map<Id, Nest> nests = {};
  std::vector<Home> homes = {};  ///< by buffer
  int64_t shared_bytes = 0, scratch_bytes = 0;
  /// Whether a few teams would each take many steps one by one, only because those might meet.
  bool is_too_serial = false;

  int64_t teams() const { return blocks * threads / team; }
};

ThreadPlan plan_threads(const Kernel& kernel, const ParallelNests& nests,
                        const ThreadTarget& target);

}  // namespace cotan::detail::ir
