// Solvers for ordinary differential equations. They can be differentiated, batched with vmap, and
// compiled. docs/odes.md explains the methods and their limits.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "cotan/solvers/solution.hpp"
#include "cotan/sparse.hpp"

#pragma GCC visibility push(default)

namespace cotan::solvers {

/// The methods of integration. An equation is *stiff* if a fast decay forces an explicit method to
/// take far shorter steps than accuracy needs.
enum class OdeMethod : std::uint8_t {
  /// Switches between the other two methods as the equation turns stiff and back.
  automatic,
  /// Dormand and Prince's explicit method of order 5, for equations that are not stiff.
  dormand_prince,
  /// Rodas5P, a linearly implicit, L-stable method of order 5, for stiff equations.
  rodas,
};

/// The options of odeint and odeint_until.
struct OdeOptions {
  /// The relative and the absolute tolerance. In each step, every element's error is divided by
  /// atol + rtol |y|, and the root mean square of those ratios is kept below 1.
  ///
  /// By default rtol is 1e-8 (4e-6 in single precision) and atol is 0, so every element has correct
  /// digits whatever its units. Setting atol saves the steps that are spent on elements too small
  /// to matter. If both are 0, the solver raises NumericError.
  std::optional<double> rtol = {}, atol = {};
  /// The most steps from one listed time to the next, including rejected steps.
  std::int64_t max_steps = 100000;
  /// Makes reverse mode recompute steps instead of storing them all. Under compile it always does.
  bool checkpoint = false;
  OnFailure on_failure = OnFailure::raise;
  OdeMethod method = OdeMethod::automatic;

  /// A constant mass matrix M, which makes the equation M dy/dt = f(y, t). It acts on the n
  /// elements of ravel(y), which must be real. Give its diagonal [n], a tensor [n, n] or a sparse
  /// matrix.
  ///
  /// If M is singular, some of the equations are algebraic. They must have index 1, which means
  /// that they determine the part of y that M ignores. With OdeMethod::dormand_prince, a mass
  /// matrix raises UnsupportedError.
  std::variant<std::monostate, Tensor, sparse::Matrix> mass = {};
};

/// The result of odeint_until. It is a tree.
template <class X>
struct Event {
  X x;  ///< The state at which the integration stopped.
  /// The time at which it stopped, and whether an event stopped it. Without an event, `time` is
  /// `last` and `found` is false.
  Tensor time, found;
};

template <class T>
  requires std::same_as<std::remove_const_t<T>, Event<decltype(T::x)>>
auto cotan_tree_fields(T& event) {
  return std::tie(event.x, event.time, event.found);
}
template <class X>
const char* cotan_tree_names(const Event<X>& /*event*/) {
  return "x, time, found";
}

}  // namespace cotan::solvers

namespace cotan::detail {

using SlopeOfLeaves = FunctionRef<TensorList(const TensorList&, const Tensor&)>;

FlatSolution odeint_leaves(SlopeOfLeaves f, const TensorList& start, const Tensor& times,
                           const solvers::OdeOptions& options);
solvers::Event<TensorList> odeint_until_leaves(
    SlopeOfLeaves f, FunctionRef<Tensor(const TensorList&, const Tensor&)> event,
    const TensorList& start, const Tensor& first, const Tensor& last,
    const solvers::OdeOptions& options);

}  // namespace cotan::detail

namespace cotan::solvers {

/// Solves the differential equation dy/dt = f(y, t), and returns y at each of the given times. It
/// detects by itself whether the equation is stiff.
///
/// `start` is y at the first time, and may be any tree of floating-point tensors. `times` is a real
/// vector that runs forward or backward. f takes y and a scalar t, and returns a tree with the
/// shapes of y. t has the precision of the times or of y, whichever is higher.
///
/// In the result, each tensor of `x` has a new first axis with a row for each time. `iterations` is
/// the number of accepted steps, and `error` is the sum of their estimated errors.
///
///     const auto decay = [](const Tensor& y, const Tensor& /*t*/) { return -y; };
///     const Tensor path = solvers::odeint(decay, 1.0, tensor({0, 1, 2})).x;  // [1 0.368 0.135]
///
/// f is traced, so it must branch with where() or cond(), and not with a C++ `if`. It may jump: the
/// solver finds the switches that comparisons, floor() and similar ops make, and ends a step on
/// each. The result can be differentiated by the start, the times and whatever f captures, even
/// across jumps.
///
/// Raises NumericError, with the time that was reached, if the solution blows up, needs more than
/// `max_steps` steps, or slides along a switch. A derivative also raises it if the solution only
/// touches a jump without crossing it. Raises ShapeError if `times` is not a vector or f's result
/// does not fit y, and DTypeError if the times are complex or `start` holds a tensor of integers.
template <class F, detail::TreeOrNumber X = Tensors>
[[nodiscard]] Solution<detail::AsTree<X>> odeint(const F& f, const X& start, const Tensor& times,
                                                 const OdeOptions& options = {}) {
  const detail::AsTree<X>& like = start;
  return detail::solution_as(like, detail::odeint_leaves(detail::tree_to_tree("odeint", f, like),
                                                         detail::flatten(like), times, options));
}

/// Integrates dy/dt = f(y, t) as odeint does, but stops at an event.
///
/// It starts from y = `start` at the time `first`. It stops when the real scalar `event(y, t)`
/// falls from above zero through zero, or else at the time `last`, which may be infinite. A start
/// at zero or below does not count as an event, so a run can go on from where the last one stopped.
///
///     const auto decay = [](const Tensor& y, const Tensor& /*t*/) { return -y; };
///     const auto above_half = [](const Tensor& y, const Tensor& /*t*/) { return y - 0.5; };
///     const auto stop = solvers::odeint_until(decay, above_half, 1.0, 0.0, 9.0);
///     const Tensor half_life = stop.time;  // 0.693
///
/// The final state and time can be differentiated by the start, by both times, and by whatever
/// either function captures.
///
/// Besides the errors of odeint, it raises NumericError if two events are too close to tell apart,
/// as those of an endlessly bouncing ball are. A derivative also raises it if the event function
/// only touches zero. With OnFailure::report, the state and the time are NaN instead. Raises
/// ShapeError unless both times and the event function's result are scalars.
template <class F, class G, detail::TreeOrNumber X = Tensors>
[[nodiscard]] Event<detail::AsTree<X>> odeint_until(const F& f, const G& event, const X& start,
                                                    const Tensor& first, const Tensor& last,
                                                    const OdeOptions& options = {}) {
  const detail::AsTree<X>& like = start;
  const auto level = [&](const detail::TensorList& y, const Tensor& t) -> Tensor {
    return event(detail::unflatten(like, y), t);
  };
  const auto found =
      detail::odeint_until_leaves(detail::tree_to_tree("odeint_until", f, like), level,
                                  detail::flatten(like), first, last, options);
  return {detail::unflatten(like, found.x), found.time, found.found};
}

}  // namespace cotan::solvers

#pragma GCC visibility pop
