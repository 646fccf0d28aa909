// The threads share a loop nest's tiles, and cut them into blocks. The generated function sees only
// dense rows: strides, edges and reductions are dealt with here.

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

// Only ever read.
alignas(64) constinit std::byte zeros[kBlockBytes] = {};
constinit std::byte truth{1};

void multiply(int64_t dtype, void* out, const void* a, const void* b, const void* extents,
              unsigned /*repeated*/) {
  static const host::HostBackend& backend = cpu_backend();
  const auto [m, k, n] = *static_cast<const std::array<int64_t, 3>*>(extents);
  const auto matrix = [](const void* data, int64_t rows, int64_t columns) {
    return host::row_major(static_cast<std::byte*>(const_cast<void*>(data)), rows, columns);
  };
  backend.kernels(static_cast<DType>(dtype))
      .gemm({matrix(a, m, k), matrix(b, k, n), matrix(out, m, n)});
}

const host::MapKernel* function_table() {
  static const auto table = [] {
    std::array<host::MapKernel, kProductEntry + 1> all = {};
    all[kProductEntry] = multiply;
    for (std::size_t row = 0; row < kDTypeCount; ++row) {
      const host::Kernels& kernels = cpu_backend().kernels(static_cast<DType>(row));
      std::ranges::copy(kernels.conversions,
                        std::ranges::copy(kernels.maps, &all[row * kTableRow]).out);
    }
    return all;
  }();
  return table.data();
}

using RoutineFunction = int(const std::byte* const*, std::byte*, const host::MapKernel*);
using LoopFunction = void(const std::byte* const*, std::byte*, const host::MapKernel*, int64_t,
                          int64_t, const int64_t*);

/// A rectangle of the last two loops. In a buffer, its rows are `pitch` elements apart.
struct Block {
  int64_t row, column, height, width, pitch;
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

// Joins a block in a buffer to partial results, which are dense along the axes that they keep.
void reduce_into(const Cursor& cursor, Patch target, std::byte* values, Block block) {
  static const host::HostBackend& backend = cpu_backend();
  const host::Kernels& kernels = backend.kernels(cursor.stream->dtype);
  const host::MapKernel combine = entry(kernels.maps, combiner(cursor.stream->fn));
  alignas(64) std::byte totals[kBlockBytes];
  int64_t width = block.width, height = block.height, pitch = block.pitch;
  if (target.step == 0) {
    if (target.down == 0 && pitch == width) width *= std::exchange(height, 1);
    entry(kernels.reductions, cursor.stream->fn)(values, width, height, pitch, totals);
    values = totals;
    width = pitch = 1;
  }
  while (target.down == 0 && height > 1) {
    const int64_t half = height / 2;
    height -= half;
    combine(half * pitch, values, values, values + height * pitch * cursor.item, nullptr, 0);
  }
  if (pitch == width && target.down == width * cursor.item) width *= std::exchange(height, 1);
  for (int64_t row = 0; row < height; ++row, target.data += target.down)
    combine(width, target.data, target.data, values + row * pitch * cursor.item, nullptr, 0);
}

/// One thread's work on its tiles.
class Worker {
 public:
  Worker(const Tiling& tiling, Function function)
      : tiling_(tiling),
        cursors_(tiling.cursors),
        function_(reinterpret_cast<LoopFunction*>(function.address)),
        memory_(kBlockBytes * length(cursors_) + function.local_bytes),
        planes_(cursors_.size(), Plane{}),
        places_(cursors_.size(), nullptr),
        downs_(cursors_.size(), 0) {}

  void run_tile(int64_t number) {
    const int last = tiling_.last_axis();
    Dims tile = tiling_.tile, first = tile, end = tile;
    for (int axis = last; axis >= 0; number /= tiling_.tile_counts[axis--]) {
      tile[axis] = number % tiling_.tile_counts[axis];
      first[axis] = tile[axis] * tiling_.tile[axis];
      end[axis] = std::min(tiling_.extents[axis], first[axis] + tiling_.tile[axis]);
    }
    for (Dims at = first;;) {
      for (std::size_t i = 0; i < cursors_.size(); ++i)
        planes_[i] = plane_of(cursors_[i], tile, at);
      run_plane({first[last - 1], end[last - 1]}, {first[last], end[last]});
      int axis = last - 2;
      for (; axis >= 0 && ++at[axis] == end[axis]; --axis) at[axis] = first[axis];
      if (axis < 0) return;
    }
  }

 private:
  struct Range {
    int64_t first, end;
    bool holds(int64_t position) const { return position >= first && position < end; }
  };
  /// Where a stream is in the last two loops, and where it is inside its shape.
  struct Plane {
    int64_t offset, step, down;
    Range rows, columns;
  };

  std::byte* buffer(std::size_t i) const { return memory_.data() + i * kBlockBytes; }
  Patch in_buffer(std::size_t i, Block block) const {
    return {buffer(i), cursors_[i].item, cursors_[i].item * block.pitch};
  }
  Patch in_tensor(std::size_t i, Block block) const {
    const Plane& plane = planes_[i];
    return {cursors_[i].data + (plane.offset + block.row * plane.down + block.column * plane.step),
            plane.step, plane.down};
  }

  Plane plane_of(const Cursor& cursor, const Dims& tile, const Dims& at) const {
    const int last = tiling_.last_axis();
    int64_t offset = cursor.offset;
    for (int axis = 0; axis < last - 1; ++axis) {
      if (cursor.bounded && (at[axis] < cursor.low[axis] || at[axis] >= cursor.high[axis]))
        return {};
      offset += at[axis] * cursor.strides[axis];
    }
    for (int axis = 0; axis < length(cursor.tile_strides); ++axis)
      offset += tile[axis] * cursor.tile_strides[axis];
    return {offset,
            cursor.strides[last],
            cursor.strides[last - 1],
            {cursor.low[last - 1], cursor.high[last - 1]},
            {cursor.low[last], cursor.high[last]}};
  }

  // A block ends where any stream enters or leaves its shape.
  int64_t stretch(Range Plane::* side, int64_t start, int64_t most) const {
    for (const Plane& plane : planes_) {
      const auto [low, high] = plane.*side;
      if (high > start) most = std::min(most, (low > start ? low : high) - start);
    }
    return most;
  }

  void run_plane(Range rows, Range columns) {
    for (Block block{.row = 0, .column = columns.first, .height = 0, .width = 0, .pitch = 0};
         block.column < columns.end; block.column += block.width) {
      block.width =
          stretch(&Plane::columns, block.column, std::min(kBlock, columns.end - block.column));
      block.pitch = tiling_.stacks_rows ? block.width : std::max(block.width, kBlockStep);
      const int64_t most = kBlock / block.pitch;
      for (block.row = rows.first; block.row < rows.end; block.row += block.height) {
        block.height = stretch(&Plane::rows, block.row, std::min(most, rows.end - block.row));
        run_block(block);
      }
    }
  }

  void run_block(Block block) {
    const std::size_t streams = cursors_.size();
    // Stacked rows make one long one.
    const int64_t height = tiling_.stacks_rows ? 1 : block.height;
    const int64_t width = tiling_.stacks_rows ? block.width * block.height : block.width;
    for (std::size_t i = 0; i < streams; ++i) {
      const Patch patch = open(i, block, width);
      places_[i] = patch.data;
      downs_[i] = patch.down;
    }
    function_(places_.data(), buffer(streams), table_, std::max(width, kBlockStep), height,
              downs_.data());
    for (std::size_t i = 0; i < streams; ++i) {
      const Kind kind = cursors_[i].stream->kind;
      if (kind == Kind::reduce) reduce_into(cursors_[i], in_tensor(i, block), buffer(i), block);
      if (kind == Kind::write && places_[i] == buffer(i))
        copy(cursors_[i].item, in_tensor(i, block), in_buffer(i, block), block);
    }
  }

  Patch open(std::size_t i, Block block, int64_t width) const {
    const Cursor& cursor = cursors_[i];
    const Kind kind = cursor.stream->kind;
    if (!planes_[i].rows.holds(block.row) || !planes_[i].columns.holds(block.column))
      return {zeros, 0, 0};
    if (kind == Kind::inside) return {&truth, 0, 0};
    const Patch own = in_tensor(i, block), dense = in_buffer(i, block);
    if (kind == Kind::reduce) return dense;
    // Vectors that overlap would read again what they have overwritten.
    const bool fills_vectors =
        width >= kBlockStep && (!cursor.overwrites || width % kBlockStep == 0);
    if (cursor.stream->repeats || (own.step == dense.step && fills_vectors &&
                                   (width == block.width || own.down == dense.down)))
      return own;
    if (kind == Kind::write) return dense;
    // The unused lanes of a short row should not be slow to compute with.
    if (width < kBlockStep) std::memset(dense.data, 0, block.height * kBlockStep * cursor.item);
    copy(cursor.item, dense, own, block);
    return dense;
  }

  const Tiling& tiling_;
  const std::vector<Cursor>& cursors_;
  LoopFunction* function_;
  const host::MapKernel* table_ = function_table();
  host::Scratch<> memory_;
  SmallVector<Plane, 32> planes_;
  SmallVector<const std::byte*, 32> places_;
  SmallVector<int64_t, 32> downs_;
};

}  // namespace

void launch(const LoopKernel& kernel, Function function, Inputs inputs, Inputs outputs) {
  // Most local arrays serve a call of a transcendental function.
  const double work = 0.25 * length(kernel.terms) + 0.5 * length(kernel.streams) +
                      3.0 * static_cast<double>(function.local_bytes) / kBlockBytes;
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
  return reinterpret_cast<RoutineFunction*>(routine.address)(places.data(), local.data(),
                                                             function_table()) == 0;
}

}  // namespace cotan::detail::codegen
