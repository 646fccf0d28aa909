// Eigen's eigensolvers and SVDs on Reals. Only real_eigen.hpp includes it.
//
// To stop at small entries is their very method, which loses the derivatives of those entries. So
// they are replaced here by classes with the same members. Those run Eigen's own solver on doubles,
// and have real_spectra.hpp give the results their derivatives. Iterations that have no such
// replacement do not compile.
#pragma once

#include <complex>
#include <cstddef>
#include <limits>

#include "cotan/detail/real_spectra.hpp"
#include "cotan/real.hpp"

namespace Eigen {

template <class Scalar, int Rows, int Cols, int Options, int MaxRows, int MaxCols>
class Matrix;
template <class Derived>
class SVDBase;
template <class M, int Options>
class JacobiSVD;
#if COTAN_AFTER_EIGEN_3_4
template <class M, int Options>
class BDCSVD;
#else
template <class M>
class BDCSVD;
#endif
template <class M>
class SelfAdjointEigenSolver;
template <class M>
class EigenSolver;
template <class M>
class ComplexEigenSolver;

}  // namespace Eigen

namespace cotan::detail::eigen {

using Index = std::ptrdiff_t;
using Complex = std::complex<Real>;
inline constexpr int kDynamic = -1, kRowMajor = 1, kLower = 1, kComputeEigenvectors = 0x80;
inline constexpr unsigned kThinUAndV = 0x08 | 0x20, kFullUAndV = 0x04 | 0x10;

template <class M>
concept OfReals =
    std::same_as<typename M::Scalar, Real> || std::same_as<typename M::Scalar, Complex>;

/// A matrix of M's shape, and a vector as long as M's columns, with entries of type T.
template <class T, class M>
using Like = Eigen::Matrix<T, M::RowsAtCompileTime, M::ColsAtCompileTime, M::Options,
                           M::MaxRowsAtCompileTime, M::MaxColsAtCompileTime>;
template <class T, class M>
using VectorLike =
    Eigen::Matrix<T, M::RowsAtCompileTime, 1, M::Options & ~kRowMajor, M::MaxRowsAtCompileTime, 1>;

inline double plain(const Real& x) { return x.value(); }
inline std::complex<double> plain(const Complex& x) { return {plain(x.real()), plain(x.imag())}; }
template <class M>
using Plain = decltype(plain(typename M::Scalar()));

/// Thin factors need a dynamic size, unless they are square.
template <class M>
inline constexpr bool kIsFixedSquare =
    M::RowsAtCompileTime > 0 && int{M::RowsAtCompileTime} == int{M::ColsAtCompileTime};
template <class M>
using SvdInput =
    std::conditional_t<kIsFixedSquare<M>, Like<Plain<M>, M>,
                       Eigen::Matrix<Plain<M>, kDynamic, kDynamic, 0, kDynamic, kDynamic>>;

// With the default options, which the two versions spell differently.
#if COTAN_AFTER_EIGEN_3_4
template <class M>
using PlainJacobiSvd = Eigen::JacobiSVD<SvdInput<M>, 0>;
template <class M>
using PlainBdcSvd = Eigen::BDCSVD<SvdInput<M>, 0>;
#else
template <class M>
using PlainJacobiSvd = Eigen::JacobiSVD<SvdInput<M>, 2>;
template <class M>
using PlainBdcSvd = Eigen::BDCSVD<SvdInput<M>>;
#endif

template <class T, class M>
Columns<T> columns_of(const M& matrix) {
  Columns<T> result(matrix.rows(), matrix.cols());
  for (Index j = 0; j < result.cols; ++j) {
    for (Index i = 0; i < result.rows; ++i) result(i, j) = T(matrix.coeff(i, j));
  }
  return result;
}

/// `to` has its size already. A matrix of fixed size may have more columns, which are left alone.
template <class T, class M>
void copy_into(const Columns<T>& from, M& to) {
  for (Index j = 0; j < from.cols; ++j) {
    for (Index i = 0; i < from.rows; ++i) to(i, j) = from(i, j);
  }
}

template <class M, class T>
M matrix_of(const Columns<T>& from) {
  M result;
  result.resize(from.rows, from.cols);
  copy_into(from, result);
  return result;
}

template <class M, class T>
M doubles_of(const Columns<T>& from) {
  Columns<typename M::Scalar> values(from.rows, from.cols);
  std::ranges::transform(from.entries, values.entries.begin(), [](const T& x) { return plain(x); });
  return matrix_of<M>(values);
}

// NOLINTBEGIN(bugprone-crtp-constructor-accessibility): Eigen's classes inherit the constructors

/// What EigenSolver and ComplexEigenSolver share. `Solver` is the same class on doubles.
template <class Derived, class M, class Solver>
class GeneralSolver {
 public:
  using MatrixType = M;
  using Scalar = typename M::Scalar;
  using RealScalar = Real;
  using ComplexScalar = Complex;
  using Index = eigen::Index;
  using EigenvalueType = VectorLike<Complex, M>;
  using EigenvectorsType = Like<Complex, M>;
  using EigenvectorType = EigenvectorsType;

  GeneralSolver() = default;
  explicit GeneralSolver(Index /*size*/) {}
  template <class Input>
    requires OfReals<Input>
  explicit GeneralSolver(const Input& matrix, bool /*computeEigenvectors*/ = true) {
    decompose(matrix.derived());
  }

  /// The derivatives of the values need the vectors, so those are always computed.
  template <class Input>
  Derived& compute(const Input& matrix, bool /*computeEigenvectors*/ = true) {
    decompose(matrix.derived());
    return static_cast<Derived&>(*this);
  }
  Derived& setMaxIterations(Index count) {
    solver_.setMaxIterations(count);
    return static_cast<Derived&>(*this);
  }
  Index getMaxIterations() { return solver_.getMaxIterations(); }

  const EigenvalueType& eigenvalues() const { return values_; }
  const EigenvectorsType& eigenvectors() const { return vectors_; }
  auto info() const { return solver_.info(); }

 private:
  void decompose(const M& matrix) {
    const Columns<Scalar> a = columns_of<Scalar>(matrix);
    solver_.compute(doubles_of<typename Solver::MatrixType>(a));
    Columns<Complex> values(a.rows, 1), vectors(a.rows, a.rows);
    if (solver_.info() == 0) {
      values = columns_of<Complex>(solver_.eigenvalues());
      vectors = columns_of<Complex>(solver_.eigenvectors());
    } else {
      std::ranges::fill(values.entries, Complex(std::numeric_limits<Real>::quiet_NaN()));
      std::ranges::fill(vectors.entries, values(0));
    }
    refine_general(columns_of<Complex>(matrix), std::same_as<Scalar, Real>, values, vectors);
    values_ = matrix_of<EigenvalueType>(values);
    vectors_ = matrix_of<EigenvectorsType>(vectors);
  }

  Solver solver_;
  EigenvalueType values_;
  EigenvectorsType vectors_;
};

/// What JacobiSVD and BDCSVD share. `Solver` is the same class on doubles.
template <class Derived, class M, class Solver>
class Svd : public Eigen::SVDBase<Derived> {
  using Base = Eigen::SVDBase<Derived>;
  using T = typename M::Scalar;

 public:
  Svd() = default;
  Svd(Index rows, Index cols) { Base::allocate(rows, cols, this->m_computationOptions); }
  Svd(Index rows, Index cols, unsigned options) { Base::allocate(rows, cols, options); }
  template <OfReals Input>
  explicit Svd(const Input& matrix) {
    decompose(matrix, this->m_computationOptions);
  }
  template <OfReals Input>
  Svd(const Input& matrix, unsigned options) {
    decompose(matrix, options);
  }

  Derived& compute(const M& matrix) { return compute(matrix, this->m_computationOptions); }
  Derived& compute(const M& matrix, unsigned options) {
    decompose(matrix, options);
    return this->derived();
  }

  /// A solution is smooth where singular values are tied, and the vectors are not. So a matrix of
  /// full rank is solved without them.
  template <class Rhs>
  auto solve(const Rhs& rhs) const {
    constexpr int kRows = M::ColsAtCompileTime, kCols = Rhs::ColsAtCompileTime;
    using X =
        Eigen::Matrix<T, kRows, kCols, kRows == 1 && kCols != 1 ? kRowMajor : 0, kRows, kCols>;
    const auto solution = Base::solve(rhs);  // which checks the shapes
    if (this->rank() < this->m_singularValues.size()) return X(solution);
    return matrix_of<X>(solve_full_rank(matrix_, columns_of<T>(rhs.eval())));
  }

 private:
  void decompose(const M& matrix, unsigned options) {
    Base::allocate(matrix.rows(), matrix.cols(), options);
    const Columns<T>& a = matrix_ = columns_of<T>(matrix);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // 3.4 has no other way to take options
    const Solver solver(doubles_of<SvdInput<M>>(a), kIsFixedSquare<M> ? kFullUAndV : kThinUAndV);
#pragma GCC diagnostic pop
    const Index count = std::min(a.rows, a.cols);
    Columns<T> u(a.rows, count), v(a.cols, count);
    Columns<Real> values(count, 1);
    this->m_info = solver.info();
    this->m_nonzeroSingularValues = count;
    if (this->m_info == 0) {
      u = columns_of<T>(solver.matrixU());
      v = columns_of<T>(solver.matrixV());
      values = columns_of<Real>(solver.singularValues());
      this->m_nonzeroSingularValues = solver.nonzeroSingularValues();
    } else {
      std::ranges::fill(values.entries, std::numeric_limits<Real>::quiet_NaN());
      for (Columns<T>* factor : {&u, &v}) std::ranges::fill(factor->entries, T(values(0)));
    }
    refine_svd(a, u, values, v, this->m_computeFullU, this->m_computeFullV);
    copy_into(values, this->m_singularValues);
    if (this->computeU()) copy_into(u, this->m_matrixU);
    if (this->computeV()) copy_into(v, this->m_matrixV);
    this->m_isInitialized = true;
  }

  Columns<T> matrix_{0, 0};
};

// NOLINTEND(bugprone-crtp-constructor-accessibility)

}  // namespace cotan::detail::eigen

namespace Eigen {

template <cotan::detail::eigen::OfReals M>
class SelfAdjointEigenSolver<M> {
  template <class T>
  using Like = cotan::detail::eigen::Like<T, M>;
  using Solver = SelfAdjointEigenSolver<Like<cotan::detail::eigen::Plain<M>>>;
  static constexpr int kVectors = cotan::detail::eigen::kComputeEigenvectors;

 public:
  using MatrixType = M;
  using Scalar = typename M::Scalar;
  using RealScalar = cotan::Real;
  using Index = std::ptrdiff_t;
  using EigenvectorsType = Matrix<Scalar, M::RowsAtCompileTime, M::RowsAtCompileTime, 0,
                                  M::MaxColsAtCompileTime, M::MaxColsAtCompileTime>;
  using RealVectorType = cotan::detail::eigen::VectorLike<RealScalar, M>;
  using SubDiagonalType = Matrix<RealScalar, Solver::SubDiagonalType::RowsAtCompileTime, 1, 0,
                                 Solver::SubDiagonalType::MaxRowsAtCompileTime, 1>;

  SelfAdjointEigenSolver() = default;
  explicit SelfAdjointEigenSolver(Index /*size*/) {}
  template <cotan::detail::eigen::OfReals Input>
  explicit SelfAdjointEigenSolver(const Input& matrix, int options = kVectors) {
    compute(matrix, options);
  }

  /// The derivatives of the values need the vectors, so those are always computed.
  template <class Input>
  SelfAdjointEigenSolver& compute(const Input& matrix, int /*options*/ = kVectors) {
    return decompose(matrix.derived(), [&](const auto& a) { solver_.compute(a); });
  }
  SelfAdjointEigenSolver& computeDirect(const M& matrix, int /*options*/ = kVectors) {
    return decompose(matrix, [&](const auto& a) { solver_.computeDirect(a); });
  }
  SelfAdjointEigenSolver& computeFromTridiagonal(const RealVectorType& diagonal,
                                                 const SubDiagonalType& below,
                                                 int options = kVectors) {
    EigenvectorsType matrix = EigenvectorsType::Zero(diagonal.size(), diagonal.size());
    for (Index i = 0; i < diagonal.size(); ++i) matrix(i, i) = diagonal(i);
    for (Index i = 1; i < diagonal.size(); ++i) matrix(i, i - 1) = below(i - 1);
    return compute(matrix, options);
  }

  const RealVectorType& eigenvalues() const { return m_eivalues; }
  const EigenvectorsType& eigenvectors() const { return m_eivec; }
  M operatorSqrt() const { return root(false); }
  M operatorInverseSqrt() const { return root(true); }
  auto info() const { return solver_.info(); }

 protected:
  // GeneralizedSelfAdjointEigenSolver knows them by these names.
  EigenvectorsType m_eivec;
  RealVectorType m_eivalues;

 private:
  template <class Input, class Solve>
  SelfAdjointEigenSolver& decompose(const Input& matrix, const Solve& solve) {
    using namespace cotan::detail::eigen;
    m_eivec = matrix.template triangularView<kLower>();
    matrix_ = columns_of<Scalar>(m_eivec);
    for (Index j = 0; j < matrix_.cols; ++j) {
      if constexpr (std::same_as<Scalar, Complex>) matrix_(j, j).imag(0);
      for (Index i = 0; i < j; ++i) matrix_(i, j) = m_eivec.adjoint().coeff(i, j);
    }
    solve(doubles_of<typename Solver::MatrixType>(matrix_));
    auto values = columns_of<RealScalar>(solver_.eigenvalues());
    auto vectors = columns_of<Scalar>(solver_.eigenvectors());
    cotan::detail::refine_hermitian(matrix_, values, vectors);
    m_eivalues = matrix_of<RealVectorType>(values);
    copy_into(vectors, m_eivec);
    return *this;
  }

  M root(bool inverse) const {
    using namespace cotan::detail::eigen;
    return matrix_of<M>(
        cotan::detail::hermitian_root(matrix_, columns_of<RealScalar>(solver_.eigenvalues()),
                                      columns_of<Scalar>(solver_.eigenvectors()), inverse));
  }

  Solver solver_;
  cotan::detail::Columns<Scalar> matrix_{0, 0};
};

template <cotan::detail::eigen::OfReals M>
class EigenSolver<M> : public cotan::detail::eigen::GeneralSolver<
                           EigenSolver<M>, M, EigenSolver<cotan::detail::eigen::Like<double, M>>> {
 public:
  using EigenSolver::GeneralSolver::GeneralSolver;

  /// With pseudoEigenvalueMatrix() as D and this as V, the matrix times V is V D.
  M pseudoEigenvectors() const {
    M vectors = this->eigenvectors().real();
    for (std::ptrdiff_t j = 0; j + 1 < vectors.cols(); ++j) {
      if (this->eigenvalues()(j).imag() == 0) continue;
      vectors.col(j + 1) = this->eigenvectors().col(j).imag();
      ++j;
    }
    return vectors;
  }
  M pseudoEigenvalueMatrix() const {
    M blocks = this->eigenvalues().real().asDiagonal();
    for (std::ptrdiff_t j = 0; j + 1 < blocks.cols(); ++j) {
      const cotan::Real turn = this->eigenvalues()(j).imag();
      if (turn == 0) continue;
      blocks(j, j + 1) = turn;
      blocks(j + 1, j) = -turn;
      ++j;
    }
    return blocks;
  }
};

template <cotan::detail::eigen::OfReals M>
class ComplexEigenSolver<M>
    : public cotan::detail::eigen::GeneralSolver<
          ComplexEigenSolver<M>, M,
          ComplexEigenSolver<cotan::detail::eigen::Like<cotan::detail::eigen::Plain<M>, M>>> {
 public:
  using ComplexEigenSolver::GeneralSolver::GeneralSolver;
};

template <cotan::detail::eigen::OfReals M, int Options>
class JacobiSVD<M, Options>
    : public cotan::detail::eigen::Svd<JacobiSVD<M, Options>, M,
                                       cotan::detail::eigen::PlainJacobiSvd<M>> {
 public:
  using JacobiSVD::Svd::Svd;
};

#if COTAN_AFTER_EIGEN_3_4
template <cotan::detail::eigen::OfReals M, int Options>
class BDCSVD<M, Options> : public cotan::detail::eigen::Svd<BDCSVD<M, Options>, M,
                                                            cotan::detail::eigen::PlainBdcSvd<M>> {
#else
template <cotan::detail::eigen::OfReals M>
class BDCSVD<M>
    : public cotan::detail::eigen::Svd<BDCSVD<M>, M, cotan::detail::eigen::PlainBdcSvd<M>> {
#endif
 public:
  using BDCSVD::Svd::Svd;
  /// It only chooses between two ways to the same result.
  void setSwitchSize(int /*size*/) {}
};

// The factors of these are not unique, so only the path of the iteration defines their derivatives.
// NOLINTBEGIN(bugprone-macro-parentheses): Name is a template's
#define COTAN_REFUSE(Name, cure)                                           \
  template <class M>                                                       \
  class Name;                                                              \
  template <cotan::detail::eigen::OfReals M>                               \
  class Name<M> {                                                          \
    static_assert(!cotan::detail::eigen::OfReals<M>,                       \
                  "cotan: Eigen's " #Name                                  \
                  " would lose the derivatives of entries that are zero, " \
                  "so it takes no Reals; use " cure);                      \
  };
// NOLINTEND(bugprone-macro-parentheses)
COTAN_REFUSE(RealSchur, "EigenSolver, or linalg::sqrtm, logm or expm on tensors")
COTAN_REFUSE(ComplexSchur, "ComplexEigenSolver, or linalg::sqrtm, logm or expm on tensors")
COTAN_REFUSE(HessenbergDecomposition, "EigenSolver")
COTAN_REFUSE(Tridiagonalization, "SelfAdjointEigenSolver")
COTAN_REFUSE(RealQZ, "EigenSolver of b.lu().solve(a)")
COTAN_REFUSE(GeneralizedEigenSolver, "EigenSolver of b.lu().solve(a)")
#undef COTAN_REFUSE

}  // namespace Eigen
