// Jacobians and Hessians as sparse matrices.
//
// cotan finds which entries can be nonzero by tracing the function, so you give no pattern. Columns
// that share no row can be computed together, by one derivative in one direction. Grouping the
// columns in that way is called colouring. docs/sparse-derivatives.md has the details.
#pragma once

#include "cotan/compile.hpp"
#include "cotan/sparse.hpp"

namespace cotan::detail {
class DerivativeCache;
}  // namespace cotan::detail

#pragma GCC visibility push(default)

namespace cotan {

namespace detail {

enum class Derivative : std::uint8_t { jacobian, hessian };

std::shared_ptr<DerivativeCache> make_derivative_cache(Derivative kind, CompileOptions options);
/// The first `unknowns` of the call's leaves are differentiated.
sparse::Matrix sparse_derivative(DerivativeCache& cache, const CompiledCall& call,
                                 std::size_t unknowns);
std::int64_t sparse_colours(DerivativeCache& cache, const CompiledCall& call, std::size_t unknowns);

/// What compile takes as an argument.
template <class T>
concept Compilable =
    Tree<T> || Comparable<T> || Listing<T> || Pointing<T> || is_instance<T, std::reference_wrapper>;

}  // namespace detail

namespace sparse {

/// The function object that sparse::jacobian and sparse::hessian return. Its copies share f, the
/// patterns and the compiled programs, and any number of threads may call them at once.
template <class F>
class DerivativeOf {
 public:
  DerivativeOf(detail::Derivative kind, F f, CompileOptions options)
      : f_(std::make_shared<const F>(std::move(f))),
        cache_(detail::make_derivative_cache(kind, options)) {}

  /// Returns the derivative of f by its first argument, at x. Any further arguments are passed to
  /// f.
  template <detail::TreeOrNumber X = Tensors, class... Rest>
  Matrix operator()(const X& x, const Rest&... rest) const {
    return call<detail::AsTree<X>>(detail::sparse_derivative, x, rest...);
  }

  /// Returns how many forward and reverse directions such a call takes, which is a measure of its
  /// cost. It searches for the pattern again each time.
  template <detail::TreeOrNumber X = Tensors, class... Rest>
  [[nodiscard]] std::int64_t colours(const X& x, const Rest&... rest) const {
    return call<detail::AsTree<X>>(detail::sparse_colours, x, rest...);
  }

 private:
  template <class X, class Action, class... Rest>
  auto call(const Action& action, const X& x, const Rest&... rest) const {
    const std::size_t unknowns = detail::flatten(x).size();
    if constexpr ((detail::Compilable<Rest> && ...)) {
      return action(*cache_, detail::TypedCall<F, X, Rest...>(*f_, x, rest...), unknowns);
    } else {
      const auto of_first = [&](const X& first) { return (*f_)(first, rest...); };
      detail::TypedCall<decltype(of_first), X> bound(of_first, x);
      bound.has_unknown_argument = true;
      return action(*cache_, bound, unknowns);
    }
  }

  std::shared_ptr<const F> f_;
  std::shared_ptr<detail::DerivativeCache> cache_;
};

/// Returns a function that computes the Jacobian of f as a sparse matrix.
///
/// f may take and return any trees of real tensors. The matrix has a row for each element of
/// `ravel(f(x))`, and a column for each element of `ravel(x)`.
///
///     const auto slopes = sparse::jacobian([](const Tensor& x) { return diff(x * x); });
///     const Tensor j = slopes(tensor({1, 2, 3})).to_dense();  // [[-2 4 0] [0 -4 6]]
///
/// The first call traces f, finds the entries that can be nonzero at any x, and compiles a program
/// for them. Later calls only run that program, so keep the returned object. Captures, C++ branches
/// and further arguments are treated as compile() treats them.
///
/// The call raises DTypeError if the argument or the result is complex, and MemoryError if the
/// pattern is too dense to fit in memory.
template <class F>
[[nodiscard]] DerivativeOf<F> jacobian(F f, CompileOptions options = {}) {
  return {detail::Derivative::jacobian, std::move(f), options};
}

/// Returns a function that computes the Hessian of f as a sparse matrix, with a row and a column
/// for each element of `ravel(x)`. Both triangles are stored, and they are exactly equal.
///
/// The call raises ShapeError unless f returns one number. Everything else is as for
/// sparse::jacobian.
template <class F>
[[nodiscard]] DerivativeOf<F> hessian(F f, CompileOptions options = {}) {
  return {detail::Derivative::hessian, std::move(f), options};
}

}  // namespace sparse

}  // namespace cotan

#pragma GCC visibility pop
