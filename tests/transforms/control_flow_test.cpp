// Loops, branches and checkpoints, held against the same code written out in C++.

#include "support/expect.hpp"

namespace cotan::testing {
namespace {

// The value and every first and second derivative, alone and under vmap; eager and traced.
void expect_same_in_every_mode(const Function& f, const Function& written_out, In x, In elsewhere) {
  const Tensor v = noise(1, x.shape());
  const auto all_modes = [&](const Function& g) -> Function {
    const Function forward = [=](In y) { return jvp(g, y, v).tangent; },
                   reverse = [=](In y) { return sum(grad(g)(y) * v); };
    return [=](In y) {
      return ravel(Tensors{g(y), forward(y), grad(g)(y), jvp(forward, y, v).tangent,
                           jvp(reverse, y, v).tangent, grad(forward)(y), grad(reverse)(y)});
    };
  };
  const Tensor both = stack({x, elsewhere}),
               want = stack({all_modes(written_out)(x), all_modes(written_out)(elsewhere)});
  const auto traced = compile(all_modes(f), {.fuse = false});
  EXPECT_CLOSE(all_modes(f)(x), want(0), 1e-11);
  EXPECT_CLOSE(stack({traced(x), traced(elsewhere)}), want, 1e-11);
  EXPECT_EQ(traced.trace_count(), 1);
  EXPECT_CLOSE(vmap(all_modes(f))(both), want, 1e-11);
  EXPECT_CLOSE(vmap(traced)(both), want, 1e-11);
  const Tensor gradients = want(Slice(), Slice(2, 2 + x.size()));
  EXPECT_CLOSE(reshape(compile(grad([&](In xs) { return sum(vmap(f)(xs)); }))(both), {2, -1}),
               gradients, 1e-11);
  EXPECT_CLOSE(ravel(grad(compile(f))(x)), gradients(0), 1e-11);
}

TEST(Scan, MatchesALoopInEitherDirection) {
  for (const LoopOptions options : {LoopOptions{}, LoopOptions{.reverse = true},
                                    LoopOptions{.checkpoint = true}, LoopOptions{true, true}}) {
    const int steps = options.checkpoint ? 37 : 4;
    const Tensor items = noise(2, {steps, 2}), weights = noise(3, {steps});
    const auto step_with = [](In p) {
      return [p](const Tensors& carry, In item) {
        return std::pair{Tensors{sin(carry[0] * p + item), carry[1] + 1}, sum(carry[0]) * carry[1]};
      };
    };
    const Function f = [&](In p) {
      const auto [last, ys] = scan(step_with(p), Tensors{ones({2}), 0}, items * p(0), options);
      return sum(last[0]) + sum(ys * weights);
    };
    const Function written_out = [&](In p) {
      Tensors carry{ones({2}), 0};
      Tensor total = 0, y;
      for (int count = 0; count < steps; ++count) {
        const int i = options.reverse ? steps - 1 - count : count;
        std::tie(carry, y) = step_with(p)(carry, items(i) * p(0));
        total += y * weights(i);
      }
      return sum(carry[0]) + total;
    };
    expect_same_in_every_mode(f, written_out, tensor({0.7, -0.9}), tensor({0.2, 0.5}));
  }
}

TEST(Scan, TakesNumbersAndNoSteps) {
  const auto total = [](In xs) {
    return scan([](In carry, In x) { return std::pair{carry + x, carry}; }, 0.0, xs);
  };
  for (const int steps : {0, 3}) {
    const Tensor xs = ones({steps}, DType::f32);
    for (const auto& [last, ys] : {total(xs), compile(total)(xs)}) {
      EXPECT_EQ(last.item(), steps);
      EXPECT_CLOSE(ys, counting({steps}));
      EXPECT_TRUE(last.dtype() == DType::f32 && ys.dtype() == DType::f32);
    }
  }
  EXPECT_REFUSED(ShapeError, iterate([](In y) { return stack({y, y}); }, ones({}), 2), "iterate",
                 "carry");
  EXPECT_REFUSED(DTypeError,
                 compile([](In x) { return iterate([](In y) { return y * kI; }, x, 2); })(ones({})),
                 "c128");
  EXPECT_REFUSED(TraceError, compile([](In x) {
                   return iterate([](In y) { return y > 0 ? y : -y; }, x, 2);
                 })(ones({})),
                 "cond");
}

TEST(Iterate, IsTracedOnceWhateverItsLength) {
  const auto calls_to_trace = [](int steps) {
    int calls = 0;
    const auto slope =
        grad([&](In x) { return iterate([&](In y) { return ++calls, y + x; }, x, steps); });
    EXPECT_EQ(compile(slope)(tensor(1)).item(), steps + 1);
    return calls;
  };
  EXPECT_EQ(calls_to_trace(10), 1);
  EXPECT_EQ(calls_to_trace(100'000), 1);
}

TEST(WhileLoop, MatchesALoop) {
  const auto step_with = [](In p) {
    return [p](In y) { return y * (1 + p(1) * sin(y) / 50) + p(0); };
  };
  const auto keep_going = [](In y) { return y < 5; };
  const Function f = [&](In p) { return while_loop(keep_going, step_with(p), p(0) * p(1)); };
  const Function written_out = [&](In p) {
    Tensor y = p(0) * p(1);
    while (keep_going(y)) y = step_with(p)(y);
    return y;
  };
  expect_same_in_every_mode(f, written_out, tensor({1.1, 0.9}), tensor({3, 2}));
  // Enough steps for every level of the reverse sweep's checkpoints.
  const Tensor slow = tensor({0.002, 0.001});
  EXPECT_CLOSE(compile(grad(f))(slow), grad(written_out)(slow), 1e-11);
}

TEST(Cond, MatchesABranch) {
  const Function f = [](In x) {
    return cond(
        x(0) > 0, [&](In y) { return sqrt(x(0)) * y; }, [](In y) { return y * y * y; }, x(1));
  };
  const Function written_out = [](In x) {
    return x(0) > 0 ? sqrt(x(0)) * x(1) : x(1) * x(1) * x(1);
  };
  expect_same_in_every_mode(f, written_out, tensor({4, 3}), tensor({-4, 2}));
  const auto halved_or_zero = [](In x) {
    return cond(x > 0, [](In y) { return y / 2; }, [](In) { return 0.0; }, x);
  };
  EXPECT_EQ(vmap(halved_or_zero)(ones({2}, DType::f32)).dtype(), DType::f32);
  EXPECT_REFUSED(ShapeError, compile([](In x) {
                   return cond(x, [](In y) { return y; }, [](In) { return ones({2}); }, x);
                 })(ones({})),
                 "cond", "[2]");
}

TEST(Cond, IdleLanesAndBranchesRaiseNoErrors) {
  const auto root_or_same = [](In a) {
    return cond(a(0, 0) > 0, [&](In) { return linalg::cholesky(a); }, [](In b) { return b; }, a);
  };
  const Tensor mixed = stack({-eye(1), 4 * eye(1)});
  EXPECT_CLOSE(ravel(vmap(root_or_same)(mixed)), tensor({-1, 2}));
  EXPECT_CLOSE(ravel(vmap(root_or_same)(-abs(mixed))), tensor({-1, -4}));
  EXPECT_CLOSE(compile(root_or_same)(-eye(1)), -eye(1));
  const auto shrink = [](In a) {
    return while_loop([](In b) { return b(0, 0) > 0; },
                      [](In b) { return linalg::cholesky(b) - 2; }, a);
  };
  EXPECT_CLOSE(ravel(vmap(shrink)(reshape(tensor({-1, 9, 1}), {3, 1, 1}))), tensor({-1, -1, -1}));
}

TEST(Checkpoint, ChangesNoResult) {
  const auto layer_with = [](In w) {
    return [w](In y, double k) { return tanh(k * y * w) + cos(w); };
  };
  const Function f = [&](In x) {
    return sum(checkpoint(layer_with(x))(checkpoint(layer_with(x * 2))(x, 1.0), 2.0));
  };
  const Function written_out = [&](In x) {
    return sum(layer_with(x)(layer_with(x * 2)(x, 1.0), 2.0));
  };
  expect_same_in_every_mode(f, written_out, tensor({0.3, 0.4}), tensor({-1, 0.1}));
  EXPECT_GRADIENT(checkpoint([](In x) { return stop_gradient(x) > 0 ? x * x : x; }), tensor(3),
                  tensor(6));
}

TEST(Checkpoint, LoopsTakeLogarithmicMemory) {
  // Every block that the gradient needs at once is taken from the system, and then stays cached.
  const auto peak_bytes = [](int steps) {
    const Function f = [=](In x) {
      return sum(iterate([](In y) { return y * 0.999 + square(y) * 1e-4; }, x, steps));
    };
    set_memory_cache_limit(0);
    set_memory_cache_limit(std::size_t{1} << 30);
    const std::size_t before = memory_stats().cached_bytes;
    static_cast<void>(grad(checkpoint(f))(ones({5000})));
    return memory_stats().cached_bytes - before;
  };
  const std::size_t short_loop = peak_bytes(256), long_loop = peak_bytes(4096);
  EXPECT_LT(long_loop, 2 * short_loop);
  EXPECT_LT(long_loop, 100 * 5000 * sizeof(double));
}

}  // namespace
}  // namespace cotan::testing
