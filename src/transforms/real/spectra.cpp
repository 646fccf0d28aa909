// The derivatives of eigenvalues, singular values and their vectors, for matrices of Reals.
//
// To differentiate the iteration that finds them is unsound. It stops when the values have
// converged, whatever their derivatives do, and at a diagonal matrix it never starts. So Eigen
// finds them on doubles, and what is recorded are a few steps of Newton's method on A v = x v from
// that answer, with the Jacobian held at the answer. The steps hardly change the numbers. But each
// makes one more order of the derivatives right, and adds 16 digits to a replay in multiprecision.
// The Jacobian is diagonal in the basis of the eigenvectors, so a step is three matrix products.
// Singular vectors are the eigenvectors of A^H A and A A^H, which are applied and never formed.
//
// The Jacobian's entries are the gaps between eigenvalues. Where one vanishes, the two vectors have
// no derivative. Where one is small, a sum over both vectors loses digits at each order. So each
// result is marked with the highest order that can be trusted, and a derivative that reaches the
// mark with a higher one is an error. Results that the function does not use do no harm.
//
// The caller has read the value of each entry, so the path holds at this point alone, and the code
// here may look at values without guards.

#include "transforms/real/spectra.hpp"

#include "core/exports.hpp"
#include "core/fail.hpp"
#include "transforms/real/columns.hpp"

namespace cotan::detail {
namespace scalar {
namespace {

/// The number of Newton's steps, which is the highest order.
constexpr int kSteps = 4;
constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
/// A gap must be this many times the rounding errors of its ends.
constexpr double kMargin = 1e4;
/// The relative error that cancellation may cause in a derivative.
constexpr double kMostLoss = 1e-5;
/// A unit vector that moves further than this was no answer to start from.
constexpr double kMostDrift = 1e-3;

// ---- Constants and marks

template <class F>
Real each_part(Real x, const F& f) {
  return f(x);
}
template <class F>
Complex each_part(const Complex& z, const F& f) {
  return {f(z.real()), f(z.imag())};
}

template <class T>
Columns<T> stored(Columns<T> a) {
  for (T& entry : a.entries)
    entry = each_part(entry, [](Real x) { return scalar::stored(RealAccess::value(x)); });
  return a;
}

template <class T>
T constant(const T& x) {
  return each_part(x, [](Real part) { return Real(RealAccess::value(part)); });
}

/// The derivatives of x, with the value of the constant `at`.
template <class T>
T moved_to(const T& x, const T& at) {
  return x - constant(x) + at;
}

template <class T>
void limit(T& x, int order) {
  x = each_part(x, [&](Real part) { return limited(part, order); });
}

template <class T>
void limit_column(Columns<T>& a, int64_t j, int order) {
  for (int64_t i = 0; i < a.rows; ++i) limit(a(i, j), order);
}

template <class T>
bool is_constant(const Columns<T>& a) {
  return std::ranges::all_of(
      a.entries, [](const Complex& z) { return z.real().is_constant() && z.imag().is_constant(); });
}

template <class T>
bool is_finite(const Columns<T>& a) {
  return std::ranges::all_of(a.entries, [](const T& x) { return std::isfinite(size_of(x)); });
}

/// Makes the results NaN, with derivatives that are NaN, as a line search may expect.
template <class T, class... Results>
void spread_nan(const Columns<T>& a, Results&... results) {
  T sum = Real(0);
  for (const T& entry : a.entries) sum += entry;
  const Real nan = squared(sum) * std::numeric_limits<Real>::quiet_NaN();
  (std::ranges::fill(results.entries, nan), ...);
}

/// For each j, the rounding error of row j of `left`, times a, times column j of `right`.
template <class T>
std::vector<double> rounding_errors(const Columns<T>& left, const Columns<T>& a,
                                    const Columns<T>& right) {
  std::vector<double> errors(right.cols);
  for (int64_t j = 0; j < right.cols; ++j) {
    for (int64_t k = 0; k < a.cols; ++k) {
      double sum = 0;
      for (int64_t i = 0; i < a.rows; ++i) sum += size_of(left(j, i)) * size_of(a(i, k));
      errors[j] += kEpsilon * sum * size_of(right(k, j));
    }
  }
  return errors;
}

// ---- Newton's method

/// The highest order that cancellation leaves to a sum over two vectors whose values are so close.
int order_across(double gap, double size) {
  if (gap >= size) return kSteps;
  const double orders = std::log(kMostLoss / kEpsilon) / std::log(size / gap);
  return orders >= kSteps ? kSteps : static_cast<int>(orders);
}

template <class T>
struct Eigenpairs {
  Columns<T> values, vectors;
  /// The highest order of each vector's derivatives. Where it is 0, the vector is as it was given,
  /// and the value has just a first derivative.
  std::vector<int> orders;
};

/// Refines eigenpairs of the operator `times`. `duals` times the vectors is the identity. If there
/// are fewer vectors than rows, the operator is Hermitian, and zero on the rest of the space.
template <class T, class Times>
class Newton {
 public:
  Newton(const Times& times, const Columns<T>& values, const Columns<T>& vectors,
         const Columns<T>& duals, std::vector<double> errors)
      : times_(times),
        start_(values),
        basis_(stored(vectors)),
        duals_(stored(duals)),
        errors_(std::move(errors)),
        pairs_{stored(values), basis_, std::vector<int>(vectors.cols, kSteps)} {}

  Eigenpairs<T> run() && {
    for (int count = 0; count < kSteps; ++count) step(count == 0);
    for (int64_t j = 0; j < basis_.cols; ++j) {
      for (int64_t i = 0; i < basis_.rows; ++i) {
        const double drift = std::abs(peek(pairs_.vectors(i, j)) - peek(basis_(i, j)));
        if (!(drift <= kMostDrift)) pairs_.orders[j] = 0;
      }
      if (pairs_.orders[j] > 0) {
        normalise(j);
      } else {
        pairs_.values(j) = moved_to(first_order_[j], start_(j));
        for (int64_t i = 0; i < basis_.rows; ++i) pairs_.vectors(i, j) = basis_(i, j);
      }
    }
    return std::move(pairs_);
  }

 private:
  bool has_rest() const { return basis_.cols < basis_.rows; }

  void step(bool is_first) {
    Columns<T> residual = times_(pairs_.vectors);
    for (int64_t j = 0; j < basis_.cols; ++j) {
      for (int64_t i = 0; i < basis_.rows; ++i)
        residual(i, j) -= pairs_.values(j) * pairs_.vectors(i, j);
    }
    Columns<T> parts = duals_ * residual;
    if (is_first) find_ties(parts);
    if (has_rest()) {
      // Twice, since what rounding leaves along the large vectors is divided by a small value.
      residual = residual - basis_ * parts;
      residual = residual - basis_ * (duals_ * residual);
    }
    for (int64_t j = 0; j < basis_.cols; ++j) {
      const bool moves = pairs_.orders[j] > 0;
      if (is_first) first_order_.push_back(parts(j, j));
      pairs_.values(j) += parts(j, j);
      for (int64_t i = 0; i < basis_.cols; ++i)
        parts(i, j) = moves && i != j ? parts(i, j) * reciprocal(start_(i) - start_(j)) : T();
      if (!moves || !has_rest()) continue;
      const T inverse = reciprocal(start_(j));
      for (int64_t i = 0; i < basis_.rows; ++i) pairs_.vectors(i, j) += residual(i, j) * inverse;
    }
    pairs_.vectors = pairs_.vectors - basis_ * parts;
  }

  /// `parts` is the first residual in the basis, which shows how good the given answer is.
  void find_ties(const Columns<T>& parts) {
    for (int64_t j = 0; j < basis_.cols; ++j) errors_[j] += size_of(parts(j, j));
    for (int64_t j = 0; j < basis_.cols; ++j) {
      int& order = pairs_.orders[j];
      if (has_rest() && !(size_of(start_(j)) > kMargin * errors_[j])) order = 0;
      for (int64_t i = 0; i < basis_.cols; ++i) {
        if (i == j) continue;
        const double gap = size_of(start_(i) - start_(j));
        // The geometric mean, since either part alone may be large in a matrix that is graded.
        const double error = errors_[i] + errors_[j] +
                             std::sqrt(size_of(parts(i, j))) * std::sqrt(size_of(parts(j, i)));
        const double size = std::max(size_of(start_(i)), size_of(start_(j)));
        order = gap > kMargin * error ? std::min(order, order_across(gap, size)) : 0;
      }
    }
  }

  /// To length 1. A complex vector's phase is free, so its first sizeable entry is made real.
  void normalise(int64_t j) {
    Columns<T>& v = pairs_.vectors;
    Real sum = 0;
    for (int64_t i = 0; i < v.rows; ++i) sum += squared(v(i, j));
    T factor = 1 / sqrt(sum);
    if constexpr (std::is_same_v<T, Complex>) {
      int64_t first = 0;
      while (first + 1 < v.rows && size_of(v(first, j)) < kMostDrift) ++first;
      const Real size = sqrt(squared(v(first, j)));
      factor *= conjugate(v(first, j)) / (peek(v(first, j)).real() < 0 ? -size : size);
    }
    for (int64_t i = 0; i < v.rows; ++i) v(i, j) *= factor;
  }

  const Times& times_;
  const Columns<T> start_, basis_, duals_;
  std::vector<double> errors_;
  Eigenpairs<T> pairs_;
  std::vector<T> first_order_;
};

template <class T, class Times>
Eigenpairs<T> refined(const Times& times, const Columns<T>& values, const Columns<T>& vectors,
                      const Columns<T>& duals, const std::vector<double>& errors) {
  return Newton<T, Times>(times, values, vectors, duals, errors).run();
}

template <class T>
Eigenpairs<T> refined_square(const Columns<T>& a, const Columns<T>& values,
                             const Columns<T>& vectors, const Columns<T>& duals) {
  return refined([&](const Columns<T>& x) { return a * x; }, values, vectors, duals,
                 rounding_errors(duals, a, vectors));
}

/// An error in a vector changes its value only at the next order.
int order_of_value(int order_of_vector) { return std::min(order_of_vector + 1, kSteps); }

template <class T>
Columns<T> as_entries(const Columns<Real>& values) {
  Columns<T> result(values.rows, 1);
  std::ranges::copy(values.entries, result.entries.begin());
  return result;
}

/// Whether `duals` can stand for the inverse of the vectors in Newton's method. It cannot at a
/// defective matrix, whose tied eigenvalues have nearly the same vector.
bool is_sound_basis(const Eigenpairs<Complex>& pairs, const Columns<Complex>& vectors,
                    const Columns<Complex>& duals) {
  const Columns<Complex> error = duals * vectors - identity<Complex>(duals.rows, duals.rows);
  for (int64_t j = 0; j < duals.rows; ++j) {
    for (int64_t i = 0; i < duals.rows; ++i) {
      if (!(size_of(error(j, i)) < kMostLoss)) return false;
      if (pairs.orders[j] == 0 && !(size_of(duals(j, i)) < kMargin)) return false;
    }
  }
  return true;
}

/// Appends the columns that make a factor of an SVD square. `spanning` has the same span.
template <class T>
void complete(Columns<T>& factor, const Columns<T>& spanning, int order) {
  Columns<T> rest = complement_of(spanning);
  for (int64_t j = 0; j < rest.cols && order < Recorded::kNoLimit; ++j)
    limit_column(rest, j, order);
  factor.entries.insert(factor.entries.end(), rest.entries.begin(), rest.entries.end());
  factor.cols = factor.rows;
}

}  // namespace

void require_derivative(const Recorded& function, const Request& request) {
  const int order = request.order();
  if (order <= function.lowest_limit) return;
  const int highest = function.highest_order();
  if (order <= highest) return;
  if (highest == kSteps) {
    fail<UnsupportedError>("on_reals: Eigen's eigensolvers and SVDs have derivatives up to order ",
                           kSteps, ", and not ", order,
                           "; linalg::eigh, eig and svd on tensors have all");
  }
  fail<NumericError>(
      "on_reals: a derivative of order ", order,
      " passes through eigenvalues or singular values that are tied, or too nearly so, or through "
      "the root of a singular matrix. A tied vector has no derivative, and a tied value only a "
      "first one. operatorSqrt, operatorInverseSqrt and an SVD's solve are smooth at ties, as are "
      "linalg::sqrtmh, polar and pinv on tensors");
}

}  // namespace scalar

using namespace scalar;

template <class T>
void refine_hermitian(const Columns<T>& a, Columns<Real>& values, Columns<T>& vectors) {
  if (is_constant(a)) return;
  if (!is_finite(a) || !is_finite(values)) return spread_nan(a, values, vectors);
  Eigenpairs<T> pairs = refined_square(a, as_entries<T>(values), vectors, adjoint(vectors));
  vectors = std::move(pairs.vectors);
  for (int64_t j = 0; j < a.cols; ++j) {
    values(j) = limited(real_part(pairs.values(j)), order_of_value(pairs.orders[j]));
    limit_column(vectors, j, pairs.orders[j]);
  }
}

void refine_general(const Columns<Complex>& a, bool is_real, Columns<Complex>& values,
                    Columns<Complex>& vectors) {
  if (is_constant(a)) return;
  if (!is_finite(a) || !is_finite(values)) return spread_nan(a, values, vectors);
  const Columns<Complex> duals = solve_full_rank(vectors, identity<Complex>(a.rows, a.rows));
  const Eigenpairs<Complex> pairs = refined_square(a, values, vectors, duals);
  const bool is_sound = is_sound_basis(pairs, vectors, duals);
  for (int64_t j = 0; j < a.cols; ++j) {
    // Tied values may part as the root of the change, or into a complex pair.
    const int order = is_sound ? pairs.orders[j] : 0;
    const double turn = peek(values(j)).imag();
    if (order > 0) {
      const auto tidy = [&](const Complex& z) { return is_real && turn == 0 ? z.real() : z; };
      values(j) = tidy(pairs.values(j));
      for (int64_t i = 0; i < a.rows; ++i) vectors(i, j) = tidy(pairs.vectors(i, j));
    }
    limit(values(j), order == 0 ? 0 : order_of_value(order));
    limit_column(vectors, j, order);
    if (!is_real || turn == 0) continue;
    ++j;
    values(j) = conjugate(values(j - 1));
    for (int64_t i = 0; i < a.rows; ++i) vectors(i, j) = conjugate(vectors(i, j - 1));
  }
}

template <class T>
void refine_svd(const Columns<T>& a, Columns<T>& u, Columns<Real>& values, Columns<T>& v,
                bool full_u, bool full_v) {
  const int64_t count = values.rows;
  const bool is_tall = a.rows > a.cols;
  Columns<T>& longer = is_tall ? u : v;
  const bool completes = a.rows != a.cols && (is_tall ? full_u : full_v);
  const Columns<T> given = longer;
  if (is_constant(a) || !is_finite(a) || !is_finite(values)) {
    if (completes) complete(longer, given, Recorded::kNoLimit);
    if (!is_constant(a)) spread_nan(a, u, values, v);
    return;
  }

  const Real scale = unit_scale(a);
  Columns<T> b = a, squares(count, 1);
  for (T& entry : b.entries) entry *= scale;
  const Columns<T> bh = adjoint(b);
  const std::vector<double> noise = rounding_errors(adjoint(u), b, v);
  std::vector<double> errors(count);
  std::vector<bool> is_zero(count);
  for (int64_t j = 0; j < count; ++j) {
    const double value = size_of(values(j) * scale);
    squares(j) = Real(value * value);
    errors[j] = noise[j] * (2 * value + kMargin * noise[j]);
    is_zero[j] = !(value * value > kMargin * errors[j]);
  }
  Eigenpairs<T> left =
      refined([&](const Columns<T>& x) { return b * (bh * x); }, squares, u, adjoint(u), errors);
  const Eigenpairs<T> right =
      refined([&](const Columns<T>& x) { return bh * (b * x); }, squares, v, adjoint(v), errors);

  const Columns<T> images = b * right.vectors;
  for (int64_t j = 0; j < count; ++j) {
    T product = Real(0);
    for (int64_t i = 0; i < a.rows; ++i) product += conjugate(left.vectors(i, j)) * images(i, j);
    Real value = real_part(product);
    if constexpr (std::is_same_v<T, Complex>) {
      // The two vectors have had their phases chosen apart. The left one must follow the right.
      if (is_zero[j]) {
        left.orders[j] = 0;
      } else {
        value = sqrt(squared(product));
        for (int64_t i = 0; i < a.rows; ++i) left.vectors(i, j) *= product / value;
      }
      left.orders[j] = std::min(left.orders[j], right.orders[j]);
    }
    const int order = std::min(left.orders[j], right.orders[j]);
    value /= scale;
    values(j) = limited(order == 0 || is_zero[j] ? moved_to(value, values(j)) : value,
                        order_of_value(order));
  }
  u = std::move(left.vectors);
  v = right.vectors;
  for (int64_t j = 0; j < count; ++j) {
    limit_column(u, j, left.orders[j]);
    limit_column(v, j, right.orders[j]);
  }
  if (!completes) return;
  if (std::ranges::count(is_zero, true) > 0) return complete(longer, given, 0);
  complete(longer, is_tall ? b : bh, Recorded::kNoLimit);
}

// Newton's method on X X = A, or on X A X = I. In the basis of the eigenvectors, the Jacobian of
// either holds the sums of two roots, and no gaps. So ties do no harm.
template <class T>
Columns<T> hermitian_root(const Columns<T>& a, const Columns<Real>& values,
                          const Columns<T>& vectors, bool inverse) {
  const int64_t n = a.rows;
  Columns<Real> roots(n, 1);
  Columns<T> scaled = vectors;
  for (int64_t j = 0; j < n; ++j) {
    roots(j) = sqrt(values(j));
    for (int64_t i = 0; i < n; ++i) scaled(i, j) *= inverse ? 1 / roots(j) : roots(j);
  }
  Columns<T> x = scaled * adjoint(vectors);
  if (is_constant(a)) return x;
  if (!is_finite(x)) {
    spread_nan(a, x);
    return x;
  }
  const std::vector<double> errors = rounding_errors(adjoint(vectors), a, vectors);
  int order = kSteps;
  for (int64_t j = 0; j < n; ++j) {
    if (!(size_of(values(j)) > kMargin * errors[j])) order = 0;
  }
  const Columns<T> basis = stored(vectors), duals = stored(adjoint(vectors));
  x = stored(x);
  for (int count = 0; count < order; ++count) {
    Columns<T> parts = duals * (inverse ? x * a * x - identity<T>(n, n) : x * x - a) * basis;
    for (int64_t j = 0; j < n; ++j) {
      for (int64_t i = 0; i < n; ++i) parts(i, j) /= roots(i) + roots(j);
    }
    x = x - basis * parts * duals;
  }
  for (T& entry : x.entries) limit(entry, order);
  return x;
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define COTAN_INSTANTIATE(T)                                                                   \
  template COTAN_EXPORT void refine_hermitian(const Columns<T>&, Columns<Real>&, Columns<T>&); \
  template COTAN_EXPORT void refine_svd(const Columns<T>&, Columns<T>&, Columns<Real>&,        \
                                        Columns<T>&, bool, bool);                              \
  template COTAN_EXPORT Columns<T> hermitian_root(const Columns<T>&, const Columns<Real>&,     \
                                                  const Columns<T>&, bool);
// NOLINTEND(bugprone-macro-parentheses)
COTAN_INSTANTIATE(Real)
COTAN_INSTANTIATE(Complex)
#undef COTAN_INSTANTIATE

}  // namespace cotan::detail
