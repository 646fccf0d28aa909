#include "normalising_flow/flow.hpp"

#include <numbers>

#include "cotan/cotan.hpp"

namespace flow {
namespace {

constexpr int kLayers = 4, kHidden = 16, kHalf = kDimension / 2;
const double kLogTwoPi = std::log(2 * std::numbers::pi);

ct::Tensor shear() {
  return ct::tensor({{2, 1, 0, 0}, {0, 1, -1, 0}, {1, 0, 2, 1}, {0, 1, 0, 2}}) / 2;
}

}  // namespace

Flow random_flow(const ct::Tensor& key) {
  Flow flow;
  for (int i = 0; i < kLayers; ++i) {
    const ct::Tensor keys = ct::random::split(ct::random::fold_in(key, i), 3);
    // The factors of a random rotation. Without p it is still one, with its rows in another order.
    const auto [p, l, u] =
        ct::linalg::lu(ct::linalg::qr(ct::random::normal(keys(0), {kDimension, kDimension})).q);
    flow.push_back({.lu = tril(l, -1) + u,
                    .hidden_weight = ct::random::normal(keys(1), {kHalf, kHidden}) / 2,
                    .hidden_bias = ct::random::normal(keys(2), {kHidden}),
                    .output_weight = ct::zeros({kHidden, kDimension}),
                    .output_bias = ct::zeros({kDimension})});
  }
  return flow;
}

Image push(const Flow& flow, const ct::Tensor& x) {
  ct::Tensor z = x, log_volume = 0;
  for (const Layer& layer : flow) {
    const ct::Tensor l = tril(layer.lu, -1) + ct::eye(kDimension), u = triu(layer.lu);
    const ct::Tensors half = split(matmul(z, matmul(l, u)), 2, 1);
    const ct::Tensor hidden = tanh(matmul(half[0], layer.hidden_weight) + layer.hidden_bias);
    const ct::Tensors change = split(matmul(hidden, layer.output_weight) + layer.output_bias, 2, 1);
    const ct::Tensor log_scale = change[0], shift = change[1];
    z = ct::concatenate({half[0], (half[1] + shift) * exp(log_scale)}, 1);
    log_volume += sum(log(abs(diagonal(u)))) + sum(log_scale, 1);
  }
  return {z, log_volume};
}

ct::Tensor log_density(const Flow& flow, const ct::Tensor& x) {
  const auto [z, log_volume] = push(flow, x);
  return log_volume - sum(square(z) + kLogTwoPi, 1) / 2;
}

ct::Tensor draw(const ct::Tensor& key, int count) {
  const ct::Tensors half = split(ct::random::normal(key, {count, kDimension}), 2, 1);
  return matmul(ct::concatenate({half[0], half[1] + square(half[0]) - 1}, 1), shear());
}

// The bend keeps volumes, so only the shear adds to the entropy of a normal density.
double entropy() {
  return kDimension * (kLogTwoPi + 1) / 2 + ct::linalg::slogdet(shear()).logabsdet.item();
}

}  // namespace flow
