// define_op, which makes an op from a function and its derivative. Use it to wrap code that cotan
// cannot differentiate, or to supply a derivative that is faster or more stable than the automatic
// one.
#pragma once

#include <functional>
#include <string>

#include "cotan/tensor.hpp"

#pragma GCC visibility push(default)

namespace cotan {

/// The functions that define an op. In each, x is the list of operands and y the list of results.
///
/// One derivative rule is enough if it is written in tensor ops, since cotan derives the other from
/// it. If it reads raw numbers instead, the missing mode raises UnsupportedError.
struct OpRules {
  /// Computes the results from the operands. It is required.
  std::function<Tensors(const Tensors& x)> primal = {};
  /// The forward rule. Given a tangent of each operand in dx, it returns a tangent of each result,
  /// with that result's shape.
  std::function<Tensors(const Tensors& x, const Tensors& y, const Tensors& dx)> jvp = {};
  /// The reverse rule. Given a cotangent of each result in dy, it returns a cotangent of each
  /// operand, with that operand's shape. It is the transpose of the forward rule; for complex
  /// numbers, the adjoint under the real part of the inner product.
  std::function<Tensors(const Tensors& x, const Tensors& y, const Tensors& dy)> vjp = {};

  /// Set this if `primal` reads raw numbers, as legacy code does. It returns any tensors that have
  /// the shapes and dtypes of the results, and must not read the values of x.
  ///
  /// The op is then *opaque*: `primal` gets only ordinary tensors that it can read. Compiled code
  /// calls back to it, and vmap calls it once for each example.
  std::function<Tensors(const Tensors& x)> result_like = {};
  /// Promises that nothing which these functions capture ever changes, nor any global that they
  /// read. Without this promise, a compiled function looks for such a change at every call, by
  /// tracing `primal` again or, for an opaque op, the whole function.
  bool pure = false;
};

/// Returns a function that runs `rules.primal`, and that transforms differentiate by the given
/// rules. `name` appears in error messages and printed programs.
///
///     const auto cube = define_op("cube", {
///         .primal = [](const Tensors& x) { return Tensors{x[0] * x[0] * x[0]}; },
///         .jvp = [](const Tensors& x, const Tensors&, const Tensors& dx) {
///           return Tensors{3 * x[0] * x[0] * dx[0]};
///         }});
///     const Tensor slope = grad([&](const Tensor& x) { return cube({x})[0]; })(2.0);  // 12
///
/// Raises UnsupportedError if there is no `primal`. Calling the op raises ShapeError or DTypeError
/// if its results differ from those that `result_like` promised. It raises TraceError if `primal`
/// captures a tensor that is being differentiated, since the rules cover only the operands: pass
/// that tensor as an operand. Test the rules with gradcheck().
std::function<Tensors(const Tensors&)> define_op(std::string name, OpRules rules);

}  // namespace cotan

#pragma GCC visibility pop
