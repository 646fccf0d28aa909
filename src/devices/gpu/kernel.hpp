// Kernels as text, and their arguments. prelude.hpp says what the text may use.
//
//   constexpr Family kScale{.name = "scale", .dtypes = kInexact, .text = R"(
//   KERNEL(i64 count, View<T> a, f64 factor, T* out) {
//     FOR_BLOCKS(b, count) FOR_THREADS(i, a.rows) out[b * a.rows + i] = a[b](i, 0) * R(factor);
//   })"};
//   gpu.launch({kScale, dtype}, {.blocks = count}, count, matrices_of(a), 0.5, out);
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "core/node.hpp"
#include "devices/gpu/driver.hpp"

namespace cotan::detail::gpu {

/// One KERNEL, and any DEVICE functions and constants before it. Each dtype and variant is compiled
/// on first use, in a namespace of its own, with T (the element), R (its real type) and the
/// constant VARIANT. Shapes are arguments, so that a new shape needs no new code.
struct Family {
  std::string_view name;  ///< an identifier
  DTypeSet dtypes;        ///< mp and cmp are ignored
  int variants = 1;
  int most_threads = 256;                        ///< in a block; up to 1024
  std::array<std::string_view, 3> helpers = {};  ///< text that families share; it comes first
  std::string_view text;
};

/// One member of a family, which must have static storage.
struct Member {
  const Family& family;
  DType dtype;
  int variant = 0;
};

/// A kernel's own text, with nothing left open.
struct Source {
  std::string name;
  std::string text;
  int most_threads = 256;
  bool uses_functions = false;  ///< those of functions.hpp
};

Source source_of(const Member& member);
/// What a compiler takes: the prelude, and each kernel under entry_name(source, its position).
std::string translation_unit(const Compiler& compiler, std::span<const Source> sources);
std::string entry_name(const Source& source, int position);
/// The dtype's name in a kernel.
std::string type_name(DType dtype);

/// Every family that is ever launched, so that tests can compile them all without a device.
std::vector<const Family*> array_families();
std::vector<const Family*> matrix_families();

/// A batch of matrices or lines of any strides, as the kernel's View<T>.
struct View {
  static constexpr int kAxes = 6;
  struct Layout {
    void* data;
    int64_t rows, columns, row_stride, column_stride;
    int64_t axes, extents[kAxes], strides[kAxes];  ///< of the batch, merged, the innermost first
  };
  Layout layout;
  /// The tensor, or a dense copy of it if its batch has more than kAxes axes that do not merge.
  Tensor owner;
};
/// Over the last two axes. An undefined tensor gives a null `data`.
View matrices_of(const Tensor& x);
/// Along one axis, as matrices of one column. The other axes, in order, are the batch.
View lines_of(const Tensor& x, int axis);
/// Every entry as a matrix of its own.
View entries_of(const Tensor& x);

/// What a launch passes. A tensor becomes a pointer to its first element (null if it is undefined),
/// every integer and bool an i64, and a double an f64.
class Argument {
 public:
  Argument(const Tensor& x);
  Argument(const View& view)
      : kind_(Parameter::Kind::structure),
        outside_(&view.layout),
        size_(sizeof view.layout),
        tensor_(&view.owner) {}
  template <std::integral Integer>
  Argument(Integer value) : kind_(Parameter::Kind::integer), integer_(value) {}
  Argument(double value) : kind_(Parameter::Kind::real), real_(value) {}
  /// A struct that the kernel's text declares alike. Its size is a multiple of 8, and its alignment
  /// is at most 8.
  Argument(const void* bytes, std::size_t size)
      : kind_(Parameter::Kind::structure), outside_(bytes), size_(size) {}

  Parameter parameter() const { return {kind_, outside_ != nullptr ? outside_ : &integer_, size_}; }
  /// Null if it points into none.
  const Tensor* tensor() const { return tensor_; }

 private:
  Parameter::Kind kind_;
  union {
    int64_t integer_ = 0;
    double real_;
    void* pointer_;
  };
  const void* outside_ = nullptr;
  std::size_t size_ = 8;
  const Tensor* tensor_ = nullptr;
};

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
/// One thread for each item, for a FOR_GRID loop.
constexpr Grid grid_for(int64_t items) {
  return {.blocks = ceil_div(items, Grid().threads), .threads = items <= 64 ? 64 : Grid().threads};
}

}  // namespace cotan::detail::gpu
