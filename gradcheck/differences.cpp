#include "differences.hpp"

#include <cmath>
#include <utility>

namespace cotan::detail::check {
namespace {

/// Rounding errors that f may pile up, in units of the last place of its result.
constexpr double kRoundings = 16;
/// One pair of steps gives only a sample of the error.
constexpr double kSafety = 16;

}  // namespace

double tolerance(DType precision, int order) {
  if (precision == DType::mp) return 1e-15;
  if (precision == DType::f64) return order == 1 ? 1e-7 : 1e-4;
  return order == 1 ? 2e-3 : 3e-2;
}

Differences::Differences(Function f, Tensors x, std::vector<Tensors> directions, DType precision)
    : f_(std::move(f)),
      x_(std::move(x)),
      directions_(std::move(directions)),
      epsilon_(epsilon(precision)),
      best_(with_step(usual_step())) {}

// Truncation costs h² and rounding eps / h^order; this balances them.
double Differences::usual_step() const {
  return std::ldexp(1.0, std::ilogb(epsilon_) / static_cast<int>(directions_.size() + 2));
}

Differences::Estimate Differences::with_step(double step) const {
  const std::size_t order = directions_.size();
  Estimate total;
  for (unsigned corner = 0; corner < 1U << order; ++corner) {
    Tensors point = x_;
    double weight = 1;
    for (std::size_t k = 0; k < order; ++k) {
      const double signed_step = ((corner >> k) & 1U) != 0 ? -step : step;
      point = moved(point, signed_step, directions_[k]);
      weight /= 2 * signed_step;  // exact: steps are powers of two
    }
    const Tensors y = f_(point);
    total.value = moved(corner == 0 ? Tensors(y.size(), 0.0) : total.value, weight, y);
    total.uncertainty += kRoundings * epsilon_ * std::abs(weight) * largest(y);
  }
  return total;
}

void Differences::refine() {
  if (std::exchange(refined_, true)) return;
  const int rung = -std::ilogb(epsilon_) / 12;
  best_.uncertainty = INFINITY;
  for (const int rungs : {0, 1, -1, -2, -3}) {
    const double step = std::ldexp(usual_step(), rungs * rung);
    try {
      Estimate estimate = with_step(step);
      estimate.uncertainty +=
          kSafety * largest(moved(estimate.value, -1, with_step(step / 2).value));
      if (estimate.uncertainty < best_.uncertainty) best_ = std::move(estimate);
    } catch (const NumericError&) {
      continue;  // the step left f's domain
    }
  }
}

}  // namespace cotan::detail::check
