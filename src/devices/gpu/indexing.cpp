// The GPU back end's gather and scatter. A bad index raises its error only at the next read, so
// these kernels meet such indices, and must stay inside their tensors.

#include "devices/gpu/backend.hpp"
#include "devices/gpu/families.hpp"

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

// No atomics, so updates meet an entry in their order. Without `order` a thread takes a whole line.
// With it, the line is in the order of its indices, and a thread takes a run of equal ones.
constexpr Family kScatter{.name = "scatter", .dtypes = kAnyDType, .text = R"(
template <class U> DEVICE U met(i64 mode, U old, U update) {
  if constexpr (!is_complex<U>) {
    if (mode >= 2) return mode == 2 ? minimum(old, update) : maximum(old, update);
  }
  return mode == 0 ? update : add(old, update);
}
KERNEL(i64 count, i64 inner, i64 mode, View<T> target, View<i64> indices, View<T> updates,
       View<i64> order) {
  const bool sorted = order.data != nullptr;
  const i64 n = indices.rows, starts = sorted ? n : 1;
  FOR_GRID(k, count) {
    const i64 row = k / inner, line = row / starts * inner + k % inner, first = row % starts;
    const Matrix<T> y = target[line], x = updates[line];
    const Matrix<i64> index = indices[line], next = order[line];
    if (!sorted) {
      for (i64 j = 0; j < n; ++j) {
        const i64 to = index(j);
        if (u64(to) < u64(target.rows)) y(to) = met(mode, y(to), x(j));
      }
      continue;
    }
    const i64 to = index(next(first));
    if (u64(to) >= u64(target.rows) || (first > 0 && index(next(first - 1)) == to)) continue;
    T value = y(to);
    for (i64 j = first; j < n && index(next(j)) == to; ++j) value = met(mode, value, x(next(j)));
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
  const Tensor order = backend.allocate(distinct, DType::i64);
  backend.argsort(strided_view(indices, distinct, node(indices).strides), axis, order);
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
  constexpr int64_t kLongestSerialLine = 64;
  if (node(updates).count == 0 || node(target).count == 0) return;
  const int64_t n = dims(updates)[axis];
  const Tensor order = n > kLongestSerialLine ? order_of(*this, indices, axis) : Tensor();
  const int64_t count = node(updates).count / (order.defined() ? 1 : n);
  const Gpu::Session session(gpu_);
  gpu_.launch({kScatter, target.dtype()}, grid_for(count), count, count_behind(updates, axis),
              static_cast<int>(mode), lines_of(target, axis), lines_of(indices, axis),
              lines_of(updates, axis), lines_of(order, axis));
  gpu_.failures().note_written(target);
}

}  // namespace cotan::detail::gpu
