// Eigen's eigensolvers and SVDs on Reals, above all where their iterations stop at once.

#include <Eigen/Dense>

#include "cotan/gradcheck.hpp"
#include "real/support.hpp"

namespace cotan::testing {
namespace {

using Complex = std::complex<Real>;
using Matrix = Eigen::Matrix<Real, Eigen::Dynamic, Eigen::Dynamic>;
using ComplexMatrix = Eigen::Matrix<Complex, 2, 2>;
using Square = Eigen::Matrix<Real, 3, 3>;
using Symmetric = Eigen::SelfAdjointEigenSolver<Matrix>;
using Svd = Eigen::JacobiSVD<Matrix>;
constexpr unsigned kThin = Eigen::ComputeThinU | Eigen::ComputeThinV;
constexpr unsigned kFull = Eigen::ComputeFullU | Eigen::ComputeFullV;

/// Code on an Eigen matrix, as a function from a matrix to a vector of the result's rows.
Function on_matrix(const std::function<Matrix(const Matrix&)>& f, const Shape& shape) {
  const auto flat = on_reals([f, rows = shape[0], cols = shape[1]](Reals x) {
    const Matrix y = f(Eigen::Map<const Matrix>(x.data(), cols, rows).transpose()).transpose();
    return std::vector<Real>(y.data(), y.data() + y.size());
  });
  return [flat](In a) { return flat(reshape(a, {-1})); };
}

/// The values, and the first and second derivatives in mixed modes.
void expect_same(const std::function<Matrix(const Matrix&)>& code, const Function& formula, In a) {
  SCOPED_TRACE(to_string(a));
  const Function ours = on_matrix(code, a.shape());
  const Function theirs = [&](In x) { return reshape(formula(x), {-1}); };
  EXPECT_CLOSE(ours(a), theirs(a));
  EXPECT_CLOSE(jacrev(ours)(a), jacrev(theirs)(a), 1e-10);
  EXPECT_CLOSE(jacfwd(ours)(a), jacrev(theirs)(a), 1e-10);
  // The values keep a second derivative of zero from being held to a relative tolerance.
  const auto second = [&](const Function& f) {
    const Tensor weights = noise(7, f(a).shape());
    return hessian([&](In x) { return sum(square(f(x) + weights)); })(a);
  };
  EXPECT_CLOSE(second(ours), second(theirs), 1e-9);
}

Tensor symmetrised(In a) { return tril(a) + transpose(tril(a, -1)); }
Tensor same(In a) { return a; }
Tensor turned(In a) {
  const Tensor q = linalg::qr(noise(3, a.shape())).q;
  return matmul(matmul(q, a), transpose(q));
}
Tensor blocks() { return tensor({{2, 1, 0}, {1, 3, 0}, {0, 0, 7}}); }

Matrix rebuilt(const Svd& svd) {
  const auto count = svd.singularValues().size();
  return svd.matrixU().leftCols(count) * svd.singularValues().asDiagonal() *
         svd.matrixV().leftCols(count).transpose();
}

ComplexMatrix complex_of(const Matrix& parts) {
  return ComplexMatrix{{Complex(parts(0, 0), parts(0, 2)), Complex(parts(0, 1), parts(0, 3))},
                       {Complex(parts(1, 0), parts(1, 2)), Complex(parts(1, 1), parts(1, 3))}};
}
Matrix parts_of(const ComplexMatrix& z) {
  return Matrix{{z(0, 0).real(), z(0, 1).real(), z(0, 0).imag(), z(0, 1).imag()},
                {z(1, 0).real(), z(1, 1).real(), z(1, 0).imag(), z(1, 1).imag()}};
}

TEST(RealSpectra, TheRootOfADiagonalMatrixHasSlopesOffTheDiagonal) {
  const auto entry = on_reals(
      [](Reals x) { return Symmetric(Matrix{{x[0], x[1]}, {x[1], x[2]}}).operatorSqrt()(0, 1); });
  // The entry is b / sqrt(a + c + 2 sqrt(a c - b b)).
  const Tensor x = tensor({1, 0, 4});
  EXPECT_GRADIENT(entry, x, tensor({0, 1.0 / 3, 0}));
  EXPECT_HESSIAN(entry, x, tensor({{0, -2, 0}, {-2, 0, -1}, {0, -1, 0}}) / 36);
  EXPECT_CLOSE(hot(grad(entry), x), tensor({0, 1.0 / 3, 0}));
  EXPECT_CLOSE(compile(vmap(grad(entry)))(tensor({{1, 0, 4}, {9, 0, 9}})),
               tensor({{0, 2, 0}, {0, 1, 0}}) / 6);
}

TEST(RealSpectra, RootsAreSmoothAtTies) {
  const auto root = [](In a) { return linalg::sqrtm(symmetrised(a)); };
  for (const Tensor& a : {eye(3), diag({1, 4, 4}), blocks(), turned(diag({2, 2, 5}))}) {
    expect_same([](const Matrix& m) { return Symmetric(m).operatorSqrt(); }, root, a);
    expect_same([](const Matrix& m) { return Symmetric(m).operatorInverseSqrt(); },
                [&](In x) { return linalg::inv(root(x)); }, a);
  }
}

TEST(RealSpectra, EigenpairsRebuildASymmetricMatrixInAnyUnits) {
  const auto exponential = [](const Matrix& m) -> Matrix {
    const Symmetric s(m);
    return s.eigenvectors() * s.eigenvalues().array().exp().matrix().asDiagonal() *
           s.eigenvectors().transpose();
  };
  const auto formula = [](In a) { return linalg::expm(symmetrised(a)); };
  for (const Tensor& a : {diag({3, 0, -1}), blocks(), noise(1, {4, 4}), tensor({{2}})})
    expect_same(exponential, formula, a);
  const Function ours = on_matrix(exponential, {3, 3});
  EXPECT_CLOSE(jacfwd(jacrev(jacfwd(ours)))(blocks()),
               reshape(jacfwd(jacfwd(jacfwd(formula)))(blocks()), {9, 3, 3, 3, 3, 3, 3}), 1e-10);

  const Function lowest = on_matrix(
      [](const Matrix& m) -> Matrix { return Symmetric(m).eigenvectors().col(0); }, {3, 3});
  for (const double unit : {1e-150, 1.0, 1e150}) {
    const Tensor slopes = jacrev(lowest)(diag({1e-20, 3e-20, 1}) * unit) * unit;
    EXPECT_CLOSE(stack({slopes(1, 1, 0) * 1e-20, slopes(2, 2, 0)}), tensor({-0.5, -1}));
  }
}

TEST(RealSpectra, VectorsHaveTheSignsOfEigensOwn) {
  const Tensor a = noise(1, {5, 3});
  const Eigen::MatrixXd plain =
      Eigen::Map<const Eigen::MatrixXd>(a.span<double>().data(), 3, 5).transpose();
  const Eigen::MatrixXd u = Eigen::JacobiSVD<Eigen::MatrixXd>(plain, kFull).matrixU().transpose();
  EXPECT_CLOSE(on_matrix([](const Matrix& m) { return Svd(m, kFull).matrixU(); }, {5, 3})(a),
               from_vector(std::vector(u.data(), u.data() + u.size())));
}

TEST(RealSpectra, AGeneralisedProblemKeepsItsDerivatives) {
  expect_same(
      [](const Matrix& m) -> Matrix {
        const Eigen::GeneralizedSelfAdjointEigenSolver<Matrix> s(Matrix::Identity(3, 3), m);
        return s.eigenvectors() * s.eigenvectors().transpose();
      },
      [](In a) { return linalg::inv(symmetrised(a)); }, diag({1, 2, 4}));
}

TEST(RealSpectra, SingularTripletsRebuildAMatrix) {
  const Tensor tall = concatenate({diag({1, -4}), zeros({2, 2})});
  for (const Tensor& a : {diag({1, -4}), diag({2, 0, 1}), blocks(), tall, transpose(tall),
                          noise(1, {4, 3}), noise(2, {2, 4})}) {
    for (const unsigned options : {kThin, kFull})
      expect_same([=](const Matrix& m) { return rebuilt(Svd(m, options)); }, same, a);
  }
}

TEST(RealSpectra, NullVectorsHaveDerivatives) {
  const auto projector = [](const Matrix& m) -> Matrix {
    const Matrix last = Svd(m, Eigen::ComputeFullV).matrixV().rightCols(1);
    return last * last.transpose();
  };
  const auto formula = [](In a) {
    const Tensor last = linalg::eigh(matmul(transpose(a), a)).vectors(Slice(), Slice(0, 1));
    return matmul(last, transpose(last));
  };
  expect_same(projector, formula, tensor({{1, 0, 0}, {0, 2, 0}}));
  expect_same(projector, formula, tensor({{1, 2, 3}, {0, 1, 1}, {2, 1, 3}, {1, 0, 1}}));
}

TEST(RealSpectra, AnSvdSolvesAtTies) {
  for (const Tensor& a : {eye(3), concatenate({eye(2), zeros({1, 2})}), noise(1, {2, 3})}) {
    expect_same(
        [](const Matrix& m) -> Matrix {
          return Svd(m, kThin).solve(Matrix::Identity(m.rows(), m.rows()));
        },
        [](In x) { return linalg::pinv(x); }, a);
  }
}

TEST(RealSpectra, EigenpairsRebuildAGeneralMatrix) {
  for (const Tensor& a : {diag({1, 4, -2}), tensor({{1, 2, 0}, {-3, 1, 0}, {0, 0, 5}}),
                          triu(noise(1, {3, 3})), noise(2, {3, 3})}) {
    expect_same(
        [](const Matrix& m) {
          const Eigen::EigenSolver<Square> s(m);
          const Square v = s.pseudoEigenvectors();
          return Matrix(v * s.pseudoEigenvalueMatrix() * v.inverse());
        },
        same, a);
  }
}

TEST(RealSpectra, ComplexMatricesKeepTheirDerivatives) {
  for (const Tensor& a : {concatenate({diag({1, 4}), zeros({2, 2})}, 1), noise(1, {2, 4})}) {
    expect_same(
        [](const Matrix& m) {
          const Eigen::JacobiSVD<ComplexMatrix> s(complex_of(m), kFull);
          return parts_of(s.matrixU() * s.singularValues().asDiagonal() * s.matrixV().adjoint());
        },
        same, a);
    expect_same(
        [](const Matrix& m) {
          // One step of QR, there and back.
          ComplexMatrix z = complex_of(m);
          Eigen::Matrix<Complex, 1, 1> essential;
          Complex weight, workspace[2];
          Real diagonal;
          z.col(0).makeHouseholder(essential, weight, diagonal);
          z.col(1).applyHouseholderOnTheLeft(essential, weight, workspace);
          z(0, 0) = diagonal, z(1, 0) = Complex();
          z.applyHouseholderOnTheLeft(essential, conj(weight), workspace);
          return parts_of(z);
        },
        same, a);
  }
}

TEST(RealSpectra, PassesGradcheckInFiftyDigits) {
  const Function polar = on_matrix(
      [](const Matrix& m) -> Matrix {
        const Svd svd(m, kThin);
        return svd.matrixU() * svd.matrixV().transpose();
      },
      {2, 2});
  const Tensor a = tensor({{1, 0.3}, {-0.2, 4}}), u = reshape(polar(a.astype(DType::mp)), {2, 2});
  EXPECT_LT(max(abs(matmul(u, transpose(u)) - eye(2))).astype(DType::f64).item(), 1e-50);
  for (const Tensor& at : {a, diag({1, 4})}) EXPECT_TRUE(gradcheck(polar, at));
}

TEST(RealSpectra, ADerivativeThatDoesNotExistIsAnError) {
  const auto vector = [](int j) {
    return on_matrix([j](const Matrix& m) -> Matrix { return Symmetric(m).eigenvectors().col(j); },
                     {3, 3});
  };
  const auto values =
      on_matrix([](const Matrix& m) -> Matrix { return Symmetric(m).eigenvalues(); }, {3, 3});
  const auto squares = [&](In a) { return sum(square(values(a))); };
  const auto is_tied = [](const Function& f, In a) {
    return refused<NumericError>([&] { static_cast<void>(f(a)); }, {"tied"});
  };
  for (const Tensor& a : {diag({1, 1, 4}), turned(diag({1, 1, 4}))}) {
    EXPECT_CLOSE(sum(square(vector(0)(a))), tensor(1.0));
    EXPECT_TRUE(is_tied(jacrev(vector(0)), a));
    EXPECT_TRUE(is_tied(compile(jacfwd(vector(1))), a));
    EXPECT_CLOSE(grad(squares)(a), 2 * tril(a) + 2 * tril(a, -1));
    EXPECT_TRUE(is_tied(hessian(squares), a));
  }
  // The vector that stands apart is not harmed.
  EXPECT_CLOSE(jacrev(vector(2))(diag({1, 1, 4}))(0, 2, 0), tensor(1.0 / 3));
  EXPECT_TRUE(is_tied(jacfwd(jacrev(vector(0))), diag({1, 1 + 1e-8, 4})));
  EXPECT_TRUE(is_tied(
      jacrev(on_matrix([](const Matrix& m) { return rebuilt(Svd(m, kThin)); }, {2, 2})), eye(2)));
  EXPECT_TRUE(is_tied(
      jacrev(on_matrix([](const Matrix& m) -> Matrix { return Square(m).eigenvalues().real(); },
                       {3, 3})),
      tensor({{1, 1, 0}, {0, 1, 0}, {0, 0, 3}})));

  Function along = [&](In t) { return values(blocks() + t * diag({1, 0, 0}))(0); };
  for (int order = 0; order < 5; ++order) along = grad(along);
  EXPECT_TRUE(
      refused<UnsupportedError>([&] { static_cast<void>(along(tensor(0.0))); }, {"order 4"}));
}

TEST(RealSpectra, NanGivesNan) {
  const Tensor a = diag({1, kNan});
  for (const Function& f :
       {on_matrix([](const Matrix& m) { return Symmetric(m).operatorSqrt(); }, {2, 2}),
        on_matrix([](const Matrix& m) { return rebuilt(Svd(m, kThin)); }, {2, 2})}) {
    EXPECT_TRUE(all(isnan(f(a))));
    EXPECT_TRUE(any(isnan(jacrev(f)(a))));
  }
}

}  // namespace
}  // namespace cotan::testing
