// Which loops of a kernel the threads of a GPU can share, and how.
//
// The iterations of a parallel loop may run in any order, but not always at the same time: two of
// them may add to the same element. Threads can share such a loop if the offsets show that no two
// iterations meet, or if each thread can keep a total of its own, to be joined after the loop.
#pragma once

#include <algorithm>
#include <set>

#include "ir/builder.hpp"

namespace cotan::detail::ir {

/// A thread keeps its own copy of a result with at most this many elements.
inline constexpr int64_t kMostOwnTotals = 32;

/// What the threads combine into one element of a buffer, or with an offset of -1 into all of it.
struct Accumulator {
  int buffer;
  Id offset;
  MapFn fn;

  auto operator<=>(const Accumulator&) const = default;
};

/// Parallel loops directly inside each other, which threads share as one run of points.
struct Nest {
  /// Neighbouring threads differ along the first, which is the one that runs along memory.
  Ids loops;
  /// What one point runs.
  Region body;
  std::set<Accumulator> accumulators = {};
  /// A thread takes this many neighbours at once, and moves them in the `packed` loads and stores.
  int width = 1;
  std::set<Id> packed = {};
  /// Otherwise it may take this many points that lie far apart, so that it waits for the loads of
  /// all of them at once.
  int ways = 1;
};

/// By node, the bounds that the builder finds.
std::vector<Range> ranges_of(const Kernel& kernel);

class ParallelNests {
 public:
  /// `sizes` is a buffer of extents and strides, or -1.
  ParallelNests(const Kernel& kernel, int sizes);

  /// The deepest nest that begins with this loop, if threads can share it at all.
  std::optional<Nest> nest_at(Id loop) const;

  /// How many points a thread should take at once, if it has at least that many.
  int ways_for(const Nest& nest, double points_each) const;

  Range range(Id id) const;
  /// Whether the value depends on the elements of a tensor.
  bool is_data(Id id) const { return is_data_[id]; }
  /// An estimate, where the bounds are not constant.
  double trips(Id loop) const;
  double points(const Nest& nest) const;

 private:
  struct Offset;

  bool is_inside(Id loop, Id id) const {
    return first_[id] > first_[loop] && first_[id] <= last_[loop];
  }
  Id only_inner_loop(Id outermost, Id loop) const;
  void add_terms(Id id, int64_t factor, Offset& offset) const;
  bool never_meet(Id loop, const std::vector<Id>& stores) const;
  std::optional<std::set<Accumulator>> accumulators_of(const Ids& loops) const;
  void order_by_speed(Nest& nest) const;
  void choose_width(Nest& nest) const;

  const Kernel& kernel_;
  std::vector<Range> ranges_;
  std::vector<bool> is_data_;
  /// By node: its position in a walk, and the last position inside it.
  std::vector<int> first_, last_;
};

/// Whether each thread keeps its own totals of this output, which its block joins at the end.
inline bool is_joined_by_blocks(const Buffer& buffer) {
  return buffer.joined && buffer.size <= kMostOwnTotals;
}

/// How many times more memory moves than is used, if neighbouring threads are this far apart.
inline double waste_of(std::optional<int64_t> stride) {
  constexpr double kMost = 8;
  return stride ? std::clamp(std::abs(static_cast<double>(*stride)), 1.0, kMost) : kMost;
}

}  // namespace cotan::detail::ir
