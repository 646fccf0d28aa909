// The Tensor class, which is cotan's array of any number of axes.
//
// A tensor's values never change. An operation, or "op", returns a new tensor and leaves its
// operands as they were. So copies can share their memory: copying a Tensor is cheap, and several
// threads may read the same one.
//
// A *transform*, such as grad, vmap or compile, takes a function of tensors and runs it in another
// way. The comments in these headers write a shape as [2, 3]. A scalar is a tensor with no axes,
// and a mask is a tensor of booleans. An axis may be negative, and then counts from the end; an
// axis that the tensor lacks is a ShapeError. The examples assume `using namespace cotan`.
#pragma once

#include <complex>
#include <cstdint>
#include <iosfwd>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "cotan/device.hpp"
#include "cotan/dtype.hpp"
#include "cotan/errors.hpp"
#include "cotan/shape.hpp"

namespace cotan::detail {
struct Watch;
}  // namespace cotan::detail

#pragma GCC visibility push(default)

namespace cotan {

namespace detail {
struct Counted {
  std::uint32_t references = 1;
};
void destroy(Counted* node) noexcept;
struct Access;
struct IndexItem;
template <class T>
concept Index = std::is_constructible_v<IndexItem, const T&>;

// compile() watches the handles that a function reads while it is traced, to learn when one of them
// is assigned to, moved from or destroyed. All other handles pay only for a test.
/// How many threads are tracing for compile().
extern int watching_threads;
}  // namespace detail

/// An immutable array, whose shape, element type (dtype) and device are known at run time.
///
///     const Tensor a = tensor({{1, 2, 3}, {4, 5, 6}});  // f64, of shape [2, 3]
///     const Tensor b = 2 * a(0) + 1;                    // [3 5 7]
///     const double total = sum(a).item();               // 21
///
/// No op changes its operands, so dropping a result is always a mistake, and compilers warn of it.
class [[nodiscard]] Tensor {
 public:
  /// Makes a handle that holds no tensor yet. Assign to it before use: an op on it raises an Error.
  Tensor() = default;
  /// Converts a C++ number to a scalar, so that a number can be passed wherever a Tensor is
  /// expected. The scalar is *weak*: it takes the precision and the device of the tensor that it is
  /// combined with. An f32 tensor times 0.1 therefore stays f32.
  template <detail::Number T>
  Tensor(T value) {
    using Wide =
        std::conditional_t<std::is_same_v<T, bool>, bool,
                           std::conditional_t<std::is_integral_v<T>, std::int64_t,
                                              std::conditional_t<std::is_floating_point_v<T>,
                                                                 double, std::complex<double>>>>;
    const auto wide = static_cast<Wide>(value);
    node_ = weak_scalar(&wide, dtype_of<Wide>);
  }

  /// Makes another handle to the same values. No element is copied.
  Tensor(const Tensor& other) noexcept : node_(other.node_) {
    other.note_read();
    if (node_ != nullptr) __atomic_fetch_add(&node_->references, 1, __ATOMIC_RELAXED);
  }
  Tensor(Tensor&& other) noexcept : node_(std::exchange(other.node_, nullptr)) {
    other.note_change(node_);
  }
  ~Tensor() {
    if (watch_ != nullptr) [[unlikely]]
      end_watch(watch_);
    // The only owner needs no atomic write.
    if (node_ != nullptr && (__atomic_load_n(&node_->references, __ATOMIC_ACQUIRE) == 1 ||
                             __atomic_sub_fetch(&node_->references, 1, __ATOMIC_ACQ_REL) == 0)) {
      detail::destroy(node_);
    }
  }

  /// Makes this handle refer to the other's values. Copies that were made earlier keep the old
  /// values. The same holds for the compound assignments: `x += y` means `x = x + y`.
  Tensor& operator=(const Tensor& other) & noexcept {
    Tensor copy(other);
    std::swap(node_, copy.node_);
    note_change(copy.node_);
    return *this;
  }
  Tensor& operator=(Tensor&& other) & noexcept {
    Tensor taken(std::move(other));
    std::swap(node_, taken.node_);
    note_change(taken.node_);
    return *this;
  }
  void operator=(const Tensor&) && = delete;   // immutable: write x = x.at(i).set(v)
  void operator+=(const Tensor&) && = delete;  // immutable: write x = x.at(i).add(v)
  Tensor& operator+=(const Tensor& other) & { return *this = *this + other; }
  Tensor& operator-=(const Tensor& other) & { return *this = *this - other; }
  Tensor& operator*=(const Tensor& other) & { return *this = *this * other; }
  Tensor& operator/=(const Tensor& other) & { return *this = *this / other; }

  /// Returns whether this handle holds a tensor. It does not if it was default-constructed or moved
  /// from.
  bool defined() const {
    note_read();
    return node_ != nullptr;
  }
  /// Returns the length of each axis.
  Shape shape() const;
  /// Returns the length of one axis. Raises ShapeError if there is no such axis.
  std::int64_t shape(detail::Whole<int> axis) const;
  /// Returns the number of axes, which is 0 for a scalar.
  int ndim() const;
  /// Returns the number of elements.
  std::int64_t size() const;
  /// Returns the type of the elements.
  DType dtype() const;
  /// Returns the device whose memory holds the elements.
  Device device() const;

  /// Returns the values converted to another dtype.
  ///
  /// A conversion to an integer drops the fraction, clamps to the integer's range, and turns NaN
  /// into 0. Converting a complex tensor to a real or integer dtype raises DTypeError: take
  /// `real(x)` or `abs(x)` first.
  Tensor astype(DType dtype) const;
  /// Returns the same values on another device. Derivatives pass through the move. Raises
  /// UnsupportedError if the device is not available or does not support the dtype.
  Tensor to(Device device) const;

  /// Returns the only element of the tensor as a C++ number of type T.
  ///
  /// Raises ShapeError unless the tensor has exactly one element, and DTypeError if it is complex
  /// and T is not. An integer T drops the fraction, and raises NumericError for NaN or a value that
  /// it cannot hold.
  ///
  /// A C++ number carries no derivative, so reading a tensor that grad or jvp is differentiating
  /// raises TraceError. Read `stop_gradient(x)` if you want only the value. The result of a
  /// comparison and the tensors of a Tape can be read as they are. A tensor that vmap batches or
  /// compile traces has no single value, and also raises TraceError. Any tensor can be printed.
  template <detail::Number T = double>
  T item() const {
    detail::Stored<T> value{};
    require_one_element("item");
    read(&value, dtype_of<T>, detail::range_of<T>);
    return static_cast<T>(value);
  }
  /// Returns a copy of all the elements in row-major order, converted to T. The tensor may have any
  /// shape. The conversions and the other errors are those of item().
  template <detail::Number T = double>
  std::vector<T> to_vector() const {
    // std::vector<bool> is packed, so flags are read as bytes.
    using Element = std::conditional_t<std::is_same_v<T, bool>, unsigned char, detail::Stored<T>>;
    std::vector<Element> values(readable_size(sizeof(Element)));
    read(values.data(), dtype_of<T>, detail::range_of<T>);
    if constexpr (std::is_same_v<Element, T>) {
      return values;
    } else {
      return std::vector<T>(values.begin(), values.end());
    }
  }

  /// Returns a view of the elements in row-major order, without copying them. The view is valid
  /// while this handle holds the tensor.
  ///
  /// Raises DTypeError unless T is exactly the element type, UnsupportedError unless the tensor is
  /// on the CPU, and ShapeError unless its memory is contiguous. A transpose or a slice may not be
  /// contiguous: call contiguous() first, or use to_vector().
  template <detail::Number T>
    requires std::same_as<T, detail::Stored<T>>
  std::span<const T> span() const& {
    return {static_cast<const T*>(elements(dtype_of<T>)), static_cast<std::size_t>(size())};
  }
  template <class T>
  void span() const&& = delete;  // the span would dangle
  /// Returns whether the only element is not zero, as in `if (x > 0)`. Raises ShapeError unless the
  /// tensor has exactly one element: reduce it with all() or any() first.
  explicit operator bool() const;

  /// Selects elements, as NumPy's `x[...]` does. Each index is an integer, a Slice, `newaxis`,
  /// `ellipsis`, a tensor of integers or a mask. A negative position counts from the end.
  ///
  ///     const Tensor a = tensor({{1, 2, 3}, {4, 5, 6}});
  ///     const Tensor row = a(-1);             // [4 5 6]
  ///     const Tensor column = a(Slice(), 1);  // [2 5]
  ///     const Tensor large = a(a > 2);        // [3 4 5 6]
  ///
  /// Raises ShapeError for a position out of range, for too many indices, or for a mask of the
  /// wrong shape. A floating-point tensor as an index raises DTypeError.
  template <detail::Index... Index>
  Tensor operator()(const Index&... index) const;
  template <class T>
  void operator[](const T&) const = delete;  // write x(i, j)

  class Update;

  /// Selects elements to be updated, with the same indices as the call operator. Call `set` or
  /// `add` on the result to get the updated tensor. This tensor does not change.
  ///
  ///     const Tensor x = zeros({4});
  ///     const Tensor y = x.at(1).set(5).at(Slice(2)).add(1);  // [0 5 1 1]
  template <detail::Index... Index>
  [[nodiscard]] Update at(const Index&... index) const;

  // The operators are hidden friends, so that 2 * std::complex never turns into a Tensor.

  /// Negates each element.
  friend Tensor operator-(const Tensor& x);
  /// Adds element by element. Like every operator of two tensors, it broadcasts their shapes and
  /// promotes their dtypes as NumPy does, and raises ShapeError if the shapes do not broadcast.
  friend Tensor operator+(const Tensor& a, const Tensor& b);
  /// Subtracts element by element.
  friend Tensor operator-(const Tensor& a, const Tensor& b);
  /// Multiplies element by element. For the matrix product, use matmul().
  friend Tensor operator*(const Tensor& a, const Tensor& b);
  /// Divides element by element. Dividing integers gives f64, and keeps the fraction.
  friend Tensor operator/(const Tensor& a, const Tensor& b);
  /// Compares element by element, and returns a mask, as the other five comparisons do. The four
  /// that test an order raise DTypeError for complex operands.
  friend Tensor operator==(const Tensor& a, const Tensor& b);
  friend Tensor operator!=(const Tensor& a, const Tensor& b);  ///< Returns true where a is not b.
  friend Tensor operator<(const Tensor& a, const Tensor& b);   ///< Returns true where a < b.
  friend Tensor operator<=(const Tensor& a, const Tensor& b);  ///< Returns true where a <= b.
  friend Tensor operator>(const Tensor& a, const Tensor& b);   ///< Returns true where a > b.
  friend Tensor operator>=(const Tensor& a, const Tensor& b);  ///< Returns true where a >= b.
  /// Returns the logical "not" of a mask, or the bitwise "not" of integers. The operators for
  /// "and", "or" and "exclusive or" work likewise. All four raise DTypeError for floating-point
  /// operands.
  friend Tensor operator~(const Tensor& x);
  friend Tensor operator&(const Tensor& a, const Tensor& b);  ///< Returns "a and b".
  friend Tensor operator|(const Tensor& a, const Tensor& b);  ///< Returns "a or b".
  friend Tensor operator^(const Tensor& a, const Tensor& b);  ///< Returns "a exclusive or b".

  /// Prints the values as NumPy does, with the stream's precision. Of a tensor with more than 1,000
  /// elements, it prints only the ends of each axis.
  friend std::ostream& operator<<(std::ostream& out, const Tensor& x);

 private:
  friend struct detail::Access;
  struct Parts {
    detail::Counted* node;
    detail::Watch* watch;
  };
  template <std::same_as<Parts> T>
  explicit Tensor(T parts) noexcept : node_(parts.node), watch_(parts.watch) {}
  static detail::Counted* weak_scalar(const void* value, DType dtype);
  void require_one_element(const char* reader) const;
  std::size_t readable_size(std::size_t element_bytes) const;
  void read(void* destination, DType dtype, detail::IntegerRange range) const;
  const void* elements(DType dtype) const;
  Tensor indexed(std::span<const detail::IndexItem> index) const;

  void note_read() const noexcept {
    if (__atomic_load_n(&detail::watching_threads, __ATOMIC_RELAXED) != 0) [[unlikely]]
      report_read();
  }
  void note_change(detail::Counted* before) noexcept {
    if (watch_ != nullptr) [[unlikely]]
      report_change(watch_, before, node_);
  }
  [[gnu::cold]] void report_read() const noexcept;
  [[gnu::cold]] static void report_change(detail::Watch* watch, detail::Counted* before,
                                          detail::Counted* after) noexcept;
  [[gnu::cold]] static void end_watch(detail::Watch* watch) noexcept;

  detail::Counted* node_ = nullptr;
  mutable detail::Watch* watch_ = nullptr;  // stays with this handle, whatever it comes to hold
};

/// A list of tensors.
using Tensors = std::vector<Tensor>;

namespace detail {
std::string exact_text(const Tensor& x);
}

/// Returns the tensor as text, laid out as on a stream, but with every digit that the dtype holds
/// (50 for mp and cmp).
template <std::same_as<Tensor> T>
std::string to_string(const T& x) {
  return detail::exact_text(x);
}

namespace detail {

using TensorList = SmallVector<Tensor, 4>;

struct IndexItem {
  enum class Kind : std::uint8_t { integer, slice, new_axis, rest, tensor };
  template <Integer T>
  explicit IndexItem(T at) : kind(Kind::integer), position(static_cast<std::int64_t>(at)) {}
  template <std::same_as<Slice> T>
  explicit IndexItem(const T& range) : kind(Kind::slice), slice(range) {}
  explicit IndexItem(NewAxis /*tag*/) : kind(Kind::new_axis) {}
  explicit IndexItem(Ellipsis /*tag*/) : kind(Kind::rest) {}
  template <std::same_as<Tensor> T>
  explicit IndexItem(T positions) : kind(Kind::tensor), tensor(std::move(positions)) {}

  Kind kind;
  std::int64_t position = 0;
  Slice slice;
  Tensor tensor;
};

}  // namespace detail

/// The elements that Tensor::at has selected. Both functions return a new tensor with the shape of
/// the original. They raise ShapeError unless `values` broadcasts to the shape of the selection.
class Tensor::Update {
 public:
  /// Returns the tensor with the selected elements replaced by `values`. If an element is selected
  /// more than once, the last value wins.
  Tensor set(const Tensor& values) const;
  /// Returns the tensor with `values` added to the selected elements. If an element is selected
  /// more than once, every value is added.
  Tensor add(const Tensor& values) const;

 private:
  friend class Tensor;
  Update(Tensor target, std::initializer_list<detail::IndexItem> index)
      : target_(std::move(target)), index_(index) {}
  Tensor target_;
  detail::SmallVector<detail::IndexItem, 2> index_;
};

template <detail::Index... Index>
Tensor Tensor::operator()(const Index&... index) const {
  return indexed(std::initializer_list<detail::IndexItem>{detail::IndexItem(index)...});
}

template <detail::Index... Index>
Tensor::Update Tensor::at(const Index&... index) const {
  return Update(*this, {detail::IndexItem(index)...});
}

}  // namespace cotan

#pragma GCC visibility pop
