// How a tree's leaves get their keys in an archive (docs/files.md).
//
// A place is the names that lead from the root to a subtree, each after a '/'. The root's is empty.
#pragma once

#include <filesystem>
#include <string>

#include "cotan/tree.hpp"

#pragma GCC visibility push(default)

namespace cotan::detail {

class NpzWriter {
 public:
  NpzWriter();
  ~NpzWriter();
  void add(const std::string& place, const Tensor& leaf);
  void add_empty_container(const std::string& place);
  void save(const std::filesystem::path& path) const;

 private:
  std::vector<std::string> keys_;
  Tensors leaves_;
};

class NpzReader {
 public:
  explicit NpzReader(const std::filesystem::path& path);
  NpzReader(const NpzReader&) = delete;
  NpzReader& operator=(const NpzReader&) = delete;
  ~NpzReader();
  /// The names of a container's children. Those of leaves may hold a '/'.
  std::vector<std::string> names_in(const std::string& place, bool of_leaves) const;
  Tensor take(const std::string& place, const Tensor& like);
  void take_empty_container(const std::string& place);
  void require_all_taken() const;

 private:
  struct Contents;
  Contents* contents_;
};

/// `names` is a struct's fields, between commas. If it is null, the position is the name.
std::string place_of_item(const std::string& parent, std::size_t position, const char* names);
std::string place_of_entry(const std::string& parent, std::string_view name, bool is_leaf);
/// The bits of a decimal integer of either sign; 0 for any other text.
std::uint64_t integer_named(const std::string& name);

template <class T>
concept Resizable = requires(T& container) { container.clear(); } && !Record<T>;
template <class T>
concept MapOfLeaves = std::is_same_v<typename T::mapped_type, Tensor>;

template <MapKey K>
auto name_of(const K& key) {
  if constexpr (std::is_enum_v<K>) {
    return name_of(static_cast<std::underlying_type_t<K>>(key));
  } else if constexpr (std::is_integral_v<K>) {
    return std::to_string(+key);
  } else {
    return std::string_view(key);
  }
}

template <class T, class Visit>
void for_each_place(T& tree, const std::string& place, const Visit& visit) {
  using Plain = std::remove_const_t<T>;
  static_assert(Tree<Plain>, "cotan: every field of a tree must be a Tensor or a tree");
  if constexpr (Keyed<Plain> && !Record<Plain>) {
    for (auto& entry : tree)
      visit(entry.second, place_of_entry(place, name_of(entry.first), MapOfLeaves<Plain>));
  } else {
    const char* names = nullptr;
    if constexpr (requires { cotan_tree_names(tree); }) names = cotan_tree_names(tree);
    std::size_t position = 0;
    for_each_child(tree,
                   [&](auto& child) { visit(child, place_of_item(place, position++, names)); });
  }
}

template <class T>
void store(const T& tree, const std::string& place, NpzWriter& writer) {
  if constexpr (std::is_same_v<T, Tensor>) {
    writer.add(place, tree);
  } else {
    if constexpr (Resizable<T>) {
      if (tree.empty()) writer.add_empty_container(place);
    }
    for_each_place(tree, place,
                   [&](const auto& child, const std::string& at) { store(child, at, writer); });
  }
}

/// Gives a vector or map the children that the file has for it.
template <Resizable T>
void rebuild(T& container, const std::string& place, const NpzReader& reader) {
  container.clear();
  if constexpr (Keyed<T>) {
    using Key = typename T::key_type;
    static_assert(!std::is_pointer_v<Key> && !std::is_same_v<Key, std::string_view>,
                  "cotan: these map keys do not own their text; use load_npz(path, like)");
    for (const std::string& name : reader.names_in(place, MapOfLeaves<T>)) {
      if constexpr (std::is_integral_v<Key> || std::is_enum_v<Key>) {
        container[static_cast<Key>(integer_named(name))];
      } else {
        container[Key(name)];
      }
    }
  } else {
    for (std::size_t left = reader.names_in(place, false).size(); left > 0; --left)
      container.emplace_back();
  }
}

template <bool kStructureFromFile, class T>
void restore(T& tree, const std::string& place, NpzReader& reader) {
  if constexpr (std::is_same_v<T, Tensor>) {
    tree = reader.take(place, kStructureFromFile ? Tensor() : tree);
  } else {
    if constexpr (Resizable<T>) {
      if constexpr (kStructureFromFile) rebuild(tree, place, reader);
      if (tree.empty()) reader.take_empty_container(place);
    }
    for_each_place(tree, place, [&](auto& child, const std::string& at) {
      restore<kStructureFromFile>(child, at, reader);
    });
  }
}

}  // namespace cotan::detail

#pragma GCC visibility pop
