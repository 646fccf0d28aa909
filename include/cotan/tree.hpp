// Trees: collections of tensors, such as a model's parameters, that cotan can treat as one value.
//
// A tree is a Tensor; or a std::vector, array, pair, tuple or map of trees; or a struct of trees
// that has been declared with COTAN_TREE. The tensors in a tree are its leaves. Its structure is
// everything else: the lengths of its vectors and the keys of its maps. Every transform takes and
// returns trees, so the gradient by a struct is another such struct.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "cotan/tensor.hpp"

/// Declares that a struct is a tree. Write it after the struct, in the same namespace, and list
/// every field in order. Each field must itself be a tree, and leaving one out is a compile error.
///
///     struct Line {
///       Tensor slope, offset;
///     };
///     COTAN_TREE(Line, slope, offset)
///
/// save_npz stores the fields under these names.
#define COTAN_TREE(Type, ...)                                               \
  template <std::same_as<Type> Self>                                        \
  const char* cotan_tree_names(const Self&) {                               \
    return #__VA_ARGS__;                                                    \
  }                                                                         \
  template <class Self>                                                     \
    requires std::same_as<std::remove_const_t<Self>, Type>                  \
  auto cotan_tree_fields(Self& cotan_self) {                                \
    [[maybe_unused]] auto& [__VA_ARGS__] = cotan_self;                      \
    return std::tie(COTAN_DETAIL_RESCAN(COTAN_DETAIL_FIELDS(__VA_ARGS__))); \
  }

#define COTAN_DETAIL_FIELDS(field, ...) \
  cotan_self.field __VA_OPT__(, COTAN_DETAIL_FIELDS_AGAIN COTAN_DETAIL_PARENTHESES(__VA_ARGS__))
#define COTAN_DETAIL_FIELDS_AGAIN() COTAN_DETAIL_FIELDS
#define COTAN_DETAIL_PARENTHESES ()
#define COTAN_DETAIL_RESCAN(...) \
  COTAN_DETAIL_RESCAN16(         \
      COTAN_DETAIL_RESCAN16(COTAN_DETAIL_RESCAN16(COTAN_DETAIL_RESCAN16(__VA_ARGS__))))
#define COTAN_DETAIL_RESCAN16(...) \
  COTAN_DETAIL_RESCAN4(            \
      COTAN_DETAIL_RESCAN4(COTAN_DETAIL_RESCAN4(COTAN_DETAIL_RESCAN4(__VA_ARGS__))))
#define COTAN_DETAIL_RESCAN4(...) \
  COTAN_DETAIL_RESCAN1(           \
      COTAN_DETAIL_RESCAN1(COTAN_DETAIL_RESCAN1(COTAN_DETAIL_RESCAN1(__VA_ARGS__))))
#define COTAN_DETAIL_RESCAN1(...) __VA_ARGS__

#pragma GCC visibility push(default)

namespace cotan {

namespace detail {

template <class T>
concept Record = requires(T& record) { cotan_tree_fields(record); };
template <class T>
concept Keyed = requires { typename T::mapped_type; };
template <class T>
concept MapKey =
    std::is_integral_v<T> || std::is_enum_v<T> || std::is_convertible_v<T, std::string_view>;

template <class T>
struct IsTree : std::is_same<T, Tensor> {};
template <Record T>
struct IsTree<T> : std::true_type {};
template <class T, class A>
struct IsTree<std::vector<T, A>> : IsTree<T> {};
template <class T, std::size_t N>
struct IsTree<SmallVector<T, N>> : IsTree<T> {};
template <class T, std::size_t N>
struct IsTree<std::array<T, N>> : IsTree<T> {};
template <MapKey K, class T, class C, class A>
struct IsTree<std::map<K, T, C, A>> : IsTree<T> {};
template <class A, class B>
struct IsTree<std::pair<A, B>> : std::conjunction<IsTree<A>, IsTree<B>> {};
template <class... T>
struct IsTree<std::tuple<T...>> : std::conjunction<IsTree<T>...> {};

}  // namespace detail

/// Holds if T is a tree.
template <class T>
concept Tree = detail::IsTree<T>::value;

namespace detail {

/// A C++ number in a tree's place becomes a Tensor.
template <class T>
concept TreeOrNumber = Tree<T> || Number<T>;
template <class T>
using AsTree = std::conditional_t<Number<std::decay_t<T>>, Tensor, std::decay_t<T>>;

template <class T, class Visit>
void for_each_child(T& tree, const Visit& visit) {
  using Plain = std::remove_const_t<T>;
  if constexpr (Record<Plain>) {
    std::apply([&](auto&... field) { (visit(field), ...); }, cotan_tree_fields(tree));
  } else if constexpr (Keyed<Plain>) {
    for (auto& entry : tree) visit(entry.second);
  } else if constexpr (requires { tree.begin(); }) {
    for (auto& item : tree) visit(item);
  } else {
    std::apply([&](auto&... item) { (visit(item), ...); }, tree);
  }
}

template <class T, class Visit>
void for_each_leaf(T& tree, const Visit& visit) {
  static_assert(Tree<std::remove_const_t<T>>,
                "cotan: every field of a tree must be a Tensor or a tree");
  if constexpr (std::is_same_v<std::remove_const_t<T>, Tensor>) {
    visit(tree);
  } else if constexpr (Tree<std::remove_const_t<T>>) {
    for_each_child(tree, [&](auto& child) { for_each_leaf(child, visit); });
  }
}

/// What tells two trees of one type apart: their lengths and keys.
using Structure = SmallVector<std::int64_t, 6>;

template <MapKey K>
void describe_key(const K& key, Structure& structure) {
  if constexpr (std::is_convertible_v<K, std::string_view>) {
    const std::string_view text = key;
    structure.push_back(static_cast<std::int64_t>(text.size()));
    structure.append(text.begin(), text.end());
  } else {
    structure.push_back(static_cast<std::int64_t>(key));
  }
}

template <class T>
void describe(const T& tree, Structure& structure) {
  if constexpr (!std::is_same_v<T, Tensor>) {
    if constexpr (!Record<T> && requires { tree.size(); })
      structure.push_back(static_cast<std::int64_t>(tree.size()));
    if constexpr (Keyed<T>) {
      for (const auto& entry : tree) describe_key(entry.first, structure);
    }
    for_each_child(tree, [&](const auto& child) { describe(child, structure); });
  }
}

[[noreturn]] void throw_different_trees(const char* caller);

template <class T>
void require_same_structure(const char* caller, const T& a, const T& b) {
  Structure first, second;
  describe(a, first);
  describe(b, second);
  if (!(first == second)) throw_different_trees(caller);
}

template <class T>
TensorList flatten(const T& tree) {
  TensorList list;
  for_each_leaf(tree, [&](const Tensor& leaf) { list.push_back(leaf); });
  return list;
}

/// Moves the leaves out, and leaves only the structure.
template <class T>
TensorList take_leaves(T& tree) {
  TensorList list;
  for_each_leaf(tree, [&](Tensor& leaf) { list.push_back(std::move(leaf)); });
  return list;
}

/// `tree` with its leaves replaced, in order, from `first` on.
template <class T>
T unflatten(T tree, const TensorList& list, std::size_t first = 0) {
  for_each_leaf(tree, [&](Tensor& leaf) { leaf = list[first++]; });
  return tree;
}

Tensor ravel_leaves(const TensorList& leaves);
TensorList unravel_leaves(const Tensor& flat, const TensorList& like);

}  // namespace detail

/// Returns the tensors of a tree as a list. A struct's come in the order of its fields, and a map's
/// in the order of its keys.
template <Tree T>
[[nodiscard]] Tensors leaves(const T& tree) {
  Tensors list;
  detail::for_each_leaf(tree, [&](const Tensor& leaf) { list.push_back(leaf); });
  return list;
}

/// Applies f to each tensor of a tree, and returns the results as a tree of the same structure.
/// Given several trees, f takes one tensor from each.
///
///     const Tensors x{tensor(1), tensor({2, 3})};
///     const Tensors y = tree_map([](const Tensor& a, const Tensor& b) { return a + b; }, x, x);
///
/// Raises ShapeError if the trees differ in their lengths or keys.
template <class F, Tree T, std::same_as<T>... Rest>
[[nodiscard]] T tree_map(const F& f, T first, const Rest&... rest) {
  (detail::require_same_structure("tree_map", first, rest), ...);
  [&](const auto&... others) {
    [[maybe_unused]] std::size_t i = 0;
    detail::for_each_leaf(first, [&](Tensor& leaf) {
      leaf = f(std::as_const(leaf), others[i]...);
      ++i;
    });
  }(detail::flatten(rest)...);
  return first;
}

/// Returns all the elements of a tree as one vector. The tensors come in the order of leaves(),
/// each in row-major order, and are promoted to a common dtype.
///
///     const Tensors x{tensor(1), tensor({2, 3})};
///     const Tensor flat = ravel(x);  // [1 2 3]
///     const Tensors doubled = unravel(2 * flat, x);
template <Tree T>
Tensor ravel(const T& tree) {
  return detail::ravel_leaves(detail::flatten(tree));
}

/// Undoes ravel: cuts the vector `flat` into a tree with the structure, shapes and dtypes of
/// `like`.
///
/// Raises ShapeError unless `flat` is a vector with as many elements as `like`. Raises NumericError
/// for an element that its tensor's dtype cannot hold, such as a fraction for an integer.
///
/// An f64 vector rounds integers beyond 2^53, such as those in a random key. Such elements must
/// therefore be left as ravel gave them, and their exact values are taken from `like`.
template <Tree T>
[[nodiscard]] T unravel(const Tensor& flat, const T& like) {
  return detail::unflatten(like, detail::unravel_leaves(flat, detail::flatten(like)));
}

}  // namespace cotan

#pragma GCC visibility pop
