#include "optim/flat_derivatives.hpp"

#include "cotan/compile.hpp"

namespace cotan::detail {

FlatDerivatives::FlatDerivatives(ScalarFunction f, const Coordinates& coordinates, bool compiles) {
  // The leaves are tracked, not the vector, or each leaf's gradient would be padded to its length.
  const auto both = [f, &coordinates](const Tensor& x) -> ValueAndGrad<Tensor, Tensor> {
    Recording tape("grad");
    TensorList leaves = coordinates.unpack(x), tracked;
    for (Tensor& leaf : leaves) {
      if (is_inexact(leaf.dtype())) tracked.push_back(leaf = tape.track(leaf));
    }
    const Tensor value = f(leaves);
    const TensorList gradients = tape.gradient(value, tracked, Recording::Sweep::last);
    const Tensor* next = gradients.begin();
    for (Tensor& leaf : leaves) {
      if (is_inexact(leaf.dtype())) leaf = *next++;
    }
    return {tape.untrack(value), coordinates.pack(leaves)};
  };
  value_and_gradient = both;
  hessian_times = [both](const Tensor& x, const Tensor& v) {
    return jvp([&](const Tensor& near) { return both(near).grad; }, x, v).tangent;
  };
  if (compiles) {
    value_and_gradient = compile(value_and_gradient);
    hessian_times = compile(hessian_times);
  }
}

}  // namespace cotan::detail
