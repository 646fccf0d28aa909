// Strided copies. A permutation moves through a tile that fits the first-level cache, and that is
// made of the fastest axes of both sides, so that main memory sees only long runs.

#include "devices/host/copy.hpp"

#include <cstdlib>

#include "devices/host/scratch.hpp"
#include "devices/host/threads.hpp"

namespace cotan::detail::host {
namespace {

// The operands of the walks here.
constexpr int kTo = 0, kFrom = 1, kTile = 2;

constexpr int64_t kCacheLine = 64;
constexpr int64_t kSmallestTile = 16 << 10;
constexpr int64_t kLongRun = 256;       // bytes; such a run needs no tile
constexpr int64_t kFewElements = 1024;  // planning would cost more than it saves

double work_of(int64_t item) { return static_cast<double>(item) / 8; }

void copy_in_order(std::byte* to, const std::byte* from, const Walk& walk, int64_t item) {
  with_item_size(item, [&](auto size) {
    const Offsets step = walk.inner().stride;
    parallel_for(walk.count(), work_of(item), [&](int64_t first, int64_t last) {
      walk.for_each_run(first, last, [&](const Offsets& at, int64_t count) {
        move_items<size>(to + at[kTo], step[kTo], from + at[kFrom], step[kFrom], count);
      });
    });
  });
}

/// Positions in `axes`, from the fastest on that side to the slowest, with broadcast axes last.
Dims fastest_first(const Walk::Axes& axes, int side) {
  Dims order = axis_range(0, length(axes));
  std::ranges::sort(order, {}, [&](int64_t i) {
    return std::pair(static_cast<std::uint64_t>(std::abs(axes[i].stride[side]) - 1), i);
  });
  return order;
}

Walk walk_of(const Walk::Axes& axes, int side) {
  Walk walk;
  for (const int64_t i : fastest_first(axes, side)) walk.add_outer(axes[i]);
  return walk;
}

/// How much of each axis a tile takes.
Dims tile_extents(const Walk::Axes& axes, int64_t item) {
  const Dims orders[] = {fastest_first(axes, kTo), fastest_first(axes, kFrom)};
  Dims tile(axes.size(), 1);
  for (int64_t run = 4; run * item <= kSmallestTile; run *= 2) {
    for (const Dims& order : orders) {
      int64_t wanted = run;
      for (const int64_t i : order) {
        const int64_t extent = axes[i].extent;
        tile[i] = std::max(tile[i], 2 * extent < 3 * wanted ? extent : wanted);
        wanted = ceil_div(wanted, tile[i]);
      }
    }
    if (element_count(tile) * item >= kSmallestTile) break;
  }
  return tile;
}

/// Equal runs on one side of a tile.
struct Runs {
  int64_t length = 1;
  int64_t step = 0;  ///< within a run, on that side
  Walk within, starts;

  Runs(const Walk::Axes& tile, int side) {
    for (const int64_t i : fastest_first(tile, side)) {
      if (length == 1) step = tile[i].stride[side];
      if (starts.count() == 1 && tile[i].stride[side] == step * length) {
        length *= tile[i].extent;
        within.add_outer(tile[i]);
      } else {
        starts.add_outer(tile[i]);
      }
    }
  }
};

using Table = SmallVector<int64_t, 1>;

Table offsets_in(const Walk& walk, int side) {
  Table table;
  table.reserve(walk.count());
  walk.for_each(0, walk.count(), [&](const Offsets& at) { table.push_back(at[side]); });
  return table;
}

/// Copies one tile: runs of the source go to a buffer, from which runs of the result are picked.
class TileMover {
 public:
  TileMover(Walk::Axes tile, int64_t item) : reads_(tile, kFrom) {
    // Padding spreads the runs over the sets of the cache.
    pitch_ = reads_.length * item + (reads_.length * item >= kLongRun ? kCacheLine : 0);
    int64_t count = 1;
    for (const int64_t i : fastest_first(tile, kFrom)) {
      tile[i].stride[kTile] = count < reads_.length ? count * item : count / reads_.length * pitch_;
      count *= tile[i].extent;
    }
    const Runs writes(tile, kTo);
    write_step_ = writes.step;
    sources_ = offsets_in(reads_.starts, kFrom);
    targets_ = offsets_in(writes.starts, kTo);
    rows_ = offsets_in(writes.starts, kTile);
    columns_ = offsets_in(writes.within, kTile);
  }

  int64_t buffer_bytes() const { return pitch_ * length(sources_); }

  template <int64_t Item>
  void move(std::byte* to, const std::byte* from, std::byte* buffer) const {
    for (int i = 0; i < length(sources_); ++i)
      move_items<Item>(buffer + i * pitch_, Item, from + sources_[i], reads_.step, reads_.length);
    for (int i = 0; i < length(rows_); ++i) pick<Item>(to + targets_[i], buffer + rows_[i]);
  }

 private:
  template <int64_t Item>
  void pick(std::byte* __restrict to, const std::byte* __restrict row) const {
    const int64_t step = write_step_;
#pragma GCC unroll 4
    for (const int64_t column : columns_) {
      std::memcpy(to, row + column, Item);
      to += step;
    }
  }

  Runs reads_;
  int64_t pitch_, write_step_;
  Table sources_, targets_, rows_, columns_;
};

void copy_by_tiles(std::byte* to, const std::byte* from, Walk::Axes axes, int64_t item) {
  const Dims extents = tile_extents(axes, item);
  Walk::Axes tile, grid;
  for (int i = 0; i < length(axes); ++i) {
    const Offsets stride = axes[i].stride;
    const int64_t tiles = axes[i].extent / extents[i];
    const int64_t covered = tiles * extents[i];
    if (covered != axes[i].extent) {  // the ragged edge is a copy of its own
      axes[i].extent -= covered;
      copy_strided(to + covered * stride[kTo], from + covered * stride[kFrom], walk_of(axes, kTo),
                   item);
      axes[i].extent = covered;
    }
    if (extents[i] > 1) tile.push_back({extents[i], stride});
    grid.push_back({tiles, {stride[kTo] * extents[i], stride[kFrom] * extents[i]}});
  }
  const TileMover mover(tile, item);
  const Walk corners = walk_of(grid, kTo);
  const double work = 2 * work_of(item * element_count(extents));
  parallel_for(corners.count(), work, [&](int64_t first, int64_t last) {
    const Scratch buffer(mover.buffer_bytes());
    with_item_size(item, [&](auto size) {
      corners.for_each(first, last, [&](const Offsets& at) {
        mover.move<size>(to + at[kTo], from + at[kFrom], buffer.data());
      });
    });
  });
}

}  // namespace

void copy_run(std::byte* to, const std::byte* from, int64_t step, int64_t count, int64_t item) {
  with_item_size(item, [&](auto size) {
    parallel_for(count, work_of(size), [&](int64_t first, int64_t last) {
      move_items<size>(to + first * size, size, from + first * step, step, last - first);
    });
  });
}

void copy_strided(std::byte* to, const std::byte* from, const Walk& walk, int64_t item) {
  if (walk.count() < kFewElements) return copy_in_order(to, from, walk, item);
  const Walk sorted = walk_of(walk.axes(), kTo);
  const Axis& inner = sorted.inner();
  const bool reads_in_order =
      inner.stride[kFrom] == 0 || fastest_first(sorted.axes(), kFrom)[0] == 0;
  if (reads_in_order && inner.extent * item >= kLongRun)
    return copy_in_order(to, from, sorted, item);
  copy_by_tiles(to, from, sorted.axes(), item);
}

void pack(std::byte* to, const std::byte* from, const Walk& walk, int64_t first, int64_t last,
          int64_t item) {
  with_item_size(item, [&](auto size) {
    std::byte* next = to;
    const int64_t step = walk.inner().stride[0];
    walk.for_each_run(first, last, [&](const Offsets& at, int64_t count) {
      move_items<size>(next, size, from + at[0], step, count);
      next += count * size;
    });
  });
}

}  // namespace cotan::detail::host
