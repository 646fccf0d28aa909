// Functions that make tensors: from literals, from C++ containers, filled with one value, or evenly
// spaced.
//
// The result is on Device::current() unless a device is given. A shape with a negative length
// raises ShapeError, and a tensor that does not fit in memory raises MemoryError.
#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "cotan/tensor.hpp"

#pragma GCC visibility push(default)

namespace cotan {

/// The layout of elements in memory. In row-major order the last index varies fastest, as in C. In
/// column-major order the first does, as in Fortran and by default in Eigen.
enum class Order : std::uint8_t { row_major, column_major };

namespace detail {

/// A number, or a braced list of literals. It only points into the caller's lists, since owning
/// them would slow the compilation of every file that writes one.
struct Literal {
  template <Number T>
  Literal(T number)
      : value(static_cast<std::complex<double>>(
            static_cast<std::conditional_t<is_std_complex<T>, T, double>>(number))),
        complex(is_std_complex<T>) {}
  Literal(std::initializer_list<Literal> list) { refer_to(list); }

  template <class T>
  static Literal of(std::initializer_list<T> list) {
    Literal literal(0);
    literal.refer_to(list);
    return literal;
  }
  bool is_list() const { return item_at_ != nullptr; }
  Literal operator[](std::size_t i) const { return item_at_(items_, i); }

  std::complex<double> value;
  bool complex = false;
  std::size_t count = 0;

 private:
  template <class T>
  void refer_to(std::initializer_list<T> list) {
    items_ = list.begin();
    count = list.size();
    item_at_ = [](const void* first, std::size_t i) -> Literal {
      const T& item = static_cast<const T*>(first)[i];
      if constexpr (Number<T> || std::is_same_v<T, Literal>) {
        return item;
      } else {
        return of(item);
      }
    };
  }

  const void* items_ = nullptr;
  Literal (*item_at_)(const void* first, std::size_t i) = nullptr;
};

Tensor from_literal(const Literal& literal);
Tensor from_memory(const void* values, std::size_t count, DType dtype, const Shape& shape,
                   Order order);

}  // namespace detail

/// Makes a tensor from a number, or from braced lists that may nest to any depth.
///
///     const Tensor scalar = tensor(2);           // shape []
///     const Tensor vector = tensor({1, 2, 3});   // shape [3]
///     const Tensor column = tensor({{1}, {2}});  // shape [2, 1]
///
/// The dtype is f64, even if the numbers are written as integers, or c128 if any is complex. For a
/// tensor of integers, use from_vector() or arange(). Raises ShapeError if the lists at one depth
/// differ in length.
template <detail::Number T>
Tensor tensor(T value) {
  return detail::from_literal(detail::Literal(value));
}
/// Makes a tensor from lists of any depth, whose numbers may be of mixed types.
inline Tensor tensor(std::initializer_list<detail::Literal> items) {
  return detail::from_literal(detail::Literal::of(items));
}
/// Makes a vector from a list of numbers.
template <detail::Number T>
Tensor tensor(std::initializer_list<T> values) {
  return detail::from_literal(detail::Literal::of(values));
}
/// Makes a matrix from a list of rows.
template <detail::Number T>
Tensor tensor(std::initializer_list<std::initializer_list<T>> rows) {
  return detail::from_literal(detail::Literal::of(rows));
}

/// Copies `values` into a tensor of the given shape, whose dtype is the one that holds T. `order`
/// says how the values are laid out. Raises ShapeError unless their number fits the shape.
template <class T, std::size_t Extent>
  requires detail::Number<std::remove_const_t<T>>
Tensor from_span(std::span<T, Extent> values, const Shape& shape, Order order = Order::row_major) {
  using Plain = std::remove_const_t<T>;
  using Stored = detail::Stored<Plain>;
  if constexpr (std::is_same_v<Plain, Stored>) {
    return detail::from_memory(values.data(), values.size(), dtype_of<Plain>, shape, order);
  } else {
    const std::vector<Stored> stored(values.begin(), values.end());
    return detail::from_memory(stored.data(), stored.size(), dtype_of<Plain>, shape, order);
  }
}
/// Does the same for anything that converts to a span, if you name T in the call.
template <detail::Number T>
Tensor from_span(std::type_identity_t<std::span<const T>> values, const Shape& shape,
                 Order order = Order::row_major) {
  return from_span<const T, std::dynamic_extent>(values, shape, order);
}

/// Copies `values`, which are in row-major order, into a tensor of the given shape. Its dtype is
/// the one that holds T, such as i32 for int. Raises ShapeError unless their number fits the shape.
///
///     const Tensor a = from_vector(std::vector{1, 2, 3, 4}, {2, 2});  // i32, [[1 2] [3 4]]
template <detail::Number T>
Tensor from_vector(const std::vector<T>& values, const Shape& shape) {
  if constexpr (std::is_same_v<T, bool>) {
    const std::vector<unsigned char> bytes(values.begin(), values.end());
    return detail::from_memory(bytes.data(), bytes.size(), DType::boolean, shape, Order::row_major);
  } else {
    return from_span(std::span(values), shape);
  }
}
/// Copies `values` into a tensor of one axis.
template <detail::Number T>
Tensor from_vector(const std::vector<T>& values) {
  return from_vector(values, {values.size()});
}

/// Makes an mp scalar from decimal text, such as "0.1". All 50 digits are then right, whereas the
/// double 0.1 has only 16. Raises NumericError if the text is not a number.
Tensor from_decimal(const std::string& text);

/// Returns a tensor of the given shape in which every element is 0.
Tensor zeros(const Shape& shape, DType dtype = DType::f64, Device device = Device::current());
/// Returns a tensor of the given shape in which every element is 1.
Tensor ones(const Shape& shape, DType dtype = DType::f64, Device device = Device::current());
/// Returns a tensor of the given shape in which every element is `value`. Raises NumericError if
/// the dtype is an integer type that cannot hold the value exactly.
Tensor full(const Shape& shape, double value, DType dtype = DType::f64,
            Device device = Device::current());
/// Returns the identity matrix of shape [n, n].
Tensor eye(detail::Whole<std::int64_t> n, DType dtype = DType::f64,
           Device device = Device::current());
/// Returns zeros with the shape, dtype and device of x.
Tensor zeros_like(const Tensor& x);
/// Returns ones with the shape, dtype and device of x.
Tensor ones_like(const Tensor& x);

namespace detail {
Tensor integer_range(std::int64_t start, std::int64_t stop, std::int64_t step);
Tensor real_range(double start, double stop, double step);
}  // namespace detail

/// Returns the vector start, start + step, start + 2 step and so on, which ends before `stop`.
///
///     const Tensor odd = arange(1, 7, 2);          // [1 3 5]
///     const Tensor quarters = arange(0, 1, 0.25);  // [0 0.25 0.5 0.75]
///
/// The dtype is i64 if every argument is an integer, and f64 otherwise. Raises ShapeError if the
/// step is 0 or the range has no end.
template <class Start, class Stop, class Step = int>
  requires(std::is_arithmetic_v<Start> && std::is_arithmetic_v<Stop> && std::is_arithmetic_v<Step>)
Tensor arange(Start start, Stop stop, Step step = 1) {
  if constexpr (std::is_integral_v<std::common_type_t<Start, Stop, Step>>) {
    return detail::integer_range(static_cast<std::int64_t>(start), static_cast<std::int64_t>(stop),
                                 static_cast<std::int64_t>(step));
  } else {
    return detail::real_range(static_cast<double>(start), static_cast<double>(stop),
                              static_cast<double>(step));
  }
}
/// Returns the vector 0, 1, 2 and so on, which ends before `stop`.
template <class Stop>
  requires std::is_arithmetic_v<Stop>
Tensor arange(Stop stop) {
  return arange(0, stop);
}

/// Returns an f64 vector of `count` evenly spaced numbers, which starts exactly at `first` and ends
/// exactly at `last`. A count of 1 gives `first` alone.
///
///     const Tensor t = linspace(0, 1, 3);  // [0 0.5 1]
///
/// A negative count raises ShapeError, and a fraction raises NumericError. To give a step in place
/// of a count, use arange().
Tensor linspace(double first, double last, detail::Whole<std::int64_t> count);

}  // namespace cotan

#pragma GCC visibility pop
