// The result type that the solvers share, and the choice of what they do when they fail.
#pragma once

#include <cstdint>

#include "cotan/derivatives.hpp"

#pragma GCC visibility push(default)

namespace cotan::solvers {

/// What a solver does if it fails to converge, either for its value or for a derivative.
enum class OnFailure : std::uint8_t {
  raise,   ///< It raises NumericError.
  report,  ///< It sets `converged` to false, and its derivatives are NaN.
};

/// The result of a solver. It is a tree, and its three scalars are tensors, so that it can pass
/// through vmap and compile.
template <class X>
struct Solution {
  X x;                ///< The solution.
  Tensor converged;   ///< Whether the solver met its tolerance, as a boolean scalar.
  Tensor iterations;  ///< How many iterations or steps it took.
  Tensor error;       ///< Its last measure of the error. Each solver's options say what that is.
};

template <class T>
  requires std::same_as<std::remove_const_t<T>, Solution<decltype(T::x)>>
auto cotan_tree_fields(T& found) {
  return std::tie(found.x, found.converged, found.iterations, found.error);
}
template <class X>
const char* cotan_tree_names(const Solution<X>& /*found*/) {
  return "x, converged, iterations, error";
}

}  // namespace cotan::solvers

namespace cotan::detail {

using FlatSolution = solvers::Solution<TensorList>;

/// f, which maps trees like `like` to such trees, on their leaves.
template <class F, class X>
auto tree_to_tree(const char* caller, const F& f, const X& like) {
  return [caller, &f, &like](const TensorList& x, const auto&... rest) {
    const X y = f(unflatten(like, x), rest...);
    require_same_structure(caller, like, y);
    return flatten(y);
  };
}

template <class X>
solvers::Solution<X> solution_as(const X& like, const FlatSolution& found) {
  return {unflatten(like, found.x), found.converged, found.iterations, found.error};
}

}  // namespace cotan::detail

#pragma GCC visibility pop
