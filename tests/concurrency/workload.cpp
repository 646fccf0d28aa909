#include "concurrency/workload.hpp"

namespace cotan::testing {

Workload::Workload()
    : weights_(noise(1, {3, 3})),
      compiled_(compile(grad([](In x) { return sum(x * x * x); }))),
      pullback_(vjp([](In w) { return tanh(matmul(w, w)); }, weights_).pullback) {}

Tensor Workload::with_caches(int variant) const {
  const auto network = [&](In a) { return einsum("ij,jk,ki->", {a, weights_, a}); };
  return sum(vmap(grad(network))(noise(variant, {variant + 2, 3, 3}))) +
         sum(compiled_(noise(variant, {variant % 2 == 0 ? 5 : 40'000}))) +
         sum(abs(fft::fft(noise(variant, {7 * (variant % 2 + 1)})))) +
         sum(pullback_(weights_ * variant));
}

Tensor Workload::with_everything(int variant) const {
  const auto spectrum = [](In a) {
    return max(abs(linalg::eigvalsh(matmul(a, a)))) + linalg::slogdet(a).logabsdet;
  };
  const auto special = [](In x) { return sum(lgamma(x + 2) * erf(x) * sin(x)); };
  return with_caches(variant) + sum(abs(grad(spectrum)(noise(variant, {40, 40}, DType::c128)))) +
         sum(grad(special)(weights_.astype(DType::mp))).astype(DType::f64);
}

}  // namespace cotan::testing
