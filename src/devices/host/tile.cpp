#include "devices/host/tile.hpp"

#include <cstdlib>

#include "devices/host/copy.hpp"

namespace cotan::detail::host {
namespace {

constexpr int kBuffer = 2;  // an operand, after kTo and kFrom
constexpr int64_t kCacheLine = 64;
constexpr int64_t kCachedBytes = 1 << 20, kLargerThanCaches = 16 << 20;
constexpr int64_t kVectorBytes = 16;  // which every processor has

/// Equal runs on one side of a tile.
struct Runs {
  int64_t step = 0;  ///< within a run, on that side
  Walk within;
  Walk::Axes others;

  Runs(const Walk::Axes& tile, int side) {
    for (const int64_t i : fastest_first(tile, side)) {
      if (within.count() == 1) step = tile[i].stride[side];
      if (others.empty() && tile[i].stride[side] == step * within.count()) {
        within.add_outer(tile[i]);
      } else {
        others.push_back(tile[i]);
      }
    }
  }
};

void list_offsets(SmallVector<int64_t, 1>& table, const Walk& walk, int operand) {
  table.reserve(walk.count());
  walk.for_each(0, walk.count(), [&](const Offsets& at) { table.push_back(at[operand]); });
}

void prefetch(const std::byte* start, int64_t bytes) {
  for (int64_t i = 0; i < bytes; i += kCacheLine) __builtin_prefetch(start + i, 0, 2);
}

/// The lines that a run fills only in part.
void prefetch_ends(const std::byte* start, int64_t bytes) {
  for (const std::byte* end : {start, start + bytes}) {
    if (reinterpret_cast<std::uintptr_t>(end) % kCacheLine != 0) prefetch(end, 1);
  }
}

/// Element j of vector i becomes element i of vector j.
template <int64_t Item>
void transpose_square(std::byte* const* to, int64_t offset, const std::byte* row,
                      const int64_t* columns) {
  using Words [[gnu::vector_size(kVectorBytes)]] = std::uint32_t;
  constexpr int kSide = kVectorBytes / Item;
  Words v[kSide];
  for (int i = 0; i < kSide; ++i) std::memcpy(&v[i], row + columns[i], kVectorBytes);
  if constexpr (kSide == 4) {
    const Words mixed[] = {__builtin_shufflevector(v[0], v[1], 0, 4, 1, 5),
                           __builtin_shufflevector(v[2], v[3], 0, 4, 1, 5),
                           __builtin_shufflevector(v[0], v[1], 2, 6, 3, 7),
                           __builtin_shufflevector(v[2], v[3], 2, 6, 3, 7)};
    for (int i = 0; i < kSide; ++i) v[i] = mixed[i];
  }
  for (int i = 0; i < kSide; i += 2) {
    const Words low = __builtin_shufflevector(v[i], v[i + 1], 0, 1, 4, 5);
    const Words high = __builtin_shufflevector(v[i], v[i + 1], 2, 3, 6, 7);
    std::memcpy(to[i] + offset, &low, kVectorBytes);
    std::memcpy(to[i + 1] + offset, &high, kVectorBytes);
  }
}

}  // namespace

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

TileMover::TileMover(Walk::Axes tile, int64_t item, int64_t total_bytes)
    : prefetches_(total_bytes > kCachedBytes), item_(item) {
  const Runs reads(tile, kFrom);
  read_length_ = reads.within.count();
  read_step_ = reads.step;
  list_offsets(sources_, walk_of(reads.others, kFrom), kFrom);
  // Padding spreads long runs over the sets of the cache.
  pitch_ = read_length_ * item + (read_length_ * item >= 4 * kCacheLine ? kCacheLine : 0);
  int64_t count = 1;
  for (const int64_t i : fastest_first(tile, kFrom)) {
    tile[i].stride[kBuffer] = count < read_length_ ? count * item : count / read_length_ * pitch_;
    count *= tile[i].extent;
  }

  const Runs writes(tile, kTo);
  write_step_ = writes.step;
  list_offsets(columns_, writes.within, kBuffer);
  const Walk starts = walk_of(writes.others, kBuffer);
  starts.for_each(0, starts.count(),
                  [&](const Offsets& at) { rows_.push_back({at[kBuffer], at[kTo]}); });
  if (total_bytes >= kLargerThanCaches && write_step_ == item) stream_run_ = stream_run_for(item);
  if (item != 4 && item != 8) return;
  const int64_t side = kVectorBytes / item;
  transposes_ = write_step_ == item && length(rows_) % side == 0 && length(columns_) % side == 0;
  for (int i = 0; i < length(rows_); ++i)
    transposes_ &= i % side == 0 || rows_[i].in_buffer == rows_[i - 1].in_buffer + item;
}

template <int64_t Item>
void TileMover::move_sized(Corner at, Corner next, std::byte* buffer) const {
  const int64_t reads = length(sources_), height = length(rows_), width = length(columns_);
  const int64_t* columns = columns_.data();
  const int64_t step = write_step_;
  for (int64_t i = 0; i < reads; ++i) {
    move_items<Item>(buffer + i * pitch_, Item, at.from + sources_[i], read_step_, read_length_);
  }

  constexpr int64_t kSide = Item == 4 || Item == 8 ? kVectorBytes / Item : 1;
  for (int64_t i = 0, fetched = 0; i < height; ++i) {
    if (prefetches_) {
      for (; read_step_ == Item && fetched * height < (i + 1) * reads; ++fetched)
        prefetch(next.from + sources_[fetched], read_length_ * Item);
      if (streams()) {
        prefetch_ends(next.to + rows_[i].in_result, width * Item);
      } else if (step == Item) {
        prefetch(next.to + rows_[i].in_result, width * Item);
      }
    }
    const std::byte* row = buffer + rows_[i].in_buffer;
    if (streams()) {
      // One run at a time: streaming to several in turns halves the speed of memory.
      stream_run_(at.to + rows_[i].in_result, row, columns, width);
    } else if (!transposes_) {
      std::byte* to = at.to + rows_[i].in_result;
#pragma GCC unroll 4
      for (int64_t j = 0; j < width; ++j) std::memcpy(to + j * step, row + columns[j], Item);
    } else if constexpr (kSide > 1) {
      if (i % kSide != 0) continue;
      std::byte* to[kSide];
      for (int64_t k = 0; k < kSide; ++k) to[k] = at.to + rows_[i + k].in_result;
      for (int64_t j = 0; j < width; j += kSide)
        transpose_square<Item>(to, j * Item, row, columns + j);
    }
  }
}

void TileMover::move(Corner at, Corner next, std::byte* buffer) const {
  with_item_size(item_, [&](auto size) { move_sized<size>(at, next, buffer); });
}

}  // namespace cotan::detail::host
