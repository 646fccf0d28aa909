// Saving and loading tensors in NumPy's formats: one tensor as a .npy file, and any tree as a .npz
// archive. docs/files.md describes the formats.
//
// Saving replaces the file in one step, so neither a reader nor a crash ever finds half a file.
// Every function raises FileError if the file cannot be read or written, or is damaged.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "cotan/detail/tree_keys.hpp"
#include "cotan/tensor.hpp"

#pragma GCC visibility push(default)

namespace cotan {

/// Reads a tensor from a .npy file, of format version 1 to 3, in C or Fortran order and in either
/// byte order.
///
/// Narrower and unsigned integers are widened to i32 or i64, and half precision to f32. Raises
/// FileError if the file is missing or damaged, or holds anything other than numbers.
Tensor load_npy(const std::filesystem::path& path);

/// Writes x to a .npy file. The path is used as it is given, and no extension is added. Raises
/// DTypeError for mp and cmp, which NumPy lacks; save_npz() can store them.
void save_npy(const std::filesystem::path& path, const Tensor& x);

/// Reads every array of a .npz archive, compressed or not, and returns them by name. Each is
/// converted as by load_npy(). An array that does not hold numbers, such as one of text, gives a
/// Tensor for which `defined()` is false.
[[nodiscard]] std::map<std::string, Tensor> load_npz(const std::filesystem::path& path);

/// Writes tensors to a .npz archive under the given names, which may be any text. Every dtype loads
/// back bit for bit.
void save_npz(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors);

/// Writes any tree to a .npz archive, such as a checkpoint of a training run. Each tensor is named
/// by the fields, positions and map keys that lead to it, as in "layers/0/weight".
///
///     const Tensors state{zeros({3}), random::key(0)};
///     save_npz("run.npz", state);
///     const Tensors restored = load_npz("run.npz", state);
template <Tree T>
void save_npz(const std::filesystem::path& path, const T& tree) {
  detail::NpzWriter writer;
  detail::store(tree, {}, writer);
  writer.save(path);
}

/// Reads a tree that save_npz wrote. The result has the structure, shapes, dtypes and devices of
/// `like`. A default-constructed Tensor in `like` accepts any tensor.
///
/// Raises FileError if the archive lacks a tensor of `like`, or holds an array of numbers that
/// `like` has no place for. Raises ShapeError or DTypeError if a tensor differs from its match in
/// `like`.
template <Tree T>
[[nodiscard]] T load_npz(const std::filesystem::path& path, T like) {
  detail::NpzReader reader(path);
  detail::restore<false>(like, {}, reader);
  reader.require_all_taken();
  return like;
}

/// Reads a tree of type T, and takes its lengths, map keys, shapes and dtypes from the file. Raises
/// FileError if the names in the archive do not fit the type.
template <Tree T>
[[nodiscard]] T load_npz(const std::filesystem::path& path) {
  detail::NpzReader reader(path);
  T tree{};
  detail::restore<true>(tree, {}, reader);
  reader.require_all_taken();
  return tree;
}

}  // namespace cotan

#pragma GCC visibility pop
