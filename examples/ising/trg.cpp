#include "ising/trg.hpp"

#include <utility>

#include "cotan/cotan.hpp"

namespace ising {
namespace {

/// Each step halves the number of tensors, so the last one stands for 2^20 sites.
constexpr int kSteps = 20;

/// One site, with the legs up, left, down, right. Z is the contraction of a grid of them.
ct::Tensor site_tensor(const ct::Tensor& beta) {
  // The product of this with its transpose is a bond's weight, exp(beta s s').
  const ct::Tensor half_bond =
      ct::tensor({{1, 1}, {1, -1}}) * sqrt(ct::stack({cosh(beta), sinh(beta)}));
  return ct::einsum("su,sl,sd,sr->uldr", {half_bond, half_bond, half_bond, half_bond});
}

/// t[a, b, c, d] as nearly as can be the sum over x of first[a, b, x] second[x, c, d].
std::pair<ct::Tensor, ct::Tensor> halves(const ct::Tensor& t, int rank) {
  const ct::Shape legs = t.shape();
  // Symmetry ties many singular values. The result does not depend on how their vectors mix, which
  // is what broadening assumes. The tolerance drops the zeros, whose roots have no derivative.
  const auto [u, s, vh, discarded] = ct::linalg::svd_truncated(
      reshape(t, {legs[0] * legs[1], -1}), {.rank = rank, .tolerance = 1e-12, .broadening = 1e-12});
  return {reshape(u * sqrt(s), {legs[0], legs[1], -1}),
          reshape(expand_dims(sqrt(s), 1) * vh, {-1, legs[2], legs[3]})};
}

/// Cuts the sites along alternate diagonals, and joins the four halves around every other square.
ct::Tensor coarsened(const ct::Tensor& t, int rank) {
  const auto [up_left, down_right] = halves(t, rank);
  const auto [left_down, right_up] = halves(transpose(t, {1, 2, 3, 0}), rank);
  // The square's sides are n, w, s and e.
  return ct::einsum("uwn,lsw,esd,ner->uldr", {down_right, right_up, up_left, left_down});
}

}  // namespace

ct::Tensor log_partition(const ct::Tensor& beta, int rank) {
  ct::Tensor t = site_tensor(beta), total = 0.0;
  double sites = 1;
  for (int step = 0; step < kSteps; ++step, sites *= 2) {
    const ct::Tensor size = ct::linalg::norm(t);
    total += log(size) / sites;
    t = coarsened(t / size, rank);
  }
  return total + log(ct::einsum("ulul->", {t})) / sites;
}

}  // namespace ising
