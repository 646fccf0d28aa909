#include "cases.hpp"

#include "cotan/cotan.hpp"
#include "cotan/svd_driver.hpp"
#include "devices/backend.hpp"

namespace gpu_bench {
namespace {

using namespace cotan;
namespace la = cotan::linalg;
using In = const Tensor&;
using std::int64_t;

/// Like random numbers in [-1, 1], and the same in every library.
Tensor noise(const Shape& shape, DType dtype = DType::f64) {
  const Tensor k = arange(detail::element_count(shape)).astype(DType::f64);
  return reshape(sin(square(mod(k, 10'000'019))), shape).astype(dtype);
}

Tensor indices(int64_t length, int64_t count) {
  return mod(floor(abs(noise({length})) * 1e9).astype(DType::i64), count);
}

template <class F, class... Arguments>
Call compiled(F f, Arguments... x) {
  return [run = compile(f), x...] { return run(x...); };
}

/// Of the sum of f's result, with respect to its first argument.
template <class F, class... Others>
Call gradient(F f, In x, Others... others) {
  const auto slope = [f](In at, const Others&... rest) {
    return grad([&](In y) { return sum(f(y, rest...)); })(at);
  };
  return compiled(slope, x, others...);
}

Call plain_copy(In x) {
  return [x] {
    const auto& backend = *detail::find_backend(x.device(), x.dtype());
    Tensor y = backend.allocate(x.shape(), x.dtype());
    backend.copy(x, y);
    return y;
  };
}

Call svd_by(la::SvdDriver driver, In a) {
  la::set_svd_driver(driver);
  return [a] { return la::svd(a).s; };
}

/// The two-site effective Hamiltonian of DMRG, applied to a state.
Call network(int64_t bond) {
  const Tensor edge = noise({bond, 5, bond}), site = noise({5, 5, 2, 2});
  return [operands = Tensors{edge, noise({bond, 2, 2, bond}), site, site, edge}] {
    return einsum("awb,bstc,wvps,vuqt,duc->apqd", operands);
  };
}

// ---- Bound by memory

Tensor bump(In x) { return x * x * exp(-x) + 1; }
Tensor sum_of_bumps(In x) { return sum(bump(x)); }
Tensor column_sums(In x) { return sum(bump(x), 0); }
Tensor row_softmax(In x) { return softmax(x, 1); }
Tensor softmax_squared(In x) { return square(softmax(x, 1)); }
Tensor plus_transpose(In x) { return x + 2 * transpose(x); }
Tensor laplacian(In u) {
  const Tensor p = pad(u, {1, 1}, {1, 1});
  const Slice low{0, -2}, middle{1, -1}, high{2, {}};
  return p(low, middle) + p(high, middle) + p(middle, low) + p(middle, high) - 4 * u;
}
Tensor running_sum(In x) { return cumsum(x * x, 0); }

// ---- Indexing

Tensor looked_up(In table, In rows) { return square(take(table, rows, 0)); }
Tensor sorted(In x) { return sort(x, 0); }

// ---- Batches

Tensor logdets(In a) { return la::slogdet(a).logabsdet; }
Tensor exponentials(In a) { return square(la::expm(a)); }
Tensor solutions(In a, In b) { return square(la::solve(a, b)); }
Tensor log_likelihoods(In a, In y) {
  const Tensor l = la::cholesky(matmul(a, adjoint(a)) + eye(a.shape(-1)));
  return sum(square(la::solve_triangular(l, y))) + sum(log(diagonal(l)));
}
Tensor eigenvalues(In a) { return exp(la::eigh(a + adjoint(a)).values); }
Tensor singular_values(In a) { return la::svd(a).s; }
Tensor triangles(In a) { return abs(la::qr(a).r); }
Tensor pendulums(In start) {
  const auto rate = [](In y) { return stack({y(1), -sin(y(0)) - y(1) / 10}); };
  const auto step = [&](In y) { return y + 0.05 * rate(y + 0.025 * rate(y)); };
  return vmap([&](In y) { return square(iterate(step, y, 100)); })(start);
}

Tensor perceptron(In w, In x) { return square(tanh(matmul(tanh(matmul(x, w) / 32), w) / 32)); }
Tensor spectrum(In x) { return square(abs(fft::rfft(x))); }

}  // namespace

std::vector<Case> cases(const Sizes& n) {
  const int64_t edge = std::llround(std::sqrt(n.numbers));
  const auto line = [n] { return noise({n.numbers}, DType::f32); };
  const auto rows = [n](int64_t width) { return noise({n.numbers / width, width}, DType::f32); };
  const auto field = [edge] { return noise({edge, edge}, DType::f32); };
  const auto batch = [n](int64_t side, int64_t columns) { return noise({n.batch, side, columns}); };
  const auto dominant = [=](int64_t side) { return batch(side, side) + side / 2 * eye(side); };
  const auto matrix = [n] { return noise({n.side, n.side}); };
  const auto look_up = [](const Shape& table, int64_t count) {
    return gradient(looked_up, noise(table, DType::f32), indices(count, table[0]));
  };
  const double pass = 4 * static_cast<double>(n.numbers);
  return {
      {"copy", [=] { return plain_copy(line()); }, 2 * pass},
      {"fused_map", [=] { return compiled(bump, line()); }, 2 * pass},
      {"fused_map_reduce", [=] { return compiled(sum_of_bumps, line()); }, pass},
      {"fused_gradient", [=] { return gradient(bump, line()); }, 2 * pass},
      {"column_sums", [=] { return compiled(column_sums, rows(1000)); }, pass},
      {"softmax_10", [=] { return compiled(row_softmax, rows(10)); }, 2 * pass},
      {"softmax_1000", [=] { return compiled(row_softmax, rows(1000)); }, 2 * pass},
      {"softmax_gradient", [=] { return gradient(softmax_squared, rows(1000)); }, 2 * pass},
      {"stencil", [=] { return compiled(laplacian, field()); }, 2 * pass},
      {"transpose", [=] { return compiled(plus_transpose, field()); }, 3 * pass},
      {"cumsum", [=] { return compiled(running_sum, noise({n.numbers / 2})); }, 2 * pass},
      {"sort", [=] { return compiled(sorted, noise({n.numbers / 10}, DType::f32)); }},
      {"embedding_gradient", [=] { return look_up({n.numbers / 2000, 64}, n.numbers / 100); }},
      {"histogram_gradient", [=] { return look_up({1000}, n.numbers / 10); }},
      {"slogdet_gradient", [=] { return gradient(logdets, dominant(16)); }},
      {"expm_gradient", [=] { return gradient(exponentials, batch(16, 16)); }},
      {"solve_gradient", [=] { return gradient(solutions, dominant(32), batch(32, 1)); }},
      {"cholesky_gradient", [=] { return gradient(log_likelihoods, batch(8, 8), batch(8, 1)); }},
      {"eigh_gradient", [=] { return gradient(eigenvalues, batch(8, 8)); }},
      {"svd_gradient", [=] { return gradient(singular_values, batch(8, 8)); }},
      {"qr_gradient", [=] { return gradient(triangles, dominant(8)); }},
      {"pendulum_gradient", [=] { return gradient(pendulums, noise({10 * n.batch, 2})); }},
      {"perceptron_gradient",
       [=] {
         return gradient(perceptron, noise({n.bond, n.bond}, DType::f32),
                         noise({8 * n.bond, n.bond}, DType::f32));
       }},
      {"fft_gradient", [=] { return gradient(spectrum, noise({n.batch, 1024}, DType::f32)); }},
      {"process_gradient", [=] { return gradient(log_likelihoods, matrix(), noise({n.side, 1})); }},
      {"lu", [=]() -> Call { return [a = matrix()] { return la::lu(a).u; }; }},
      {"svd", [=] { return svd_by(la::SvdDriver::automatic, matrix()); }},
      {"svd_jacobi", [=] { return svd_by(la::SvdDriver::jacobi, matrix()); }},
      {"svd_polar", [=] { return svd_by(la::SvdDriver::polar, matrix()); }},
      {"tensor_network", [=] { return network(n.bond); }}};
}

}  // namespace gpu_bench
