// vmap, which turns a function of one example into a function of a whole batch of examples.
#pragma once

#include <optional>
#include <tuple>
#include <vector>

#include "cotan/derivatives.hpp"

#pragma GCC visibility push(default)

namespace cotan {

/// The options of vmap.
struct VmapOptions {
  /// For each argument, the axis along which its examples lie, or std::nullopt if all examples
  /// share the argument. If the list is empty, every argument that is a tree is mapped along axis
  /// 0, and the other arguments are shared.
  std::vector<std::optional<int>> in_axes = {};
  /// If positive, at most this many examples run at once, which bounds the memory. With 0, all run
  /// at once.
  std::int64_t chunk = 0;
  /// The axis of each result along which the examples lie.
  int out_axis = 0;
};

namespace detail {

using LeafAxes = SmallVector<std::optional<int>, 4>;
std::optional<int> mapped_axis(const VmapOptions& options, std::size_t argument,
                               std::size_t argument_count, bool is_tree);
TensorList map_over_axes(FlatFunction f, const TensorList& x, const LeafAxes& axes,
                         std::int64_t chunk = 0, int out_axis = 0);

/// A call's arguments, split into trees, which a transform replaces, and the rest.
template <class... Args>
class Arguments {
  template <class T>
  using Slot = std::conditional_t<Tree<T>, T, std::tuple<>>;

 public:
  using Trees = std::tuple<Slot<Args>...>;

  explicit Arguments(const Args&... args) : args_(args...), trees_(slot(args)...) {}
  const Trees& trees() const { return trees_; }
  /// Keeps only the trees' structure.
  void drop_leaves() { take_leaves(trees_); }

  template <class F>
  decltype(auto) call(const F& f, const Trees& trees) const {
    return [&]<std::size_t... I>(std::index_sequence<I...>) -> decltype(auto) {
      return f(choose(std::get<I>(args_), std::get<I>(trees))...);
    }(std::index_sequence_for<Args...>{});
  }

 private:
  template <class T>
  static Slot<T> slot(const T& arg) {
    if constexpr (Tree<T>) {
      return arg;
    } else {
      return {};
    }
  }
  template <class T>
  static const T& choose(const T& arg, const Slot<T>& tree) {
    if constexpr (Tree<T>) {
      return tree;
    } else {
      return arg;
    }
  }

  std::tuple<const Args&...> args_;
  Trees trees_;
};

}  // namespace detail

/// The function object that vmap returns.
template <class F>
struct VmapOf {
  template <class... Args>
  [[nodiscard]] detail::ResultOf<F, Args...> operator()(const Args&... args) const {
    const detail::Arguments<Args...> arguments(args...);
    detail::LeafAxes axes;
    std::size_t position = 0;
    const auto add_axes = [&]<class T>(const T& arg) {
      [[maybe_unused]] const auto axis =
          detail::mapped_axis(options, position++, sizeof...(Args), Tree<T>);
      if constexpr (Tree<T>)
        detail::for_each_leaf(arg, [&](const Tensor&) { axes.push_back(axis); });
    };
    (add_axes(args), ...);
    const auto on_trees = [&](const auto& trees) { return arguments.call(f, trees); };
    const detail::Flattened flat(on_trees, arguments.trees());
    return flat.result(detail::map_over_axes(flat, detail::flatten(arguments.trees()), axes,
                                             options.chunk, options.out_axis));
  }
  F f;
  VmapOptions options;
};

/// Returns a function that applies f to each example of a batch, and stacks the results.
///
/// `vmap(f)(xs)` equals the stack of `f(xs(i))` over all i, but each op in f runs once, on the
/// whole batch. f sees its arguments without the mapped axis, and each tensor of its result gains
/// that axis. f may take and return any trees.
///
///     const auto dot = [](const Tensor& a, const Tensor& b) { return sum(a * b); };
///     const Tensor rows = tensor({{1, 2}, {3, 4}}), w = tensor({1, 0});
///     const Tensor squares = vmap(dot)(rows, rows);                              // [5 25]
///     const Tensor firsts = vmap(dot, {.in_axes = {0, std::nullopt}})(rows, w);  // [1 3]
///
/// The call raises ShapeError if the mapped axes differ in length, if nothing is mapped, or if
/// `in_axes` does not have one entry for each argument. Inside f, a mapped tensor has no single
/// value, so item() or a C++ `if` on it raises TraceError: use where() or cond().
template <class F>
[[nodiscard]] VmapOf<F> vmap(F f, VmapOptions options = {}) {
  return {std::move(f), std::move(options)};
}

}  // namespace cotan

#pragma GCC visibility pop
