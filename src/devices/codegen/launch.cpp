// A loop nest is cut into tiles, which the threads share, and a tile's rows into blocks. The
// generated function sees only dense blocks: strides, edges and reductions are dealt with here.

#include "devices/codegen/launch.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "devices/codegen/expressions.hpp"
#include "devices/codegen/generator.hpp"
#include "devices/host/host_backend.hpp"
#include "devices/host/scratch.hpp"
#include "devices/host/threads.hpp"

namespace cotan::detail::codegen {
namespace {

using host::entry;
using Kind = Stream::Kind;

alignas(64) constexpr std::byte kZeros[kBlockBytes] = {};
constexpr std::byte kTrue{1};

const host::HostBackend& backend() {
  return static_cast<const host::HostBackend&>(*find_backend(Device::cpu(), DType::f64));
}

int run_function(Function function, int64_t count, const std::byte* const* places,
                 std::byte* local) {
  static const auto table = [] {
    std::array<host::MapKernel, std::size_t{kDTypeCount} * kTableRow> all = {};
    for (std::size_t row = 0; row < kDTypeCount; ++row) {
      const host::Kernels& kernels = backend().kernels(static_cast<DType>(row));
      std::ranges::copy(kernels.conversions,
                        std::ranges::copy(kernels.maps, &all[row * kTableRow]).out);
    }
    return all;
  }();
  using Signature = int(int64_t, const std::byte* const*, std::byte*, const host::MapKernel*);
  return reinterpret_cast<Signature*>(function.address)(count, places, local, table.data());
}

int64_t divide_up(int64_t a, int64_t b) { return a > 0 ? (a + b - 1) / b : a / b; }

template <std::size_t Item>
void copy_items(std::byte* to, int64_t to_step, const std::byte* from, int64_t from_step,
                int64_t n) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < n; ++i) std::memcpy(to + i * to_step, from + i * from_step, Item);
}

/// A stream with its tensor's layout. Strides are in bytes, by loop axis.
struct Cursor {
  const Stream* stream;
  int64_t item;
  std::byte* data = nullptr;
  int64_t offset = 0;
  Dims strides = {};
  Dims low = {}, high = {};  // the box in which the index is inside the shape
  bool bounded = false;
  Tensor gathered = {};
  // A reduction has a partial result for each tile, so no sum is long, and no two threads meet.
  Tensor partials = {}, result = {};
  Dims tile_strides = {};

  void copy(std::byte* to, int64_t to_step, const std::byte* from, int64_t from_step,
            int64_t n) const {
    (item == 8   ? copy_items<8>
     : item == 4 ? copy_items<4>
                 : copy_items<1>)(to, to_step, from, from_step, n);
  }
};

class Launch {
 public:
  Launch(const LoopKernel& kernel, Function function, Inputs inputs, Inputs outputs)
      : function_(function), extents_(kernel.extents), work_(work_of(kernel, function)) {
    cursors_.reserve(kernel.streams.size());
    for (const Stream& stream : kernel.streams) {
      cursors_.push_back(cursor_for(stream, stream.kind == Kind::read ? inputs : outputs));
    }
    merge_axes();
    lengthen_rows();
    choose_tiles();
    for (Cursor& cursor : cursors_) {
      if (cursor.stream->kind == Kind::read) gather_once(cursor, inputs[cursor.stream->tensor]);
      if (cursor.stream->kind == Kind::reduce) add_partials(cursor, outputs[cursor.stream->tensor]);
    }
  }

  void run() const {
    const auto tile_work = work_ * static_cast<double>(element_count(tile_));
    host::parallel_for(element_count(tile_counts_), tile_work, [&](int64_t first, int64_t last) {
      const host::Scratch memory(kBlockBytes * length(cursors_) + function_.local_bytes);
      // The unused lanes of a short block must not be slow to compute with.
      for (int i = 0; i < length(cursors_); ++i)
        std::memset(&memory[i * kBlockBytes], 0, 8 * kBlockStep);
      for (int64_t tile = first; tile < last; ++tile) run_tile(tile, memory.data());
    });
    for (const Cursor& cursor : cursors_) {
      if (cursor.partials.defined()) join_partials(cursor);
    }
  }

 private:
  /// Where a stream is in the current row. It is inside its shape from `low` short of `high`.
  struct Row {
    std::byte* data;
    int64_t offset, step, low, high;

    std::byte* at(int64_t i) const { return data + (offset + i * step); }
  };
  using Rows = SmallVector<Row, 32>;

  static double work_of(const LoopKernel& kernel, Function function) {
    // Most local arrays serve a call of a transcendental function.
    return 0.25 * length(kernel.terms) + 0.5 * length(kernel.streams) +
           4.0 * static_cast<double>(function.local_bytes) / kBlockBytes;
  }

  int last_axis() const { return length(extents_) - 1; }

  Cursor cursor_for(const Stream& stream, Inputs tensors) const {
    Cursor cursor{&stream, static_cast<int64_t>(item_size(stream.dtype))};
    cursor.strides = cursor.low = Dims(extents_.size(), 0);
    cursor.high = extents_;
    Dims strides(stream.shape.size(), 0);
    if (stream.kind != Kind::inside) {
      const Node& tensor = node(tensors[stream.tensor]);
      cursor.data = tensor.data;
      strides = stream.kind == Kind::read ? tensor.strides : row_major_strides(stream.shape);
    }
    for (std::size_t k = 0; k < stream.index.size(); ++k) {
      const auto [axis, start, step] = stream.index[k];
      cursor.offset += start * strides[k] * cursor.item;
      if (axis < 0) continue;
      cursor.strides[axis] += step * strides[k] * cursor.item;
      // Mirrored if need be, so that the coordinate rises from `first`.
      const int64_t first = step > 0 ? start : stream.shape[k] - 1 - start, rise = std::abs(step);
      cursor.low[axis] = std::max(cursor.low[axis], divide_up(-first, rise));
      cursor.high[axis] = std::min(cursor.high[axis], divide_up(stream.shape[k] - first, rise));
      cursor.bounded |= cursor.low[axis] != 0 || cursor.high[axis] != extents_[axis];
    }
    return cursor;
  }

  template <class Edit>
  void edit_axes(const Edit& edit) {
    edit(extents_);
    for (Cursor& cursor : cursors_) {
      for (Dims* list : {&cursor.strides, &cursor.low, &cursor.high}) edit(*list);
    }
  }

  void merge_axes() {
    for (int outer = last_axis() - 1; outer >= 0; --outer) {
      const int inner = outer + 1;
      const int64_t n = extents_[inner];
      if (!std::ranges::all_of(cursors_, [&](const Cursor& c) {
            return c.strides[outer] == c.strides[inner] * n && c.low[inner] == 0 &&
                   c.high[inner] == n;
          }))
        continue;
      extents_[inner] *= extents_[outer];
      for (Cursor& cursor : cursors_) {
        cursor.low[inner] = cursor.low[outer] * n;
        cursor.high[inner] = cursor.high[outer] * n;
      }
      edit_axes([&](Dims& list) { list.erase(&list[outer]); });
    }
  }

  // Gathering along a long axis is cheaper than starting many very short rows.
  void lengthen_rows() {
    constexpr int64_t kShortRow = 24;
    for (int axis = last_axis() - 1; axis >= 0 && extents_.back() < kShortRow; --axis) {
      if (extents_[axis] > 4 * extents_.back() &&
          std::ranges::all_of(cursors_, [&](const Cursor& c) {
            return !c.stream->repeats || c.strides[axis] == 0;
          }))
        edit_axes([&](Dims& list) { std::swap(list[axis], list.back()); });
    }
  }

  void choose_tiles() {
    constexpr int64_t kMostRows = 256;
    const auto points =
        static_cast<int64_t>(std::clamp(host::kParallelWork / work_, 16384.0, 32768.0));
    const int64_t rows = element_count(extents_) / extents_.back();
    tile_ = tile_counts_ = extents_;
    int64_t most = std::max(2 * kBlock, points / rows);
    for (int axis = last_axis(); axis >= 0; --axis) {
      tile_[axis] = divide_up(extents_[axis], divide_up(extents_[axis], most));
      if (axis == last_axis()) {
        tile_[axis] = divide_up(tile_[axis], kBlockStep) * kBlockStep;
        most = std::min(kMostRows * tile_[axis], points);
      }
      tile_counts_[axis] = divide_up(extents_[axis], tile_[axis]);
      most = std::max<int64_t>(1, most / tile_[axis]);
    }
  }

  // A strided row that many rows share is made dense here, instead of in each block.
  void gather_once(Cursor& cursor, const Tensor& input) const {
    if (cursor.bounded || cursor.strides.back() == 0 || cursor.strides.back() == cursor.item)
      return;
    Shape shape = extents_;
    Dims strides = cursor.strides;
    for (int axis = 0; axis <= last_axis(); ++axis) {
      strides[axis] /= cursor.item;
      if (strides[axis] == 0) shape[axis] = 1;
    }
    if (4 * element_count(shape) > element_count(extents_)) return;
    cursor.gathered = allocate_on_host(shape, cursor.stream->dtype);
    backend().copy(strided_view(input, shape, strides, cursor.offset / cursor.item),
                   cursor.gathered);
    cursor.data = node(cursor.gathered).data;
    cursor.offset = 0;
    for (int axis = 0; axis <= last_axis(); ++axis) {
      if (strides[axis] != 0)
        cursor.strides[axis] = node(cursor.gathered).strides[axis] * cursor.item;
    }
  }

  void add_partials(Cursor& cursor, const Tensor& output) const {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    constexpr double kNeutral[] = {0, 1, -kInfinity, kInfinity};
    const Stream& stream = *cursor.stream;
    Shape kept = extents_, shape = extents_;
    Dims strides = cursor.strides;
    for (int axis = 0; axis <= last_axis(); ++axis) {
      strides[axis] /= cursor.item;
      if (strides[axis] != 0) continue;
      kept[axis] = 1;
      shape[axis] = tile_counts_[axis];
    }
    cursor.result = strided_view(output, kept, strides, cursor.offset / cursor.item);
    cursor.partials = allocate_on_host(shape, stream.dtype);
    const Tensor neutral = allocate_on_host({}, stream.dtype);
    const bool is_any = stream.dtype == DType::boolean && stream.fn == ReduceFn::max;
    backend().convert(Tensor(is_any ? 0.0 : entry(kNeutral, stream.fn)), neutral);
    backend().copy(neutral, cursor.partials);

    cursor.data = node(cursor.partials).data;
    cursor.offset = 0;
    cursor.tile_strides = Dims(shape.size(), 0);
    for (int axis = 0; axis <= last_axis(); ++axis) {
      (strides[axis] == 0 ? cursor.tile_strides : cursor.strides)[axis] =
          node(cursor.partials).strides[axis] * cursor.item;
    }
  }

  void join_partials(const Cursor& cursor) const {
    Dims axes;
    for (int axis = 0; axis <= last_axis(); ++axis) {
      if (dims(cursor.partials)[axis] != dims(cursor.result)[axis]) axes.push_back(axis);
    }
    if (axes.empty()) return backend().copy(cursor.partials, cursor.result);
    const Tensor joined = allocate_on_host(dims(cursor.result), cursor.stream->dtype);
    backend().reduce(cursor.stream->fn, cursor.partials, axes, joined);
    backend().copy(joined, cursor.result);
  }

  void run_tile(int64_t number, std::byte* memory) const {
    const int last = last_axis();
    Dims tile = tile_, first = tile_, end = tile_;
    for (int axis = last; axis >= 0; number /= tile_counts_[axis--]) {
      tile[axis] = number % tile_counts_[axis];
      first[axis] = tile[axis] * tile_[axis];
      end[axis] = std::min(extents_[axis], first[axis] + tile_[axis]);
    }
    Rows rows(cursors_.size(), Row{});
    for (Dims at = first;;) {
      for (std::size_t i = 0; i < cursors_.size(); ++i) rows[i] = row_of(cursors_[i], tile, at);
      for (int64_t start = first[last]; start < end[last];)
        start += run_block(rows, start, end[last], memory);
      int axis = last - 1;
      for (; axis >= 0 && ++at[axis] == end[axis]; --axis) at[axis] = first[axis];
      if (axis < 0) return;
    }
  }

  Row row_of(const Cursor& cursor, const Dims& tile, const Dims& at) const {
    int64_t offset = cursor.offset;
    for (int axis = 0; axis < last_axis(); ++axis) {
      if (cursor.bounded && (at[axis] < cursor.low[axis] || at[axis] >= cursor.high[axis]))
        return {};
      offset += at[axis] * cursor.strides[axis];
    }
    for (int axis = 0; axis < length(cursor.tile_strides); ++axis)
      offset += tile[axis] * cursor.tile_strides[axis];
    return {cursor.data, offset, cursor.strides.back(), cursor.low.back(), cursor.high.back()};
  }

  // Gives the number of points done. A block ends where any stream enters or leaves its shape.
  int64_t run_block(const Rows& rows, int64_t start, int64_t end, std::byte* memory) const {
    int64_t n = std::min(kBlock, end - start);
    for (const Row& row : rows) {
      if (row.high > start) n = std::min(n, (row.low > start ? row.low : row.high) - start);
    }
    if (n > kBlockStep) n -= n % kBlockStep;

    SmallVector<const std::byte*, 32> places;
    for (std::size_t i = 0; i < rows.size(); ++i)
      places.push_back(open(cursors_[i], rows[i], start, n, memory + i * kBlockBytes));
    run_function(function_, std::max(n, kBlockStep), places.data(),
                 memory + rows.size() * kBlockBytes);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (cursors_[i].stream->kind >= Kind::write && places[i] == memory + i * kBlockBytes)
        close(cursors_[i], rows[i], start, n, places[i]);
    }
    return n;
  }

  static const std::byte* open(const Cursor& cursor, const Row& row, int64_t start, int64_t n,
                               std::byte* block) {
    const Kind kind = cursor.stream->kind;
    if (start < row.low || start >= row.high) return kZeros;
    if (kind == Kind::inside) return &kTrue;
    if (kind == Kind::reduce) return block;
    if (cursor.stream->repeats || (row.step == cursor.item && n >= kBlockStep))
      return row.at(start);
    if (kind == Kind::read) cursor.copy(block, cursor.item, row.at(start), row.step, n);
    return block;
  }

  void close(const Cursor& cursor, const Row& row, int64_t start, int64_t n,
             const std::byte* block) const {
    const Stream& stream = *cursor.stream;
    std::byte* target = row.at(start);
    if (stream.kind == Kind::write) return cursor.copy(target, row.step, block, cursor.item, n);
    const host::Kernels& kernels = backend_.kernels(stream.dtype);
    alignas(8) std::byte total[8];
    if (row.step == 0) {
      entry(kernels.reductions, stream.fn)(block, n, 1, n, total);
      block = total;
      n = 1;
    }
    entry(kernels.maps, combiner(stream.fn))(n, target, target, block, nullptr, 0);
  }

  const host::HostBackend& backend_ = backend();
  Function function_;
  Dims extents_, tile_, tile_counts_;
  double work_;  // for each point
  std::vector<Cursor> cursors_;
};

}  // namespace

void launch(const LoopKernel& kernel, Function function, Inputs inputs, Inputs outputs) {
  Launch(kernel, function, inputs, outputs).run();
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
