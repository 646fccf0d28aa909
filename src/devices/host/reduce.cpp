// The driver of reductions. It takes the axes in the order of memory, and removes one at a time:
// the fastest with a reduction kernel, any other by combining whole rows pairwise.

#include <bit>
#include <cstdlib>

#include "devices/host/copy.hpp"
#include "devices/host/host_backend.hpp"
#include "devices/host/scratch.hpp"
#include "devices/host/threads.hpp"

namespace cotan::detail::host {
namespace {

// The operands of the walks here. A reduced axis has stride 0 in the result.
constexpr int kOut = 0, kIn = 1;

constexpr int64_t kRowsInSequence = 8;
constexpr int64_t kWidestStrip = 8 << 10;  // bytes
constexpr int64_t kNarrowStrip = 256;      // bytes
constexpr int64_t kPieces = 16;            // of a long axis, whatever the thread count

constexpr MapFn kCombiners[] = {MapFn::add, MapFn::multiply, MapFn::maximum, MapFn::minimum};

class Reducer {
 public:
  Reducer(const Kernels& kernels, ReduceFn fn, DType dtype)
      : reduce_(required(entry(kernels.reductions, fn), "reduce", dtype)),
        combine_(entry(kernels.maps, entry(kCombiners, fn))),
        dtype_(dtype),
        item_(static_cast<int64_t>(item_size(dtype))),
        work_(kernels.work) {}

  /// The walk's axes ascend by their stride in x, none of which is zero.
  void reduce(std::byte* out, const std::byte* x, Walk walk) const {
    Tensor held;
    while (true) {
      const int chosen = next_axis(walk);
      if (chosen < 0) return copy_strided(out, x, walk, item_);
      // A gapped fastest axis costs one pass that only packs.
      const bool packs = walk.inner().stride[kIn] != item_;
      Walk rest, packing;
      bool last = !packs;
      for (int i = 0; i < length(walk.axes()); ++i) {
        if (i == chosen && !packs) continue;
        const auto& [extent, stride] = walk.axes()[i];
        const int64_t dense_stride = rest.count() * item_;
        last &= stride[kOut] == dense_stride;
        rest.add_outer({extent, {stride[kOut], dense_stride}});
        packing.add_outer({extent, {dense_stride, stride[kIn]}});
      }
      if (last) return remove_axis(out, x, walk, chosen);
      Tensor partial = allocate_on_host({rest.count()}, dtype_);
      if (packs) {
        copy_strided(node(partial).data, x, packing, item_);
      } else {
        remove_axis(node(partial).data, x, walk, chosen);
      }
      held = std::move(partial);
      x = node(held).data;
      walk = rest;
    }
  }

  /// A block is n > 1 dense rows of `width` elements, `stride` bytes apart, and gives one row.
  void reduce_block(std::byte* out, const std::byte* x, int64_t n, int64_t stride,
                    int64_t width) const {
    const int64_t row = width * item_;
    if (width == 1 && stride == item_) return reduce_(x, n, 1, 0, out);
    if (stride == row && row < kNarrowStrip && n * row >= 8 * kNarrowStrip) {
      // Narrow rows are taken many at a time, to fill the vectors.
      const int64_t fold = ceil_div(2 * kNarrowStrip, row);
      const Scratch folded(fold * row);
      reduce_block(folded.data(), x, n / fold, fold * row, fold * width);
      if (const int64_t left = n % fold; left != 0)
        combine(folded.data(), folded.data(), x + (n - left) * row, left * width);
      return reduce_block(out, folded.data(), fold, row, width);
    }
    if (n <= kRowsInSequence && row <= kWidestStrip)
      return pairwise(out, x, n, stride, width, nullptr);
    const int64_t strip = std::min(width, kWidestStrip / item_);
    const Scratch stack(strip * item_ *
                        static_cast<int>(std::bit_width(static_cast<std::uint64_t>(n))));
    for (int64_t first = 0; first < width; first += strip) {
      pairwise(out + first * item_, x + first * item_, n, stride, std::min(strip, width - first),
               stack.data());
    }
  }

  /// Combines `times` copies of each element, by doubling.
  void repeat(std::byte* out, int64_t count, int64_t times) const {
    const Scratch once(count * item_);
    copy_run(once.data(), out, item_, count, item_);
    for (int bit = std::bit_width(static_cast<std::uint64_t>(times)); bit-- > 1;) {
      combine(out, out, out, count);
      if ((times >> (bit - 1)) % 2 != 0) combine(out, out, once.data(), count);
    }
  }

 private:
  /// The longest reduced axis, which leaves the least for later passes, or -1.
  static int next_axis(const Walk& walk) {
    int chosen = -1;
    int64_t longest = 1;
    for (int i = 0; i < length(walk.axes()); ++i) {
      const Axis& axis = walk.axes()[i];
      if (axis.stride[kOut] != 0 || axis.extent <= longest) continue;
      if (i == 0 && axis.extent * 8 >= kNarrowStrip) return 0;
      chosen = i;
      longest = axis.extent;
    }
    return chosen;
  }

  void combine(std::byte* out, const std::byte* a, const std::byte* b, int64_t count) const {
    combine_(count, out, a, b, nullptr, 0);
  }

  /// The result is dense, with the other axes in the walk's order.
  void remove_axis(std::byte* out, const std::byte* x, const Walk& walk, int chosen) const {
    const int64_t n = walk.axes()[chosen].extent;
    const int64_t stride = walk.axes()[chosen].stride[kIn];
    const int64_t width = chosen == 0 ? 1 : walk.inner().extent;
    Walk others;
    for (int i = 1; i < length(walk.axes()); ++i) {
      const Axis& axis = walk.axes()[i];
      if (i != chosen)
        others.add_outer({axis.extent, {others.count() * width * item_, axis.stride[kIn]}});
    }
    const double work = work_ * static_cast<double>(n * width);
    if (others.count() < kPieces && work >= kParallelWork) {
      return others.for_each(0, others.count(), [&](const Offsets& at) {
        reduce_with_threads(out + at[kOut], x + at[kIn], n, stride, width);
      });
    }
    parallel_for(others.count(), work, [&](int64_t first, int64_t last) {
      if (chosen == 0) {
        others.for_each_run(first, last, [&](const Offsets& at, int64_t rows) {
          reduce_(x + at[kIn], n, rows, others.inner().stride[kIn] / item_, out + at[kOut]);
        });
      } else {
        others.for_each(first, last, [&](const Offsets& at) {
          reduce_block(out + at[kOut], x + at[kIn], n, stride, width);
        });
      }
    });
  }

  void reduce_with_threads(std::byte* out, const std::byte* x, int64_t n, int64_t stride,
                           int64_t width) const {
    if (n < kPieces * kRowsInSequence || width * item_ >= kPieces * kWidestStrip) {
      return parallel_for(width, work_ * static_cast<double>(n), [&](int64_t first, int64_t last) {
        reduce_block(out + first * item_, x + first * item_, n, stride, last - first);
      });
    }
    const Scratch partial(kPieces * width * item_);
    run_pieces(kPieces, [&](int64_t piece) {
      const int64_t first = n * piece / kPieces;
      reduce_block(&partial[piece * width * item_], x + first * stride,
                   n * (piece + 1) / kPieces - first, stride, width);
    });
    reduce_block(out, partial.data(), kPieces, width * item_, width);
  }

  void pairwise(std::byte* out, const std::byte* x, int64_t n, int64_t stride, int64_t width,
                std::byte* stack) const {
    if (n <= kRowsInSequence) {
      for (int64_t i = 1; i < n; ++i) combine(out, i == 1 ? x : out, x + i * stride, width);
      return;
    }
    pairwise(out, x, n / 2, stride, width, stack);
    pairwise(stack, x + n / 2 * stride, n - n / 2, stride, width, stack + width * item_);
    combine(out, out, stack, width);
  }

  ReduceKernel reduce_;
  MapKernel combine_;
  DType dtype_;
  int64_t item_;
  double work_;
};

/// Broadcast axes are set aside, so that the work follows the memory and not the shape.
void reduce_strided(const Reducer& reducer, const Node& x, const Dims& axes, const Node& out) {
  const int64_t item = item_bytes(x);
  const std::byte* start = x.data;
  Walk::Axes loops;
  Walk spread;  // from the distinct results to all of them
  int64_t distinct = 1, repeats = 1;
  for (int axis = length(x.shape) - 1, listed = length(axes) - 1; axis >= 0; --axis) {
    const bool reduced = listed >= 0 && axes[listed] == axis;
    if (reduced) --listed;
    const int64_t extent = x.shape[axis];
    const int64_t stride = byte_stride(x, axis);
    if (extent == 1) continue;
    if (!reduced) {
      spread.add_outer({extent, {spread.count() * item, stride == 0 ? 0 : distinct * item}});
      if (stride == 0) continue;
      loops.push_back({extent, {distinct * item, stride}});
      distinct *= extent;
    } else if (stride == 0) {
      repeats *= extent;
    } else {
      if (stride < 0) start += (extent - 1) * stride;
      loops.push_back({extent, {0, std::abs(stride)}});
    }
  }
  if (!x.dense) std::ranges::sort(loops, {}, [](const Axis& a) { return std::abs(a.stride[kIn]); });
  Walk walk;
  for (const Axis& loop : loops) walk.add_outer(loop);

  const Tensor compact = distinct == out.count ? Tensor() : allocate_on_host({distinct}, x.dtype);
  std::byte* result = compact.defined() ? node(compact).data : out.data;
  reducer.reduce(result, start, walk);
  if (repeats > 1) reducer.repeat(result, distinct, repeats);
  if (compact.defined()) copy_strided(out.data, result, spread, item);
}

}  // namespace

void HostBackend::reduce(ReduceFn fn, const Tensor& x, const Dims& axes, const Tensor& out) const {
  const Node& in = node(x);
  const Node& result = node(out);
  if (in.count == 0) return fill(out, fn == ReduceFn::prod ? 1 : 0);
  const Kernels& table = kernels(in.dtype);
  const bool trailing = result.count == 1 || axes.empty() || axes[0] + length(axes) == rank(x);
  const bool small = in.dense && static_cast<double>(in.count) * table.work < kParallelWork;
  if (small && trailing) {
    const int64_t n = result.count == 1 ? in.count : in.count / result.count;
    return required(entry(table.reductions, fn), "reduce", in.dtype)(in.data, n, result.count, n,
                                                                     result.data);
  }
  const Reducer reducer(table, fn, in.dtype);
  if (small && axes.back() + 1 == length(axes) && in.count > result.count) {
    return reducer.reduce_block(result.data, in.data, in.count / result.count,
                                result.count * item_bytes(in), result.count);
  }
  reduce_strided(reducer, in, axes, result);
}

}  // namespace cotan::detail::host
