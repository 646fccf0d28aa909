// The multiprecision solver (see host/factorizations.hpp), with Eigen's spectral decompositions.
#pragma once

#include <Eigen/Core>
#include <Eigen/Eigenvalues>
#include <Eigen/SVD>

#include "devices/host/factorizations.hpp"
#include "devices/multiprecision/functions.hpp"

template <>
struct Eigen::NumTraits<cotan::detail::multiprecision::Mp>
    : Eigen::GenericNumTraits<cotan::detail::multiprecision::Mp> {
  // Costly operations keep Eigen from unrolling its loops.
  enum : std::uint16_t { ReadCost = 4, AddCost = 100, MulCost = 100 };
  static Real dummy_precision() { return 1e-50; }
};

#if EIGEN_MAJOR_VERSION >= 5
// Eigen 5 clears any trivially copyable type with memset, but the bits of Mp's zero are not all 0.
template <class Xpr>
  requires std::same_as<typename Xpr::RealScalar, cotan::detail::multiprecision::Mp>
struct Eigen::internal::eigen_memset_helper<Xpr> : std::false_type {};
#endif

namespace cotan::detail::multiprecision {

template <class T>
struct Solver : host::Elimination<T> {
  template <class Scalar>
  using Dense = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic>;

  // At a defective eigenvalue each iteration gains only a fixed number of digits.
  static constexpr int kIterationsPerRow = 400;

  static Dense<T> to_eigen(const host::Matrix<T>& a) {
    Dense<T> copy(a.rows, a.columns);
    std::copy_n(a.data, copy.size(), copy.data());
    return copy;
  }
  template <class Plain, class Scalar>
  static void store(const Plain& result, Scalar* to) {
    std::copy_n(result.data(), result.size(), to);
  }

  static bool eigh(const host::Matrix<T>& a, Mp* values, bool with_vectors) {
    const Eigen::SelfAdjointEigenSolver<Dense<T>> solver(
        to_eigen(a), with_vectors ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
    store(solver.eigenvalues(), values);
    if (with_vectors) store(solver.eigenvectors(), a.data);
    return solver.info() == Eigen::Success;
  }

  static bool eig(const host::Matrix<T>& a, Cmp* values, Cmp* vectors) {
    if (vectors != nullptr && to_eigen(a).isZero(0)) {  // Eigen would divide by its norm
      store(Dense<Cmp>(Dense<Cmp>::Identity(a.rows, a.rows)), vectors);
      vectors = nullptr;
    }
    std::conditional_t<host::Complex<T>, Eigen::ComplexEigenSolver<Dense<T>>,
                       Eigen::EigenSolver<Dense<T>>>
        solver;
    solver.setMaxIterations(kIterationsPerRow * a.rows).compute(to_eigen(a), vectors != nullptr);
    if (solver.info() != Eigen::Success) return false;
    store(solver.eigenvalues(), values);
    if (vectors != nullptr) store(solver.eigenvectors(), vectors);
    return true;
  }

  static bool schur(const host::Matrix<T>& a, T* q) {
    std::conditional_t<host::Complex<T>, Eigen::ComplexSchur<Dense<T>>, Eigen::RealSchur<Dense<T>>>
        solver(a.rows);
    solver.setMaxIterations(kIterationsPerRow * a.rows).compute(to_eigen(a));
    if (solver.info() != Eigen::Success) return false;
    store(solver.matrixT(), a.data);
    store(solver.matrixU(), q);
    if constexpr (!host::Complex<T>) {
      for (int64_t k = 0; k + 1 < a.rows; ++k) {
        if (a(k + 1, k) != 0) standardise_block(a, host::column_major(q, a.rows, a.rows), k);
      }
    }
    return true;
  }

  /// Rotates the 2 x 2 block at (k, k) until its diagonal entries are equal, as LAPACK's are.
  static void standardise_block(const host::Matrix<Mp>& t, const host::Matrix<Mp>& q, int64_t k) {
    const auto rotate = [&](const SineCosine& by) {
      for (const host::Matrix<Mp>& x : {t, t.transposed(), q}) {
        for (int64_t i = 0; i < x.rows; ++i) {
          const Mp first = x(i, k), second = x(i, k + 1);
          x(i, k) = by.cosine * first + by.sine * second;
          x(i, k + 1) = by.cosine * second - by.sine * first;
        }
      }
    };
    rotate(sincos(atan2(t(k + 1, k + 1) - t(k, k), t(k, k + 1) + t(k + 1, k)) / 2));
    t(k, k) = t(k + 1, k + 1) = (t(k, k) + t(k + 1, k + 1)) / 2;
    if (t(k, k + 1) * t(k + 1, k) < 0) return;
    // The pair is real after all, so the smaller entry is a rounding error.
    if (abs(t(k + 1, k)) > abs(t(k, k + 1))) rotate({.sine = 1, .cosine = 0});
    t(k + 1, k) = 0;
  }

  /// Of the square factor r of a = q r.
  static bool svd(const host::Matrix<T>& a, T* u, Mp* s, T* vh) {
    const int64_t n = a.columns;
    const host::Scratch<T> tau(n);
    Solver::qr(a, tau.data());
    Dense<T> r(n, n);
    for (int64_t j = 0; j < n; ++j) std::copy_n(&a(0, j), j + 1, &r(0, j));
    const Eigen::JacobiSVD<Dense<T>, Eigen::NoQRPreconditioner> solver(
        r, u == nullptr ? 0 : Eigen::ComputeFullU | Eigen::ComputeFullV);
    store(solver.singularValues(), s);
    if (u == nullptr) return solver.info() == Eigen::Success;
    Solver::form_q(a, n, tau.data());
    std::fill_n(u, a.rows * n, T(0));
    for (int64_t j = 0; j < n; ++j) {
      for (int64_t i = 0; i < n; ++i) {
        host::subtract_multiple(u + j * a.rows, -solver.matrixU()(i, j), &a(0, i), a.rows);
        vh[i * n + j] = host::conjugate(solver.matrixV()(j, i));
      }
    }
    return solver.info() == Eigen::Success;
  }
};

}  // namespace cotan::detail::multiprecision
