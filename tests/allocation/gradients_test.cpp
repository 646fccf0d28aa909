// Memory runs out at each allocation of a gradient in turn.

#include "allocation/failing_allocator.hpp"
#include "support/expect.hpp"

namespace cotan::testing {
namespace {

namespace la = linalg;

// Each attempt gets a new function and no plans, so that what is cached is built in the shortage,
// and then used after it.
void expect_to_survive(const std::function<Function()>& make, In x) {
  const Tensor want = make()(x);
  for (const Shortage shortage : {Shortage::passing, Shortage::lasting}) {
    std::int64_t granted = 0, errors = 0;
    do {
      clear_einsum_cache();
      const std::int64_t before = live_blocks();
      {
        const Function f = make();
        Tensor got;
        try {
          const FailingAllocator allocator(granted, shortage);
          got = f(x);
        } catch (const MemoryError&) {
          ++errors;
        } catch (const std::bad_alloc&) {
          ++errors;
        }
        if (got.defined()) {
          ASSERT_TRUE(allclose(got, want)) << "despite allocation " << granted;
        }
        ASSERT_TRUE(allclose(f(x), want)) << "after allocation " << granted;
      }
      clear_einsum_cache();
      ASSERT_EQ(live_blocks(), before) << "a leak at allocation " << granted;
      ++granted;
    } while (refused_any());
    EXPECT_GT(errors, granted / 2);
    ::testing::Test::RecordProperty("allocations", std::to_string(granted - 1));
  }
}

void expect_gradient_to_survive(const Function& f, In x) {
  expect_to_survive([&] { return Function(grad(f)); }, x);
}

Tensor layer(In w) { return sum(log_softmax(tanh(matmul(w, w) + 1), -1) * w); }

TEST(FailingAllocation, Arrays) {
  expect_gradient_to_survive(layer, noise(1, {5, 5}));
  expect_gradient_to_survive(
      [](In x) {
        const Tensor rows = concatenate({x(ints({2, 0, 2})), flip(x, 0), cumprod(x, 1)});
        return prod(sort(rows, 1).at(0).set(1.5)) + max(pad(x, {1, 0}, {0, 2})) + var(x);
      },
      noise(2, {3, 4}));
}

TEST(FailingAllocation, LongShapesAndTapes) {
  const auto chain = [](Tensor y) {
    for (int i = 0; i < 140; ++i) y = i % 2 == 0 ? sin(y) : flip(y, 0);
    return sum(y);
  };
  expect_gradient_to_survive(chain, noise(3, {3}));
  expect_gradient_to_survive([](In x) { return max(sum(transpose(x) * x, {0, 3})); },
                             noise(3, {2, 1, 2, 1, 1, 2, 1, 2}));
}

TEST(FailingAllocation, OnSeveralThreads) {
  const int threads = thread_count();
  set_thread_count(3);
  expect_gradient_to_survive([](In w) { return sum(tanh(matmul(w, w))); }, noise(4, {100, 100}));
  set_thread_count(threads);
}

TEST(FailingAllocation, Factorisations) {
  const std::vector<Function> results{[](In a) { return la::slogdet(a).logabsdet + la::det(a); },
                                      [](In a) { return la::solve(a, la::inv(a)); },
                                      [](In a) { return la::cholesky(matmul(a, adjoint(a))); },
                                      [](In a) { return la::qr(a).q + la::lu(a).u; },
                                      [](In a) { return la::eigh(a).vectors; },
                                      [](In a) { return la::svd(a).u; },
                                      [](In a) { return la::eigvals(a); },
                                      [](In a) { return la::expm(a) + la::polar(a); }};
  for (const Function& result : results) {
    const auto f = [&](In a) { return sum(sin(abs(result(a)))); };
    expect_gradient_to_survive(f, noise(5, {4, 4}, DType::c128));
    expect_gradient_to_survive(f, noise(5, {8, 3, 3}));
  }
}

TEST(FailingAllocation, LargeFactorisations) {
  expect_gradient_to_survive(
      [](In a) { return max(la::eigh(a).values) + max(la::svdvals(a)) + la::slogdet(a).logabsdet; },
      noise(6, {48, 48}));
}

TEST(FailingAllocation, FiftyDigits) {
  expect_gradient_to_survive([](In a) { return layer(la::inv(a)) + sum(la::eigvalsh(a)); },
                             noise(7, {2, 2}, DType::mp));
}

TEST(FailingAllocation, EinsumAndFft) {
  expect_gradient_to_survive(
      [](In a) {
        return einsum("ij,jk,kl,li->", {a, a, abs(fft::fft(a)), a}) +
               einsum("ij,ji->", {a, a}, {.semiring = Semiring::log_sum_exp});
      },
      noise(8, {3, 3}));
}

TEST(FailingAllocation, NestedTransforms) {
  expect_to_survive([] { return Function(hessian(layer)); }, noise(9, {2, 2}));
  expect_to_survive([] { return Function(vmap(grad(layer), {.chunk = 2})); }, noise(9, {3, 2, 2}));
}

Tensor looped(In x) {
  const auto step = [](In carry, In item) { return std::pair{sin(carry * item), carry}; };
  const Tensor y = scan(step, x(0), x).first;
  return cond(y > 0, checkpoint([](In z) { return z * z; }), [](In z) { return exp(z); }, y);
}

TEST(FailingAllocation, LoopsAndBranches) {
  expect_gradient_to_survive(looped, noise(10, {3}));
  expect_to_survive([] { return Function(compile(grad(looped), {.fuse = false})); },
                    noise(10, {3}));
}

TEST(FailingAllocation, Compiled) {
  const auto f = [](In x) { return sum(tanh(x) * x); };
  expect_to_survive([&] { return Function(compile(grad(f))); }, noise(11, {3}));
  expect_to_survive([&] { return Function(compile(grad(f))); }, noise(11, {3000}));
}

TEST(FailingAllocation, UsersOpsAndSolvers) {
  const auto cube = define_op(
      "cube", {.primal = [](const Tensors& x) { return Tensors{x[0] * x[0] * x[0]}; },
               .jvp = [](const Tensors& x, const Tensors&,
                         const Tensors& dx) { return Tensors{3 * x[0] * x[0] * dx[0]}; }});
  expect_gradient_to_survive([&](In x) { return sum(cube({x})[0]); }, noise(12, {3}));
  expect_gradient_to_survive(
      [](In p) { return solvers::root([&](In x) { return 2 * x - p; }, tensor(1)).x; }, tensor(3));
}

TEST(FailingAllocation, ATapeGoesOnRecording) {
  const Tensor at = noise(13, {4, 4}), want = grad(layer)(at);
  std::int64_t granted = 0;
  do {
    Tape tape;
    const Tensor w = tape.track(at);
    try {
      const FailingAllocator allocator(granted++, Shortage::passing);
      static_cast<void>(tape.gradient(layer(w), w));
    } catch (const std::exception&) {
      ASSERT_TRUE(refused_any());
    }
    ASSERT_TRUE(allclose(tape.gradient(layer(w), w), want)) << "after allocation " << granted;
  } while (refused_any());
}

}  // namespace
}  // namespace cotan::testing
