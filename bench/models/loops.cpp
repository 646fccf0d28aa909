// Models that repeat a step.
#include "model.hpp"

namespace models {
namespace {

Problem small_ops(Size size) {
  const std::int64_t n = size(250);
  return {[n, c = draw(2, {4})](const Tensors& x) {
            Tensor y = x[0];
            for (int i = 0; i < n; ++i) y = sin(y) * c + x[0] * 0.5;
            return sum(y);
          },
          {draw(1, {4})},
          {96, 4.0 * 47 * n}};
}

Problem runge_kutta(Size size) {
  const std::int64_t n = size(1000);
  return {[n, start = tensor({1, 0.5})](const Tensors& x) {
            constexpr double h = 0.01;
            const Tensor p = x[0] / 2 + 1;
            const auto rate = [&](In y) {
              return stack({p(0) * y(0) - p(1) * y(0) * y(1), p(2) * y(0) * y(1) - p(3) * y(1)});
            };
            const auto step = [&](In y) {
              const Tensor k1 = rate(y), k2 = rate(y + h / 2 * k1), k3 = rate(y + h / 2 * k2);
              return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + rate(y + h * k3));
            };
            return sum(square(iterate(step, start, n)));
          },
          {draw(1, {4})},
          {64, 174.0 * n}};
}

Problem kalman(Size size) {
  const std::int64_t n = size(1000);
  return {[seen = draw(2, {n, 4, 1}), one = eye(4)](const Tensors& x) {
            In a = x[0];
            const auto step = [&](const Tensors& carry, In y) {
              const Tensor mean = matmul(a, carry[0]);
              const Tensor cov = matmul(matmul(a, carry[1]), transpose(a)) + one;
              const Tensor factor = linalg::cholesky(cov + one);
              const Tensor gain = linalg::solve_triangular(factor, cov);
              const Tensor surprise = linalg::solve_triangular(factor, y - mean);
              return std::pair{Tensors{mean + matmul(transpose(gain), surprise),
                                       cov - matmul(transpose(gain), gain)},
                               Tensors{0.5 * sum(square(surprise)) + sum(log(diagonal(factor)))}};
            };
            return sum(scan(step, Tensors{zeros({4, 1}), one}, seen).second[0]);
          },
          {draw(1, {4, 4}) / 2},
          {32.0 * n, 2000.0 * n}};
}

// Reaction and diffusion on a square, with a zero boundary.
Problem stencil(Size size) {
  const std::int64_t n = size(256, 2);
  return {[](const Tensors& x) {
            const auto step = [](In u) {
              const Tensor p = pad(u, {1, 1}, {1, 1});
              const Slice inner(1, -1), before(0, -2), after(2);
              const Tensor around =
                  p(before, inner) + p(after, inner) + p(inner, before) + p(inner, after);
              return u + 0.2 * (around - 4 * u) + 0.05 * u * (1 - u * u);
            };
            return sum(square(iterate(step, x[0], 40)));
          },
          {draw(1, {n, n})},
          {16.0 * n * n, 40.0 * 26 * n * n}};
}

Problem lstm(Size size) {
  constexpr std::int64_t kBatch = 32, kWidth = 64;
  const std::int64_t n = size(50);
  return {[inputs = single(draw(4, {n, kBatch, 16}))](const Tensors& p) {
            const auto step = [&](const Tensors& state, In x) {
              const Tensor z = matmul(x, p[0]) + matmul(state[0], p[1]) + p[2];
              const auto gate = [&](int i) {
                return z(Slice(), Slice(i * kWidth, (i + 1) * kWidth));
              };
              const Tensor cell = sigmoid(gate(0)) * state[1] + sigmoid(gate(1)) * tanh(gate(2));
              const Tensor hidden = sigmoid(gate(3)) * tanh(cell);
              return std::pair{Tensors{hidden, cell}, hidden};
            };
            const Tensor zero = zeros({kBatch, kWidth}, DType::f32);
            return mean(square(scan(step, Tensors{zero, zero}, inputs).second));
          },
          {single(draw(1, {16, 4 * kWidth}) / 4), single(draw(2, {kWidth, 4 * kWidth}) / 8),
           single(draw(3, {4 * kWidth}))},
          {2048.0 * n + 165'000, 4.0 * kBatch * kWidth * 480 * n, true}};
}

Problem recurrent_cell(Size size) {
  const std::int64_t n = size(500);
  return {[inputs = draw(2, {n, 24})](const Tensors& p) {
            const auto step = [&](In h, In x) {
              const Tensor next = tanh(matmul(p[0], h) + x);
              return std::pair{next, sum(square(next))};
            };
            return sum(scan(step, zeros({24}), inputs).second);
          },
          {draw(1, {24, 24}) / 4},
          {192.0 * n, 24.0 * 170 * n}};
}

Problem sinkhorn(Size size) {
  const std::int64_t n = size(200, 2);
  return {[n, target = draw(2, {n, 2})](const Tensors& x) {
            const Tensor cost = sum(square(x[0](Slice(), newaxis) - target(newaxis)), -1) / 0.1;
            const auto step = [&](In g) {
              const Tensor f = -logsumexp(g(newaxis) - cost, 1);
              return -logsumexp(f(Slice(), newaxis) - cost, 0);
            };
            const Tensor g = iterate(step, zeros({n}), 30);
            return sum(softmax(g(newaxis) - cost, 1) * cost);
          },
          {draw(1, {n, 2})},
          {48.0 * n, 60.0 * 28 * n * n}};
}

}  // namespace

Models loop_models() {
  return {{"small_ops", small_ops}, {"runge_kutta", runge_kutta},
          {"kalman", kalman},       {"stencil", stencil},
          {"lstm", lstm},           {"recurrent_cell", recurrent_cell},
          {"sinkhorn", sinkhorn}};
}

}  // namespace models
