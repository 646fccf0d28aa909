// Optimisers that take one step at a time, for noisy gradients: Adam, AdamW and SGD, with schedules
// for the learning rate and clipping of gradients.
//
// An optimiser is a struct of settings, and never changes. You keep its state, and each step
// returns the next point and the next state. The state is a tree, so a training step can be
// compiled, batched, differentiated and saved.
//
//   const auto loss = [](const Tensor& x) { return sum(square(x - 3)); };
//   const optim::Adam adam{.learning_rate = optim::cosine_decay(0.1, 500)};
//   Tensor x = zeros({2});
//   optim::AdamState state = adam.init(x);
//   for (int i = 0; i < 500; ++i) std::tie(x, state) = adam.step(x, grad(loss)(x), state);
//
// x may be any tree, and its tensors keep their shapes, dtypes and devices. Tensors of booleans or
// integers stay fixed, but a C++ number is a real unknown even if it is whole.
#pragma once

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "cotan/tree.hpp"

#pragma GCC visibility push(default)

namespace cotan::optim {

/// A learning rate, which may change from step to step.
///
/// It converts from a number, from a scalar Tensor, or from a function that is written in tensor
/// ops. The function receives the number of steps taken so far, as an f64 scalar. A negative number
/// raises NumericError, here and in the functions that return schedules.
class Schedule {
 public:
  Schedule(double constant);
  Schedule(const Tensor& constant);
  template <class F>
    requires(!std::is_same_v<F, Schedule> && !std::is_same_v<F, Tensor> &&
             std::is_invocable_r_v<Tensor, const F&, const Tensor&>)
  Schedule(F rate) : rate_(std::move(rate)) {}

  /// Returns the rate after `step` steps.
  Tensor operator()(const Tensor& step) const;

 private:
  std::function<Tensor(const Tensor&)> rate_;
};

/// Returns a rate that goes from `first` to `last` along a straight line in `steps` steps, and then
/// stays there. Raises NumericError if `steps` is below 1.
Schedule linear_decay(double first, detail::Whole<std::int64_t> steps, double last = 0);
/// Returns a rate that goes from `first` to `last` along half a cosine wave in `steps` steps, and
/// then stays there. Raises NumericError if `steps` is below 1.
Schedule cosine_decay(double first, detail::Whole<std::int64_t> steps, double last = 0);
/// Returns a rate that starts at `first` and changes smoothly, so that it is multiplied by `factor`
/// in every `steps` steps. Raises NumericError if `steps` is below 1.
Schedule exponential_decay(double first, detail::Whole<std::int64_t> steps, double factor);
/// Returns a rate that starts at `first`. Each of the `changes` is a step and the rate that holds
/// from that step on. Raises NumericError unless the steps are in ascending order.
Schedule piecewise_constant(double first,
                            const std::vector<std::pair<std::int64_t, double>>& changes);
/// Does the same for a list in braces, such as `{{100, 0.01}, {200, 0.001}}`.
inline Schedule piecewise_constant(
    double first, std::initializer_list<std::pair<detail::Whole<std::int64_t>, double>> changes) {
  return piecewise_constant(
      first, std::vector<std::pair<std::int64_t, double>>(changes.begin(), changes.end()));
}
/// Returns a rate that rises linearly from 0 for `steps` steps, up to the first rate of `then`.
/// After that it follows `then` from its beginning.
Schedule warmup(detail::Whole<std::int64_t> steps, const Schedule& then);

/// What Adam and AdamW remember between steps.
struct AdamState {
  Tensor steps;  ///< The number of steps taken so far, as an i64 scalar.
  /// For each tensor of x, the running means of its gradient and of that gradient's squared
  /// modulus. Where a mean square would overflow or underflow, its negated square root is stored
  /// instead.
  Tensors mean, mean_square;
};
COTAN_TREE(AdamState, steps, mean, mean_square)

/// What Sgd remembers between steps.
struct SgdState {
  Tensor steps;      ///< The number of steps taken so far, as an i64 scalar.
  Tensors velocity;  ///< One for each tensor of x, or none if there is no momentum.
};
COTAN_TREE(SgdState, steps, velocity)

struct Adam;
struct AdamW;
struct Sgd;

}  // namespace cotan::optim

namespace cotan::detail {

optim::AdamState first_state(const optim::Adam& method, const TensorList& x);
optim::AdamState first_state(const optim::AdamW& method, const TensorList& x);
optim::SgdState first_state(const optim::Sgd& method, const TensorList& x);
// These update x and the state.
void take_step(const optim::Adam& method, TensorList& x, const TensorList& gradient,
               optim::AdamState& state);
void take_step(const optim::AdamW& method, TensorList& x, const TensorList& gradient,
               optim::AdamState& state);
void take_step(const optim::Sgd& method, TensorList& x, const TensorList& gradient,
               optim::SgdState& state);

template <class Method, class X, class State>
std::pair<X, State> stepped(const Method& method, const X& x, const X& gradient, State state) {
  require_same_structure("step", x, gradient);
  TensorList next = flatten(x);
  take_step(method, next, flatten(gradient), state);
  return {unflatten(x, next), std::move(state)};
}

Tensor global_norm_of(const TensorList& leaves);
TensorList clipped_by_norm(TensorList leaves, const Tensor& limit);
TensorList clipped_by_value(TensorList leaves, const Tensor& limit);

}  // namespace cotan::detail

namespace cotan::optim {

/// Adam, the method of Kingma and Ba. Each element moves by the running mean of its gradient,
/// divided by the root of the running mean of that gradient's square.
struct Adam {
  Schedule learning_rate = 1e-3;
  /// `beta1` and `beta2` are the decay rates of the two running means, and must be in [0, 1).
  /// `epsilon` is added to the divisor.
  double beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8;
  double weight_decay = 0;  ///< This times x is added to the gradient.

  /// Returns the state for the first step from x.
  template <Tree X>
  [[nodiscard]] AdamState init(const X& x) const {
    return detail::first_state(*this, detail::flatten(x));
  }

  /// Takes one step from x, and returns the next point and the next state.
  ///
  /// Raises ShapeError unless `gradient` and `state` fit the structure and the shapes of x, and
  /// DTypeError if a real tensor has a complex gradient. Raises NumericError for a setting out of
  /// range.
  template <Tree X>
  [[nodiscard]] std::pair<X, AdamState> step(const X& x, const X& gradient, AdamState state) const {
    return detail::stepped(*this, x, gradient, std::move(state));
  }
};

/// Adam with the weight decay of Loshchilov and Hutter, which shrinks x directly and does not enter
/// the running means. The other settings are those of Adam.
struct AdamW {
  Schedule learning_rate = 1e-3;
  double beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8;
  /// Each step shrinks x by the fraction `weight_decay` times the learning rate.
  double weight_decay = 1e-2;

  /// Returns the state for the first step from x.
  template <Tree X>
  [[nodiscard]] AdamState init(const X& x) const {
    return detail::first_state(*this, detail::flatten(x));
  }
  /// Returns the next point and the next state, with the errors of Adam::step.
  template <Tree X>
  [[nodiscard]] std::pair<X, AdamState> step(const X& x, const X& gradient, AdamState state) const {
    return detail::stepped(*this, x, gradient, std::move(state));
  }
};

/// Gradient descent, with optional momentum. Each step sets the velocity to
/// `momentum * velocity + gradient`, and then subtracts the learning rate times the velocity from
/// x.
struct Sgd {
  Schedule learning_rate = 1e-3;
  double momentum = 0;      ///< It must be in [0, 1).
  bool nesterov = false;    ///< Whether to use Nesterov's form of momentum.
  double weight_decay = 0;  ///< This times x is added to the gradient.

  /// Returns the state for the first step from x.
  template <Tree X>
  [[nodiscard]] SgdState init(const X& x) const {
    return detail::first_state(*this, detail::flatten(x));
  }
  /// Returns the next point and the next state, with the errors of Adam::step.
  template <Tree X>
  [[nodiscard]] std::pair<X, SgdState> step(const X& x, const X& gradient, SgdState state) const {
    return detail::stepped(*this, x, gradient, std::move(state));
  }
};

/// Returns the Euclidean norm of all the floating-point tensors of a tree, taken as one vector.
template <Tree X>
[[nodiscard]] Tensor global_norm(const X& tree) {
  return detail::global_norm_of(detail::flatten(tree));
}
/// Scales the whole tree down so that its global_norm() equals `limit`, if it is larger than that.
/// Raises ShapeError unless the limit is a scalar.
template <Tree X>
[[nodiscard]] X clip_by_norm(const X& tree, const Tensor& limit) {
  return detail::unflatten(tree, detail::clipped_by_norm(detail::flatten(tree), limit));
}
/// Cuts the modulus of each element down to `limit`, and keeps its sign or phase. Raises ShapeError
/// unless the limit is a scalar.
template <Tree X>
[[nodiscard]] X clip_by_value(const X& tree, const Tensor& limit) {
  return detail::unflatten(tree, detail::clipped_by_value(detail::flatten(tree), limit));
}

}  // namespace cotan::optim

#pragma GCC visibility pop
