// Jacobians, Hessians, Laplacians and linearize.

#include "support/expect.hpp"

namespace cotan::testing {
namespace {

TEST(Jacobian, HasTheShapeOfTheResultThenThatOfTheLeaf) {
  const Tensor a = noise(1, {2, 3}), v = noise(2, {3});
  const auto f = [](const std::pair<Tensor, Tensor>& p) { return matmul(p.first, p.second); };
  for (const auto& jacobian :
       {jacfwd(f), jacrev(f), jacfwd(f, {.chunk = 2}), jacrev(f, {.chunk = 1})}) {
    const auto [by_matrix, by_vector] = jacobian(std::pair{a, v});
    EXPECT_CLOSE(by_matrix, eye(2)(ellipsis, newaxis) * v);
    EXPECT_CLOSE(by_vector, a);
  }
  const auto two_results = [](In x) { return Tensors{sum(x), 2 * x}; };
  EXPECT_CLOSE(jacrev(two_results)(v)[1], 2 * eye(3));
  EXPECT_CLOSE(jacfwd(two_results)(v)[0], ones({3}));
}

TEST(Jacobian, OfComplexFunctionsAgreesBetweenModes) {
  const Tensor z = tensor(1.0 + 2.0 * kI);
  const Function spiral = [](In t) { return exp(kI * t); }, cube = [](In w) { return w * w * w; };
  EXPECT_CLOSE(jacfwd(spiral)(0.0), tensor(kI));
  EXPECT_CLOSE(jacrev(spiral)(0.0), tensor(kI));
  EXPECT_CLOSE(jacfwd(cube, {.holomorphic = true})(z), 3 * z * z);
  EXPECT_CLOSE(jacrev(cube, {.holomorphic = true})(z), 3 * z * z);
  EXPECT_REFUSED(DTypeError, jacrev(cube)(z), "holomorphic");
}

TEST(Hessian, OfATreeIsThatOfItsRavel) {
  const auto f = [](const Tensors& x, double k) { return k * x[0] * sum(square(x[1])); };
  const Tensors at{tensor(2), tensor({3, 4})};
  EXPECT_CLOSE(hessian(f)(at, 0.5), tensor({{0, 3, 4}, {3, 2, 0}, {4, 0, 2}}));
  EXPECT_CLOSE(laplacian(f)(at, 0.5), tensor(4));
}

TEST(Laplacian, VanishesForHarmonicFunctions) {
  EXPECT_CLOSE(laplacian([](In x) { return 1 / linalg::norm(x); }, {.chunk = 2})(tensor({1, 2, 3})),
               tensor(0));
  EXPECT_CLOSE(
      laplacian([](In z) { return stack({real(exp(z)), square(abs(z))}); })(tensor(0.3 + kI)),
      tensor({0, 4}));
}

TEST(Linearize, DoesNotRunTheFunctionAgain) {
  int calls = 0;
  const Function f = [&](In x) { return ++calls, x(0) > 0 ? sin(x) * sum(x) : x; };
  const Tensor x = tensor({1, 2});
  const auto linear = linearize(f, x);
  const Tensor rows = vmap(linear.pushforward)(eye(2));
  EXPECT_EQ(calls, 1);
  EXPECT_CLOSE(linear.value, 3 * sin(x));
  EXPECT_CLOSE(rows, transpose(jacrev(f)(x)));
  EXPECT_GRADIENT([](In y) { return linearize([](In z) { return z * z * z; }, y).pushforward(y); },
                  tensor(2), tensor(36));
}

}  // namespace
}  // namespace cotan::testing
