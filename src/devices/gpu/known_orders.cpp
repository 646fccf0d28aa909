#include "devices/gpu/known_orders.hpp"

#include <algorithm>

#include "devices/gpu/backend.hpp"

namespace cotan::detail::gpu {

Tensor KnownOrders::order_of(const Tensor& indices, int axis) {
  const Node& own = node(indices);
  const auto known = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.data == own.data && entry.axis == axis && entry.shape == own.shape &&
           entry.strides == own.strides;
  });
  if (known != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, known);
    gpu_.keep_for_graph(known->order);
    return known->order;
  }

  Tensor order = gpu_.allocate(own.shape, DType::i64);
  GpuBackend(gpu_).argsort(indices, axis, order);
  // A graph computes its values anew in each replay, and another library may change its memory.
  const Tensor& owner = Access::pointer(own.inner) != nullptr ? own.inner : indices;
  if (gpu_.pool().is_capturing() || !Failures::has_stamp(owner)) return order;
  // It is only as spoiled as the indices, which the scatter reads too.
  Failures::clear_stamp(order);
  entries_.push_front({owner, own.data, own.shape, own.strides, axis, order});
  forget_some();
  return order;
}

void KnownOrders::forget_some() {
  constexpr std::size_t kMostEntries = 64, kShareOfMemory = 64;
  std::size_t count = 0, bytes = 0;
  entries_.remove_if([&](const Entry& entry) {
    const auto own =
        sizeof(int64_t) * static_cast<std::size_t>(entry.owner.size() + entry.order.size());
    if (owns_alone(entry.owner) || count == kMostEntries ||
        bytes + own > gpu_.limits().memory_bytes / kShareOfMemory)
      return true;
    ++count;
    bytes += own;
    return false;
  });
}

}  // namespace cotan::detail::gpu
