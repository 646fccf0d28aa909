#include "transforms/solvers/dormand_prince.hpp"

#include <cmath>
#include <numeric>

namespace cotan::detail {
namespace {

/// A row of the Butcher tableau as integers, so that it is exact in 50 digits too.
struct Weights {
  int denominator;
  std::array<int, 7> numerators;
};
constexpr std::array<Weights, 5> kStages{{{5, {1}},
                                          {40, {3, 9}},
                                          {45, {44, -168, 160}},
                                          {6561, {19372, -76080, 64448, -1908}},
                                          {167904, {477901, -1806240, 1495424, 46746, -45927}}}};
constexpr Weights kSolution{142464, {12985, 0, 64000, 92750, -45927, 18656}};
constexpr Weights kError{21369600, {26341, 0, -90880, 790230, -1086939, 895488, -534240}};

constexpr double kSafety = 0.9, kMostShrinking = 0.2, kMostGrowth = 10;

Tensor increment(const Weights& weights, const Tensors& slopes, In h) {
  Tensor total;
  for (std::size_t i = 0; i < slopes.size(); ++i) {
    if (weights.numerators[i] != 0) accumulate(total, weights.numerators[i] * slopes[i]);
  }
  return (h / weights.denominator).astype(real_dtype(total.dtype())) * total;
}

/// The solution at t + h. `slopes` holds the one at t, and gains those of the stages.
Tensor stepped(const InitialValueProblem& problem, In y, In t, In h, Tensors& slopes) {
  for (const Weights& stage : kStages) {
    const int reach = std::accumulate(stage.numerators.begin(), stage.numerators.end(), 0);
    const Tensor later = reach == stage.denominator ? h : h * reach / stage.denominator;
    slopes.push_back(problem.slope(y + increment(stage, slopes, h), t + later));
  }
  return y + increment(kSolution, slopes, h);
}

Tensor root_mean_square(In x) { return sqrt(mean(square(abs(x)))); }

struct Flight {
  Tensor y, t, slope;
  Tensor h;           ///< the length of the next step to try
  Tensors following;  ///< the follower's y and t
  Tensor tries, arrived, steps, error;
};
COTAN_TREE(Flight, y, t, slope, h, following, tries, arrived, steps, error)

class Integration {
 public:
  Integration(const InitialValueProblem& pilot, const StepControl& control,
              const InitialValueProblem* follower)
      : pilot_(pilot), control_(control), follower_(follower) {}

  Flight take_off(In times) const {
    In y = pilot_.start;
    const Tensor fixed = stop_gradient(times), t = fixed(0), slope = pilot_.slope(y, t);
    const Tensor scale = control_.atol + control_.rtol * abs(y);
    const Tensor size = max(relative(abs(y), scale)), speed = max(relative(abs(slope), scale));
    Tensor span = max(abs(fixed - t));
    span = where(span == 0, 1, span);
    // The time in which y would change by a hundredth.
    const Tensor guess = where((size < 1) | (speed == 0), 1e-6 * span,
                               minimum((size / speed).astype(t.dtype()), span) / 100);
    return {y,
            t,
            slope,
            maximum(guess, 100 * resolution(t)),
            follower_ != nullptr ? Tensors{follower_->start, times(0)} : Tensors(),
            count_like(0, y),
            flag_like(true, y),
            count_like(0, y),
            real_like(0, y)};
  }

  /// It takes a step even if it is there already, since that carries the derivative by the times.
  Flight flown_to(In target, Flight s) const {
    s.h = where(s.arrived, s.h, 0);
    s.tries = zeros_like(s.tries);
    s.arrived = zeros_like(s.arrived);
    return while_loop(
        [&](const Flight& now) {
          return ~now.arrived & (now.tries < control_.max_steps) & (now.h > resolution(now.t));
        },
        [&](const Flight& now) { return tried(now, target); }, s);
  }

 private:
  static Tensor resolution(In t) { return 4 * epsilon(t.dtype()) * abs(t); }

  Flight tried(const Flight& s, In target) const {
    const Tensor goal = stop_gradient(target), left = goal - s.t;
    const Tensor lands = abs(left) <= 1.01 * s.h;
    const Tensor t = where(lands, goal, s.t + sign(left) * s.h), h = t - s.t;
    Tensors slopes{s.slope};
    const Tensor y = stepped(pilot_, s.y, s.t, h, slopes);
    slopes.push_back(pilot_.slope(y, t));

    const Tensor error = abs(increment(kError, slopes, h));
    const Tensor ratio = root_mean_square(
        relative(error, control_.atol + control_.rtol * maximum(abs(s.y), abs(y))));
    const Tensor sound = isfinite(ratio) & all(isfinite(y)), accepted = sound & (ratio <= 1);
    const Tensor growth =
        where(sound, clip(kSafety * pow(ratio, -0.2), kMostShrinking, kMostGrowth), kMostShrinking);
    const Tensor next = abs(h) * growth.astype(h.dtype()), arrived = accepted & lands;

    Tensors following;
    if (follower_ != nullptr) {
      // A rejected step becomes one of no length, which cannot leave the domain of the slope.
      In from = s.following[0], since = s.following[1];
      const Tensor length = where(arrived, target - since, where(accepted, h, 0));
      Tensors own{follower_->slope(from, since)};
      following = {stepped(*follower_, from, since, length, own), since + length};
    }
    return {where(accepted, y, s.y),
            where(accepted, t, s.t),
            where(accepted, slopes.back(), s.slope),
            where(arrived, maximum(s.h, next), next),
            following,
            s.tries + 1,
            arrived,
            s.steps + accepted.astype(DType::i64),
            s.error + where(accepted, max(error), 0)};
  }

  const InitialValueProblem& pilot_;
  const StepControl& control_;
  const InitialValueProblem* follower_;
};

}  // namespace

VectorSolution integrate(const InitialValueProblem& pilot, In times, const StepControl& control,
                         const InitialValueProblem* follower) {
  const Integration integration(pilot, control, follower);
  const auto solution = [&](const Flight& s) { return follower != nullptr ? s.following[0] : s.y; };
  const Flight first = integration.take_off(times);
  const auto [last, rows] = scan(
      [&](const Flight& s, In target) {
        const Flight there = integration.flown_to(target, s);
        // A product, since where would give the missing rows a derivative of zero.
        return std::pair{there, solution(there) * where(there.arrived, real_like(1, s.y), NAN)};
      },
      first, times(Slice(1)), {.checkpoint = follower != nullptr && control.checkpoint});
  return {concatenate({expand_dims(solution(first), 0), rows}), last.arrived, last.steps,
          last.error};
}

}  // namespace cotan::detail
