// The twenty main models for libtorch. compare.py builds this against the peers' PyTorch.
#include <ATen/ATen.h>
#include <torch/csrc/autograd/autograd.h>

#include <map>
#include <numbers>

#include "../noise.hpp"
#include "../worker.hpp"

namespace {

using at::Tensor;
using Tensors = std::vector<Tensor>;
using X = const Tensors&;

struct Problem {
  std::function<Tensor(X)> f;
  Tensors start;
};

Tensor draw(int stream, at::IntArrayRef shape) {
  return at::tensor(models::noise(stream, c10::multiply_integers(shape))).reshape(shape);
}
Tensor unit(int n) { return at::eye(n, at::kDouble); }
Tensor single(const Tensor& x) { return x.to(at::kFloat); }
Tensor solve_lower(const Tensor& a, const Tensor& b) {
  return at::linalg_solve_triangular(a, b, false);
}
Tensor gaussian_cost(const Tensor& factor, const Tensor& whitened) {
  return 0.5 * whitened.square().sum() + factor.diagonal().log().sum();
}

Problem small_ops() {
  return {[c = draw(2, {4})](X x) {
            Tensor y = x[0];
            for (int i = 0; i < 250; ++i) y = y.sin() * c + x[0] * 0.5;
            return y.sum();
          },
          {draw(1, {4})}};
}

Problem log_sum_exp() {
  return {[](X x) {
            const Tensor top = x[0].max();
            return top + (x[0] - top).exp().sum().log();
          },
          {draw(1, {1'280'000})}};
}

Problem rosenbrock() {
  return {[](X x) {
            const Tensor head = x[0].slice(0, 0, -1), tail = x[0].slice(0, 1);
            return (100 * (tail - head.square()).square() + (1 - head).square()).sum();
          },
          {draw(1, {1'000'000})}};
}

Problem pair_potential() {
  return {[](X x) {
            const Tensor r2 = (x[0].unsqueeze(1) - x[0]).square().sum(-1) + 0.5;
            const Tensor r6 = (r2 * r2 * r2).reciprocal();
            return (r6 * r6 - r6).sum();
          },
          {5 * draw(1, {1000, 3})}};
}

Problem mixture() {
  return {[points = draw(4, {10'000, 10})](X p) {
            const Tensor z = at::einsum("kij,knj->kni", {p[2].tril(), points - p[1].unsqueeze(1)});
            return (p[0].unsqueeze(1) - 0.5 * z.square().sum(-1)).logsumexp(0).sum();
          },
          {draw(1, {25}), draw(2, {25, 10}), draw(3, {25, 10, 10})}};
}

Problem gaussian_process() {
  return {[t = 20 * draw(2, {512}), y = draw(3, {512, 1}), one = unit(512)](X x) {
            const Tensor p = x[0].exp(), d = t.unsqueeze(1) - t;
            const Tensor k =
                p[0] * (-d.square() / p[1]).exp() +
                p[2] * (-d.square() / 100 - (std::numbers::pi * d).sin().square() / p[3]).exp();
            const Tensor factor = at::linalg_cholesky(k + p[4] * one);
            return gaussian_cost(factor, solve_lower(factor, y));
          },
          {draw(1, {5})}};
}

Problem perceptron() {
  return {[data = single(draw(3, {256, 784})), labels = single(draw(4, {256, 10}))](X p) {
            return (data.matmul(p[0]).tanh().matmul(p[1]) - labels).square().mean();
          },
          {single(draw(1, {784, 256}) / 16), single(draw(2, {256, 10}) / 16)}};
}

Problem slogdets(at::IntArrayRef shape) {
  return {[](X a) { return std::get<1>(at::linalg_slogdet(a[0])).sum(); }, {draw(1, shape)}};
}

/// The sum of the entries of f(a), with random weights.
Problem weighted(Tensor (*f)(const Tensor&), at::IntArrayRef shape, double scale = 1) {
  return {[f, w = draw(2, shape)](X a) { return (w * f(a[0])).sum(); }, {draw(1, shape) * scale}};
}

Tensor both_triangles(const Tensor& a) {
  const auto [p, l, u] = at::linalg_lu(a);
  return l + u;
}
Tensor truncated(const Tensor& a) {
  const auto [u, s, vh] = at::linalg_svd(a, false);
  return (u.slice(1, 0, 32) * s.slice(0, 0, 32)).matmul(vh.slice(0, 0, 32));
}
Tensor evolution(const Tensor& h) {
  return at::real(at::linalg_matrix_exp((h + h.mT()) * c10::complex<double>(0, -1)));
}
Tensor rotation(const Tensor& a) {
  const auto [u, s, vh] = at::linalg_svd(a, false);
  return u.matmul(vh);
}

Problem eigh() {
  return {[w = draw(2, {256, 256})](X a) {
            const auto [values, vectors] = at::linalg_eigh((a[0] + a[0].mT()) / 2);
            return values[0] + (w * vectors.square()).sum();
          },
          {draw(1, {256, 256})}};
}

Problem runge_kutta() {
  return {
      [](X x) {
        constexpr double h = 0.01;
        const Tensor p = x[0] / 2 + 1;
        const auto rate = [&](const Tensor& y) {
          return at::stack({p[0] * y[0] - p[1] * y[0] * y[1], p[2] * y[0] * y[1] - p[3] * y[1]});
        };
        Tensor y = at::tensor({1.0, 0.5});
        for (int step = 0; step < 1000; ++step) {
          const Tensor k1 = rate(y), k2 = rate(y + h / 2 * k1), k3 = rate(y + h / 2 * k2);
          y = y + h / 6 * (k1 + 2 * k2 + 2 * k3 + rate(y + h * k3));
        }
        return y.square().sum();
      },
      {draw(1, {4})}};
}

Problem kalman() {
  return {[seen = draw(2, {1000, 4, 1}), one = unit(4)](X a) {
            Tensor mean = at::zeros({4, 1}, at::kDouble), cov = one;
            Tensors costs;
            for (const Tensor& y : seen.unbind()) {
              mean = a[0].matmul(mean);
              cov = a[0].matmul(cov).matmul(a[0].mT()) + one;
              const Tensor factor = at::linalg_cholesky(cov + one);
              const Tensor gain = solve_lower(factor, cov),
                           surprise = solve_lower(factor, y - mean);
              mean = mean + gain.mT().matmul(surprise);
              cov = cov - gain.mT().matmul(gain);
              costs.push_back(gaussian_cost(factor, surprise));
            }
            return at::stack(costs).sum();
          },
          {draw(1, {4, 4}) / 2}};
}

Problem matrix_product_state(int sites, int bond) {
  Tensors start;
  for (int i = 0; i < sites; ++i)
    start.push_back(draw(i + 1, {bond, 2, bond}) * std::sqrt(1.5 / bond));
  return {[one = unit(bond)](X tensors) {
            Tensor edge = one;
            for (const Tensor& a : tensors) edge = at::einsum("ab,asc,bsd->cd", {edge, a, a});
            return edge.trace().log();
          },
          start};
}

// libtorch contracts from left to right, which is the best order here.
Problem corner() {
  return {
      [](X p) {
        return at::einsum("ab,bic,ajd,ijkl->dlck", {p[0], p[1], p[1], p[2]}).square().sum().log();
      },
      {draw(1, {40, 40}), draw(2, {40, 9, 40}), draw(3, {9, 9, 9, 9})}};
}

models::Call prepare(const std::string& name) {
  const std::map<std::string, Problem (*)()> problems{
      {"small_ops", small_ops},
      {"log_sum_exp", log_sum_exp},
      {"rosenbrock", rosenbrock},
      {"pair_potential", pair_potential},
      {"mixture", mixture},
      {"gaussian_process", gaussian_process},
      {"perceptron", perceptron},
      {"slogdet", [] { return slogdets({256, 256}); }},
      {"expm", [] { return weighted(at::linalg_matrix_exp, {128, 128}, 0.125); }},
      {"lu", [] { return weighted(both_triangles, {256, 256}); }},
      {"svd", [] { return weighted(truncated, {256, 256}); }},
      {"eigh", eigh},
      {"many_slogdets", [] { return slogdets({4096, 8, 8}); }},
      {"many_expms", [] { return weighted(evolution, {1000, 4, 4}); }},
      {"many_svds", [] { return weighted(rotation, {10'000, 3, 3}); }},
      {"runge_kutta", runge_kutta},
      {"kalman", kalman},
      {"mps_thin", [] { return matrix_product_state(100, 4); }},
      {"mps_wide", [] { return matrix_product_state(30, 64); }},
      {"corner", corner}};
  if (!problems.contains(name)) return {};
  const Problem problem = problems.at(name)();
  for (const Tensor& leaf : problem.start) leaf.set_requires_grad(true);
  return [problem](bool with_norm) {
    const Tensor value = problem.f(problem.start);
    double squares = 0;
    for (const Tensor& part : torch::autograd::grad({value}, problem.start)) {
      if (with_norm) squares += part.to(at::kDouble).square().sum().item<double>();
    }
    return models::Outcome{value.item<double>(), std::sqrt(squares)};
  };
}

}  // namespace

int main() { models::serve(prepare); }
