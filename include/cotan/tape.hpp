// Reverse mode without wrapping the code in a function: track some tensors on a Tape, compute with
// them, and ask the tape for gradients.
#pragma once

#include "cotan/tensor.hpp"
#include "cotan/tree.hpp"

namespace cotan::detail {
class TapeLevel;
}  // namespace cotan::detail

#pragma GCC visibility push(default)

namespace cotan {

namespace detail {

/// Owns one tape. Tape, grad and vjp are built on it.
class Recording {
 public:
  /// `caller` names the transform in messages. Only a readable tape's tensors can be read.
  explicit Recording(const char* caller, bool readable = false);
  Recording(Recording&& other) noexcept : level_(std::exchange(other.level_, nullptr)) {}
  Recording& operator=(Recording&& other) noexcept {
    std::swap(level_, other.level_);
    return *this;
  }
  ~Recording();

  template <class T>
  T track(T tree) {
    for_each_leaf(tree, [&](Tensor& leaf) { leaf = track_leaf(leaf); });
    return tree;
  }
  template <class T>
  T untrack(T tree) const {
    for_each_leaf(tree, [&](Tensor& leaf) { leaf = untrack_leaf(leaf); });
    return tree;
  }
  /// From here on the tape's tensors are plain values, but it can still be swept.
  void stop();

  /// The last sweep frees each saved value as soon as it has been used. So does one inside an op's
  /// reverse rule, whose results go on in the sweep that called the rule.
  enum class Sweep : std::uint8_t { repeatable, last, in_rule };
  TensorList gradient(const Tensor& real_scalar, const TensorList& inputs, Sweep sweep) const;
  /// An undefined cotangent is zero. `usages` may tell, for some of the outputs, which zeros of
  /// their cotangents are masks; by default all are.
  TensorList pull_back(const TensorList& outputs, const TensorList& cotangents,
                       const TensorList& inputs, Sweep sweep, const TensorList& usages = {}) const;

 private:
  TapeLevel& level() const;
  Tensor track_leaf(const Tensor& x);
  Tensor untrack_leaf(const Tensor& x) const;
  TapeLevel* level_;
};

}  // namespace detail

/// Records the ops on the tensors that it tracks, so that gradients can be computed from them.
///
///     Tape tape;
///     const Tensor x = tape.track(tensor({1, 2}));
///     const Tensor slope = tape.gradient(sum(x * x), x);  // [2 4]
///
/// Unlike the tensors inside grad, a tape's tensors can be read with item(). Once the tape is
/// destroyed, they are ordinary values. Only one thread at a time may record on a tape.
///
/// A tape cannot differentiate its own gradients. For a second derivative, make an outer tape
/// first, and then track its tensors again on an inner one.
class Tape {
 public:
  Tape() : recording_("Tape", true) {}

  /// Returns a tree with the values of x, whose uses this tape records. Compute with the returned
  /// tree, not with x. Raises DTypeError if x holds integers or booleans.
  template <detail::TreeOrNumber X = Tensors>
  [[nodiscard]] detail::AsTree<X> track(const X& x) {
    return recording_.track<detail::AsTree<X>>(x);
  }

  /// Returns the gradient of `real_scalar` by `tracked`, as a tree with the same structure and
  /// shapes. `tracked` may hold results of track(), or tensors that were computed from them. It can
  /// be called many times.
  ///
  /// Raises ShapeError or DTypeError unless the first argument is a real floating-point scalar.
  /// Raises TraceError if that was computed on another tape or depends on a gradient from this one,
  /// or if this tape does not track `tracked`.
  template <Tree X = Tensors>
  [[nodiscard]] X gradient(const Tensor& real_scalar, const X& tracked) const {
    return detail::unflatten(tracked, recording_.gradient(real_scalar, detail::flatten(tracked),
                                                          detail::Recording::Sweep::repeatable));
  }

 private:
  detail::Recording recording_;
};

/// Returns the value of x as a constant. No derivative passes through it, for any enclosing
/// transform or tape.
///
///     const auto f = [](const Tensor& x) { return x * stop_gradient(x); };
///     const Tensor slope = grad(f)(3.0);  // 3, not 6
Tensor stop_gradient(const Tensor& x);

}  // namespace cotan

#pragma GCC visibility pop
