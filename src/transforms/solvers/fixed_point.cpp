#include <cmath>

#include "transforms/solvers/implicit.hpp"
#include "transforms/solvers/options.hpp"

namespace cotan::detail {
namespace {

constexpr const char* kCaller = "fixed_point";
/// The least that GMRES may spend on a derivative, however few iterations f is allowed.
constexpr int kLinearIterations = 1000;

struct Iterate {
  Tensor x, distance, iterations;
};
COTAN_TREE(Iterate, x, distance, iterations)

Tensor as_distance(In given, In like) {
  if (given.size() != 1)
    fail<ShapeError>(kCaller, ": the distance must be one number, but is ", spec(given));
  if (is_complex(given.dtype()))
    fail<DTypeError>(kCaller, ": the distance must be real, but is ", spec(given));
  return strengthened(reshape(given, {}).astype(like.dtype()).to(like.device()));
}

}  // namespace

FlatSolution fixed_point_leaves(FlatFunction f, const TensorList& start,
                                const solvers::FixedPointOptions<TensorList>& options) {
  require_at_least(kCaller, "max_iterations", options.max_iterations, 1);
  require_at_least(kCaller, "restart", options.restart, 1);
  const Problem problem = Problem::of(kCaller, f, start, {});
  const Coordinates& coordinates = problem.coordinates;
  const double tolerance = problem.tolerance(options.tolerance), epsilon = coordinates.epsilon();
  const Tensor origin = stop_gradient(problem.start), first = problem.f.frozen(origin);

  // A fixed point at 0 has no size of its own to be measured by.
  const Tensor least_size = std::sqrt(tolerance) * max(abs(first));
  const auto change = [&](In before, In after) {
    return relative(max(abs(after - before)), maximum(max(abs(after)), least_size));
  };
  const auto measure = [&](Inputs x) {
    if (!options.distance) return change(x[0], x[1]);
    return as_distance(options.distance(coordinates.unpack(x[0]), coordinates.unpack(x[1])), x[0]);
  };
  const Closure distance(kCaller, measure, Specs(2, spec(origin)));
  const auto moved = [&](In before, In after, In iterations) {
    const TensorList both{before, after};
    return Iterate{after, Closure::call(distance.program, both, distance.frozen_captures),
                   iterations};
  };
  const Iterate end = while_loop(
      [&](const Iterate& s) {
        return (s.distance > tolerance) & (s.iterations < options.max_iterations);
      },
      [&](const Iterate& s) { return moved(s.x, problem.f.frozen(s.x), s.iterations + 1); },
      moved(origin, first, count_like(1, origin)));

  const Tensor converged = (end.distance <= tolerance) & all(isfinite(end.x));
  const Tensor x = unless_failed(
      options.on_failure, end.x, converged,
      text(kCaller, ": the distance did not fall to ", tolerance, " in up to ",
           options.max_iterations,
           " iterations; f must contract and stay finite, or else use root on f(x) - x"));
  Implicit how{kCaller,
               {LinearMethod::gmres, std::min(tolerance, std::cbrt(epsilon)), epsilon,
                std::max(options.max_iterations, kLinearIterations), options.restart},
               options.on_failure};
  Tensor valid = converged;
  if (options.distance) {
    // A distance may be blind to a sign or an order that f keeps changing; the theorem is not.
    valid = valid & (change(x, problem.f.frozen(x)) <= std::max(1e-3, 10 * tolerance));
    how.excuse =
        "f(x) differs from x entry by entry, although the distance is small; make f fix the signs, "
        "phases or order that the distance ignores";
  }
  const Closure residual(kCaller, [&](In near) { return near - problem.f(near); }, x);
  return problem.unpacked(
      {as_root_of(residual, x, valid, how), converged, end.iterations, end.distance});
}

}  // namespace cotan::detail
