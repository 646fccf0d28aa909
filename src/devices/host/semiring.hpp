// Matrix products over semirings: what a kernel is asked, and a kernel for any real type.
#pragma once

#include "cotan/einsum.hpp"
#include "devices/host/kernels.hpp"
#include "devices/host/scalar.hpp"

namespace cotan::detail::host {

/// out[i, j] gathers a term for each l, from p[i, l] and q[l, j]. No extent is zero.
struct SemiringProduct {
  /// For a weighted sum: which of p, q and r is the semiring product of the other two.
  enum class Total : std::uint8_t { p, q, r, none };

  Semiring semiring;
  Total total = Total::none;
  AnyMatrix out, p, q;
  /// Only in a weighted sum, whose term is the weight from p, q and r[i, j], times u[i, l] v[l, j].
  AnyMatrix r = {}, u = {}, v = {};
  /// There are `count` such products, with these steps in bytes between their matrices.
  int64_t count = 1;
  std::array<int64_t, 6> steps = {};

  static constexpr std::array kMatrices = {&SemiringProduct::out, &SemiringProduct::p,
                                           &SemiringProduct::q,   &SemiringProduct::r,
                                           &SemiringProduct::u,   &SemiringProduct::v};

  bool is_weighted() const { return total != Total::none; }
  SemiringProduct part(int64_t first, int64_t products = 1) const {
    SemiringProduct some = *this;
    some.count = products;
    for (int i = 0; i < length(kMatrices); ++i) (some.*kMatrices[i]).data += first * steps[i];
    return some;
  }
};

template <class T>
T semiring_times(Semiring semiring, const T& a, const T& b) {
  return semiring == Semiring::max_times ? T(a * b) : T(a + b);
}

template <class T>
T best_term(const SemiringProduct& task, int64_t i, int64_t j) {
  const Matrix<T> p = task.p.as<T>(), q = task.q.as<T>();
  T best = semiring_times(task.semiring, p(i, 0), q(0, j));
  for (int64_t l = 1; l < p.columns; ++l) {
    const T term = semiring_times(task.semiring, p(i, l), q(l, j));
    if (is_nan(term)) return term;
    if (task.semiring == Semiring::min_plus ? term < best : term > best) best = term;
  }
  return best;
}

template <class T>
T weighted_terms(const SemiringProduct& task, int64_t i, int64_t j) {
  const int total = static_cast<int>(task.total);
  Widened<T> sum = 0;
  for (int64_t l = 0; l < task.p.columns; ++l) {
    const T* const point[] = {&task.p.as<T>()(i, l), &task.q.as<T>()(l, j), &task.r.as<T>()(i, j)};
    const T term = semiring_times(task.semiring, *point[(total + 1) % 3], *point[(total + 2) % 3]);
    const T weight = task.semiring == Semiring::log_sum_exp ? T(exp(term - *point[total]))
                                                            : T(term == *point[total] ? 1 : 0);
    if (weight == 0) continue;
    const T factor = task.u.as<T>()(i, l) * task.v.as<T>()(l, j);
    if (factor != 0) sum += weight * factor;
  }
  return static_cast<T>(sum);
}

template <class T>
void portable_semiring_kernel(const Kernels& /*kernels*/, const SemiringProduct& tasks) {
  for (int64_t index = 0; index < tasks.count; ++index) {
    const SemiringProduct task = tasks.part(index);
    const Matrix<T> out = task.out.as<T>();
    for (int64_t i = 0; i < out.rows; ++i) {
      for (int64_t j = 0; j < out.columns; ++j) {
        out(i, j) = task.is_weighted() ? weighted_terms<T>(task, i, j) : best_term<T>(task, i, j);
      }
    }
  }
}

}  // namespace cotan::detail::host
