// Values and gradients of models that fusion decides, eager and compiled.
#include <benchmark/benchmark.h>

#include "cotan/cotan.hpp"

namespace {

namespace ct = cotan;
using ct::Slice, ct::Tensor, ct::Tensors;
using In = const Tensor&;

Tensor draw(const ct::Shape& shape) { return ct::random::uniform(ct::random::key(1), shape) - 0.5; }

Tensor small_ops(In x) {
  const Tensor c = ct::tensor({0.9, -0.7, 0.5, 0.3});
  Tensor y = x;
  for (int round = 0; round < 250; ++round) y = sin(y) * c + x * 0.5;
  return sum(y);
}

Tensor log_sum_exp(In x) {
  const Tensor top = max(x);
  return top + log(sum(exp(x - top)));
}

Tensor rosenbrock(In x) {
  const Tensor head = x(Slice(0, -1));
  return sum(100 * square(x(Slice(1)) - square(head)) + square(1 - head));
}

// A softened Lennard-Jones potential.
Tensor pair_potential(In x) {
  const Tensor squares = sum(square(x(Slice(), ct::newaxis) - x), -1) + 0.5;
  const Tensor sixth = 1 / (squares * squares * squares);
  return sum(sixth * sixth - sixth);
}

// Lotka and Volterra's equations.
Tensor runge_kutta(In x) {
  constexpr double kStep = 0.01;
  const Tensor p = x + 1;
  const auto slope = [&](In y) {
    return ct::stack({p(0) * y(0) - p(1) * y(0) * y(1), p(2) * y(0) * y(1) - p(3) * y(1)});
  };
  const auto step = [&](In y) {
    const Tensor a = slope(y), b = slope(y + kStep / 2 * a), c = slope(y + kStep / 2 * b);
    return y + kStep / 6 * (a + 2 * b + 2 * c + slope(y + kStep * c));
  };
  return sum(square(ct::iterate(step, ct::tensor({1, 0.5}), 1000)));
}

// The negative log-likelihood of a filter with four states, and unit noise.
Tensor kalman(In transition) {
  const Tensor unit = ct::eye(4);
  const auto step = [&](const Tensors& state, In seen) {
    const Tensor mean = matmul(transition, state[0]);
    const Tensor spread = matmul(matmul(transition, state[1]), transpose(transition)) + unit;
    const Tensor root = ct::linalg::cholesky(spread + unit);
    const Tensor gain = transpose(ct::linalg::solve_triangular(root, spread));
    const Tensor error = ct::linalg::solve_triangular(root, seen - mean);
    return std::pair{Tensors{mean + matmul(gain, error), spread - matmul(gain, transpose(gain))},
                     0.5 * sum(square(error)) + sum(log(diagonal(root)))};
  };
  return sum(ct::scan(step, Tensors{ct::zeros({4, 1}), unit}, draw({1000, 4, 1})).second);
}

void model(benchmark::State& state, Tensor (*f)(In), const ct::Shape& shape) {
  const auto measure = [&](const auto& both) {
    const Tensor x = draw(shape);
    both(x);
    for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(both(x));
  };
  state.range(0) == 0 ? measure(ct::value_and_grad(f))
                      : measure(ct::compile(ct::value_and_grad(f)));
}

void both_ways(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgName("compiled")->Arg(0)->Arg(1)->UseRealTime()->Unit(benchmark::kMillisecond);
}

BENCHMARK_CAPTURE(model, small_ops, small_ops, {4})->Apply(both_ways);
BENCHMARK_CAPTURE(model, log_sum_exp, log_sum_exp, {1'280'000})->Apply(both_ways);
BENCHMARK_CAPTURE(model, rosenbrock, rosenbrock, {1'000'000})->Apply(both_ways);
BENCHMARK_CAPTURE(model, pair_potential, pair_potential, {1000, 3})->Apply(both_ways);
BENCHMARK_CAPTURE(model, runge_kutta, runge_kutta, {4})->Apply(both_ways);
BENCHMARK_CAPTURE(model, kalman, kalman, {4, 4})->Apply(both_ways);

}  // namespace
