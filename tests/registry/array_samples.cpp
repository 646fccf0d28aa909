// Structure, reductions, products, transforms and random numbers. An op that only rules use has a
// derivative for its sample.

#include "registry/samples.hpp"

namespace cotan::testing {
namespace {

const ScatterDimensions kRows{
    .update_window_dims = {1}, .inserted_window_dims = {0}, .scatter_dims_to_operand_dims = {0}};
Tensor rows(const std::vector<std::int64_t>& positions) { return expand_dims(ints(positions), 1); }
Tensor key_from(In a) { return random::fold_in(random::key(7), argmax(a, 0)); }
Tensor slope_of(const Function& f, In x, In v) { return jvp(f, x, v).tangent; }

}  // namespace

Samples array_samples() {
  // clang-format off
  return {
      SAMPLE(real, ({3}), a.astype(complex_dtype(a.dtype())) * kI),
      SAMPLE(real, ({3}), a * (3 * a).astype(DType::i32).astype(a.dtype())),
      SAMPLE(both, ({2, 3}), contiguous(transpose(a))),
      SAMPLE(both, ({2, 3, 4}), reshape(transpose(a, {2, 0, 1}), {8, -1})),
      SAMPLE(both, ({2, 3, 4}), moveaxis(flip(a, {0, 2}), {0, 1}, {-1, 0})),
      SAMPLE(both, ({3, 1}), broadcast_in_dim(a, {2, 4, 3}, {2, 1})),
      SAMPLE(both, ({4, 5}), a(Slice(3, 0, -2), newaxis, -1)),
      SAMPLE(both, ({3, 2, 4}), diagonal(a, 2, 0)),
      SAMPLE(both, ({2, 3}), diag_embed(a, 0, 2)),
      SAMPLE(both, ({3, 4}), pad(a, {-2, 1}, {2, -3}, {2, 1})),
      SAMPLE(both, ({2, 3, 4}), tril(a, 1) + 2 * triu(a, 2)),
      SAMPLE(both, ({2, 3}, {2, 1}), concatenate({a, b, roll(a, 1, 1)}, 1)),
      SAMPLE(both, ({2, 4}), stack(split(a, 2, 1), -1)),
      SAMPLE(both, ({4, 5}, {2}), a.at(Slice(1, 3), 2).set(b)),
      SAMPLE(both, ({4, 5}, {}), a.at(Slice({}, {}, -2)).add(b)),
      SAMPLE(both, ({4, 2}, {3, 2}), a.at(ints({1, 3, 1})).set(b)),
      // Compilers differ in which operand they compute first. The other order updates in place, in no kernel.
      SAMPLE(both, ({2}, {3}), sum(square(grad([&](In x) { const Tensor whole = sum(x * x); return real(sum(x(Slice(4, 7)) * x(5) * b) + whole); })(pad(a, {4}, {200}))))),
      SAMPLE(both, ({3, 2, 4}, {3, 2}), a.at(ints({0, 2, 0}), Slice(), ints({1, -1, 1})).add(b)),
      SAMPLE(both, ({4, 5}), take(a, reshape(ints({4, 4, 0, -2}), {2, 2}), 1)),
      SAMPLE(real, ({4, 3}, {2, 3}), take_along_axis(a, argsort(b, 0), 0)),
      SAMPLE(real, ({4, 5}, {2, 3}), dynamic_slice(a, argmax(b, 1), {3, 2})),
      SAMPLE(both, ({4, 5}, {2, 2}), dynamic_update_slice(a, b, ints({3, 1}))),
      SAMPLE(both, ({4, 3}), gather(a, rows({2, 9}), {.offset_dims = {0, 2}, .start_index_map = {0}}, {2, 3})),
      SAMPLE(both, ({4, 2}, {3, 2}), scatter(a, rows({1, 7, 1}), b, kRows, ScatterMode::add)),
      SAMPLE(real, ({4, 2}, {3, 2}), scatter(a, rows({1, 3, 1}), b, kRows, ScatterMode::max)),
      SAMPLE(real, ({4, 2}, {3, 2}), scatter(a, rows({0, 0, 2}), b, kRows, ScatterMode::min)),

      SAMPLE(both, ({2, 3, 4}), sum(a, {0, -1})),
      SAMPLE(both, ({2, 3}), mean(a, 1, {.keepdims = true}) + var(a, 0)),
      SAMPLE(both, ({2, 3, 2}), prod(a + 1, {0, 2})),
      SAMPLE(real, ({2, 3, 4}), max(a, {0, 2}) * min(a, 1, {.keepdims = true})(0, 0, Slice(0, 3))),
      SAMPLE(real, ({3, 4}), logsumexp(5 * a, 0)),
      SAMPLE(real, ({3, 4}), softmax(a, 0) + log_softmax(a, 1)),
      SAMPLE(real, ({3, 4}), where(any(a > 0.5, 0) & ~all(a > 0, 0), a, 0)),
      SAMPLE(both, ({3, 4}), cumsum(a, 0) + cumprod(a, 1)),
      SAMPLE(both, ({3, 4}, {3, 4}), slope_of([](In x) { return cumprod(x, 0); }, a, b)),
      SAMPLE(real, ({3, 4}), sort(a, 1)),
      SAMPLE(real, ({3, 4}), top_k(a, 2, 0).values * take(a(0), argmin(a, 0), 0)),

      SAMPLE(both, ({2, 1, 3, 4}, {3, 4, 2}), matmul(a, b)),
      SAMPLE(both, ({2, 3, 4}, {4, 2}, {2}), matmul(matmul(a, b), c)),
      SAMPLE(both, ({3, 4}, {2, 4, 2}, {3}), matmul(c, matmul(a, b))),
      SAMPLE(both, ({2, 3}, {3}), kron(a, outer(b, b))),
      SAMPLE(both, ({3, 2, 4}, {4, 5, 2}), dot_general(a, b, {{2}, {0}, {1}, {2}})),
      SAMPLE(both, ({3, 2, 4}, {2, 4}), tensordot(a, b)),
      SAMPLE(both, ({3, 2, 4}, {4, 3, 2}), einsum("abc,cad->db", {a, b})),
      SAMPLE(both, ({3, 3}, {3, 2}, {2}), einsum("ii,ij,j->jj", {a, b, c})),
      SAMPLE(real, ({3, 4}, {4, 2}), einsum("ij,jk->ik", {a, b}, {.semiring = Semiring::max_plus})),
      SAMPLE(real, ({3, 4}, {4, 2}), einsum("ij,jk->ik", {a, b}, {.semiring = Semiring::min_plus})),
      SAMPLE(real, ({3, 4}, {4, 2}), einsum("ij,jk->ik", {a + 1, b + 1}, {.semiring = Semiring::max_times})),
      SAMPLE(real, ({3, 4}, {4, 2}), einsum("ij,jk->ik", {a, b}, {.semiring = Semiring::log_sum_exp})),

      SAMPLE(real, ({3, 4}, {4, 2}), slope_of([&](In x) { return einsum("ij,jk->ik", {x, b}, {.semiring = Semiring::log_sum_exp}); }, a, a * a)),

      SAMPLE(both, ({3, 4}), fft::fftn(a) + fft::ifft(a, 0)),
      SAMPLE(real, ({3, 5}, {3, 5}), fft::irfftn(fft::rfftn(a) * fft::rfftn(b), {3, 5})),
      SAMPLE(real, ({4, 6}), fft::rfft(a) * fft::rfft(a, 0)(1, Slice(0, 4))),
      SAMPLE(both, ({4, 4}), fft::irfft(a, 6) * fft::irfftn(a, {4, 4}, {1, 0})(2, 1)),

      SAMPLE(both, ({4, 5}, {2, 3}), correlate(a, b)),
      SAMPLE(both, ({2, 3}, {5}), convolve(a, b, {.mode = CorrelationMode::same})),
      SAMPLE(both, ({4, 6}, {2, 2, 2}), correlate(a, b, {.stride = {2}, .dilation = {3}, .padding = {1}, .channels = true, .groups = 2})),
      SAMPLE(real, ({5}, {3}), convolve(a, b, {.boundary = PadMode::reflect, .method = CorrelationMethod::fft})),
      SAMPLE(real, ({4}, {5}, {5, 2}), interp(2 * a + 2, 0.4 * b + arange(5).astype(b.dtype()), c)),
      SAMPLE(real, ({3}, {4}, {4}), CubicSpline(0.3 * b + arange(4).astype(b.dtype()), c)(2 * a + 1)),

      SAMPLE(real, ({4}), a * random::integers(key_from(a), {4}, -5, 5).astype(a.dtype())),
  };
  // clang-format on
}

}  // namespace cotan::testing
