// Models of linear algebra, on one large matrix or on many small ones.
#include <numbers>

#include "model.hpp"

namespace models {
namespace {

/// `products` is the rest of the work, in products of two such matrices.
Work one_matrix(Factorisation kind, std::int64_t n, double products) {
  return {16.0 * n * n, 2 * products * n * n * n, false, kind, n};
}
Work many_matrices(std::int64_t count, double n, double cubes) {
  return {16 * n * n * count, cubes * n * n * n * count};
}

Problem gaussian_process(Size size) {
  const std::int64_t n = size(512, 2);
  return {
      [t = 20 * draw(2, {n}), y = draw(3, {n, 1}), one = eye(n)](const Tensors& x) {
        const Tensor p = exp(x[0]), d = t(Slice(), newaxis) - t(newaxis);
        const Tensor k = p(0) * exp(-square(d) / p(1)) +
                         p(2) * exp(-square(d) / 100 - square(sin(std::numbers::pi * d)) / p(3));
        const Tensor factor = linalg::cholesky(k + p(4) * one);
        return 0.5 * sum(square(linalg::solve_triangular(factor, y))) + sum(log(diagonal(factor)));
      },
      {draw(1, {5})},
      one_matrix(Factorisation::cholesky_inverse, n, 40.0 / n)};
}

Problem slogdet(Size size) {
  const std::int64_t n = size(256, 2);
  return {[](const Tensors& a) { return linalg::slogdet(a[0]).logabsdet; },
          {draw(1, {n, n})},
          one_matrix(Factorisation::inverse, n, 0)};
}

Problem expm(Size size) {
  const std::int64_t n = size(128, 2);
  return {[w = draw(2, {n, n})](const Tensors& a) { return sum(w * linalg::expm(a[0])); },
          {draw(1, {n, n}) / 8},
          one_matrix(Factorisation::lu, n, 24)};
}

Problem lu(Size size) {
  const std::int64_t n = size(256, 2);
  return {[w = draw(2, {n, n})](const Tensors& a) {
            const auto r = linalg::lu(a[0]);
            return sum(w * (r.l + r.u));
          },
          {draw(1, {n, n})},
          one_matrix(Factorisation::lu, n, 2.0 / 3)};
}

Problem svd(Size size) {
  const std::int64_t n = size(256, 2);
  return {[w = draw(2, {n, n})](const Tensors& a) {
            const auto r = linalg::svd(a[0]);
            const Slice kept(0, 32);
            return sum(w * matmul(r.u(Slice(), kept) * r.s(kept), r.vh(kept)));
          },
          {draw(1, {n, n})},
          one_matrix(Factorisation::svd, n, 9 * 32.0 / n)};
}

Problem eigh(Size size) {
  const std::int64_t n = size(256, 2);
  return {[w = draw(2, {n, n})](const Tensors& a) {
            const auto r = linalg::eigh(a[0]);
            return r.values(0) + sum(w * square(r.vectors));
          },
          {draw(1, {n, n})},
          one_matrix(Factorisation::eigh, n, 2.5)};
}

Problem many_slogdets(Size size) {
  const std::int64_t n = size(4096);
  return {[](const Tensors& a) { return sum(linalg::slogdet(a[0]).logabsdet); },
          {draw(1, {n, 8, 8})},
          many_matrices(n, 8, 2)};
}

Problem many_expms(Size size) {
  const std::int64_t n = size(1000);
  return {[w = draw(2, {n, 4, 4})](const Tensors& h) {
            const std::complex<double> minus_i(0, -1);
            return sum(w * real(linalg::expm(minus_i * (h[0] + matrix_transpose(h[0])))));
          },
          {draw(1, {n, 4, 4})},
          many_matrices(n, 4, 8 * 24)};
}

Problem many_svds(Size size) {
  const std::int64_t n = size(10'000);
  return {[w = draw(2, {n, 3, 3})](const Tensors& a) {
            const auto r = linalg::svd(a[0]);
            return sum(w * matmul(r.u, r.vh));
          },
          {draw(1, {n, 3, 3})},
          many_matrices(n, 3, 21 + 14)};
}

Problem many_choleskys(Size size) {
  const std::int64_t n = size(4000);
  return {[y = draw(2, {n, 6, 1}), one = eye(6)](const Tensors& a) {
            const Tensor factor = linalg::cholesky(matmul(a[0], matrix_transpose(a[0])) + one);
            return sum(square(linalg::solve_triangular(factor, y))) + sum(log(diagonal(factor)));
          },
          {draw(1, {n, 6, 6})},
          many_matrices(n, 6, 5)};
}

Problem many_eighs(Size size) {
  const std::int64_t n = size(3000);
  return {[w = draw(2, {n, 5, 5})](const Tensors& a) {
            const auto r = linalg::eigh(a[0]);
            return sum(square(r.values)) + sum(w * square(r.vectors));
          },
          {draw(1, {n, 5, 5})},
          many_matrices(n, 5, 9 + 6)};
}

}  // namespace

Models matrix_models() {
  return {{"gaussian_process", gaussian_process},
          {"slogdet", slogdet},
          {"expm", expm},
          {"lu", lu},
          {"svd", svd},
          {"eigh", eigh},
          {"many_slogdets", many_slogdets},
          {"many_expms", many_expms},
          {"many_svds", many_svds},
          {"many_choleskys", many_choleskys},
          {"many_eighs", many_eighs}};
}

}  // namespace models
