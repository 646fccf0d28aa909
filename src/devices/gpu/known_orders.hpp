// The sorted orders of the latest scatters' indices. A model's indices, such as the edges of a
// graph, are mostly the same at every call, and sorting them costs far more than the scatter.
#pragma once

#include <list>

#include "devices/gpu/gpu.hpp"

namespace cotan::detail::gpu {

/// Every method needs a Gpu::Session.
class KnownOrders {
 public:
  explicit KnownOrders(Gpu& gpu) : gpu_(gpu) {}

  /// The stable argsort of the indices along the axis, dense.
  Tensor order_of(const Tensor& indices, int axis);

 private:
  /// It holds the owner of the indices' memory, so that nothing overwrites or reuses that.
  struct Entry {
    Tensor owner;
    const void* data;
    Shape shape;
    Dims strides;
    int axis;
    Tensor order;
  };

  void forget_some();

  Gpu& gpu_;
  std::list<Entry> entries_;  // the latest first
};

}  // namespace cotan::detail::gpu
