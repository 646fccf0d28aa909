// A function as plain C, for programs that ship without cotan or a compiler (docs/export.md).
#pragma once

#include <string>
#include <vector>

#include "cotan/compile.hpp"
#include "cotan/sparse.hpp"

#pragma GCC visibility push(default)

namespace cotan {

/// Two files of C99 that need only libm. The header declares
///
///     int NAME(const T* input_leaf..., T* output_leaf..., void* work);
///
/// on dense row-major arrays, which returns 0 for success, and defines NAME_WORK_BYTES, in
/// capitals.
struct CSource {
  std::string header, source;  ///< the source includes "NAME.h"
  std::string name = {};

  /// Writes NAME.h and NAME.c into that folder, which is made if it is missing. FileError if that
  /// fails.
  void save(const std::string& folder) const;
};

namespace detail {

/// By leaf of a tree: the sparse matrix whose values it is, or null.
using LeafMatrices = std::vector<const sparse::Matrix*>;

template <class T>
void find_matrices(const T& tree, LeafMatrices& found) {
  if constexpr (std::is_same_v<T, sparse::Matrix>) {
    found.push_back(&tree);
  } else if constexpr (std::is_same_v<T, Tensor>) {
    found.push_back(nullptr);
  } else if constexpr (Tree<T>) {
    for_each_child(tree, [&](const auto& child) { find_matrices(child, found); });
  }
}

/// `find_in_result` takes the `like` of CompiledCall::invoke.
CSource export_call(const std::string& name, const CompiledCall& call, const LeafMatrices& inputs,
                    void (*find_in_result)(const void* like, LeafMatrices& found));

}  // namespace detail

/// Traces f on arguments with the shapes and dtypes of `like`, and gives it as a C function of that
/// name. Each tensor among the arguments and results becomes a pointer, in the order of `leaves`.
/// Captured tensors, and arguments that are no trees, become constants.
///
///     export_c("slope", grad([](const Tensor& x) { return sum(sin(x)); }), zeros({3})).save(".");
///
/// A C++ branch on a tensor is decided at the values of `like`. Where other inputs would take the
/// other side, the C function returns NAME_OTHER_BRANCH. Where f would throw, it returns
/// NAME_FAILED.
///
/// A name that C does not allow for a function is an Error. An op that has no C code is an
/// UnsupportedError that names it, as are multiprecision and tensors on a GPU.
template <class F, class... Args>
[[nodiscard]] CSource export_c(const std::string& name, const F& f, const Args&... like) {
  using Call = detail::TypedCall<F, Args...>;
  detail::LeafMatrices inputs;
  (detail::find_matrices(like, inputs), ...);
  return detail::export_call(name, Call(f, like...), inputs,
                             [](const void* result, detail::LeafMatrices& found) {
                               detail::find_matrices(*static_cast<const Call::Y*>(result), found);
                             });
}

}  // namespace cotan

#pragma GCC visibility pop
