// Newton's method, with steps shortened until ‖f‖ falls: Nocedal and Wright, Numerical
// Optimization, algorithm 11.4.

#include <cmath>

#include "cotan/linalg.hpp"
#include "transforms/solvers/implicit.hpp"
#include "transforms/solvers/options.hpp"

namespace cotan::detail {
namespace {

using linalg::norm;

constexpr const char* kCaller = "root";
constexpr int kLinearIterations = 10000;
/// GMRES solves for a Newton step to this relative residual, in at most this many iterations.
constexpr double kForcing = 1e-4;
constexpr int kStepIterations = 1000;
constexpr double kShortening = 0.25, kShortest = 1e-30;

struct Shortening {
  Tensor fraction, residual, size;
};
COTAN_TREE(Shortening, fraction, residual, size)

struct Newton {
  Tensor x, residual, size;
  Tensor step;  ///< the last full one, relative to x
  Tensor iterations, converged, stalled;
};
COTAN_TREE(Newton, x, residual, size, step, iterations, converged, stalled)

class Search {
 public:
  Search(const Problem& problem, const solvers::RootOptions& options, LinearSettings linear)
      : f_([&](In x) { return problem.f.frozen(x); }),
        options_(options),
        tolerance_(linear.tolerance),
        linear_(linear),
        start_(stop_gradient(problem.start)),
        least_size_(std::sqrt(tolerance_) * norm(start_)),
        first_residual_(f_(start_)),
        first_size_(norm(first_residual_)) {
    linear_.tolerance = kForcing;
    linear_.max_iterations = kStepIterations;
  }

  Newton run() const {
    In size = first_size_;
    return while_loop(
        [&](const Newton& s) {
          return ~s.converged & ~s.stalled & (s.iterations < options_.max_iterations);
        },
        [&](const Newton& s) { return advanced(s); },
        Newton{start_, first_residual_, size, where(size == 0, size, INFINITY), count_like(0, size),
               size <= options_.residual_tolerance, ~isfinite(size)});
  }

 private:
  Newton advanced(const Newton& s) const {
    const Closure jacobian(kCaller, [&](In v) { return jvp(f_, s.x, v).tangent; }, s.x);
    const VectorSolution newton = solve_linear({std::cref(jacobian), -s.residual}, linear_);
    const Tensor step = cond(
        all(isfinite(newton.x)) & any(newton.x != 0), [&](In given) { return given; },
        [&](In /*given*/) { return steepest_step(s); }, newton.x);
    // A root at 0 has no size of its own to be measured by.
    const Tensor length =
        where(newton.converged, norm(step) / maximum(norm(s.x + step), least_size_), INFINITY);

    // So short a step is well within the reach of Newton's method, unless rounding has made it.
    const Tensor close = length <= std::sqrt(tolerance_);
    const auto trial = [&](In fraction) {
      const Tensor residual = f_(s.x + fraction * step);
      return Shortening{fraction, residual, norm(residual)};
    };
    const auto falls = [&](const Shortening& t) {
      return t.size < (1 - 1e-4 * t.fraction) * s.size;
    };
    const Tensor shortest = where(close, real_like(1e-3, s.x), kShortest);
    const Shortening taken =
        while_loop([&](const Shortening& t) { return ~falls(t) & (t.fraction > shortest); },
                   [&](const Shortening& t) { return trial(kShortening * t.fraction); },
                   trial(real_like(1, s.x)));

    const Tensor fell = falls(taken);
    const Tensor size = where(fell, taken.size, s.size);
    // A cusp also gives short steps that gain nothing, but there f stays far above its rounding.
    const Tensor rounding = 100 * linear_.epsilon * norm(jacobian(s.x * noise_like(s.x, 0)));
    const Tensor lost_in_rounding =
        close & ~fell & (size <= maximum(rounding, std::sqrt(tolerance_) * first_size_));
    return {where(fell, s.x + taken.fraction * step, s.x),
            taken.residual,
            size,
            where(size == 0, size, length),
            s.iterations + 1,
            (length <= tolerance_) | lost_in_rounding | (size <= options_.residual_tolerance),
            ~fell};
  }

  /// Where the Jacobian is singular: down the gradient of ‖f‖, as far as its slope puts a zero.
  Tensor steepest_step(const Newton& s) const {
    const Tensor gradient = vjp(f_, s.x).pullback(s.residual / s.size), slope = norm(gradient);
    return relative(gradient, slope) * relative(-s.size, slope);
  }

  VectorMap f_;
  const solvers::RootOptions& options_;
  double tolerance_;
  LinearSettings linear_;
  Tensor start_, least_size_, first_residual_, first_size_;
};

}  // namespace

FlatSolution root_leaves(FlatFunction f, const TensorList& start,
                         const solvers::RootOptions& options) {
  require_at_least(kCaller, "residual_tolerance", options.residual_tolerance, 0);
  require_at_least(kCaller, "max_iterations", options.max_iterations, 0);
  require_at_least(kCaller, "dense_limit", options.dense_limit, 0);
  require_at_least(kCaller, "restart", options.restart, 1);
  const Problem problem = Problem::of(kCaller, f, start, {.any_result = true});
  const LinearSettings linear{
      problem.start.size() <= options.dense_limit ? LinearMethod::dense : LinearMethod::gmres,
      problem.tolerance(options.tolerance), problem.coordinates.epsilon(), kLinearIterations,
      options.restart};
  const Newton end = Search(problem, options, linear).run();
  const Tensor x = unless_failed(
      options.on_failure, end.x, end.converged,
      text(kCaller, ": Newton's method found no root in up to ", options.max_iterations,
           " iterations; f may have none near the start, or be singular or not finite there"));
  return problem.unpacked(
      {as_root_of(problem.f, x, end.converged, {kCaller, linear, options.on_failure}),
       end.converged, end.iterations, end.step});
}

}  // namespace cotan::detail
