// Levenberg and Marquardt's method in Moré's trust-region form. Comparing costs finds only half the
// digits of a minimum, so the search ends with Gauss-Newton steps that are judged by their length.
#include "cotan/compile.hpp"
#include "cotan/contraction.hpp"
#include "cotan/jacobian.hpp"
#include "cotan/linalg.hpp"
#include "ops/support.hpp"
#include "optim/gauss_newton.hpp"
#include "optim/monitor.hpp"
#include "transforms/solvers/options.hpp"

namespace cotan::detail {
namespace {

using optim::Status;

constexpr const char* kCaller = "least_squares";
/// The most columns of the Jacobian, or rows, that are computed at once.
constexpr int64_t kChunk = 64;
/// The fraction of its predicted gain at which a step widens the region.
constexpr double kGoodAgreement = 0.75;

struct FitPoint : SearchPoint {
  Tensor residuals, jacobian;
};

class Residuals : public SearchSpace {
 public:
  Residuals(FlatFunction f, const TensorList& start, bool compiles)
      : SearchSpace{{kCaller, start}} {
    const auto flat = [this, f](In x) {
      TensorList parts = f(coordinates.unpack(x));
      if (parts.empty()) fail<ShapeError>(kCaller, ": the residuals hold no tensor");
      for (Tensor& part : parts) part = as_inexact(part);
      return Coordinates(kCaller, parts).pack(parts).astype(x.dtype());
    };
    values_ = flat;
    jacobian_ = [flat](In x, bool by_rows) {
      return (by_rows ? jacrev(flat, {.chunk = kChunk}) : jacfwd(flat, {.chunk = kChunk}))(x);
    };
    if (compiles) {
      values_ = compile(values_);
      jacobian_ = compile(jacobian_);
    }
  }
  Residuals(const Residuals&) = delete;
  Residuals& operator=(const Residuals&) = delete;

  FitPoint at_start() {
    FitPoint point = at(coordinates.pack(coordinates.like()));
    if (std::isfinite(point.value)) differentiate(point);
    return point;
  }

  /// The residuals and the cost only, which is NaN after a NumericError.
  FitPoint try_at(In x) {
    try {
      return at(x);
    } catch (const NumericError&) {
      return {};
    }
  }

  /// Adds the derivatives, if the cost is at most `ceiling`. Says if the point can then be used.
  bool complete(FitPoint& point, double ceiling) const {
    if (!(point.value <= ceiling)) return false;
    try {
      differentiate(point);
    } catch (const NumericError&) {
      return false;
    }
    return point.finite();
  }

 private:
  FitPoint at(In x) {
    ++evaluations;
    FitPoint point;
    point.x = x;
    point.residuals = values_(x);
    if (count_ >= 0 && point.residuals.size() != count_)
      fail<ShapeError>(kCaller, ": there were ", count_,
                       " residuals at the start, but now there are ", point.residuals.size());
    count_ = point.residuals.size();
    point.value = std::pow(two_norm(point.residuals), 2) / 2;
    return point;
  }

  void differentiate(FitPoint& point) const {
    point.jacobian = jacobian_(point.x, count_ < point.x.size());
    point.gradient = matmul(point.residuals, point.jacobian);
    if (all(isfinite(point.jacobian))) point.gradient_norm = max_norm(point.gradient);
  }

  std::function<Tensor(In)> values_;
  std::function<Tensor(In, bool)> jacobian_;
  int64_t count_ = -1;
};

Tensor column_norms(const FitPoint& point) { return linalg::norm(point.jacobian, {.axes = 0}); }
Tensor positive(In scale) { return where(scale > 0, scale, 1); }

class Fit {
 public:
  Fit(Residuals& residuals, Monitor& monitor, FitPoint start, double step_tolerance)
      : residuals_(residuals),
        monitor_(monitor),
        point_(std::move(start)),
        step_tolerance_(step_tolerance),
        epsilon_(residuals.epsilon()) {}

  const FitPoint& point() const { return point_; }

  Status run() {
    while (true) {
      if (const auto verdict = monitor_.verdict()) return *verdict;
      // Each parameter counts by the largest effect that it has had, whatever its units.
      scale_ = scale_.defined() ? maximum(scale_, column_norms(point_)) : column_norms(point_);
      const GaussNewtonModel model(point_.residuals, point_.jacobian, positive(scale_), epsilon_);
      if (radius_ == 0) radius_ = two_norm(scale_ * point_.x);
      if (radius_ == 0) radius_ = two_norm(point_.residuals);
      if (is_small(model.full_step()) || model.full_step().gain <= cost_noise() || !descend(model))
        return polish();
    }
  }

  /// In the scale of this point alone, so that the rank does not depend on the way there.
  GaussNewtonModel local_model(const FitPoint& point) const {
    return {point.residuals, point.jacobian, positive(column_norms(point)), epsilon_};
  }

 private:
  using Step = GaussNewtonModel::Step;

  bool is_small(const Step& step) const {
    return all(abs(step.change) <= step_tolerance_ * abs(point_.x)).item<bool>();
  }

  /// What rounding x and the residuals can do to the cost.
  double cost_noise() const {
    const double size = std::sqrt(2 * point_.value);
    const double noise = 4 * epsilon_ * (size + two_norm(column_norms(point_) * point_.x));
    return noise * (size + noise);
  }

  /// Where a straight step climbs the side of a curved valley, the part of the residuals that the
  /// model did not predict shows how to bend it. This is Transtrum and Sethna's geodesic
  /// acceleration (arXiv:1201.5885), with the step itself as the finite difference.
  FitPoint end_of(const Step& step, const GaussNewtonModel& model) {
    FitPoint straight = residuals_.try_at(point_.x + step.change);
    if (!std::isfinite(straight.value) ||
        point_.value - straight.value > kGoodAgreement * step.gain)
      return straight;
    const Step bend = model.correction(
        step, straight.residuals - point_.residuals - matmul(point_.jacobian, step.change));
    if (!(bend.length < step.length / 4)) return straight;
    FitPoint bent = residuals_.try_at(straight.x + bend.change);
    return bent.value < straight.value ? bent : straight;
  }

  /// Takes one step, unless none lowers the cost measurably.
  bool descend(const GaussNewtonModel& model) {
    const double noise = cost_noise();
    for (bool narrowed = false;;) {
      const Step step = model.step_within(radius_);
      if (!(step.gain > noise)) {
        if (narrowed || !step.at_edge || !std::isfinite(radius_)) return false;
        radius_ *= 16;
        continue;
      }
      FitPoint next = end_of(step, model);
      const bool accepted = residuals_.complete(next, point_.value - 1e-4 * step.gain);
      const double agreement = accepted ? (point_.value - next.value) / step.gain : 0;
      if (agreement < 0.25) radius_ = step.length / 4;
      if (agreement > kGoodAgreement && step.at_edge) radius_ *= 2;
      narrowed = true;
      if (accepted) {
        monitor_.advance(point_ = std::move(next));
        return true;
      }
    }
  }

  // Near a minimum, Gauss-Newton's iteration is symmetric in the norm ‖J d‖, so while it converges
  // the gains of its steps fall one by one.
  Status polish() {
    const double half_digits = std::sqrt(epsilon_);
    Step step = local_model(point_).full_step();
    const double slack = cost_noise() + half_digits * point_.value;
    const double ceiling = point_.value + slack;
    while (!is_small(step)) {
      FitPoint next = residuals_.try_at(point_.x + step.change);
      const Step following =
          residuals_.complete(next, ceiling) ? local_model(next).full_step() : step;
      if (!(following.gain < step.gain)) {
        // A minimum with a singular Jacobian leaves the model a gain, but no slope.
        const double slope = max_norm(point_.gradient / positive(scale_));
        const bool settled = step.gain <= slack ||
                             slope <= std::cbrt(epsilon_) * two_norm(point_.residuals) ||
                             step.length <= half_digits * two_norm(column_norms(point_) * point_.x);
        return settled ? Status::rounding_limit : Status::no_progress;
      }
      step = following;
      monitor_.advance(point_ = std::move(next), Monitor::Judged::otherwise);
      if (const auto verdict = monitor_.verdict()) return *verdict;
    }
    return Status::small_step;
  }

  Residuals& residuals_;
  Monitor& monitor_;
  FitPoint point_;
  double step_tolerance_, epsilon_;
  Tensor scale_;
  double radius_ = 0;
};

Tensor covariance_at(const Fit& fit, bool unit_variance) {
  const FitPoint& point = fit.point();
  const int64_t n = point.x.size();
  if (!point.finite()) return full({n, n}, NAN, point.x.dtype(), point.x.device());
  const GaussNewtonModel model = fit.local_model(point);
  Tensor inverse = model.inverse_normal_matrix();
  if (unit_variance) return inverse;
  const int64_t freedom = point.residuals.size() - model.rank();
  return where(isinf(inverse) | (freedom == 0), INFINITY, inverse * 2 * point.value / freedom);
}

}  // namespace

optim::LeastSquaresResult<TensorList> least_squares_leaves(
    FlatFunction f, const TensorList& start, const optim::LeastSquaresOptions& options) {
  const optim::MinimizeOptions shared{.max_iterations = options.max_iterations,
                                      .gradient_tolerance = options.gradient_tolerance,
                                      .value_tolerance = options.value_tolerance,
                                      .callback = options.callback,
                                      .progress = options.progress,
                                      .history = options.history};
  require_valid_limits(kCaller, shared);
  require_at_least(kCaller, "step_tolerance", options.step_tolerance, 0);
  Residuals residuals(f, start, options.compile);
  const FitPoint first = residuals.at_start();
  Monitor monitor(residuals, shared, first);
  Fit fit(residuals, monitor, first, options.step_tolerance);
  optim::Result<TensorList> result = monitor.finish(fit.run());

  const Tensor covariance = covariance_at(fit, options.unit_variance);
  TensorList errors = residuals.coordinates.unpack(sqrt(diagonal(covariance)));
  for (Tensor& leaf : errors) {
    if (!is_inexact(leaf.dtype())) leaf = zeros_like(leaf);
  }
  return {std::move(result), covariance, std::move(errors)};
}

}  // namespace cotan::detail
