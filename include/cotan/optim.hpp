// Optimisers that run until they converge: minimize for any smooth function, and least_squares for
// a sum of squared residuals. raw_objective adapts a function for another library's optimiser.
//
// The unknowns may be any tree of real or complex tensors (see tree.hpp), and cotan computes the
// derivatives. Adam and SGD are in optim_steps.hpp, and general constraints are in constrained.hpp.
// docs/optimisation.md explains the methods and their tests for convergence.
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "cotan/derivatives.hpp"
#include "cotan/detail/function_ref.hpp"
#include "cotan/optim_steps.hpp"
#include "cotan/tree.hpp"

#pragma GCC visibility push(default)

namespace cotan::detail {

class [[gnu::visibility("hidden")]] Uncertainty;
Tensor covariance_of(const Uncertainty* uncertainty, FlatFunction part, const TensorList& x);

}  // namespace cotan::detail

namespace cotan::optim {

/// The algorithms that minimize can use.
enum class Method : std::uint8_t {
  /// L-BFGS with a strong Wolfe line search. It needs only gradients, and takes bounds.
  lbfgs,
  /// Newton's method in a trust region. It finds each step by conjugate gradients on Hessian-vector
  /// products, so it never builds the Hessian. It takes no bounds.
  trust_newton,
};

/// Why a search ended.
enum class Status : std::uint8_t {
  /// Converged: the gradient is within its tolerance, and a Newton step would be small.
  small_gradient,
  /// Converged: the value has stopped falling, as `value_tolerance` asks.
  small_decrease,
  /// Converged: what is left to gain is smaller than the rounding error of f.
  rounding_limit,
  /// The search used up its iterations.
  max_iterations,
  /// The callback asked to stop.
  stopped,
  /// No step lowers f, although its gradient says that one should. The cause may be noise, a kink,
  /// the edge of f's domain, or a wrong derivative.
  no_progress,
  /// f kept falling, however long the step.
  unbounded,
  /// f or its gradient is NaN or infinite at the start.
  not_finite,
  /// Converged: a Newton step would hardly move the point.
  small_step,
  /// f does not determine some unknown, because the search is on a plateau or on a tail that never
  /// turns upward, such as that of exp(-x).
  flat,
  /// No point nearby meets the constraints of minimize_subject_to.
  infeasible,
};

/// The state of a search after one iteration, which the callback receives.
struct Progress {
  int iteration = 0, evaluations = 0;
  double value = 0;
  double gradient_norm = 0;  ///< The largest modulus of an entry of the gradient.
  Tensors leaves;            ///< The tensors of the current point.

  /// Returns the current point as a tree. `like` is any tree of the same structure, such as the
  /// start. Raises ShapeError if it has another number of tensors.
  template <Tree X>
  X x(const X& like) const {
    if (detail::flatten(like).size() != leaves.size()) detail::throw_different_trees("Progress::x");
    return detail::unflatten(like, detail::TensorList(leaves.begin(), leaves.end()));
  }
};

/// What a callback returns: whether the search should go on or stop.
enum class Action : std::uint8_t { proceed, stop };

/// One entry of a search's history. The first entry describes the start.
struct Iteration {
  int evaluations = 0;
  double value = 0, gradient_norm = 0;
};

/// A lower or an upper bound on the unknowns. It converts from either of two forms:
///
/// - One number or Tensor, which applies to every tensor of the start.
/// - A tree like the start, with a bound for each of its tensors. A default-constructed Tensor,
///   such as a field that is left out of the braces, means no bound.
///
/// A bound must broadcast to the shape of the tensor that it bounds. The real and imaginary parts
/// of a complex unknown are bounded separately: by the parts of a complex bound, or both by a real
/// one.
struct Bound {
  Bound() = default;
  template <detail::TreeOrNumber X>
  Bound(const X& tree) : leaves(cotan::leaves<detail::AsTree<X>>(tree)) {
    if constexpr (!std::is_same_v<detail::AsTree<X>, Tensor>)
      detail::describe(tree, structure.emplace());
  }
  Tensors leaves;
  std::optional<detail::Structure> structure;  ///< It is empty if one bound applies to all.
};

/// The options of minimize.
struct MinimizeOptions {
  Method method = Method::lbfgs;
  int max_iterations = 1000;
  /// The search has converged once no entry of the gradient is larger than this, and a Newton step
  /// would be small too. That step must change each unknown by less than this number to the power
  /// 3/4, relative to the unknown's size. With 0, the search goes on until rounding ends it.
  double gradient_tolerance = 1e-8;
  /// The search has also converged once three iterations in a row each lower f by no more than this
  /// fraction of |f|, and a Newton step would gain no more than that either.
  double value_tolerance = 0;
  /// The number of past steps from which L-BFGS estimates the curvature.
  int memory = 20;
  /// Runs f and its derivatives through compile(). f is then traced instead of being called at
  /// every point, so it cannot read its tensors with item().
  bool compile = false;
  /// If set, this is called after every iteration, and can stop the search.
  std::function<Action(const Progress&)> callback = {};
  /// If set, this stream gets a line about twice a second, and one at the end.
  std::ostream* progress = nullptr;
  /// If set, this vector gains an entry for the start and for each iteration.
  std::vector<Iteration>* history = nullptr;
  /// Bounds on the unknowns, for L-BFGS only. f is never evaluated outside them, and a start
  /// outside them is moved to the nearest point within. A bound of ±INFINITY leaves an entry free.
  Bound lower = {}, upper = {};
};

/// The cost that least_squares gives to each real residual r. By default it is r² / 2.
///
/// The robust losses agree with that for small residuals, but grow more slowly once |r| passes
/// their scale s, so that outliers count for less. A complex residual counts as its two parts.
struct Loss {
  enum class Kind : std::uint8_t { squares, huber, soft_l1, cauchy };
  /// Returns Huber's loss, which is r² / 2 up to |r| = s, and s |r| − s² / 2 beyond.
  static Loss huber(double scale) { return {Kind::huber, scale}; }
  /// Returns the loss s² (√(1 + r² / s²) − 1), a smooth form of Huber's.
  static Loss soft_l1(double scale) { return {Kind::soft_l1, scale}; }
  /// Returns the loss s² log(1 + r² / s²) / 2, under which far outliers have almost no pull.
  static Loss cauchy(double scale) { return {Kind::cauchy, scale}; }

  /// Returns the cost of each real residual. It can be differentiated.
  Tensor operator()(const Tensor& residuals) const;

  Kind kind = Kind::squares;
  double scale = 1;
};

/// The options of least_squares. Those without a comment have the same meaning as in
/// MinimizeOptions.
struct LeastSquaresOptions {
  int max_iterations = 1000;
  /// The fit has converged once a Gauss-Newton step would change no unknown by more than this
  /// fraction of its value.
  double step_tolerance = 1e-12;
  double gradient_tolerance = 0, value_tolerance = 0;
  /// Says that each residual has already been divided by its standard deviation. Otherwise the
  /// covariance is scaled by a variance that is estimated from the residuals themselves.
  bool unit_variance = false;
  bool compile = false;
  std::function<Action(const Progress&)> callback = {};
  std::ostream* progress = nullptr;
  std::vector<Iteration>* history = nullptr;
  Bound lower = {}, upper = {};
  /// The cost of each residual. Choose a robust loss if the data have outliers.
  Loss loss = {};
  /// Whether to store the Jacobian as a sparse matrix. By default, a large fit does so if most of
  /// its Jacobian is zero.
  std::optional<bool> sparse = {};
};

/// The result of minimize. Check `converged` before you use it.
///
/// `x` and `minimum` can be differentiated by whatever the function captures, and by the bounds.
/// Under vmap, those two belong to each example, and the other members sum up the batch:
/// `converged` is true only if every search converged.
template <class X>
struct Result {
  X x;  ///< The last point that the search accepted.
  /// The function's value at x. Inside grad, jvp or vmap it is NaN, since a double can carry
  /// neither a derivative nor a batch: use `minimum` there.
  double value = 0;
  int iterations = 0, evaluations = 0;
  bool converged = false;
  std::string message;  ///< The status, in words.
  Status status = Status::max_iterations;
  double gradient_norm = 0;  ///< The largest modulus of an entry of the gradient at x.
  Tensor minimum = {};       ///< The function's value at x, as a tensor.
};

/// The result of least_squares. Its `value` is half the sum of the squared residuals, or with a
/// robust loss the sum of their losses.
///
/// The covariances are over *real coordinates*. Those are the elements of a tree's floating-point
/// tensors, in the order of ravel(), with a complex element counted as its two parts.
template <class X>
struct LeastSquaresResult : Result<X> {
  /// Returns the covariance of `part(x)`, as a square matrix over its real coordinates. `part`
  /// picks some of the unknowns, or is any other differentiable function of them. It works at any
  /// size of the fit. Raises Error if the fit was differentiated or batched.
  template <class F>
  Tensor covariance_of(const F& part) const {
    return detail::covariance_of(uncertainty.get(), detail::Flattened(part, this->x),
                                 detail::flatten(this->x));
  }

  /// The covariance of the unknowns, in the shape [n, n] for n real coordinates. A coordinate that
  /// the residuals do not determine has an infinite row and column. After a sparse fit of more than
  /// 1,000 coordinates, this handle holds no tensor: ask covariance_of() for the part that you
  /// need.
  Tensor covariance;
  /// The square roots of the covariance's diagonal, as a tree like x. Its handles hold no tensors
  /// if `covariance` holds none.
  X standard_errors;
  /// Whether the Jacobian was stored as a sparse matrix.
  bool sparse = false;
  /// The data from which covariance_of computes. It is not for direct use.
  std::shared_ptr<const detail::Uncertainty> uncertainty = {};
};

/// The options of raw_objective.
struct RawOptions {
  bool compile = false;  ///< Runs f and its derivatives through compile().
};

}  // namespace cotan::optim

namespace cotan::detail {

optim::Result<TensorList> minimize_leaves(FunctionRef<Tensor(const TensorList&)> f,
                                          const TensorList& start, const Structure& structure,
                                          const optim::MinimizeOptions& options);
optim::LeastSquaresResult<TensorList> least_squares_leaves(
    FlatFunction residuals, const TensorList& start, const Structure& structure,
    const optim::LeastSquaresOptions& options);

/// The same two, for tensors and captures that may belong to a transform.
optim::Result<TensorList> minimize_anywhere(FunctionRef<Tensor(const TensorList&)> f,
                                            const TensorList& start, const Structure& structure,
                                            const optim::MinimizeOptions& options);
optim::LeastSquaresResult<TensorList> least_squares_anywhere(
    FlatFunction residuals, const TensorList& start, const Structure& structure,
    const optim::LeastSquaresOptions& options);

template <class X>
optim::Result<X> result_as(const X& like, const optim::Result<TensorList>& found) {
  return {unflatten(like, found.x),
          found.value,
          found.iterations,
          found.evaluations,
          found.converged,
          found.message,
          found.status,
          found.gradient_norm,
          found.minimum};
}

class RawFunction {
 public:
  RawFunction(std::function<Tensor(const TensorList&)> f, const TensorList& like,
              optim::RawOptions options);
  std::size_t size() const;
  std::vector<double> pack(const TensorList& leaves) const;
  TensorList unpack(std::span<const double> x) const;
  double evaluate(std::span<const double> x, std::span<double> gradient) const;
  void hessian_times(std::span<const double> x, std::span<const double> v,
                     std::span<double> product) const;

 private:
  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

}  // namespace cotan::detail

namespace cotan::optim {

/// Searches for a local minimum of f, beginning at `start`.
///
/// f takes a tree like `start`, and returns a real scalar. The unknowns and f may be in any units.
/// Tensors of booleans or integers in `start` stay fixed, but a C++ number is a real unknown even
/// if it is whole.
///
///     const auto f = [](const Tensor& x) { return sum(square(x - tensor({1, 2}))); };
///     const auto fit = optim::minimize(f, zeros({2}));
///     if (!fit.converged) std::cerr << fit.message << '\n';
///     const Tensor best = fit.x;  // [1 2]
///
/// A search that does not converge raises no error: it says so in the result. If f gives NaN or an
/// infinity or raises NumericError at a trial point, the step is shortened and the search goes on.
/// Any other exception from f, and any exception at the start, reaches the caller.
///
/// Raises ShapeError if f's result is not a scalar or a bound does not fit `start`, and DTypeError
/// if `start` has nothing to vary. Raises NumericError for an option out of range or a lower bound
/// above an upper one, and UnsupportedError for bounds with Method::trust_newton.
///
/// minimize works inside grad, jvp and vmap, and f is then traced. Inside compile, a search that
/// depends on a traced tensor raises TraceError: set the option `compile` instead.
template <class F, detail::TreeOrNumber X = Tensors>
[[nodiscard]] Result<detail::AsTree<X>> minimize(const F& f, const X& start,
                                                 const MinimizeOptions& options = {}) {
  static_assert(
      std::is_invocable_r_v<Tensor, const F&, const detail::AsTree<X>&>,
      "cotan: minimize needs a function that is callable as const and returns one Tensor");
  const detail::AsTree<X>& tree = start;
  const auto of_leaves = [&](const detail::TensorList& x) -> Tensor {
    return f(detail::unflatten(tree, x));
  };
  detail::Structure structure;
  detail::describe(tree, structure);
  return detail::result_as(
      tree, detail::minimize_anywhere(of_leaves, detail::flatten(tree), structure, options));
}

/// Searches for the unknowns that minimise the sum of the squared residuals, by the
/// Levenberg-Marquardt method. It also estimates their covariance and standard errors.
///
/// `residuals` takes a tree like `start`, and returns any tree of real or complex tensors. Return
/// the residuals themselves, and do not square or sum them.
///
///     const Tensor t = tensor({0, 1, 2}), y = tensor({4, 2, 1});
///     const auto residuals = [&](const Tensor& p) { return p(0) * pow(p(1), t) - y; };
///     const auto fit = optim::least_squares(residuals, tensor({1, 1}));
///     const Tensor best = fit.x;  // [4 0.5]
///
/// Fixed tensors, failed trial steps, bounds, transforms and errors are treated as by minimize().
/// It also raises ShapeError if the number of residuals changes during the fit, and NumericError
/// unless the scale of the loss is positive and finite.
template <class F, detail::TreeOrNumber X = Tensors>
[[nodiscard]] LeastSquaresResult<detail::AsTree<X>> least_squares(
    const F& residuals, const X& start, const LeastSquaresOptions& options = {}) {
  const detail::AsTree<X>& tree = start;
  detail::Structure structure;
  detail::describe(tree, structure);
  const auto found = detail::least_squares_anywhere(detail::Flattened(residuals, tree),
                                                    detail::flatten(tree), structure, options);
  return {detail::result_as(tree, found), found.covariance,
          detail::unflatten(tree, found.standard_errors), found.sparse, found.uncertainty};
}

/// A real scalar function of a tree, presented as a function of a flat array of doubles, which is
/// what most optimisation libraries expect. raw_objective() makes one. It owns a copy of the
/// function.
///
/// The array holds the elements of the tree's floating-point tensors, in the order of ravel(), with
/// a complex element as its two parts. A C++ number in the tree counts as such a tensor, even if it
/// is whole. An array whose length is not size() raises ShapeError.
template <Tree X>
class RawObjective {
 public:
  /// Wraps f. `like` gives the structure, shapes, dtypes and device of f's argument, and the values
  /// of its boolean and integer tensors, which stay fixed.
  template <class F>
  RawObjective(F f, const X& like, RawOptions options = {})
      : like_(like),
        raw_([f = std::move(f), like](
                 const detail::TensorList& x) -> Tensor { return f(detail::unflatten(like, x)); },
             detail::flatten(like), options) {}

  /// Returns the number of doubles in the array.
  std::size_t size() const { return raw_.size(); }
  /// Returns the array that stands for a tree.
  std::vector<double> pack(const X& tree) const {
    detail::require_same_structure("raw_objective", like_, tree);
    return raw_.pack(detail::flatten(tree));
  }
  /// Returns the tree that an array stands for.
  X unpack(std::span<const double> x) const { return detail::unflatten(like_, raw_.unpack(x)); }

  /// Returns the function's value at x. It also writes the gradient into `gradient`, unless that is
  /// empty.
  double operator()(std::span<const double> x, std::span<double> gradient = {}) const {
    return raw_.evaluate(x, gradient);
  }
  /// Writes the product of the Hessian at x with v into `product`.
  void hessian_times(std::span<const double> x, std::span<const double> v,
                     std::span<double> product) const {
    raw_.hessian_times(x, v, product);
  }

 private:
  X like_;
  detail::RawFunction raw_;
};

/// Returns f as a function of a flat array of doubles, for another library's optimiser. `like` is
/// any tree with the structure, shapes and dtypes of f's argument.
///
///     const auto f = optim::raw_objective([](const Tensor& x) { return sum(x * x); }, zeros({2}));
///     std::vector<double> x{1, 2}, gradient(2);
///     const double value = f(x, gradient);  // 5, and gradient now holds 2 and 4
///
/// Exceptions from f pass through, so catch them before they reach C or Fortran code.
template <class F, detail::TreeOrNumber X = Tensors>
[[nodiscard]] RawObjective<detail::AsTree<X>> raw_objective(F f, const X& like,
                                                            RawOptions options = {}) {
  return {std::move(f), like, options};
}

}  // namespace cotan::optim

#pragma GCC visibility pop
