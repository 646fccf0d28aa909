// Minimisation under equality and inequality constraints.
//
// Ipopt's interior-point method takes the steps, and cotan supplies exact sparse derivatives. Link
// cotan::ipopt. If you have only bounds on the unknowns, optim::minimize is enough.
// docs/constraints.md has the details.
#pragma once

#include <map>
#include <string>
#include <variant>

#include "cotan/optim.hpp"

#pragma GCC visibility push(default)

namespace cotan::optim {

/// The values of the constraints at one point. Every element of `zero` must become 0, and every
/// element of `nonnegative` must become at least 0. Each may have any shape, or be left out. `zero`
/// may be complex.
struct Constraints {
  Tensor zero = {}, nonnegative = {};
};

/// The state of a constrained search after one iteration, which the callback receives.
/// `gradient_norm` and `violation` have the meanings that they have in ConstrainedResult.
struct ConstrainedProgress : Progress {
  double violation = 0;
};

/// The options of minimize_subject_to.
struct ConstrainedOptions {
  int max_iterations = 3000;
  /// The search has converged once each of the Karush-Kuhn-Tucker conditions holds to within this
  /// fraction of the terms in it. If the tolerance is below 100 times the rounding error of the
  /// least precise dtype, it is raised to that.
  double tolerance = 1e-8;
  /// Runs the functions and their derivatives as machine code. They are traced either way.
  bool compile = false;
  /// If set, this is called after every iteration, and can stop the search.
  std::function<Action(const ConstrainedProgress&)> callback = {};
  /// If set, this stream gets a line about twice a second, and one at the end.
  std::ostream* progress = nullptr;
  /// If set, this vector gains an entry for the start and for each iteration.
  std::vector<Iteration>* history = nullptr;
  /// Bounds on the unknowns, written as for minimize. Neither function is evaluated outside them.
  Bound lower = {}, upper = {};
  /// Ipopt's own options by name, such as `{{"mu_strategy", "adaptive"}, {"print_level", 5}}`. An
  /// unknown name raises UnsupportedError, and a value that Ipopt does not take raises
  /// NumericError.
  std::map<std::string, std::variant<int, double, std::string>> ipopt = {};
};

/// The Lagrange multipliers at a minimum. If c and h are the elements of the constraints `zero` and
/// `nonnegative`, the multipliers satisfy ∇f = Σ zero ∇c + Σ nonnegative ∇h + lower − upper.
///
/// Each is the price of its constraint: asking for c = ε or h ≥ ε raises the minimum by about ε
/// times the multiplier. Only those of `zero` can be negative.
template <class X>
struct Multipliers {
  /// These have the shapes of the constraints. One is empty if its constraint was left out.
  Tensor zero, nonnegative;
  /// The multipliers of the bounds, as trees like x.
  X lower, upper;
};

/// The result of minimize_subject_to. Its `gradient_norm` is the largest difference between the two
/// sides of the equation under Multipliers.
template <class X>
struct ConstrainedResult : Result<X> {
  Multipliers<X> multipliers;
  /// The largest amount by which x breaks a constraint, in that constraint's own units.
  double violation = 0;
};

}  // namespace cotan::optim

namespace cotan::detail {

optim::ConstrainedResult<TensorList> minimize_leaves_subject_to(
    FunctionRef<Tensor(const TensorList&)> f,
    FunctionRef<optim::Constraints(const TensorList&)> constraints, const TensorList& start,
    const Structure& structure, const optim::ConstrainedOptions& options);

}  // namespace cotan::detail

namespace cotan::optim {

/// Searches for a local minimum of f among the points that meet the constraints.
///
/// Both functions take a tree like `start`. f returns a real scalar, and `constraints` returns a
/// Constraints. The start need not meet them. The unknowns, f and each constraint may be in any
/// units, and tensors of booleans or integers stay fixed.
///
///     const auto f = [](const Tensor& x) { return sum(x * x); };
///     const auto on_line = [](const Tensor& x) { return optim::Constraints{.zero = sum(x) - 2}; };
///     const auto fit = optim::minimize_subject_to(f, on_line, zeros({2}));
///     const Tensor best = fit.x;  // [1 1]
///
/// A search that does not converge raises no error, so check `converged`. A NaN, an infinity or a
/// NumericError at a trial point shortens the step, but at the start it raises NumericError.
///
/// Both functions are traced, as by compile, so item() in them raises TraceError. So does calling
/// this function inside a transform.
template <class F, class G, detail::TreeOrNumber X = Tensors>
[[nodiscard]] ConstrainedResult<detail::AsTree<X>> minimize_subject_to(
    const F& f, const G& constraints, const X& start, const ConstrainedOptions& options = {}) {
  using Unknowns = detail::AsTree<X>;
  static_assert(std::is_invocable_r_v<Tensor, const F&, const Unknowns&>,
                "cotan: minimize_subject_to needs a function that is callable as const and returns "
                "one Tensor");
  static_assert(std::is_same_v<std::remove_cvref_t<std::invoke_result_t<const G&, const Unknowns&>>,
                               Constraints>,
                "cotan: the constraints must be returned as Constraints{.zero = ..., "
                ".nonnegative = ...}");
  const Unknowns& tree = start;
  detail::Structure structure;
  detail::describe(tree, structure);
  const auto found = detail::minimize_leaves_subject_to(
      [&](const detail::TensorList& x) -> Tensor { return f(detail::unflatten(tree, x)); },
      [&](const detail::TensorList& x) { return constraints(detail::unflatten(tree, x)); },
      detail::flatten(tree), structure, options);
  const auto& [zero, nonnegative, lower, upper] = found.multipliers;
  return {detail::result_as(tree, found),
          {zero, nonnegative, detail::unflatten(tree, lower), detail::unflatten(tree, upper)},
          found.violation};
}

}  // namespace cotan::optim

#pragma GCC visibility pop
