// The rules take other paths for large matrices: banded products, and Cholesky's by halves.

#include "support/expect.hpp"

namespace cotan::testing {
namespace {

using namespace linalg;

// Forward, reverse, compiled, mapped and second derivatives, against central differences.
void expect_derivatives(const Function& f, In a) {
  const Tensor weights = noise(5, f(a).shape(), f(a).dtype()), v = noise(6, a.shape(), a.dtype());
  const Function loss = [&](In x) { return sum(real(weights * f(x))); };
  const auto along = [&](In g) { return sum(real(conj(g) * v)); };
  const auto difference = [&](const Function& g) {
    return (g(a + 1e-6 * v) - g(a - 1e-6 * v)) / 2e-6;
  };
  const Function gradient = grad(loss);
  const Tensor slope = jvp(loss, a, v).tangent, g = gradient(a), curvature = difference(gradient);
  EXPECT_CLOSE(slope, difference(loss), 1e-5);
  EXPECT_CLOSE(along(g), slope, 1e-10);
  EXPECT_CLOSE(compile(gradient, {.fuse = false})(a), g);
  EXPECT_CLOSE(vmap(gradient)(stack({a, a}))(1), g, 1e-10);
  EXPECT_CLOSE(jvp(gradient, a, v).tangent, curvature, 1e-5);
  EXPECT_CLOSE(grad([&](In x) { return along(gradient(x)); })(a), curvature, 1e-5);
}

Tensor graded(const Shape& shape, DType dtype) {
  const std::int64_t n = std::max(shape[0], shape[1]);
  return noise(1, shape, dtype) +
         diag_embed(arange(n) + n / 2)(Slice(0, shape[0]), Slice(0, shape[1]));
}

TEST(LargeLinalg, TriangularFactorsHaveTheirDerivatives) {
  for (const DType dtype : {DType::f64, DType::c128}) {
    expect_derivatives(cholesky, graded({139, 139}, dtype));
    expect_derivatives([](In a) { return solve_triangular(a, a, {.lower = false}); },
                       graded({40, 40}, dtype));
    for (const Shape& shape : {Shape{41, 41}, Shape{70, 35}, Shape{35, 70}}) {
      SCOPED_TRACE(std::string(to_string(dtype)) + to_string(shape));
      const Tensor a = graded(shape, dtype);
      expect_derivatives([](In x) { return ravel(lu(x)); }, flip(a, 0));
      expect_derivatives([](In x) { return lu(x).u; }, a);
      expect_derivatives([](In x) { return ravel(qr(x)); }, a);
    }
  }
}

TEST(LargeLinalg, AFewVectorsOfASpectrumHaveTheirDerivatives) {
  for (const DType dtype : {DType::f64, DType::c128}) {
    for (const Slice kept : {Slice(0, 3), Slice(20, 31), Slice()}) {
      expect_derivatives(
          [&](In a) {
            const auto [w, v] = eigh(a);
            return matmul(v(Slice(), kept) * square(w(kept)), adjoint(v(Slice(), kept)));
          },
          graded({43, 43}, dtype));
      for (const Shape& shape : {Shape{50, 37}, Shape{37, 50}}) {
        expect_derivatives(
            [&](In a) {
              const auto [u, s, vh] = svd(a);
              return matmul(u(Slice(), kept) * square(s(kept)), vh(kept));
            },
            graded(shape, dtype));
      }
    }
  }
}

TEST(LargeLinalg, NaNReachesTheGradientPastZeroCotangents) {
  const Tensor a = graded({40, 40}, DType::f64) * kNan;
  for (const Function& f :
       {Function([](In x) { return eigh(x).vectors(0, 0); }),
        Function([](In x) { return eigvalsh(x)(0); }), Function([](In x) { return svdvals(x)(0); }),
        Function([](In x) { return svd(x).u(0, 0); }), Function([](In x) { return lu(x).u(0, 0); }),
        Function([](In x) { return qr(x).r(0, 0); }),
        Function([](In x) { return cholesky(x)(0, 0); })})
    EXPECT_TRUE(all(isnan(grad(f)(a))).item<bool>());
}

}  // namespace
}  // namespace cotan::testing
