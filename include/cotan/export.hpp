// export_c, which writes a function as plain C, for programs that must run without cotan and
// without a compiler. docs/export.md describes the generated code.
#pragma once

#include <string>
#include <vector>

#include "cotan/compile.hpp"
#include "cotan/sparse.hpp"

#pragma GCC visibility push(default)

namespace cotan {

/// The two files of C99 that export_c makes. They need only libm.
///
/// The header declares `int NAME(const T* in0, ..., T* out0, ..., void* work)`, with one pointer to
/// a dense row-major array for each tensor. The function returns 0 on success. `work` points to
/// scratch memory, whose size in bytes the header defines as NAME_WORK_BYTES, with the name in
/// capitals.
struct CSource {
  std::string header, source;  ///< The text of NAME.h, and that of NAME.c, which includes it.
  std::string name = {};

  /// Writes NAME.h and NAME.c into the folder, and creates that if it is missing. Raises FileError
  /// if this fails.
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

/// Traces f, and returns it as the source of a C function with the given name.
///
/// `like` are sample arguments, which fix the shapes and dtypes. Each tensor in the arguments and
/// in the result becomes a pointer, in the order of leaves(). Captured tensors, and arguments that
/// are not trees, become constants of the code.
///
///     const auto f = [](const Tensor& x) { return sum(sin(x)); };
///     export_c("slope", grad(f), zeros({3})).save("generated");
///
/// A C++ `if` on a tensor is decided by the values in `like`, and only that path is exported. For
/// inputs that would take another path, the C function returns NAME_OTHER_BRANCH. Where f would
/// throw, it returns NAME_FAILED.
///
/// Raises Error if C does not allow the name for a function. Raises UnsupportedError for an op that
/// has no C code, for mp and cmp, and for tensors on a GPU.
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
