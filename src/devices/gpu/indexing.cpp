// The GPU back end's gather and scatter. A bad index raises its error only at the next read, so
// these kernels meet such indices, and must stay inside their tensors.

#include "devices/gpu/backend.hpp"
#include "devices/gpu/families.hpp"
#include "devices/gpu/known_orders.hpp"

namespace cotan::detail::gpu {

// `inner` is the number of elements behind the axis.
constexpr Family kGather{.name = "gather", .dtypes = kAnyDType, .text = R"(
KERNEL(i64 count, i64 inner, View<T> x, View<i64> indices, T* out) {
  FOR_GRID(k, count) {
    const i64 row = k / inner, line = row / indices.rows * inner + k % inner;
    const i64 index = indices[line](row % indices.rows);
    out[k] = u64(index) < u64(x.rows) ? x[line](index) : T(0);
  }
})"};

namespace {

constexpr int64_t kGroup = 32;

// `totals` has levels 1, 2 and so on, each with a row for every whole group of 32^level neighbours
// in the sorted order, and a column for every line. Only a group of equal indices has a value.
constexpr std::string_view kRuns = R"(
constexpr i64 kGroup = 32;
template <class U> DEVICE U met(i64 mode, U old, U update) {
  if constexpr (!is_complex<U>) {
    if (mode >= 2) return mode == 2 ? minimum(old, update) : maximum(old, update);
  }
  return mode == 0 ? update : add(old, update);
}
)";

}  // namespace

// One level of the totals, from the level below or from the updates.
constexpr Family kScatterTotals{
    .name = "scatter_totals", .dtypes = kAnyDType, .helpers = {kRuns}, .text = R"(
KERNEL(i64 lines, i64 size, i64 mode, View<i64> indices, View<T> updates, View<i64> order,
       const T* below, T* totals) {
  FOR_GRID(k, indices.rows / size * lines) {
    const i64 group = k / lines, line = k % lines, first = group * size;
    const Matrix<i64> index = indices[line], next = order[line];
    if (index(next(first)) != index(next(first + size - 1))) continue;
    const Matrix<T> x = updates[line];
    const auto term = [&](i64 j) {
      return below != nullptr ? below[(group * kGroup + j) * lines + line] : x(next(first + j));
    };
    T value = term(0);
    UNROLL_BY(8) for (i64 j = 1; j < kGroup; ++j) value = met(mode, value, term(j));
    totals[k] = value;
  }
})"};

// No atomics, so updates meet an entry in their order. Without `order` a thread takes a whole line.
// With it, the line is in the order of its indices, and a thread takes a run of equal ones. It
// takes the total of any group that lies within the run.
constexpr Family kScatter{.name = "scatter", .dtypes = kAnyDType, .helpers = {kRuns}, .text = R"(
KERNEL(i64 count, i64 inner, i64 mode, View<T> target, View<i64> indices, View<T> updates,
       View<i64> order, i64 lines, i64 levels, const T* totals) {
  const bool sorted = order.data != nullptr;
  const i64 n = indices.rows, starts = sorted ? n : 1;
  FOR_GRID(k, count) {
    const i64 row = k / inner, outer = row / starts, first = row - outer * starts;
    const i64 line = outer * inner + k - row * inner;
    const Matrix<i64> index = indices[line], next = order[line];
    if (!sorted) {
      const Matrix<T> y = target[line], x = updates[line];
      for (i64 j = 0; j < n; ++j) {
        const i64 to = index(j);
        if (u64(to) < u64(target.rows)) y(to) = met(mode, y(to), x(j));
      }
      continue;
    }
    const i64 to = index(next(first));
    if (u64(to) >= u64(target.rows) || (first > 0 && index(next(first - 1)) == to)) continue;
    const Matrix<T> y = target[line], x = updates[line];
    T value = y(to);
    for (i64 j = first; j < n;) {
      i64 size = 1, level_start = 0, total_at = 0;
      for (i64 level = 1, wider = kGroup; level <= levels; ++level, wider *= kGroup) {
        if ((j & (wider - 1)) != 0 || j + wider > n || index(next(j + wider - 1)) != to) break;
        size = wider, total_at = level_start + j / wider, level_start += n / wider;
      }
      if (size > 1) {
        value = met(mode, value, totals[total_at * lines + line]);
        j += size;
        continue;
      }
      // Up to the next multiple of eight at once, so as to wait for memory less often.
      const i64 end = min(n, (j | 7) + 1);
      bool is_own[8];
      T terms[8];
      UNROLL for (int i = 0; i < 8; ++i) {
        const i64 from = next(min(j + i, end - 1));
        is_own[i] = index(from) == to, terms[i] = x(from);
      }
      UNROLL for (int i = 0; i < 8; ++i) {
        if (is_own[i] && j + i < end) value = met(mode, value, terms[i]);
      }
      j = is_own[7] ? end : n;
    }
    y(to) = value;
  }
})"};
static_assert(static_cast<int>(ScatterMode::set) == 0 && static_cast<int>(ScatterMode::min) == 2);

namespace {

int64_t count_behind(const Tensor& x, int axis) {
  return element_count(Shape(dims(x).begin() + axis + 1, dims(x).end()));
}

// Lines that a broadcast repeats are sorted once.
Tensor order_of(const GpuBackend& backend, const Tensor& indices, int axis) {
  Shape distinct = dims(indices);
  for (int k = 0; k < rank(indices); ++k) {
    if (k != axis && node(indices).strides[k] == 0) distinct[k] = 1;
  }
  const Tensor order = backend.gpu().local<KnownOrders>().order_of(
      strided_view(indices, distinct, node(indices).strides), axis);
  Dims strides = node(order).strides;
  for (int k = 0; k < rank(indices); ++k) strides[k] *= distinct[k] == 1 ? 0 : 1;
  return strided_view(order, dims(indices), strides);
}

}  // namespace

void GpuBackend::gather(const Tensor& x, const Tensor& indices, int axis, const Tensor& out) const {
  const int64_t count = node(out).count;
  gpu_.launch({kGather, x.dtype()}, grid_for(count), count, count_behind(out, axis),
              lines_of(x, axis), lines_of(indices, axis), out);
}

void GpuBackend::scatter(ScatterMode mode, const Tensor& target, const Tensor& indices,
                         const Tensor& updates, int axis) const {
  constexpr int64_t kLongestSerialLine = 64, kLongestRun = 4096;
  if (node(updates).count == 0 || node(target).count == 0) return;
  const int64_t n = dims(updates)[axis];
  const int64_t lines = node(updates).count / n;
  const Gpu::Session session(gpu_);
  const View index = lines_of(indices, axis), update = lines_of(updates, axis),
             order =
                 lines_of(n > kLongestSerialLine ? order_of(*this, indices, axis) : Tensor(), axis);

  // Levels are added until a run of the whole line would take at most kLongestRun steps.
  int64_t levels = 0;
  for (int64_t steps = n; steps > kLongestRun; steps /= kGroup) ++levels;
  const Tensor totals = allocate({levels > 0 ? n / (kGroup - 1) * lines : 0}, target.dtype());
  Tensor below;
  for (int64_t level = 1, size = kGroup, used = 0; level <= levels; ++level, size *= kGroup) {
    const Tensor own = strided_view(totals, {n / size * lines}, {1}, used);
    gpu_.launch({kScatterTotals, target.dtype()}, grid_for(node(own).count), lines, size,
                static_cast<int>(mode), index, update, order, below, own);
    used += node(own).count;
    below = own;
  }
  const int64_t count = order.owner.defined() ? node(updates).count : lines;
  gpu_.launch({kScatter, target.dtype()}, grid_for(count), count, count_behind(updates, axis),
              static_cast<int>(mode), lines_of(target, axis), index, update, order, lines, levels,
              totals);
  gpu_.failures().note_written(target);
}

}  // namespace cotan::detail::gpu
