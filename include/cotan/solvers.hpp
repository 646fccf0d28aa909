// Iterative solvers for fixed points, roots, linear systems and eigenvectors. They can be
// differentiated in both modes and to any order, batched with vmap, and compiled.
//
// A solver takes a function of the unknown x, which may be any tree of floating-point tensors. The
// problem's parameters p are whatever that function captures. If x solves F(x, p) = 0, its
// derivative solves the linear system (∂F/∂x) dx = -(∂F/∂p) dp. cotan solves that system instead of
// differentiating the iterations, so its memory does not grow with their number.
//
// The function is traced, not called at every iteration. So it cannot read its tensors with item(),
// or branch on them with a C++ `if`: use where or cond. Each unknown and each equation is judged by
// its own size, so they may be in any units.
//
// Every solver raises NumericError if it does not converge, unless `on_failure` says otherwise, and
// for an option out of range. It raises DTypeError if the unknown holds a tensor of integers, and
// ShapeError if the unknown is empty or the function's result does not fit it. A tolerance that is
// left unset is the dtype's epsilon to the power 2/3, which is 4e-11 in f64.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "cotan/solvers/odeint.hpp"
#include "cotan/solvers/solution.hpp"

#pragma GCC visibility push(default)

namespace cotan::solvers {

/// The result of dominant_eigenpair. The vector has norm 1, and its largest entry is real and
/// positive. The last three members are as in Solution, and the whole is a tree.
template <class X>
struct Eigenpair {
  Tensor value;
  X vector;
  Tensor converged, iterations, error;
};

template <class T>
  requires std::same_as<std::remove_const_t<T>, Eigenpair<decltype(T::vector)>>
auto cotan_tree_fields(T& found) {
  return std::tie(found.value, found.vector, found.converged, found.iterations, found.error);
}
template <class X>
const char* cotan_tree_names(const Eigenpair<X>& /*found*/) {
  return "value, vector, converged, iterations, error";
}

/// The options of fixed_point, for an unknown of type X.
template <class X = Tensor>
struct FixedPointOptions {
  /// The limit for the estimated distance that is left to the fixed point, which the result gives
  /// as `error`. It also applies to the linear systems of the derivatives.
  std::optional<double> tolerance = {};
  int max_iterations = 10000;
  /// Measures how far apart two iterates are, as a real scalar. By default it is the largest
  /// relative difference of any element. With a distance of your own, `error` is that between the
  /// last two iterates.
  std::function<Tensor(const X& before, const X& after)> distance = {};
  /// The number of vectors that GMRES keeps when it solves for the derivatives.
  int restart = 40;
  OnFailure on_failure = OnFailure::raise;
};

/// The options of root, for an unknown of type X.
template <class X>
struct RootOptionsFor {
  /// The limit for each unknown's Newton step, relative to that unknown's size. The result gives
  /// the largest such ratio as `error`.
  std::optional<double> tolerance = {};
  /// The solver has also converged once the norm of f(x) is no larger than this.
  double residual_tolerance = 0;
  int max_iterations = 300;
  /// Up to this many real unknowns, the Jacobian is a dense matrix. With more, it is a sparse
  /// matrix if few enough of its entries are nonzero. Otherwise no matrix is built, and GMRES finds
  /// each step.
  std::int64_t dense_limit = 200;
  int restart = 40;  ///< The number of vectors that GMRES keeps.
  OnFailure on_failure = OnFailure::raise;
  /// A linear function that approximates the inverse of the Jacobian. It receives the values of the
  /// equations in the shapes of x. Beyond `dense_limit`, setting it selects GMRES.
  std::function<X(const X&)> preconditioner = {};
  /// Forces a sparse Jacobian if true, and forbids one if false. By default, the solver chooses.
  std::optional<bool> sparse = {};
};
/// The usual options of root. They serve an unknown of any type, unless they hold a preconditioner.
using RootOptions = RootOptionsFor<Tensor>;

/// The options of cg and gmres, for an unknown of type X.
template <class X = Tensor>
struct LinearOptions {
  /// The limit for ‖b - a(x)‖ / ‖b‖, which the result gives as `error`. Each equation's residual
  /// must also be this small relative to the terms in that equation.
  std::optional<double> tolerance = {};
  int max_iterations = 10000;
  std::optional<X> start = {};  ///< A first guess at x. By default it is zero.
  /// A linear function that approximates the inverse of a. For cg, it must be Hermitian and
  /// definite.
  std::function<X(const X&)> preconditioner = {};
  int restart = 40;  ///< The number of vectors that gmres keeps.
  OnFailure on_failure = OnFailure::raise;
};

/// Which eigenvalue dominant_eigenpair finds: the one of largest absolute value, the highest or the
/// lowest.
enum class Extreme : std::uint8_t { largest_modulus, highest, lowest };

/// The options of dominant_eigenpair.
struct EigenpairOptions {
  Extreme which = Extreme::largest_modulus;
  /// The limit for ‖a(v) - λ v‖, relative to the size of its terms. The result gives that ratio as
  /// `error`.
  std::optional<double> tolerance = {};
  int max_iterations = 10000;
  int restart = 24;  ///< The number of Lanczos vectors that are kept.
  OnFailure on_failure = OnFailure::raise;
};

}  // namespace cotan::solvers

namespace cotan::detail {

enum class LinearMethod : std::uint8_t { cg, gmres, dense, sparse };
using FlatRootOptions = solvers::RootOptionsFor<TensorList>;

FlatSolution fixed_point_leaves(FlatFunction f, const TensorList& start,
                                const solvers::FixedPointOptions<TensorList>& options);
FlatSolution root_leaves(FlatFunction f, const TensorList& start, const FlatRootOptions& options);
FlatSolution linear_solve_leaves(LinearMethod method, FlatFunction a, const TensorList& b,
                                 const solvers::LinearOptions<TensorList>& options);
solvers::Eigenpair<TensorList> eigenpair_leaves(FlatFunction a, const TensorList& start,
                                                const solvers::EigenpairOptions& options);

template <class F, class X>
solvers::Solution<X> linear_solve_tree(LinearMethod method, const F& a, const X& b,
                                       const solvers::LinearOptions<X>& options) {
  const char* caller = method == LinearMethod::cg ? "cg" : "gmres";
  solvers::LinearOptions<TensorList> flat{.tolerance = options.tolerance,
                                          .max_iterations = options.max_iterations,
                                          .restart = options.restart,
                                          .on_failure = options.on_failure};
  if (options.start) {
    require_same_structure(caller, b, *options.start);
    flat.start = flatten(*options.start);
  }
  if (options.preconditioner) flat.preconditioner = tree_to_tree(caller, options.preconditioner, b);
  return solution_as(b, linear_solve_leaves(method, tree_to_tree(caller, a, b), flatten(b), flat));
}

}  // namespace cotan::detail

namespace cotan::solvers {

/// Solves x = f(x), by applying f again and again from `start` until x stops changing. f must
/// return a tree with the structure and the shapes of its argument.
///
///     const auto f = [](const Tensor& x) { return cos(x); };
///     const Tensor x = solvers::fixed_point(f, 1.0).x;  // 0.739085
///
/// Raises NumericError if the iteration does not converge. If f does not draw points together, use
/// root().
template <class F, detail::TreeOrNumber X = Tensors>
[[nodiscard]] Solution<detail::AsTree<X>> fixed_point(
    const F& f, const X& start, const FixedPointOptions<detail::AsTree<X>>& options = {}) {
  const detail::AsTree<X>& like = start;
  FixedPointOptions<detail::TensorList> flat{options.tolerance, options.max_iterations, nullptr,
                                             options.restart, options.on_failure};
  if (options.distance) {
    flat.distance = [&](const detail::TensorList& before, const detail::TensorList& after) {
      return options.distance(detail::unflatten(like, before), detail::unflatten(like, after));
    };
  }
  return detail::solution_as(
      like, detail::fixed_point_leaves(detail::tree_to_tree("fixed_point", f, like),
                                       detail::flatten(like), flat));
}

/// Solves f(x) = 0 by Newton's method with a line search, beginning at `start`. f may return any
/// tree that holds as many real numbers as x does.
///
///     const auto square_root = [](const Tensor& a) {
///       return solvers::root([&](const Tensor& x) { return x * x - a; }, 1.0).x;
///     };
///     const auto [value, slope] = value_and_grad(square_root)(4.0);  // 2 and 0.25
///
/// Raises NumericError if it finds no root. Raises ShapeError if the numbers of equations and
/// unknowns differ; optim::least_squares takes such problems.
template <class F, detail::TreeOrNumber X = Tensors, class Y = detail::AsTree<X>>
[[nodiscard]] Solution<detail::AsTree<X>> root(const F& f, const X& start,
                                               const RootOptionsFor<Y>& options = {}) {
  const detail::AsTree<X>& like = start;
  detail::FlatRootOptions flat{options.tolerance,
                               options.residual_tolerance,
                               options.max_iterations,
                               options.dense_limit,
                               options.restart,
                               options.on_failure,
                               nullptr,
                               options.sparse};
  if (options.preconditioner) {
    if constexpr (std::is_same_v<Y, detail::AsTree<X>>) {
      flat.preconditioner = detail::tree_to_tree("root", options.preconditioner, like);
    } else {
      detail::throw_different_trees("root's preconditioner");
    }
  }
  return detail::solution_as(
      like, detail::root_leaves(detail::Flattened(f, like), detail::flatten(like), flat));
}

/// Solves the linear system a(x) = b by conjugate gradients, without building a matrix.
///
/// `a` is a linear function that takes and returns trees like b. It must be Hermitian (if real,
/// symmetric) and definite. x has the structure and the shapes of b.
///
///     const Tensor m = tensor({{2, 1}, {1, 3}});
///     const auto a = [&](const Tensor& x) { return matmul(m, x); };
///     const Tensor x = solvers::cg(a, tensor({4, 7})).x;  // [1 2]
///
/// The answer is checked by applying `a` to it. Raises NumericError if no x meets the tolerance.
template <class F, Tree X = Tensors>
[[nodiscard]] Solution<X> cg(const F& a, const X& b,
                             const LinearOptions<std::type_identity_t<X>>& options = {}) {
  return detail::linear_solve_tree(detail::LinearMethod::cg, a, b, options);
}

/// Solves the linear system a(x) = b by restarted GMRES, without building a large matrix. It is
/// called as cg() is, but `a` may be any linear function.
template <class F, Tree X = Tensors>
[[nodiscard]] Solution<X> gmres(const F& a, const X& b,
                                const LinearOptions<std::type_identity_t<X>>& options = {}) {
  return detail::linear_solve_tree(detail::LinearMethod::gmres, a, b, options);
}

/// Finds one extreme eigenvalue of a Hermitian linear function, and its eigenvector, by Lanczos's
/// method. By default that is the eigenvalue of largest absolute value.
///
/// `start` is a first guess at the vector, and `a` takes and returns trees like it.
///
///     const Tensor m = tensor({{2, 1}, {1, 2}});
///     const auto a = [&](const Tensor& v) { return matmul(m, v); };
///     const Tensor largest = solvers::dominant_eigenpair(a, tensor({1, 0})).value;  // 3
///
/// Raises NumericError if the iteration does not converge.
template <class F, Tree X = Tensors>
[[nodiscard]] Eigenpair<X> dominant_eigenpair(const F& a, const X& start,
                                              const EigenpairOptions& options = {}) {
  const auto found = detail::eigenpair_leaves(detail::tree_to_tree("dominant_eigenpair", a, start),
                                              detail::flatten(start), options);
  return {found.value, detail::unflatten(start, found.vector), found.converged, found.iterations,
          found.error};
}

}  // namespace cotan::solvers

#pragma GCC visibility pop
