#include "differences.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace cotan::detail::check {
namespace {

/// Rounding errors that f may pile up, in units of the last place of its result.
constexpr double kRoundings = 16;
/// One pair of steps gives only a sample of the error.
constexpr double kSafety = 16;

/// The largest sixth difference of f over a few steps, relative to f (after Moré and Wild,
/// Estimating computational noise, SIAM J. Sci. Comput. 33, 2011).
double roughness(const Function& f, const Tensors& x, const Tensors& direction, double step) {
  // Uneven, or they could beat with the grid of a coarser dtype. All on one side, so that a kink at
  // x itself does not count. Floats, so that their gaps are exact.
  constexpr float kPlaces[] = {1,      2.236F, 3.142F, 4.359F, 5.196F,
                               6.403F, 7.071F, 8.307F, 9.11F,  10.44F};
  const Tensors stride = moved(Tensors(x.size(), 0.0), step, direction);
  std::vector<Tensors> table;
  for (const double place : kPlaces) table.push_back(f(moved(x, place, stride)));
  const double size = largest(table[0]);
  for (int order = 1; order <= 6; ++order) {
    for (std::size_t i = 0; i + 1 < table.size(); ++i) {
      const double width = double{kPlaces[i + order]} - kPlaces[i];
      table[i] = moved(table[i + 1], -1, table[i]);
      for (Tensor& difference : table[i]) difference = difference * order / width;
    }
    table.pop_back();
  }
  double rough = 0;
  for (const Tensors& difference : table) rough = std::max(rough, largest(difference) / size);
  return rough;
}

}  // namespace

DType precision_by_noise(const Function& f, const Tensors& x, const Tensors& direction) {
  // At a quarter of the step, a smooth function is 4096 times less rough, and noise is no less.
  const auto noisy = [&](double step, double above, double below) {
    try {
      const double rough = roughness(f, x, direction, step / 4);
      return rough > above && rough < below && 64 * rough > roughness(f, x, direction, step);
    } catch (const NumericError&) {
      return false;  // the steps left f's domain
    }
  };
  // Each step spans many units in the last place of the dtype that it looks for.
  // Roughness far above that dtype's rounding is a fast oscillation instead.
  if (noisy(1e-5, 1e-10, 1e-3)) return DType::f32;
  return noisy(1e-12, 1e-32, 1e-8) ? DType::f64 : DType::mp;
}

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
