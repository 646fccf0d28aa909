// Derivatives of functions: gradients, and products of a Jacobian or a Hessian with a vector.
//
// The function f takes a tree: a Tensor, or a container or struct of them (see tree.hpp). It must
// be callable as const, so a lambda cannot be mutable. grad and its relatives differentiate by the
// first argument, and pass any further ones to f unchanged. The tensors in the first argument must
// be floating point, or the call raises DTypeError. Pass integers and random keys as later
// arguments.
//
// Forward mode (jvp) carries a change of the input, called a tangent, through to the output.
// Reverse mode (grad and vjp) carries a gradient by the output, called a cotangent, back to the
// input. These functions nest to any depth, in any mix of the two modes.
#pragma once

#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

#include "cotan/detail/function_ref.hpp"
#include "cotan/tape.hpp"
#include "cotan/tree.hpp"

#pragma GCC visibility push(default)

namespace cotan {

/// The result of value_and_grad: the function's value, and its gradient.
template <class Y, class D>
struct [[nodiscard]] ValueAndGrad {
  Y value;
  D grad;
};
/// The result of value_and_grad_aux: the loss, the function's other result, and the loss's
/// gradient.
template <class Aux, class D>
struct [[nodiscard]] ValueAuxAndGrad {
  Tensor value;
  Aux aux;
  D grad;
};
/// The result of jvp: the function's value, and its derivative in the given direction.
template <class Y>
struct [[nodiscard]] Jvp {
  Y value, tangent;
};
/// The result of vjp: the function's value, and a function that maps a cotangent of that value to a
/// cotangent of the argument.
template <class Y, class X>
struct [[nodiscard]] Vjp {
  Y value;
  std::function<X(const Y&)> pullback;
};

// These results are trees, so that other transforms can return them.
namespace detail {
template <class T>
inline constexpr bool is_value_and_grad = false;
template <class Y, class D>
inline constexpr bool is_value_and_grad<ValueAndGrad<Y, D>> = true;
template <class T>
inline constexpr bool is_value_aux_and_grad = false;
template <class A, class D>
inline constexpr bool is_value_aux_and_grad<ValueAuxAndGrad<A, D>> = true;
template <class T>
inline constexpr bool is_jvp = false;
template <class Y>
inline constexpr bool is_jvp<Jvp<Y>> = true;
}  // namespace detail
template <class T>
  requires detail::is_value_and_grad<std::remove_const_t<T>>
auto cotan_tree_fields(T& result) {
  return std::tie(result.value, result.grad);
}
template <class T>
  requires detail::is_value_aux_and_grad<std::remove_const_t<T>>
auto cotan_tree_fields(T& result) {
  return std::tie(result.value, result.aux, result.grad);
}
template <class T>
  requires detail::is_jvp<std::remove_const_t<T>>
auto cotan_tree_fields(T& result) {
  return std::tie(result.value, result.tangent);
}
template <class Y, class D>
const char* cotan_tree_names(const ValueAndGrad<Y, D>& /*result*/) {
  return "value, grad";
}
template <class A, class D>
const char* cotan_tree_names(const ValueAuxAndGrad<A, D>& /*result*/) {
  return "value, aux, grad";
}
template <class Y>
const char* cotan_tree_names(const Jvp<Y>& /*result*/) {
  return "value, tangent";
}

namespace detail {

using FlatFunction = FunctionRef<TensorList(const TensorList&)>;

/// The tree that f returns for these arguments.
template <class F, class... Args>
using ResultOf = AsTree<std::invoke_result_t<const F&, const Args&...>>;

/// An undefined tangent is zero.
Jvp<TensorList> push_forward(FlatFunction f, const TensorList& x, const TensorList& tangents);

/// f as a function from leaves to leaves. It remembers the structure of its last result.
template <class F, class X>
class Flattened {
 public:
  using Y = ResultOf<F, X>;
  static_assert(Tree<Y>, "cotan: the function must return a Tensor or a tree of them");

  Flattened(const F& f, const X& like) : f_(f), like_(like) {}
  TensorList operator()(const TensorList& x) const {
    result_ = Y(f_(unflatten(like_, x)));
    return take_leaves(result_);
  }
  Y result(const TensorList& list) const { return unflatten(result_, list); }

 private:
  const F& f_;
  const X& like_;
  mutable Y result_;
};

}  // namespace detail

/// The function object that value_and_grad_aux returns.
template <class F>
struct ValueAndGradAuxOf {
  template <detail::TreeOrNumber X = Tensors, class... Rest>
  auto operator()(const X& x, const Rest&... rest) const {
    detail::Recording tape("grad");
    const auto tracked = tape.track<detail::AsTree<X>>(x);
    auto [loss, aux] = f(tracked, rest...);
    using Aux = detail::AsTree<decltype(aux)>;
    const Tensor value = std::move(loss);
    const auto gradient =
        tape.gradient(value, detail::flatten(tracked), detail::Recording::Sweep::last);
    return ValueAuxAndGrad<Aux, detail::AsTree<X>>{tape.untrack(value),
                                                   tape.untrack<Aux>(std::move(aux)),
                                                   detail::unflatten(tracked, gradient)};
  }
  F f;
};

/// The function object that value_and_grad returns.
template <class F>
struct ValueAndGradOf {
  template <detail::TreeOrNumber X = Tensors, class... Rest>
  ValueAndGrad<Tensor, detail::AsTree<X>> operator()(const X& x, const Rest&... rest) const {
    constexpr bool kFits =
        std::is_invocable_r_v<Tensor, const F&, const detail::AsTree<X>&, const Rest&...>;
    static_assert(kFits,
                  "cotan: grad needs a function that is callable as const and returns one Tensor");
    detail::Recording tape("grad");
    auto tracked = tape.track<detail::AsTree<X>>(x);
    Tensor value;
    // Without the condition, more errors would bury that message.
    if constexpr (kFits) value = Tensor(f(std::as_const(tracked), rest...));
    const auto gradient =
        tape.gradient(value, detail::flatten(tracked), detail::Recording::Sweep::last);
    return {tape.untrack(value), detail::unflatten(std::move(tracked), gradient)};
  }
  F f;
};

/// The function object that grad returns.
template <class F>
struct GradOf {
  template <detail::TreeOrNumber X = Tensors, class... Rest>
  [[nodiscard]] detail::AsTree<X> operator()(const X& x, const Rest&... rest) const {
    return both(x, rest...).grad;
  }
  ValueAndGradOf<F> both;
};

/// Returns a function that computes the gradient of f by its first argument, in reverse mode.
///
/// f must return a real scalar. `grad(f)(x, rest...)` returns a tree with the structure and the
/// shapes of x. The gradient by a complex z is df/d(re z) + i df/d(im z).
///
///     const auto f = [](const Tensor& x) { return sum(x * x * x); };
///     const Tensor slope = grad(f)(tensor({1, 2}));  // [3 12]
///     const Tensor curvature = grad(grad(f))(2.0);   // 12
///
/// The call raises ShapeError if f's result is not a scalar, and DTypeError if that is not real
/// floating point or if x holds integers or booleans. It raises TraceError if f reads a tensor that
/// depends on x as a C++ number, which would lose the derivative.
template <class F>
[[nodiscard]] GradOf<F> grad(F f) {
  return {{std::move(f)}};
}

/// Returns a function that computes both f's value and its gradient, running f only once. The
/// arguments and errors are those of grad.
///
///     const auto loss = [](const Tensor& w, const Tensor& data) { return sum(square(w - data)); };
///     const auto [value, slope] = value_and_grad(loss)(1.0, tensor({2, 4}));  // 10 and -8
template <class F>
[[nodiscard]] ValueAndGradOf<F> value_and_grad(F f) {
  return {std::move(f)};
}

/// Works as value_and_grad does, for an f that returns more than its loss. f returns a std::pair of
/// the loss and any tree, such as the predictions. Only the loss is differentiated.
///
///     const auto f = [](const Tensor& x) { return std::pair{sum(x * x), max(x)}; };
///     const auto [value, largest, slope] = value_and_grad_aux(f)(tensor({1, 2}));  // 5, 2, [2 4]
template <class F>
[[nodiscard]] ValueAndGradAuxOf<F> value_and_grad_aux(F f) {
  return {std::move(f)};
}

/// Computes f(x) and the product of f's Jacobian with v, in forward mode. That product is the
/// derivative of f at x in the direction v.
///
/// f may return any tree. v must have the structure and the shapes of x, and the resulting tangent
/// has those of f(x).
///
///     const auto f = [](const Tensor& x) { return x * x; };
///     const auto [y, dy] = jvp(f, tensor({1, 2}), tensor({1, 0}));  // [1 4] and [2 0]
///
/// Raises ShapeError if v does not match x, and DTypeError if v is complex where x is real.
template <class F, detail::TreeOrNumber X = Tensors>
Jvp<detail::ResultOf<F, detail::AsTree<X>>> jvp(const F& f, const X& x,
                                                const detail::AsTree<X>& v) {
  const detail::AsTree<X>& at = x;
  detail::require_same_structure("jvp", at, v);
  const detail::Flattened flat(f, at);
  const auto both = detail::push_forward(flat, detail::flatten(at), detail::flatten(v));
  return {flat.result(both.value), flat.result(both.tangent)};
}

/// Computes f(x), and returns it with a *pullback*: a function that multiplies a vector by f's
/// Jacobian from the left, in reverse mode.
///
/// f may return any tree. The pullback takes a tree c with the structure and the shapes of f(x),
/// and returns one like x. For real tensors, that is the gradient of `sum(c * f(x))`. It can be
/// called many times, and does not run f again.
///
///     const auto f = [](const Tensor& x) { return x * x; };
///     const auto [y, pullback] = vjp(f, tensor({1, 2}));
///     const Tensor dx = pullback(tensor({1, 10}));  // [2 40]
///
/// The pullback raises ShapeError if c does not match f(x), and DTypeError if c is complex where
/// f(x) is real.
template <class F, detail::TreeOrNumber X = Tensors>
Vjp<detail::ResultOf<F, detail::AsTree<X>>, detail::AsTree<X>> vjp(const F& f, const X& x) {
  using Y = detail::ResultOf<F, detail::AsTree<X>>;
  const auto tape = std::make_shared<detail::Recording>("vjp");
  const auto tracked = tape->track<detail::AsTree<X>>(x);
  const Y y = f(tracked);
  tape->stop();
  return {tape->untrack(y), [tape, tracked, y](const Y& cotangent) {
            detail::require_same_structure("vjp", y, cotangent);
            return detail::unflatten(
                tracked,
                tape->pull_back(detail::flatten(y), detail::flatten(cotangent),
                                detail::flatten(tracked), detail::Recording::Sweep::repeatable));
          }};
}

/// Returns the product of f's Hessian at x with v, without building the Hessian. It applies forward
/// mode to the gradient.
///
/// f must return a real scalar. v and the result have the structure and the shapes of x. The errors
/// are those of grad and jvp.
///
///     const auto f = [](const Tensor& x) { return sum(x * x * x); };
///     const Tensor product = hvp(f, tensor({1, 2}), tensor({1, 1}));  // [6 12]
template <class F, detail::TreeOrNumber X = Tensors>
[[nodiscard]] detail::AsTree<X> hvp(const F& f, const X& x, const detail::AsTree<X>& v) {
  return jvp(grad(std::cref(f)), x, v).tangent;
}

}  // namespace cotan

#pragma GCC visibility pop
