#include "devices/host/batch.hpp"

namespace cotan::detail::host {

Stacked::Stacked(const Tensor& x) {
  if (!x.defined()) return;
  Walk walk = leading_axes(rank(x) - 2, node(x));
  if (walk.axes().size() > 1) {
    copy_ = allocate_on_host(dims(x), node(x).dtype);
    backend_of(node(x).dtype).copy(x, copy_);
    walk = leading_axes(rank(x) - 2, node(copy_));
  }
  first = first_matrix(node(copy_.defined() ? copy_ : x));
  step = walk.inner().stride[0];
}

void for_each_span(int64_t count, int64_t lanes, double work, FunctionRef<void(int64_t)> decline,
                   FunctionRef<void(const Span&)> kernel) {
  constexpr double kGroupWork = 4;  // in single matrices
  parallel_for(ceil_div(count, lanes), kGroupWork * work, [&](int64_t first, int64_t last) {
    kernel({first * lanes, std::min(count, last * lanes), decline});
  });
}

}  // namespace cotan::detail::host
