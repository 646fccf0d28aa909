// Random programs of elementwise and structural ops, with their arguments.
#pragma once

#include <cmath>
#include <random>

#include "compile/support.hpp"

namespace cotan {

// The same seed makes the same choices, whether its tensors are plain or traced.
class RandomProgram {
 public:
  explicit RandomProgram(std::uint64_t seed) : engine_(seed) {}

  // Any strides; and, if wanted, a few entries that are zero, infinite or NaN.
  Tensors arguments(bool large, bool awkward, DType dtype) {
    const std::int64_t m = large ? one_of({3, 17, 70, 131}) : one_of({1, 2, 3, 5}),
                       n = large ? one_of({1, 3, 29, 67, 601}) : one_of({1, 3, 4, 7});
    const auto draw = [&](const Shape& shape) {
      Tensor x = noise(engine_(), shape);
      if (awkward) {
        for (const double odd : std::initializer_list<double>{0.0, -0.0, INFINITY, -INFINITY, NAN})
          x = where(random::uniform(random::key(engine_()), shape) < 0.3 / x.size(), odd, x);
      }
      return x.astype(dtype);
    };
    return {draw({m, n}), transpose(draw({n, m})), flip(draw({2 * n}), 0)(Slice({}, {}, 2)),
            broadcast_to(draw({m, 1}), {m, n}), draw({})};
  }

  Tensors run(Tensors values) {
    const Shape shape = values[0].shape();
    const auto pick = [&] {
      return values[below(2) == 0 ? values.size() - 1 : below(values.size())];
    };
    for (int i = 0; i < 14; ++i) {
      const Tensor a = pick(), b = pick();
      values.push_back(below(2) == 0 ? elementwise(a, b)
                                     : structural(broadcast_to(a, shape), broadcast_to(b, shape)));
    }
    return {values.back(), pick(), pick()};
  }

 private:
  std::size_t below(std::size_t n) { return engine_() % n; }
  std::int64_t one_of(const Shape& choices) { return choices[below(choices.size())]; }

  Tensor elementwise(In a, In b) {
    switch (below(14)) {
      case 0: return a + b;
      case 1: return a - 0.3 * b;
      case 2: return a * tanh(b);
      case 3: return a / (1 + square(b));
      case 4: return sin(a) + 0.0;
      case 5: return exp(-square(a)) * 1.0;
      case 6: return sqrt(abs(a) + 1);
      case 7: return maximum(a, b + 0.25);
      case 8: return where((a > 0.1) & (b < 0.7), a, -b);
      case 9: return logaddexp(a, b);
      case 10: return where(isfinite(a), a, 0.5) + 0.0 * b;
      case 11: return a + (b > 0.3).astype(a.dtype());
      case 12: return pow(abs(a) + 1, 0.5) - floor(tanh(b) + 0.37);
      default: return clip(a, -0.7, 0.9);
    }
  }

  // The result broadcasts to the operands' shape.
  Tensor structural(In a, In b) {
    const int axis = static_cast<int>(below(2));
    const std::int64_t m = a.shape(0), n = a.shape(1), cut = static_cast<std::int64_t>(below(n));
    switch (below(13)) {
      case 0: return flip(a, axis);
      case 1: return roll(a, one_of({1, -2, 9}), axis);
      case 2: return mean(a, axis, {.keepdims = true});
      case 3: return max(a + 0.01 * noise(1, {m, n}).astype(a.dtype()), axis, {.keepdims = true});
      case 4: return mean(a * b);
      case 5: return logsumexp(a, axis, {.keepdims = true});
      case 6: return concatenate({a(Slice(), Slice(cut)), b(Slice(), Slice(0, cut))}, 1);
      case 7: return a(Slice(), Slice(cut, cut + 1));
      case 8: return reshape(transpose(a), {m, n});
      case 9:
        return mean(stack({a, b, tanh(a)}, one_of({0, 2})) * 2.0, {0, 1, 2}) +
               sum(stack({a, b}, 2), 2);
      case 10: return concatenate({a(Slice({}, {}, 2)), b(Slice(1, {}, 2))}, 0);
      case 11: return n > 100 ? a : matmul(a, matmul(transpose(tanh(b)), tanh(a))) / (m * n);
      default: return cumsum(a, axis) / a.shape(axis);
    }
  }

  std::mt19937_64 engine_;
};

/// The mean of the program's results with its gradients, and then the results themselves.
inline Function random_function(std::uint64_t seed) {
  const auto results = [=](const Tensors& x) { return RandomProgram(seed).run(x); };
  return [=](const Tensors& x) {
    Tensors all = with_gradient([&](const Tensors& at) {
      const Tensors y = results(at);
      return mean(sin(y[0])) + mean(y[1] * y[2]);
    })(x);
    for (const Tensor& y : results(x)) all.push_back(y);
    return all;
  };
}

}  // namespace cotan
