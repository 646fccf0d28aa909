// Applying f until x is near its limit.
//
// A small change does not show that: where f shrinks errors by ρ, the limit is 1 / (1 - ρ) changes
// away. So once changes are small, four iterates at equal strides give each entry's rate, and the
// distance that it has left (Aitken's Δ²). The stride grows until that stands out from rounding.

#include <cmath>

#include "solvers/implicit.hpp"
#include "solvers/only_if.hpp"
#include "solvers/options.hpp"
#include "solvers/rounding.hpp"

namespace cotan::detail {
namespace {

constexpr const char* kCaller = "fixed_point";
/// The least that GMRES may spend on a derivative, however few iterations f is allowed.
constexpr int kLinearIterations = 1000;

/// Iterates a, b, c and x, each `stride` applications of f after the last.
struct Window {
  Tensor a, b, c, x;
  Tensor previous;  ///< x = f(previous)
  Tensor stride;    ///< 0 if the budget cut the window short
  Tensor peak, iterations;
};
COTAN_TREE(Window, a, b, c, x, previous, stride, peak, iterations)

struct Convergence {
  Tensor converged, error;
};
COTAN_TREE(Convergence, converged, error)

struct Progress {
  Window window;
  Tensor lifetime;  ///< 1 / (1 - ρ) of each entry, where it has been extrapolated, and else 0
  Convergence verdict;
  Tensor done;
};
COTAN_TREE(Progress, window, lifetime, verdict, done)

Tensor as_distance(In given, In like) {
  if (given.size() != 1)
    fail<ShapeError>(kCaller, ": the distance must be one number, but is ", spec(given));
  if (is_complex(given.dtype()))
    fail<DTypeError>(kCaller, ": the distance must be real, but is ", spec(given));
  return strengthened(reshape(given, {}).astype(like.dtype()).to(like.device()));
}

/// The sum of the geometric series that goes on from these two terms.
Tensor rest_of_series(In earlier, In later) { return later * (later / (earlier - later)); }

/// Whether each entry has moved by about as much in all three strides.
Tensor is_steady(const Window& w) {
  const Tensor third = w.x - w.c;
  return maximum(abs(w.b - w.a - third), abs(w.c - w.b - third)) <= abs(third) / 2;
}

class Iteration {
 public:
  Iteration(const Problem& problem, const solvers::FixedPointOptions<TensorList>& options)
      : f_(problem.f),
        budget_(options.max_iterations),
        tolerance_(problem.tolerance(options.tolerance)),
        epsilon_(problem.coordinates.epsilon()),
        origin_(stop_gradient(problem.start)),
        first_(f_.frozen(origin_)) {
    if (!options.distance) return;
    const auto measure = [&](Inputs x) {
      const Coordinates& tree = problem.coordinates;
      return as_distance(options.distance(tree.unpack(x[0]), tree.unpack(x[1])), x[0]);
    };
    distance_.emplace(kCaller, measure, Specs(2, spec(origin_)));
  }

  Progress run() const {
    const auto judge_and_go_on = [&](const Progress& s) {
      const Window& w = s.window;
      const Convergence verdict = distance_ ? by_distance(w) : by_entries(w);
      const Tensor finite = all(isfinite(w.x));
      const Tensor done = verdict.converged | ~finite | (w.iterations >= budget_);
      const Progress judged{w, s.lifetime, Convergence{verdict.converged & finite, verdict.error},
                            done};
      return only_if(~done, judged, [&] { return continued(judged); });
    };
    const Tensor no = flag_like(false, origin_);
    Progress end = while_loop(
        [](const Progress& s) { return ~s.done; }, judge_and_go_on,
        Progress{approached(), zeros_like(origin_), Convergence{no, real_like(0, origin_)}, no});
    if (!distance_) end.verdict.converged = end.verdict.converged & ~is_stuck(end);
    return end;
  }

 private:
  Tensor distance(In before, In after) const {
    const TensorList both{before, after};
    return Closure::call(distance_->program, both, distance_->frozen_captures);
  }

  /// Iterates until the largest change is small, which is cheap to tell.
  Window approached() const {
    const Tensor least_size = std::sqrt(tolerance_) * max(abs(first_));
    const auto moving = [&](const Window& w) {
      const Tensor change = distance_ ? distance(w.c, w.x) : max(abs(w.x - w.c));
      const Tensor small =
          distance_ ? Tensor(tolerance_)
                    : std::max(tolerance_, 4 * epsilon_) * maximum(max(abs(w.x)), least_size);
      return where(w.iterations < 3, (change > 0) & (w.iterations < budget_),
                   (change > small) & (w.iterations < budget_ / 2));
    };
    const auto applied = [&](const Window& w) {
      return Window{w.b,
                    w.c,
                    w.x,
                    f_.frozen(w.x),
                    w.x,
                    w.stride,
                    maximum(w.peak, abs(w.x)),
                    w.iterations + 1};
    };
    const Tensor one = count_like(1, origin_);
    return while_loop(moving, applied,
                      Window{origin_, origin_, origin_, first_, origin_, one, abs(origin_), one});
  }

  Progress continued(const Progress& s) const {
    const Window& last = s.window;
    In spent = last.iterations;
    const Tensor late = spent >= budget_ / 4, left = budget_ - spent;
    const Tensor wanted = where(late, spent / 8, maximum(spent / 16, minimum(spent / 8, 2)));
    // An even stride sees an error that alternates in sign as one that does not.
    const Tensor stride = maximum(2 * floor(minimum(wanted, left / 6) / 2), 1).astype(DType::i64);
    const auto [ahead, lifetime] =
        only_if(late, std::pair{last.x, s.lifetime}, [&] { return extrapolated(s); });

    const auto one_stride = [&](const Window& w, In /*i*/) {
      using Pair = std::pair<Tensor, Tensor>;
      const Tensor steps = minimum(stride, budget_ - w.iterations);
      const auto [previous, x] =
          repeated(steps, Pair{w.previous, w.x}, [&](const Pair& last_two, In) {
            return Pair{last_two.second, f_.frozen(last_two.second)};
          });
      return Window{w.b,
                    w.c,
                    w.x,
                    x,
                    previous,
                    where(steps == stride, stride, 0),
                    maximum(w.peak, abs(x)),
                    w.iterations + steps};
    };
    Window first = last;
    first.x = with_zeros(ahead, last);
    return {repeated(count_like(3, spent), first, one_stride), lifetime, s.verdict, s.done};
  }

  /// Where a contraction is too slow for the budget: each entry's limit, and its lifetime. That is
  /// taken when two estimates agree, and kept for when the changes are too small to give another.
  static std::pair<Tensor, Tensor> extrapolated(const Progress& s) {
    const Window& w = s.window;
    const Tensor first = w.b - w.a, second = w.c - w.b, third = w.x - w.c;
    const Tensor rest = rest_of_series(second, third), rate = third / second;
    const Tensor agreed = (abs(rest_of_series(first, second) - third - rest) <= abs(rest) / 4) &
                          (rate > 0) & (rate < 1);
    const Tensor strides = maximum(w.stride, 1).astype(w.x.dtype());
    const Tensor lifetime = where(agreed, strides / (1 - rate), s.lifetime);
    const Tensor ahead = third * maximum(lifetime / strides - 1, 0);
    return {where(agreed | is_steady(w), w.x + ahead, w.x), lifetime};
  }

  /// An entry whose limit is 0 has no size to be measured by. Once it is tiny beside its past, it
  /// is set to 0 if f shrinks it as much when it is far smaller still.
  Tensor with_zeros(In x, const Window& w) const {
    const double tiny = std::max(4 * epsilon_, std::pow(tolerance_, 1.5));
    const Tensor faded = (x != 0) & (abs(x) <= tiny * w.peak);
    return only_if(any(faded), x, [&] {
      const double factor = epsilon_ * epsilon_;
      const Tensor further = f_.frozen(where(faded, factor * x, x));
      return where(faded & (abs(further) <= 1.01 * factor * abs(f_.frozen(x))), 0, x);
    });
  }

  Convergence by_entries(const Window& w) const {
    const Tensor size = abs(w.x), allowed = tolerance_ * size, change = abs(w.x - w.previous);
    const Tensor first = w.b - w.a, second = w.c - w.b, third = w.x - w.c;
    const Tensor strides = w.stride.astype(size.dtype()), blur = (2 + strides / 2) * size;
    const Tensor slowing = abs(second - third) - epsilon_ * blur;
    const Tensor rest = where(slowing > 0, abs(third) * (abs(third) / slowing), INFINITY);
    // A slow creep can hide behind a quick approach, but then the changes are no geometric series.
    const Tensor creep = minimum(abs(third), abs(third - second * relative(second, first)));
    const Tensor near = (maximum(change, rest) <= allowed) &
                        (creep <= std::max(epsilon_, std::pow(tolerance_, 1.5)) * blur);
    const Tensor tail = (size < underflow_of(size)) |
                        ((first_ == 0) & (origin_ == 0) & (size < max(size) * kNegligible));
    const Tensor known = near | tail | ((third == 0) & (change == 0));
    // What is left may only flicker, and not move on by a last digit or so at each iteration.
    const Tensor creeps = is_steady(w) & (abs(third) >= strides / 8 * epsilon_ * size);
    const Tensor still = only_if(~all(known), known, [&] {
      const double margin = 2 * kRoundingMargin;
      const Tensor most = std::sqrt(epsilon_) * max(size);
      const Tensor own = minimum(rounding_of(f_, w.previous, w.x), most);
      const auto within = [&](In rounding) {
        return known | ((change <= maximum(allowed, margin * rounding)) &
                        (abs(third) <= where(creeps, 0, margin * rounding) + strides / 16 * own));
      };
      const Tensor by_own = within(own);
      return only_if(~all(by_own) & all(within(max(own))), by_own, [&] {
        return within(minimum(inherited_rounding(f_, w.previous, w.x, own), most));
      });
    });
    const Tensor converged = all(still) & (w.stride > 0);
    const Tensor error = where(isfinite(rest), maximum(change, rest), change);
    return {converged, max(where(converged & ~near, 0, relative(error, size)))};
  }

  Convergence by_distance(const Window& w) const {
    const Tensor last = distance(w.previous, w.x);
    const Tensor second = distance(w.b, w.c), third = distance(w.c, w.x);
    const Tensor near = (third < second) & (rest_of_series(second, third) <= tolerance_);
    const Tensor flickers = distance(w.b, w.x) <= 0.75 * (second + third);
    return {(last <= tolerance_) & (near | flickers | (third == 0)) & (w.stride > 0), last};
  }

  /// Whether x stands still only because f adds too little to change it. Such an entry, moved well
  /// along the way that f pushes it, stays there and is pushed the same way.
  Tensor is_stuck(const Progress& end) const {
    In x = end.window.x;
    const Tensor still = end.verdict.converged & (x == end.window.previous);
    const Tensor push = only_if(any(still), zeros_like(x),
                                [&] { return where(still, sign(absorbed_by(f_, x)), 0); });
    return only_if(any(push != 0), flag_like(false, x), [&] {
      const Tensor share = 1.5 + scattered(x.size(), x) / 2;
      const Tensor moved = x + std::max(std::cbrt(epsilon_), tolerance_) * share * push * abs(x);
      const Tensor later =
          repeated(count_like(4, x), moved, [&](In y, In) { return f_.frozen(y); });
      return any((push != 0) & (later == moved) & (sign(absorbed_by(f_, later)) == push));
    });
  }

  const Closure& f_;
  std::optional<Closure> distance_;
  int budget_;
  double tolerance_, epsilon_;
  Tensor origin_, first_;
};

}  // namespace

FlatSolution fixed_point_leaves(FlatFunction f, const TensorList& start,
                                const solvers::FixedPointOptions<TensorList>& options) {
  require_at_least(kCaller, "max_iterations", options.max_iterations, 1);
  require_at_least(kCaller, "restart", options.restart, 1);
  const Problem problem = Problem::of(kCaller, f, start, {});
  const double tolerance = problem.tolerance(options.tolerance);
  const double epsilon = problem.coordinates.epsilon();
  const Progress end = Iteration(problem, options).run();

  In converged = end.verdict.converged;
  const Tensor x = unless_failed(
      options.on_failure, end.window.x, converged,
      text(kCaller, ": x did not come within ", tolerance, " of a fixed point in up to ",
           options.max_iterations,
           " iterations; f must contract and stay finite, or else use root on f(x) - x"));
  Implicit how{kCaller,
               {x.size() == 1 ? LinearMethod::dense : LinearMethod::gmres,
                std::min(tolerance, std::cbrt(epsilon)), epsilon,
                std::max(options.max_iterations, kLinearIterations), options.restart},
               options.on_failure};
  how.zeros_are_limits = true;
  Tensor valid = converged;
  if (options.distance) {
    // A distance may be blind to a sign or an order that f keeps changing; the theorem is not.
    const Tensor image = problem.f.frozen(x);
    const Tensor terms = abs(x) + rounding_of(problem.f, x, image) / epsilon;
    // An entry on its way to 0 has no size of its own, and goes by the largest.
    const Tensor largest = maximum(max(abs(x)), std::sqrt(tolerance) * max(end.window.peak));
    const Tensor size = where(abs(x) <= 1e-3 * end.window.peak, largest, minimum(terms, largest));
    valid = valid &
            all(abs(image - x) <= std::max(1e-3, 10 * tolerance) * size + largest * kNegligible);
    how.excuse =
        "f(x) differs from x entry by entry, although the distance is small; make f fix the signs, "
        "phases or order that the distance ignores";
  }
  const Closure residual(kCaller, [&](In near) { return near - problem.f(near); }, x);
  return problem.unpacked(
      {as_root_of(residual, x, valid, how), converged, end.window.iterations, end.verdict.error});
}

}  // namespace cotan::detail
