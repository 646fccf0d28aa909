// The Padé approximants of the exponential (Higham, "The scaling and squaring method for the matrix
// exponential revisited", 2005), which ops and kernels both use.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

namespace cotan::detail {

struct Pade {
  static constexpr int kDegrees[] = {3, 5, 7, 9, 13};

  /// For the derivative of that order, at the precision whose epsilon is given.
  Pade(int chosen_degree, int order, double epsilon) : degree(chosen_degree) {
    coefficients[degree] = 1;
    for (int j = degree; j > 0; --j)
      coefficients[j - 1] = coefficients[j] * j * (2 * degree - j + 1) / (degree - j + 1);
    // The first coefficient of the backward error is m!² / ((2m)! (2m + 1)!).
    const auto first = static_cast<double>(coefficients[0]);
    log_error = -std::log2(first * first * (2 * degree + 1)) - std::log2(epsilon / 2);
    // The first term of the error gives the papers' tables of θ and ℓ to 2%, and serves any
    // precision and order. Beyond 4.25 the denominator loses more than another squaring does.
    const double log_terms = order * std::log2(2 * degree + 1);
    reach = std::min(0.97 * std::exp2(-(log_error + log_terms) / (2 * degree)), 4.25);
  }

  /// Whether no higher degree is worth its products.
  bool is_last() const { return degree == 13 || reach > 3.5; }

  int degree;
  /// Of the numerator, from the constant up.
  std::array<std::int64_t, 14> coefficients = {};
  /// log2 of the first coefficient of the backward error, over the roundoff.
  double log_error;
  /// The norm up to which the backward error is below the roundoff.
  double reach;
};

}  // namespace cotan::detail
