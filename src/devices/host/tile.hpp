// One tile of a permuting copy.
#pragma once

#include "devices/host/stream.hpp"
#include "devices/host/walk.hpp"

namespace cotan::detail::host {

// The operands of a copy's walks.
inline constexpr int kTo = 0, kFrom = 1;

/// Positions in `axes`, from the fastest on that side to the slowest, with broadcast axes last.
Dims fastest_first(const Walk::Axes& axes, int side);
/// The axes in that order.
Walk walk_of(const Walk::Axes& axes, int side);

/// Runs of the source go to a buffer, and runs of the result are picked from it: element j of run
/// i is at rows_[i] + columns_[j]. Tables make any number of axes cost the same as two.
class TileMover {
 public:
  struct Corner {
    std::byte* to;
    const std::byte* from;
  };

  /// `total_bytes` is the size of the whole copy.
  TileMover(Walk::Axes tile, int64_t item, int64_t total_bytes);

  /// If so, each thread calls finish_streaming after its last tile.
  bool streams() const { return stream_run_ != nullptr; }
  int64_t buffer_bytes() const { return pitch_ * length(sources_); }
  /// Copies the tile at `at`, and meanwhile asks memory for the one at `next`.
  void move(Corner at, Corner next, std::byte* buffer) const;

 private:
  template <int64_t Item>
  void move_sized(Corner at, Corner next, std::byte* buffer) const;

  struct Row {
    int64_t in_buffer, in_result;
  };
  bool prefetches_;
  StreamRun stream_run_ = nullptr;
  bool transposes_ = false;  ///< whether neighbouring rows are neighbours in the buffer
  int64_t item_, read_length_, read_step_, write_step_, pitch_;
  SmallVector<int64_t, 1> sources_, columns_;
  SmallVector<Row, 1> rows_;
};

}  // namespace cotan::detail::host
