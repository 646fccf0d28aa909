// The threads share a loop nest's tiles, and cut them into blocks. The generated function sees only
// dense blocks: strides, edges and reductions are dealt with here.

#include "devices/codegen/launch.hpp"

#include <algorithm>
#include <cstring>

#include "devices/codegen/expressions.hpp"
#include "devices/codegen/generator.hpp"
#include "devices/codegen/tiling.hpp"
#include "devices/host/scratch.hpp"
#include "devices/host/threads.hpp"

namespace cotan::detail::codegen {
namespace {

using host::entry;
using Kind = Stream::Kind;

alignas(64) constexpr std::byte kZeros[kBlockBytes] = {};
constexpr std::byte kTrue{1};

int run_function(Function function, int64_t count, const std::byte* const* places,
                 std::byte* local) {
  static const auto table = [] {
    std::array<host::MapKernel, std::size_t{kDTypeCount} * kTableRow> all = {};
    for (std::size_t row = 0; row < kDTypeCount; ++row) {
      const host::Kernels& kernels = cpu_backend().kernels(static_cast<DType>(row));
      std::ranges::copy(kernels.conversions,
                        std::ranges::copy(kernels.maps, &all[row * kTableRow]).out);
    }
    return all;
  }();
  using Signature = int(int64_t, const std::byte* const*, std::byte*, const host::MapKernel*);
  return reinterpret_cast<Signature*>(function.address)(count, places, local, table.data());
}

/// Part of one row, or several whole rows.
struct Block {
  int64_t start, width, height;

  int64_t count() const { return width * height; }
};

/// A block's elements in some memory. Steps are in bytes.
struct Patch {
  std::byte* data;
  int64_t step, down;
};

template <std::size_t Item>
void copy_items(Patch to, Patch from, Block block) {
  for (int64_t row = 0; row < block.height; ++row) {
    std::byte* target = to.data + row * to.down;
    const std::byte* source = from.data + row * from.down;
    if (to.step == Item && from.step == Item) {
      std::memcpy(target, source, static_cast<std::size_t>(block.width) * Item);
      continue;
    }
#pragma GCC unroll 4
    for (int64_t i = 0; i < block.width; ++i)
      std::memcpy(target + i * to.step, source + i * from.step, Item);
  }
}

void copy(int64_t item, Patch to, Patch from, Block block) {
  (item == 8 ? copy_items<8> : item == 4 ? copy_items<4> : copy_items<1>)(to, from, block);
}

// Joins a dense block to partial results, which are dense along the axes that they keep.
void reduce_into(const Cursor& cursor, Patch target, std::byte* values, Block block) {
  static const host::HostBackend& backend = cpu_backend();
  const host::Kernels& kernels = backend.kernels(cursor.stream->dtype);
  const host::MapKernel combine = entry(kernels.maps, combiner(cursor.stream->fn));
  alignas(64) std::byte totals[kBlockBytes];
  if (target.step == 0) {
    if (target.down == 0) block = {0, block.count(), 1};
    entry(kernels.reductions, cursor.stream->fn)(values, block.width, block.height, block.width,
                                                 totals);
    values = totals;
    block.width = 1;
  }
  while (target.down == 0 && block.height > 1) {
    const int64_t half = block.height / 2;
    block.height -= half;
    combine(half * block.width, values, values, values + block.count() * cursor.item, nullptr, 0);
  }
  combine(block.count(), target.data, target.data, values, nullptr, 0);
}

/// One thread's work on its tiles.
class Worker {
 public:
  Worker(const Tiling& tiling, Function function)
      : tiling_(tiling),
        cursors_(tiling.cursors),
        function_(function),
        memory_(kBlockBytes * length(cursors_) + function.local_bytes),
        rows_(cursors_.size(), Row{}),
        places_(cursors_.size(), nullptr) {
    // The unused lanes of a short block should not be slow to compute with.
    for (std::size_t i = 0; i < cursors_.size(); ++i) std::memset(buffer(i), 0, 8 * kBlockStep);
  }

  void run_tile(int64_t number) {
    const int last = tiling_.last_axis();
    Dims tile = tiling_.tile, first = tile, end = tile;
    for (int axis = last; axis >= 0; number /= tiling_.tile_counts[axis--]) {
      tile[axis] = number % tiling_.tile_counts[axis];
      first[axis] = tile[axis] * tiling_.tile[axis];
      end[axis] = std::min(tiling_.extents[axis], first[axis] + tiling_.tile[axis]);
    }
    for (Dims at = first;;) {
      for (std::size_t i = 0; i < cursors_.size(); ++i) rows_[i] = row_of(cursors_[i], tile, at);
      if (tiling_.stacks_rows) {
        const int64_t height = in_steps(std::min(kBlock / end[last], end[last - 1] - at[last - 1]));
        run_block({0, end[last], height});
        at[last - 1] += height - 1;
      } else {
        for (Block block{first[last], 0, 1}; block.start < end[last]; block.start += block.width) {
          block.width = width_at(block.start, end[last]);
          run_block(block);
        }
      }
      int axis = last - 1;
      for (; axis >= 0 && ++at[axis] == end[axis]; --axis) at[axis] = first[axis];
      if (axis < 0) return;
    }
  }

 private:
  /// Where a stream is in the current row. It is inside its shape from `low` short of `high`.
  struct Row {
    int64_t offset, step, down, low, high;
  };

  static int64_t in_steps(int64_t n) { return n > kBlockStep ? n - n % kBlockStep : n; }
  std::byte* buffer(std::size_t i) const { return memory_.data() + i * kBlockBytes; }
  Patch in_buffer(std::size_t i, Block block) const {
    return {buffer(i), cursors_[i].item, cursors_[i].item * block.width};
  }
  Patch in_tensor(std::size_t i, Block block) const {
    const Row& row = rows_[i];
    return {cursors_[i].data + (row.offset + block.start * row.step), row.step, row.down};
  }

  Row row_of(const Cursor& cursor, const Dims& tile, const Dims& at) const {
    const int last = tiling_.last_axis();
    int64_t offset = cursor.offset;
    for (int axis = 0; axis < last; ++axis) {
      if (cursor.bounded && (at[axis] < cursor.low[axis] || at[axis] >= cursor.high[axis]))
        return {};
      offset += at[axis] * cursor.strides[axis];
    }
    for (int axis = 0; axis < length(cursor.tile_strides); ++axis)
      offset += tile[axis] * cursor.tile_strides[axis];
    return {offset, cursor.strides[last], last > 0 ? cursor.strides[last - 1] : 0, cursor.low[last],
            cursor.high[last]};
  }

  // A block ends where any stream enters or leaves its shape.
  int64_t width_at(int64_t start, int64_t end) const {
    int64_t width = std::min(kBlock, end - start);
    for (const Row& row : rows_) {
      if (row.high > start) width = std::min(width, (row.low > start ? row.low : row.high) - start);
    }
    return in_steps(width);
  }

  void run_block(Block block) {
    const std::size_t streams = cursors_.size();
    for (std::size_t i = 0; i < streams; ++i) places_[i] = open(i, block);
    run_function(function_, (block.count() + kBlockStep - 1) / kBlockStep * kBlockStep,
                 places_.data(), buffer(streams));
    for (std::size_t i = 0; i < streams; ++i) {
      const Kind kind = cursors_[i].stream->kind;
      if (kind == Kind::reduce) reduce_into(cursors_[i], in_tensor(i, block), buffer(i), block);
      if (kind == Kind::write && places_[i] == buffer(i))
        copy(cursors_[i].item, in_tensor(i, block), in_buffer(i, block), block);
    }
  }

  const std::byte* open(std::size_t i, Block block) const {
    const Cursor& cursor = cursors_[i];
    const Kind kind = cursor.stream->kind;
    if (block.start < rows_[i].low || block.start >= rows_[i].high) return kZeros;
    if (kind == Kind::inside) return &kTrue;
    if (kind == Kind::reduce) return buffer(i);
    const Patch own = in_tensor(i, block), dense = in_buffer(i, block);
    if (cursor.stream->repeats || (own.step == dense.step && block.count() % kBlockStep == 0 &&
                                   (block.height == 1 || own.down == dense.down)))
      return own.data;
    if (kind == Kind::read) copy(cursor.item, dense, own, block);
    return dense.data;
  }

  const Tiling& tiling_;
  const std::vector<Cursor>& cursors_;
  Function function_;
  host::Scratch<> memory_;
  SmallVector<Row, 32> rows_;
  SmallVector<const std::byte*, 32> places_;
};

}  // namespace

void launch(const LoopKernel& kernel, Function function, Inputs inputs, Inputs outputs) {
  // Most local arrays serve a call of a transcendental function.
  const double work = 0.25 * length(kernel.terms) + 0.5 * length(kernel.streams) +
                      4.0 * static_cast<double>(function.local_bytes) / kBlockBytes;
  const Tiling tiling(kernel, inputs, outputs, work);
  host::parallel_for(element_count(tiling.tile_counts),
                     work * static_cast<double>(element_count(tiling.tile)),
                     [&](int64_t first, int64_t last) {
                       Worker worker(tiling, function);
                       for (int64_t tile = first; tile < last; ++tile) worker.run_tile(tile);
                     });
  tiling.finish_reductions();
}

bool call(Function routine, Inputs inputs, Inputs outputs) {
  SmallVector<const std::byte*, 16> places;
  for (const Inputs tensors : {outputs, inputs}) {
    for (const Tensor& x : tensors) places.push_back(node(x).data);
  }
  const host::Scratch local(routine.local_bytes + 1);
  return run_function(routine, 0, places.data(), local.data()) == 0;
}

}  // namespace cotan::detail::codegen
