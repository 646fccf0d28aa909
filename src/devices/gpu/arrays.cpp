// The GPU back end's copies, maps and reductions.

#include <algorithm>

#include "devices/gpu/array_kernels.hpp"
#include "devices/gpu/families.hpp"

namespace cotan::detail::gpu {

// x is fast along its rows' axis and out along its columns', so a tile turns in shared memory. Its
// extra column keeps the threads of a warp in different banks.
constexpr Family kTranspose{.name = "transpose", .dtypes = kAnyDType, .text = R"(
KERNEL(i64 count, View<T> x, View<T> out) {
  SHARED T tile[32][33];
  const i64 down = (x.rows + 31) / 32, across = (x.columns + 31) / 32;
  const int fast = thread_index() % 32;
  FOR_BLOCKS(b, count * down * across) {
    const i64 row = b / across % down * 32, column = b % across * 32;
    const Matrix<T> from = x[b / across / down], to = out[b / across / down];
    UNROLL for (int k = 0; k < 4; ++k) {
      const int slow = thread_index() / 32 + 8 * k;
      if (row + fast < x.rows && column + slow < x.columns)
        tile[slow][fast] = from(row + fast, column + slow);
    }
    barrier();
    UNROLL for (int k = 0; k < 4; ++k) {
      const int slow = thread_index() / 32 + 8 * k;
      if (row + slow < x.rows && column + fast < x.columns)
        to(row + slow, column + fast) = tile[fast][slow];
    }
    barrier();
  }
})"};

namespace {

constexpr int64_t kTile = 32;

int fastest_axis(const Node& x) {
  int fastest = -1;
  for (int axis = 0; axis < length(x.shape); ++axis) {
    if (x.shape[axis] > 1 && x.strides[axis] != 0 &&
        (fastest < 0 || std::abs(x.strides[axis]) < std::abs(x.strides[fastest])))
      fastest = axis;
  }
  return fastest;
}

// Whether neighbouring threads could not have neighbouring elements of both, and tiles would help.
bool is_crosswise(const Node& x, const Node& out) {
  if (out.count < 4 * kTile * kTile || x.shape != out.shape || length(x.shape) > View::kAxes + 2)
    return false;
  const int from = fastest_axis(x), to = fastest_axis(out);
  return from >= 0 && from != to && x.strides[to] != 0 && x.shape[from] >= kTile / 4 &&
         x.shape[to] >= kTile / 4;
}

void copy_by_tiles(Gpu& gpu, const Tensor& x, const Tensor& out) {
  const Dims pair{fastest_axis(node(x)), fastest_axis(node(out))};
  const Dims order = joined(other_axes(pair, rank(x)), pair);
  const auto turned = [&](const Tensor& y) {
    return matrices_of(strided_view(y, picked(dims(y), order), picked(node(y).strides, order)));
  };
  const int64_t rows = dims(x)[pair[0]], columns = dims(x)[pair[1]];
  const int64_t count = node(x).count / rows / columns;
  gpu.launch({kTranspose, x.dtype()}, {count * ceil_div(rows, kTile) * ceil_div(columns, kTile)},
             count, turned(x), turned(out));
}

void run_elementwise(const GpuBackend& backend, std::optional<MapFn> fn, Inputs inputs,
                     const Tensor& out) {
  if (node(out).count == 0) return;
  TensorList operands;
  for (const Tensor& x : inputs)
    operands.push_back(is_crosswise(node(x), node(out)) ? backend.dense(x) : x);
  launch_elementwise(backend.gpu(), fn, operands, out);
}

}  // namespace

void GpuBackend::copy(const Tensor& x, const Tensor& out) const {
  const Node &from = node(x), &to = node(out);
  if (to.count == 0) return;
  const Gpu::Session session(gpu_);
  if (from.dense && to.dense && from.count == to.count) {
    gpu_.require_own(x);
    ++gpu_.counts().launches;
    gpu_.driver().copy(from.data, to.data,
                       static_cast<std::size_t>(to.count) * item_size(to.dtype));
  } else if (is_crosswise(from, to)) {
    copy_by_tiles(gpu_, x, out);
  } else {
    run_elementwise(*this, {}, Borrowed(x), out);
  }
  gpu_.failures().note_written(out);
}

void GpuBackend::convert(const Tensor& x, const Tensor& out) const {
  if (x.dtype() == out.dtype()) return copy(x, out);
  run_elementwise(*this, {}, Borrowed(x), out);
}

void GpuBackend::map(MapFn fn, Inputs inputs, const Tensor& out) const {
  run_elementwise(*this, fn, inputs, out);
}

void GpuBackend::reduce(ReduceFn fn, const Tensor& x, const Dims& axes, const Tensor& out) const {
  if (node(out).count == 0) return;
  launch_reduction(gpu_, fn, x, axes, out);
}

}  // namespace cotan::detail::gpu
