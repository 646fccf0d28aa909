// Minimising a function of any tree, real or complex.
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <string>

#include "cotan/detail/function_ref.hpp"
#include "cotan/tree.hpp"

namespace cotan::optim {

enum class Method : std::uint8_t {
  lbfgs,  ///< with a strong Wolfe line search
};

/// Why a search ended. The first three count as converged.
enum class Status : std::uint8_t {
  small_gradient,
  small_decrease,
  rounding_limit,  ///< what is left to gain is below f's rounding error
  max_iterations,
  stopped,      ///< by the callback
  no_progress,  ///< no step lowers f, although its gradient says that one should
  unbounded,
  not_finite,  ///< f or its gradient, at the start
};

/// The state after an iteration.
struct Progress {
  int iteration = 0, evaluations = 0;
  double value = 0;
  double gradient_norm = 0;  ///< the largest modulus of an entry
  Tensors leaves;            ///< of the current point

  /// The current point, given any tree of its structure, such as the start.
  template <Tree X>
  X x(const X& like) const {
    if (detail::flatten(like).size() != leaves.size()) detail::throw_different_trees("Progress::x");
    return detail::unflatten(like, detail::TensorList(leaves.begin(), leaves.end()));
  }
};

enum class Action : std::uint8_t { proceed, stop };

struct MinimizeOptions {
  Method method = Method::lbfgs;
  int max_iterations = 1000;
  /// Converged once no entry of the gradient is larger. If the gradient starts below 1, this
  /// shrinks with it, so that a function in small units is not taken for flat.
  double gradient_tolerance = 1e-8;
  /// Converged once three iterations in a row each lower f by no more than this fraction of |f|,
  /// or by no more than its last digit.
  double value_tolerance = 0;
  int memory = 20;  ///< the number of past steps that L-BFGS learns from
  /// Runs f and its gradient through compile(), so f is traced, not called at every point.
  bool compile = false;
  std::function<Action(const Progress&)> callback = {};
  std::ostream* progress = nullptr;  ///< gets a line about twice a second, and one at the end
};

template <class X>
struct Result {
  X x;  ///< the last point accepted
  double value = 0;
  int iterations = 0, evaluations = 0;
  bool converged = false;
  std::string message;  ///< the status in words
  Status status = Status::max_iterations;
  double gradient_norm = 0;
};

}  // namespace cotan::optim

namespace cotan::detail {
optim::Result<TensorList> minimize_leaves(FunctionRef<Tensor(const TensorList&)> f,
                                          const TensorList& start,
                                          const optim::MinimizeOptions& options);
}

namespace cotan::optim {

/// A local minimum of f, which returns a real scalar. Bool and integer leaves stay fixed.
/// A NaN, an infinity or a NumericError in a trial step shortens the step; it does not end the fit.
template <class F, detail::TreeOrNumber X = Tensors>
[[nodiscard]] Result<detail::AsTree<X>> minimize(const F& f, const X& start,
                                                 const MinimizeOptions& options = {}) {
  static_assert(
      std::is_invocable_r_v<Tensor, const F&, const detail::AsTree<X>&>,
      "cotan: minimize needs a function that is callable as const and returns one Tensor");
  const detail::AsTree<X>& tree = start;
  auto found = detail::minimize_leaves(
      [&](const detail::TensorList& x) -> Tensor { return f(detail::unflatten(tree, x)); },
      detail::flatten(tree), options);
  return {detail::unflatten(tree, found.x),
          found.value,
          found.iterations,
          found.evaluations,
          found.converged,
          std::move(found.message),
          found.status,
          found.gradient_norm};
}

}  // namespace cotan::optim
