#include "compile/tile.hpp"

#include <algorithm>

#include "ir/standalone.hpp"

namespace cotan::detail {
namespace {

using ir::Value;

Dims free_axes(const MultiIndex& index) {
  Dims axes;
  for (int axis = 0; axis < length(index); ++axis) {
    if (!index[axis].defined()) axes.push_back(axis);
  }
  return axes;
}

}  // namespace

int64_t free_count(const Shape& shape, const MultiIndex& fixed) {
  return element_count(picked(shape, free_axes(fixed)));
}

Tile Tile::dense(ir::Builder& builder, int buffer, const Shape& shape, const MultiIndex& fixed,
                 int depth) {
  Tile tile{buffer, builder.integer(0), Dims::filled(shape.size(), 0), depth};
  int64_t stride = 1;
  for (int axis = length(shape) - 1; axis >= 0; --axis) {
    if (fixed[axis].defined() || shape[axis] == 1) continue;
    tile.strides[axis] = stride;
    stride *= shape[axis];
  }
  return tile;
}

Tile Tile::local(ir::Builder& builder, DType dtype, const Shape& shape, const MultiIndex& fixed,
                 int depth) {
  return dense(builder, builder.local(dtype, free_count(shape, fixed)), shape, fixed, depth);
}

Value Tile::offset(const MultiIndex& index) const {
  constexpr int64_t kSmall = 1024;
  Value total = first;
  int64_t constant = 0;
  for (int axis = 0; axis < length(strides); ++axis) {
    if (strides[axis] == 0) continue;
    // Unrolled code has only small literals here, which need not go through the builder.
    if (const auto known = index[axis].integer(); known && *known >= 0 && *known < kSmall) {
      constant += *known * strides[axis];
    } else {
      total = total + index[axis] * strides[axis];
    }
  }
  return constant == 0 ? total : total + constant;
}

void Tile::store(const MultiIndex& index, Value x) const {
  ir::Builder& builder = *first.builder;
  builder.store(buffer, offset(index), builder.convert(x, builder.kernel().buffers[buffer].dtype));
}

void Tile::combine(ReduceFn fn, const MultiIndex& index, Value x) const {
  ir::Builder& builder = *first.builder;
  builder.combine(ir::combiner(fn), buffer, offset(index),
                  builder.convert(x, builder.kernel().buffers[buffer].dtype));
}

Tile Tile::slice(Value position) const {
  return {buffer, first + position * strides[0], Dims(strides.begin() + 1, strides.end())};
}

bool Tile::is_dense(const Shape& shape, const MultiIndex& fixed) const {
  const Dims axes = free_axes(fixed);
  return picked(strides, axes) == picked(dense(*first.builder, buffer, shape, fixed).strides, axes);
}

void for_each_unrolled(ir::Builder& builder, const Shape& shape, MultiIndex index,
                       FunctionRef<void(const MultiIndex&)> body) {
  const Dims axes = free_axes(index);
  for (int64_t position = 0, count = free_count(shape, index); position < count; ++position) {
    int64_t rest = position;
    for (int k = length(axes) - 1; k >= 0; rest /= shape[axes[k--]])
      index[axes[k]] = builder.integer(rest % shape[axes[k]]);
    body(index);
  }
}

void for_each_free(ir::Builder& builder, const Shape& shape, MultiIndex index, bool as_one_run,
                   FunctionRef<void(const MultiIndex&)> body) {
  // As for the roots in fuse.cpp, so that a copy between unrolled ones keeps their values in
  // registers.
  constexpr int64_t kLongAxis = 8, kMostUnrolled = 49;
  Dims axes = free_axes(index);
  const Shape extents = picked(shape, axes);
  const int64_t count = element_count(extents),
                longest = extents.empty() ? 1 : std::ranges::max(extents);
  if ((count <= kMostUnrolled && longest < kLongAxis) ||
      Standalone::unrolls(static_cast<double>(count), longest))
    return for_each_unrolled(builder, shape, index, body);

  if (!as_one_run) axes.resize(1);
  const Shape run = picked(shape, axes);
  builder.loop(builder.integer(0), builder.integer(element_count(run)), ir::Order::parallel,
               [&](Value position) {
                 const MultiIndex own = index_at(position, run);
                 for (int k = 0; k < length(axes); ++k) index[axes[k]] = own[k];
                 for_each_free(builder, shape, index, false, body);
               });
}

}  // namespace cotan::detail
