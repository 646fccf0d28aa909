// Loops and branches that transforms understand.
//
// compile unrolls a C++ loop, and vmap cannot follow a C++ `if` that differs between examples. The
// functions here stay loops and branches in a compiled program, and work under vmap. All can be
// differentiated in both modes.
//
// The *carry* of a loop is the tree that each step passes to the next. It must keep its structure,
// shapes and dtypes. A step that changes its structure or a shape raises ShapeError, and one that
// changes a dtype raises DTypeError.
#pragma once

#include <optional>
#include <tuple>

#include "cotan/vmap.hpp"

#pragma GCC visibility push(default)

namespace cotan {

/// The options of scan and iterate.
struct LoopOptions {
  /// Makes scan run from the last item to the first. Its outputs still have the order of the items.
  bool reverse = false;
  /// Makes reverse mode recompute steps instead of storing them all, so that its memory grows only
  /// with the logarithm of their number. A loop inside checkpoint() always does so. The step is
  /// then traced, so it cannot read its tensors or branch on them with a C++ `if`.
  bool checkpoint = false;
};

namespace detail {

// `step` takes the carry's leaves and then the item's, and gives the carry's and then y's.
TensorList scan_leaves(const char* caller, FlatFunction step, const TensorList& init,
                       const TensorList& xs, std::optional<std::int64_t> steps,
                       LoopOptions options);
TensorList while_leaves(FlatFunction keep_going, FlatFunction step, const TensorList& init);
TensorList cond_leaves(const Tensor& predicate, FlatFunction if_true, FlatFunction if_false,
                       const TensorList& operand);
TensorList checkpoint_leaves(FlatFunction f, const TensorList& x);

template <class Carry, class F>
auto carry_to_carry(const char* caller, const F& step) {
  return [caller, &step](const Carry& carry) {
    Carry next = step(carry);
    require_same_structure(caller, carry, next);
    return next;
  };
}

}  // namespace detail

/// Loops over the first axis of xs, carrying a state from step to step and collecting an output
/// from each.
///
/// `step(carry, item)` gets one item of xs, and returns a std::pair of the next carry and an
/// output. The first carry is `init`. scan returns a std::pair of the last carry and the outputs,
/// stacked along a new first axis. The carry, xs and the output may each be any tree.
///
///     const auto add = [](const Tensor& total, const Tensor& x) {
///       return std::pair{total + x, total};
///     };
///     const auto [total, before] = scan(add, 0.0, tensor({1, 2, 3}));  // 6 and [0 1 3]
///
/// Raises ShapeError unless xs holds at least one tensor, and all its tensors have a first axis of
/// the same length.
template <class F, detail::TreeOrNumber Init = Tensors, Tree Xs = Tensors>
[[nodiscard]] auto scan(const F& step, const Init& init, const Xs& xs, LoopOptions options = {}) {
  using Carry = detail::AsTree<Init>;
  constexpr bool kGivesPair = requires(const Carry& carry) { step(carry, xs).second; };
  static_assert(kGivesPair,
                "cotan: scan's step must take a carry and an item, and return std::pair{carry, y}");
  if constexpr (kGivesPair) {
    using Y = detail::AsTree<
        typename std::invoke_result_t<const F&, const Carry&, const Xs&>::second_type>;
    const std::pair<Carry, Xs> like(init, xs);
    const auto on_pair = [&](const std::pair<Carry, Xs>& both) {
      std::pair<Carry, Y> next = step(both.first, both.second);
      detail::require_same_structure("scan", both.first, next.first);
      return next;
    };
    const detail::Flattened flat(on_pair, like);
    return flat.result(detail::scan_leaves("scan", flat, detail::flatten(like.first),
                                           detail::flatten(xs), std::nullopt, options));
  }
}

/// Applies `step` to `init`, then to the result, and so on, `times` times in all. Returns the last
/// result. Raises ShapeError if `times` is negative.
///
///     const Tensor power = iterate([](const Tensor& x) { return 2 * x; }, 1.0, 10);  // 1024
template <class F, detail::TreeOrNumber Init = Tensors>
[[nodiscard]] detail::AsTree<Init> iterate(const F& step, const Init& init,
                                           detail::Whole<std::int64_t> times,
                                           LoopOptions options = {}) {
  const detail::AsTree<Init>& like = init;
  const auto checked = detail::carry_to_carry<detail::AsTree<Init>>("iterate", step);
  return detail::unflatten(
      like, detail::scan_leaves("iterate", detail::Flattened(checked, like), detail::flatten(like),
                                {}, std::int64_t{times}, options));
}

/// Starts from `init`, and replaces the carry by `step(carry)` for as long as `keep_going(carry)`
/// is true. Returns the last carry.
///
///     const Tensor power = while_loop([](const Tensor& x) { return x < 100; },
///                                     [](const Tensor& x) { return 2 * x; }, 1.0);  // 128
///
/// Raises ShapeError unless `keep_going` returns a tensor of one element. Under vmap, each example
/// stops by itself.
template <class P, class F, detail::TreeOrNumber Init = Tensors>
[[nodiscard]] detail::AsTree<Init> while_loop(const P& keep_going, const F& step,
                                              const Init& init) {
  const detail::AsTree<Init>& like = init;
  const auto checked = detail::carry_to_carry<detail::AsTree<Init>>("while_loop", step);
  static_assert(std::is_same_v<detail::ResultOf<P, detail::AsTree<Init>>, Tensor>,
                "cotan: the condition of a while_loop must return one Tensor");
  return detail::unflatten(
      like, detail::while_leaves(detail::Flattened(keep_going, like),
                                 detail::Flattened(checked, like), detail::flatten(like)));
}

/// Returns `if_true(operand)` if the predicate is true, and `if_false(operand)` otherwise.
///
///     const auto root = [](const Tensor& x) { return sqrt(x); };
///     const auto negate = [](const Tensor& x) { return -x; };
///     const Tensor x = tensor(-4);
///     const Tensor y = cond(x > 0, root, negate, x);  // 4
///
/// The predicate must have one element, or the call raises ShapeError. Both branches must return
/// trees of the same structure, shapes and dtypes. Where both are traced, as under compile, a
/// difference raises ShapeError or DTypeError. The branch that is not taken raises no error because
/// of its values, and puts no NaN into a derivative.
template <class F, class G, detail::TreeOrNumber X = Tensors>
[[nodiscard]] detail::ResultOf<F, detail::AsTree<X>> cond(const Tensor& predicate, const F& if_true,
                                                          const G& if_false, const X& operand) {
  using Y = detail::ResultOf<F, detail::AsTree<X>>;
  const detail::AsTree<X>& like = operand;
  std::optional<Y> result;
  const auto flat = [&](const auto& branch) {
    return [&](const detail::TensorList& x) {
      Y y = branch(detail::unflatten(like, x));
      if (result) detail::require_same_structure("cond", *result, y);
      return detail::take_leaves(result.emplace(std::move(y)));
    };
  };
  const auto list =
      detail::cond_leaves(predicate, flat(if_true), flat(if_false), detail::flatten(like));
  return detail::unflatten(*result, list);
}

/// The function object that checkpoint returns.
template <class F>
struct CheckpointOf {
  template <class... Args>
  [[nodiscard]] detail::ResultOf<F, Args...> operator()(const Args&... args) const {
    const detail::Arguments<Args...> arguments(args...);
    const auto on_trees = [&](const auto& trees) { return arguments.call(f, trees); };
    const detail::Flattened flat(on_trees, arguments.trees());
    return flat.result(detail::checkpoint_leaves(flat, detail::flatten(arguments.trees())));
  }
  F f;
};

/// Returns a function that computes the same as f, but needs less memory in reverse mode. Only f's
/// inputs are stored, and its intermediate values are computed again when the derivative needs
/// them. f is traced, so it cannot read its tensors with item().
///
///     const auto layer = checkpoint([](const Tensor& x) { return tanh(2 * x); });
///     const Tensor slope = grad([&](const Tensor& x) { return layer(layer(x)); })(0.0);  // 4
template <class F>
[[nodiscard]] CheckpointOf<F> checkpoint(F f) {
  return {std::move(f)};
}

}  // namespace cotan

#pragma GCC visibility pop
