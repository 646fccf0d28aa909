// The drivers of gather and scatter.

#include "devices/host/copy.hpp"
#include "devices/host/host_backend.hpp"
#include "devices/host/threads.hpp"

namespace cotan::detail::host {
namespace {

// The operands of the walks here.
constexpr int kIndexed = 0, kIndices = 1, kListed = 2;

/// Over the shape of `listed`. Along the axis, only the indices move within `indexed`.
Walk indexing_walk(const Node& indexed, const Node& indices, const Node& listed, int axis) {
  Walk walk;
  for (int i = length(listed.shape) - 1; i >= 0; --i) {
    walk.add_outer({listed.shape[i],
                    {i == axis ? 0 : byte_stride(indexed, i), byte_stride(indices, i),
                     byte_stride(listed, i)}});
  }
  return walk;
}

template <int64_t Item>
void gather_run(std::byte* out, const std::byte* x, const std::byte* indices, int64_t count,
                Offsets step, int64_t index_stride) {
  const auto source = [&](int64_t i) {
    return x + *reinterpret_cast<const int64_t*>(indices + i * step[kIndices]) * index_stride;
  };
  if (step[kIndices] == 0) return move_items<Item>(out, Item, source(0), step[kIndexed], count);
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(out + i * Item, source(i) + i * step[kIndexed], Item);
}

}  // namespace

void HostBackend::gather(const Tensor& x, const Tensor& indices, int axis,
                         const Tensor& out) const {
  const Node &from = node(x), &at_index = node(indices), &to = node(out);
  if (to.count == 0) return;
  const Walk walk = indexing_walk(from, at_index, to, axis);
  const int64_t index_stride = byte_stride(from, axis);
  parallel_for(walk.count(), 2, [&](int64_t first, int64_t last) {
    with_item_size(item_bytes(to), [&](auto size) {
      walk.for_each_run(first, last, [&](const Offsets& at, int64_t count) {
        gather_run<size>(to.data + at[kListed], from.data + at[kIndexed],
                         at_index.data + at[kIndices], count, walk.inner().stride, index_stride);
      });
    });
  });
}

void HostBackend::scatter(ScatterMode mode, const Tensor& target, const Tensor& indices,
                          const Tensor& updates, int axis) const {
  const Node &to = node(target), &at_index = node(indices), &from = node(updates);
  if (from.count == 0) return;
  const auto kernel = required(entry(kernels(to.dtype).scatters, mode), "scatter", to.dtype);
  const Walk walk = indexing_walk(to, at_index, from, axis);
  // Updates that differ before the axis cannot meet, so only those go to different threads.
  int64_t groups = 1;
  for (int i = 0; i < axis; ++i) groups *= from.shape[i];
  const int64_t group = from.count / groups;
  const double work = 2 * kernels(to.dtype).work * static_cast<double>(group);
  parallel_for(groups, work, [&](int64_t first, int64_t last) {
    walk.for_each_run(first * group, last * group, [&](const Offsets& at, int64_t count) {
      kernel(to.data + at[kIndexed], at_index.data + at[kIndices], from.data + at[kListed],
             {count, walk.inner().stride}, byte_stride(to, axis));
    });
  });
}

}  // namespace cotan::detail::host
