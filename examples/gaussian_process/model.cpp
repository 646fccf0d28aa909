#include "gaussian_process/model.hpp"

#include <cmath>
#include <numbers>
#include <optional>
#include <ostream>

#include "cotan/cotan.hpp"

namespace gp {
namespace {

using ct::Tensor;
using std::numbers::pi;

/// The covariance of two times that lie d apart, without the white noise.
Tensor kernel(const Tensor& p, const Tensor& d) {
  const Tensor d2 = square(d);
  const auto decay = [&](const Tensor& length) { return d2 * (-0.5 / square(length)); };
  const Tensor trend = exp(decay(p(1)));
  const Tensor cycle = exp(decay(p(3)) + square(sin(pi * d)) * (-2 / square(p(4))));
  const Tensor irregular = exp(-p(7) * log1p(d2 * (0.5 / (p(7) * square(p(6))))));
  const Tensor correlated = exp(decay(p(9)));
  return square(p(0)) * trend + square(p(2)) * cycle + square(p(5)) * irregular +
         square(p(8)) * correlated;
}

Tensor gaps(const Tensor& a, const Tensor& b) { return a(ct::Slice(), ct::newaxis) - b; }

/// The covariance of the data is l lᵀ, and z is l⁻¹ (y - mean).
struct Whitened {
  Tensor l, z;
};

Whitened whiten(const Tensor& p, const Series& data) {
  const Tensor noise = square(p(10)) * ct::eye(data.t.size());
  const Tensor l = ct::linalg::cholesky(kernel(p, gaps(data.t, data.t)) + noise);
  return {l, ct::linalg::solve_triangular(l, data.y - mean(data.y))};
}

/// The published parameters and, for data on another scale, the same in the data's units.
ct::Tensors starts_for(const Series& data) {
  constexpr double kRecordYears = 43.75;
  constexpr double kRecordDeviation = 17.05;
  const double time = (data.t(-1) - data.t(0)).item() / kRecordYears;
  const double size = sqrt(var(data.y)).item() / kRecordDeviation;
  const Tensor p = published_parameters();
  if (std::abs(std::log2(time)) < 2 && std::abs(std::log2(size)) < 2) return {p};

  const Tensor units = ct::tensor({size, time, size, time, 1.0, size, time, 1.0, size, time, size});
  const Tensor jumps = data.y(ct::Slice(1)) - data.y(ct::Slice({}, -1));
  return {p, (p * units).at(10).set(sqrt(mean(square(jumps)) / 2))};
}

}  // namespace

Tensor published_parameters() {
  return ct::tensor({66.0, 67.0, 2.4, 90.0, 1.3, 0.66, 1.2, 0.78, 0.18, 0.134, 0.19});
}

Tensor log_marginal_likelihood(const Tensor& p, const Series& data) {
  const auto [l, z] = whiten(p, data);
  const auto n = static_cast<double>(z.size());
  return -sum(square(z)) / 2 - sum(log(diagonal(l))) - n / 2 * std::log(2 * pi);
}

ct::optim::Result<Tensor> fit(const Series& data, std::ostream* progress) {
  // Logarithms keep the parameters positive, and put them on one scale.
  const auto loss = [&](const Tensor& log_p) { return -log_marginal_likelihood(exp(log_p), data); };
  std::optional<ct::optim::Result<Tensor>> best;
  bool first = true;
  for (const Tensor& start : starts_for(data)) {
    if (!std::exchange(first, false) && progress != nullptr)
      *progress << "Again, from a start scaled to the data:\n";
    try {
      const auto found = ct::optim::minimize(
          loss, log(start), {.value_tolerance = 1e-9, .compile = true, .progress = progress});
      if (std::isfinite(found.value) && (!best || found.value < best->value)) best = found;
    } catch (const ct::NumericError& error) {
      if (progress != nullptr) *progress << "This start does not work: " << error.what() << '\n';
    }
  }
  if (!best) throw ct::NumericError("no start suits the data; give t in periods of its cycle");
  best->x = exp(best->x);
  return *best;
}

Forecast forecast(const Tensor& p, const Series& data, const Tensor& t) {
  const auto [l, z] = whiten(p, data);
  const Tensor v = ct::linalg::solve_triangular(l, kernel(p, gaps(data.t, t)));
  const Tensor unexplained = maximum(kernel(p, 0.0) - sum(square(v), 0), 0);
  return {t, mean(data.y) + matmul(z, v), sqrt(unexplained + square(p(10)))};
}

}  // namespace gp
