// Householder's QR factorisation with pivoting, on Reals. Unlike Eigen's, it always reflects.

#include "transforms/real/columns.hpp"

#include <numeric>

#include "core/exports.hpp"

namespace cotan::detail {
namespace scalar {
namespace {

/// Of a matrix of full rank, with no more columns than rows.
template <class T>
class Qr {
 public:
  explicit Qr(const Columns<T>& a) : factors_(a), order_(a.cols), scale_(unit_scale(a)) {
    for (T& entry : factors_.entries) entry *= scale_;
    std::iota(order_.begin(), order_.end(), 0);
    for (int64_t k = 0; k < a.cols; ++k) {
      pivot(k);
      const T head = factors_(k, k);
      Real sum = 0;
      for (int64_t i = k; i < a.rows; ++i) sum += squared(factors_(i, k));
      const Real diagonal = peek(head).real() >= 0 ? -sqrt(sum) : sqrt(sum);
      const T inverse = reciprocal(head - diagonal);
      for (int64_t i = k + 1; i < a.rows; ++i) factors_(i, k) *= inverse;
      factors_(k, k) = diagonal;
      weights_.push_back((diagonal - head) / diagonal);
      reflect(k, conjugate(weights_[k]), factors_, k + 1);
    }
  }

  Columns<T> q_times(Columns<T> b) const {
    for (int64_t k = factors_.cols; k-- > 0;) reflect(k, weights_[k], b, 0);
    return b;
  }

  /// The x that minimises |a x - b|.
  Columns<T> solve(Columns<T> b) const {
    const int64_t n = factors_.cols;
    for (int64_t k = 0; k < n; ++k) reflect(k, conjugate(weights_[k]), b, 0);
    Columns<T> x(n, b.cols);
    for (int64_t j = 0; j < b.cols; ++j) {
      for (int64_t i = n; i-- > 0;) {
        for (int64_t k = i + 1; k < n; ++k) b(i, j) -= factors_(i, k) * b(k, j);
        b(i, j) /= real_part(factors_(i, i));
        x(order_[i], j) = b(i, j) * scale_;
      }
    }
    return x;
  }

  /// The shortest x for which the adjoint of a, times x, is b.
  Columns<T> solve_adjoint(const Columns<T>& b) const {
    Columns<T> y(factors_.rows, b.cols);
    for (int64_t j = 0; j < b.cols; ++j) {
      for (int64_t i = 0; i < factors_.cols; ++i) {
        y(i, j) = b(order_[i], j) * scale_;
        for (int64_t k = 0; k < i; ++k) y(i, j) -= conjugate(factors_(k, i)) * y(k, j);
        y(i, j) /= real_part(factors_(i, i));
      }
    }
    return q_times(std::move(y));
  }

 private:
  void pivot(int64_t k) {
    int64_t best = k;
    double most = 0;
    for (int64_t j = k; j < factors_.cols; ++j) {
      double sum = 0;
      for (int64_t i = k; i < factors_.rows; ++i) sum += std::norm(peek(factors_(i, j)));
      if (sum > most) std::tie(best, most) = std::pair(j, sum);
    }
    std::swap(order_[k], order_[best]);
    for (int64_t i = 0; i < factors_.rows; ++i) std::swap(factors_(i, k), factors_(i, best));
  }

  /// Applies reflection k to the columns of b from `first` on.
  void reflect(int64_t k, const T& weight, Columns<T>& b, int64_t first) const {
    for (int64_t j = first; j < b.cols; ++j) {
      T along = b(k, j);
      for (int64_t i = k + 1; i < b.rows; ++i) along += conjugate(factors_(i, k)) * b(i, j);
      along *= weight;
      b(k, j) -= along;
      for (int64_t i = k + 1; i < b.rows; ++i) b(i, j) -= factors_(i, k) * along;
    }
  }

  /// R, with each reflection's vector below the diagonal. The vector's first entry is 1.
  Columns<T> factors_;
  std::vector<T> weights_;
  std::vector<int64_t> order_;
  /// It keeps the squares of the entries from overflowing or vanishing.
  Real scale_;
};

}  // namespace

template <class T>
Columns<T> complement_of(const Columns<T>& a) {
  Columns<T> last(a.rows, a.rows - a.cols);
  for (int64_t j = 0; j < last.cols; ++j) last(a.cols + j, j) = Real(1);
  return Qr<T>(a).q_times(std::move(last));
}
template Columns<Real> complement_of(const Columns<Real>&);
template Columns<Complex> complement_of(const Columns<Complex>&);

}  // namespace scalar

template <class T>
Columns<T> solve_full_rank(const Columns<T>& a, const Columns<T>& b) {
  using scalar::Qr;
  return a.rows >= a.cols ? Qr<T>(a).solve(b) : Qr<T>(scalar::adjoint(a)).solve_adjoint(b);
}
template COTAN_EXPORT Columns<Real> solve_full_rank(const Columns<Real>&, const Columns<Real>&);
template COTAN_EXPORT Columns<scalar::Complex> solve_full_rank(const Columns<scalar::Complex>&,
                                                               const Columns<scalar::Complex>&);

}  // namespace cotan::detail
