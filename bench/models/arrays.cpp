// Models on large arrays: streaming, broadcasting and contraction.
#include "model.hpp"

namespace models {
namespace {

Problem log_sum_exp(Size size) {
  const std::int64_t n = size(1'280'000);
  return {[](const Tensors& x) {
            const Tensor top = max(x[0]);
            return top + log(sum(exp(x[0] - top)));
          },
          {draw(1, {n})},
          {16.0 * n, 24.0 * n}};
}

Problem rosenbrock(Size size) {
  const std::int64_t n = size(1'000'000);
  return {[](const Tensors& x) {
            const Tensor head = x[0](Slice(0, -1)), tail = x[0](Slice(1));
            return sum(100 * square(tail - square(head)) + square(1 - head));
          },
          {draw(1, {n})},
          {16.0 * n, 15.0 * n}};
}

Problem pair_potential(Size size) {
  const std::int64_t n = size(1000, 2);
  return {[](const Tensors& x) {
            const Tensor r2 = sum(square(x[0](Slice(), newaxis) - x[0](newaxis)), -1) + 0.5;
            const Tensor r6 = 1 / (r2 * r2 * r2);
            return sum(r6 * r6 - r6);
          },
          {5 * draw(1, {n, 3})},
          {48.0 * n, 30.0 * n * n}};
}

Problem mixture(Size size) {
  const std::int64_t n = size(10'000);
  return {[points = draw(4, {n, 10})](const Tensors& p) {
            const Tensor z =
                einsum("kij,knj->kni", {tril(p[2]), points(newaxis) - p[1](Slice(), newaxis)});
            return sum(logsumexp(p[0](Slice(), newaxis) - 0.5 * sum(square(z), -1), 0));
          },
          {draw(1, {25}), draw(2, {25, 10}), draw(3, {25, 10, 10})},
          {80.0 * n, 25.0 * 660 * n}};
}

Problem perceptron(Size size) {
  const std::int64_t n = size(256);
  return {[data = single(draw(3, {n, 784})), labels = single(draw(4, {n, 10}))](const Tensors& p) {
            return mean(square(matmul(tanh(matmul(data, p[0])), p[1]) - labels));
          },
          {single(draw(1, {784, 256}) / 16), single(draw(2, {256, 10}) / 16)},
          {4.0 * 784 * (n + 512), 256.0 * n * (4 * 784 + 80), true}};
}

Problem matrix_product_state(std::int64_t sites, std::int64_t bond) {
  Tensors start;
  for (int i = 0; i < sites; ++i)
    start.push_back(draw(i + 1, {bond, 2, bond}) * std::sqrt(1.5 / bond));
  return {[one = eye(bond)](const Tensors& tensors) {
            Tensor edge = one;
            for (In a : tensors) edge = einsum("ab,asc,bsd->cd", {edge, a, a});
            return log(trace(edge));
          },
          start,
          {32.0 * sites * bond * bond, 24.0 * sites * bond * bond * bond}};
}

Problem corner(Size size) {
  const std::int64_t n = size(40, 2);
  return {[](const Tensors& p) {
            return log(sum(square(einsum("ab,bic,ajd,ijkl->dlck", {p[0], p[1], p[1], p[2]}))));
          },
          {draw(1, {n, n}), draw(2, {n, 9, n}), draw(3, {9, 9, 9, 9})},
          {160.0 * n * n, 6.0 * n * n * (90 * n + 6561)}};
}

Problem classifier(Size size) {
  const std::int64_t n = size(4096);
  return {[data = draw(3, {n, 32}), labels = softmax(8 * draw(4, {n, 100}), 1)](const Tensors& p) {
            return -mean(sum(labels * log_softmax(matmul(data, p[0]) + p[1], 1), 1));
          },
          {draw(1, {32, 100}), draw(2, {100})},
          {8.0 * 132 * n, 100.0 * 160 * n}};
}

Problem attention(Size size) {
  const std::int64_t n = size(16);
  const auto heads = [&](int stream) { return single(draw(stream, {n, 128, 32})); };
  return {[](const Tensors& p) {
            const Tensor weights = softmax(einsum("hqd,hkd->hqk", {p[0], p[1]}) / 4, -1);
            return sum(square(matmul(weights, p[2])));
          },
          {heads(1), heads(2), heads(3)},
          {24.0 * 4096 * n, 128.0 * 128 * 414 * n, true}};
}

Problem tucker(Size size) {
  const std::int64_t n = size(60, 3);
  return {[target = draw(5, {n, n, n})](const Tensors& p) {
            return sum(square(einsum("abc,ia,jb,kc->ijk", {p[0], p[1], p[2], p[3]}) - target));
          },
          {draw(1, {8, 8, 8}), draw(2, {n, 8}), draw(3, {n, 8}), draw(4, {n, 8})},
          {8.0 * n * n * n, 52.0 * n * n * (n + 8)}};
}

}  // namespace

Models array_models() {
  return {{"log_sum_exp", log_sum_exp},
          {"rosenbrock", rosenbrock},
          {"pair_potential", pair_potential},
          {"mixture", mixture},
          {"perceptron", perceptron},
          {"mps_thin", [](Size size) { return matrix_product_state(size(100), 4); }},
          {"mps_wide", [](Size size) { return matrix_product_state(size(30), 64); }},
          {"corner", corner},
          {"classifier", classifier},
          {"attention", attention},
          {"tucker", tucker}};
}

}  // namespace models
