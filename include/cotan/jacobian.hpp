// Whole Jacobians and Hessians as dense tensors, Laplacians, and linearisation.
//
// As with grad, the functions that are returned differentiate by their first argument, and pass any
// further ones to f unchanged. For large matrices that are mostly zero, see sparse_derivatives.hpp.
#pragma once

#include "cotan/creation.hpp"
#include "cotan/derivatives.hpp"

#pragma GCC visibility push(default)

namespace cotan {

/// The options of jacfwd, jacrev, hessian and laplacian.
struct JacobianOptions {
  /// If positive, at most this many columns (in forward mode) or rows (in reverse mode) are
  /// computed at once, which bounds the memory. With 0, all are computed at once.
  std::int64_t chunk = 0;
  /// Promises that f is holomorphic. A function from complex to complex numbers needs this promise,
  /// since one matrix cannot describe the derivative of any other such function.
  bool holomorphic = false;
};

namespace detail {

/// One block for each output and input, by output first.
TensorList jacobian_forward(FlatFunction f, const TensorList& x, JacobianOptions options);
TensorList jacobian_reverse(FlatFunction f, const TensorList& x, JacobianOptions options);
Tensor laplacian_of(FlatFunction f, const TensorList& x, JacobianOptions options);

template <class F, class X, class... Rest>
using Jacobian = std::conditional_t<std::is_same_v<AsTree<X>, Tensor>,
                                    ResultOf<F, AsTree<X>, Rest...>, AsTree<X>>;

}  // namespace detail

/// The function object that jacfwd and jacrev return.
template <class F>
struct JacobianOf {
  template <detail::TreeOrNumber X = Tensors, class... Rest>
  [[nodiscard]] detail::Jacobian<F, X, Rest...> operator()(const X& x, const Rest&... rest) const {
    using At = detail::AsTree<X>;
    const At& at = x;
    const auto of_first = [&](const At& first) { return f(first, rest...); };
    const detail::Flattened flat(of_first, at);
    const auto blocks = blocks_of(flat, detail::flatten(at), options);
    if constexpr (std::is_same_v<At, Tensor>) {
      return flat.result(blocks);
    } else {
      static_assert(std::is_same_v<detail::ResultOf<F, At, Rest...>, Tensor>,
                    "cotan: for a Jacobian, the argument or the result must be one Tensor; ravel "
                    "one of them");
      return detail::unflatten(at, blocks);
    }
  }
  F f;
  JacobianOptions options;
  decltype(&detail::jacobian_forward) blocks_of;
};

/// Returns a function that computes the Jacobian of f in forward mode, which is the faster mode
/// when f has fewer inputs than outputs.
///
/// If x and y = f(x) are tensors, the Jacobian has the axes of y followed by those of x. So for
/// vectors, entry (i, j) is the derivative of y(i) by x(j). One of x and y may be a larger tree,
/// and the result is then a tree like that one, with such a block for each of its tensors.
///
///     const auto f = [](const Tensor& x) { return stack({x(0) * x(1), x(1)}); };
///     const Tensor j = jacfwd(f)(tensor({2, 3}));  // [[3 2] [0 1]]
///
/// The call raises DTypeError if x is not floating point, or if x and y are both complex and
/// `holomorphic` is not set.
template <class F>
[[nodiscard]] JacobianOf<F> jacfwd(F f, JacobianOptions options = {}) {
  return {std::move(f), options, detail::jacobian_forward};
}
/// Returns a function that computes the Jacobian of f in reverse mode, which is the faster mode
/// when f has fewer outputs than inputs. The result and the errors are those of jacfwd.
template <class F>
[[nodiscard]] JacobianOf<F> jacrev(F f, JacobianOptions options = {}) {
  return {std::move(f), options, detail::jacobian_reverse};
}

/// The function object that hessian returns.
template <class F>
struct HessianOf {
  template <detail::TreeOrNumber X = Tensors, class... Rest>
  Tensor operator()(const X& x, const Rest&... rest) const {
    if constexpr (std::is_same_v<detail::AsTree<X>, Tensor>) {
      return jacfwd(jacrev(std::cref(f), options), options)(x, rest...);
    } else {
      const auto of_vector = [&](const Tensor& flat) -> Tensor {
        return f(unravel(flat, x), rest...);
      };
      return jacfwd(jacrev(of_vector, options), options)(ravel(x));
    }
  }
  F f;
  JacobianOptions options;
};

/// Returns a function that computes all the second derivatives of f, which must return one tensor.
///
/// The result has the axes of f(x), followed by those of x twice. So a scalar function of n numbers
/// gives the shape [n, n]. If x is a tree other than a single tensor, it counts as the vector
/// `ravel(x)`. The errors are those of jacfwd.
///
///     const auto f = [](const Tensor& x) { return x(0) * x(0) * x(1); };
///     const Tensor h = hessian(f)(tensor({1, 3}));  // [[6 2] [2 0]]
template <class F>
[[nodiscard]] HessianOf<F> hessian(F f, JacobianOptions options = {}) {
  return {std::move(f), options};
}

/// The function object that laplacian returns.
template <class F>
struct LaplacianOf {
  template <detail::TreeOrNumber X = Tensors, class... Rest>
  Tensor operator()(const X& x, const Rest&... rest) const {
    const detail::AsTree<X>& at = x;
    const auto of_first = [&](const detail::AsTree<X>& first) -> Tensor {
      return f(first, rest...);
    };
    return detail::laplacian_of(detail::Flattened(of_first, at), detail::flatten(at), options);
  }
  F f;
  JacobianOptions options;
};

/// Returns a function that computes the Laplacian of f, which is the trace of its Hessian, without
/// building the Hessian.
///
/// f must return one tensor, and the result has its shape. The second derivatives are summed over
/// every real coordinate of x, so a complex entry counts as two. The call raises DTypeError if x is
/// not floating point, and ShapeError if x holds no tensor.
template <class F>
[[nodiscard]] LaplacianOf<F> laplacian(F f, JacobianOptions options = {}) {
  return {std::move(f), options};
}

/// The result of linearize: the function's value, and a function that maps a direction to the
/// derivative in that direction.
template <class Y, class X>
struct [[nodiscard]] Linearized {
  Y value;
  std::function<Y(const X&)> pushforward;
};

namespace detail {
Linearized<TensorList, TensorList> linearize_leaves(FlatFunction f, const TensorList& x);
}

/// Computes f(x), and returns it with a *pushforward*: a function that gives the derivative of f at
/// x in any direction v. The pushforward gives the same tangent as jvp, but does not run f again,
/// so it suits many directions at one point.
///
///     const auto f = [](const Tensor& x) { return x * x; };
///     const auto [y, pushforward] = linearize(f, tensor({1, 2}));
///     const Tensor dy = pushforward(tensor({0, 1}));  // [0 4]
///
/// The pushforward raises ShapeError unless v has the structure and the shapes of x.
template <class F, detail::TreeOrNumber X = Tensors>
Linearized<detail::ResultOf<F, detail::AsTree<X>>, detail::AsTree<X>> linearize(const F& f,
                                                                                const X& x) {
  using At = detail::AsTree<X>;
  const At& at = x;
  const detail::Flattened flat(f, at);
  auto linear = detail::linearize_leaves(flat, detail::flatten(at));
  const auto value = flat.result(linear.value);
  return {value, [at, value, push = std::move(linear.pushforward)](const At& v) {
            detail::require_same_structure("linearize", at, v);
            return detail::unflatten(value, push(detail::flatten(v)));
          }};
}

}  // namespace cotan

#pragma GCC visibility pop
