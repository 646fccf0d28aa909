// The small types that describe shapes, lists of axes, and slices.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "cotan/detail/small_vector.hpp"
#include "cotan/detail/whole.hpp"
#include "cotan/dtype.hpp"

#pragma GCC visibility push(default)

namespace cotan {

namespace detail {
/// Lets a braced list mix integer types without a narrowing error.
struct AnyInteger {
  template <Integer T>
  constexpr AnyInteger(T integer) : value(static_cast<std::int64_t>(integer)) {}
  template <class T>
  constexpr AnyInteger(Whole<T> integer) : value(integer) {}
  std::int64_t value;
};
}  // namespace detail

/// The length, or extent, of each axis of a tensor. Write one in braces, as in `zeros({2, 3})`. It
/// is used like a std::vector of std::int64_t, and converts to and from one.
class Shape : public detail::SmallVector<std::int64_t, 6> {
 public:
  Shape() noexcept {}  // NOLINT(modernize-use-equals-default): {} would zero the storage
  /// Makes a shape from a list of lengths, which may be of mixed integer types.
  Shape(std::initializer_list<detail::AnyInteger> extents) {
    for (const auto extent : extents) push_back(extent.value);
  }
  Shape(std::size_t, std::int64_t) = delete;  // write Shape{2, 3}, or Shape::filled(count, extent)
  template <class Iterator>
    requires(!std::is_arithmetic_v<Iterator>)
  Shape(Iterator first, Iterator last) : SmallVector(first, last) {}
  template <detail::Integer T>
  Shape(const std::vector<T>& extents) : SmallVector(extents.begin(), extents.end()) {}

  /// Returns a shape of `count` axes that all have the length `extent`.
  static Shape filled(detail::Whole<std::size_t> count, detail::Whole<std::int64_t> extent) {
    Shape shape;
    shape.resize(count, extent);
    return shape;
  }

  operator std::vector<std::int64_t>() const { return {begin(), end()}; }
  friend bool operator==(const Shape& a, const Shape& b) {
    return static_cast<const SmallVector&>(a) == static_cast<const SmallVector&>(b);
  }
};

/// Returns the shape as text, such as "[2, 3]".
std::string to_string(const Shape& shape);
/// Prints the text that to_string gives.
std::ostream& operator<<(std::ostream& out, const Shape& shape);

/// An argument that names one axis or several, as in `sum(x, 0)` and `sum(x, {0, 2})`. A negative
/// axis counts from the end. A reduction over an empty list of axes reduces nothing.
class Axes {
 public:
  template <detail::Integer T>
  Axes(T axis) : axes_{axis} {}
  template <class T>
  Axes(detail::Whole<T> axis) : axes_{axis} {}
  Axes(std::initializer_list<detail::AnyInteger> axes) : axes_(axes) {}
  template <detail::Integer T>
  Axes(const std::vector<T>& axes) : axes_(axes) {}
  template <class Iterator>
    requires(!std::is_arithmetic_v<Iterator>)
  Axes(Iterator first, Iterator last) : axes_(first, last) {}

  const std::int64_t* begin() const { return axes_.begin(); }  ///< Points at the first axis.
  const std::int64_t* end() const { return axes_.end(); }      ///< Points past the last axis.
  std::size_t size() const { return axes_.size(); }            ///< Returns the number of axes.

 private:
  Shape axes_;
};

/// A range of positions along one axis, like Python's `start:stop:step`. It includes `start` and
/// excludes `stop`. A negative bound counts from the end, and `{}` leaves a bound out.
///
///     const Tensor x = arange(5);
///     const Tensor tail = x(Slice(2));               // [2 3 4]
///     const Tensor head = x(Slice(0, 2));            // [0 1]
///     const Tensor reversed = x(Slice({}, {}, -1));  // [4 3 2 1 0]
///
/// Indexing with a step of 0 raises ShapeError.
struct Slice {
  /// One end of a slice: an integer, or nothing to go as far as the axis does.
  struct Bound {
    Bound() = default;
    Bound(std::nullopt_t) {}
    template <detail::Integer T>
    Bound(T index) : at(static_cast<std::int64_t>(index)) {}
    template <detail::Integer T>
    Bound(std::optional<T> index) : at(index) {}
    std::optional<std::int64_t> at;
  };
  Slice() = default;
  /// Makes the slice `from:to:stride`. The default constructor gives the whole axis.
  Slice(Bound from, Bound to = {}, detail::Whole<std::int64_t> stride = 1)
      : start(from.at), stop(to.at), step(stride) {}

  std::optional<std::int64_t> start, stop;
  std::int64_t step = 1;
};

/// As an index, `newaxis` inserts an axis of length 1, like Python's `None`.
inline constexpr struct NewAxis {
} newaxis;
/// As an index, `ellipsis` stands for all the axes that the other indices leave, like Python's
/// `...`.
inline constexpr struct Ellipsis {
} ellipsis;

}  // namespace cotan

#pragma GCC visibility pop
