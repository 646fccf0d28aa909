// A scalar for code that is templated on its number type. docs/scalar-code.md is the manual.
//
// A Real is a double that may also have a place in a recording. on_reals(f) calls f on Reals that
// stand for a tensor's entries, records what f computes from them, and differentiates that. A Real
// that comes from C++ numbers alone is a constant, which can be used anywhere and kept for good.
#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <limits>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include "cotan/detail/real_functions.hpp"
#include "cotan/tensor.hpp"

#pragma GCC visibility push(default)

namespace cotan {

/// A number that stands in for double in templates, so that on_reals() can differentiate them.
///
/// It has the arithmetic and the comparisons of a double. The functions of `<cmath>` take it, with
/// or without `std::`, and so do std::complex, Eigen and Boost.Odeint.
///
/// A Real that depends on the function's argument belongs to that one call. To compute with it in a
/// later call, in a nested one or on another thread raises a TraceError.
class Real : detail::cmath::FoundByArgument {
 public:
  /// Makes the constant 0.
  constexpr Real() = default;
  /// Makes a constant from any C++ number. An integer becomes a real number too, so
  /// `Real(1) / Real(2)` is 0.5.
  template <detail::cmath::PlainNumber T>
  constexpr Real(T number) : value_(static_cast<double>(number)) {}

  /// Returns the number and drops its derivative. A compiled function then records again whenever
  /// this number changes.
  double value() const;
  /// Converts a constant to a floating-point type. Any other Real raises a TraceError, since the
  /// cast would silently drop its derivative. Call value() if that is what you mean.
  template <std::floating_point T>
  explicit operator T() const {
    return static_cast<T>(constant());
  }
  /// Converts to an integer by dropping the fraction. Raises a NumericError if the value is NaN, or
  /// if T cannot hold it.
  template <std::integral T>
  explicit operator T() const {
    return static_cast<T>(
        whole_part(static_cast<double>(std::numeric_limits<T>::min()),
                   2 * static_cast<double>((std::numeric_limits<T>::max() >> 1) + 1)));
  }
  /// Tells whether the value differs from 0.
  explicit operator bool() const { return *this != 0; }
  /// Tells whether this Real was computed from C++ numbers alone, and so has no derivative.
  constexpr bool is_constant() const { return place_ == 0; }

  /// Arithmetic gives the same values as on doubles. Either operand may be a plain number.
  friend Real operator+(Real a, Real b);
  friend Real operator-(Real a, Real b);
  friend Real operator*(Real a, Real b);
  friend Real operator/(Real a, Real b);
  friend Real operator-(Real x);
  friend constexpr Real operator+(Real x) { return x; }
  Real& operator+=(Real other) { return *this = *this + other; }
  Real& operator-=(Real other) { return *this = *this - other; }
  Real& operator*=(Real other) { return *this = *this * other; }
  Real& operator/=(Real other) { return *this = *this / other; }
  Real& operator++() { return *this += 1; }
  Real& operator--() { return *this -= 1; }
  Real operator++(int) { return std::exchange(*this, *this + 1); }
  Real operator--(int) { return std::exchange(*this, *this - 1); }

  /// A comparison gives a plain bool, so `if` and `while` work as usual. The derivatives are those
  /// of the branch that is taken.
  friend bool operator<(Real a, Real b);
  friend bool operator<=(Real a, Real b);
  friend bool operator==(Real a, Real b);
  friend bool operator>(Real a, Real b) { return b < a; }
  friend bool operator>=(Real a, Real b) { return b <= a; }

  /// These give the values of std::max and std::min, but do not count as a branch. At a tie, each
  /// operand gets half of the derivative.
  friend Real max(const Real& a, const Real& b) { return detail::cmath::larger(a, b); }
  friend Real min(const Real& a, const Real& b) { return detail::cmath::smaller(a, b); }

  /// Streams write and read a Real as they do a double. A Real that is read is a constant.
  friend std::ostream& operator<<(std::ostream& out, const Real& x);
  friend std::istream& operator>>(std::istream& in, Real& x);

 private:
  friend struct detail::RealAccess;
  double constant() const;
  /// NumericError unless it lies in [low, end).
  double whole_part(double low, double end) const;

  double value_ = 0;
  /// The recording's number and the node's position, or 0.
  std::uint64_t place_ = 0;
};

namespace detail {

struct ScalarFunction {
  std::function<void(std::span<const Real> x, std::vector<Real>& y)> call;
  /// Empty for one Real, and otherwise the number of results, which is -1 if only a call can tell.
  std::optional<std::int64_t> results;
  bool has_captures = true;
};
std::function<Tensor(const Tensor&)> on_tensors(ScalarFunction f);

template <class Range>
constexpr std::int64_t size_in_type() {
  if constexpr (requires { std::tuple_size<Range>::value; }) {
    return std::tuple_size_v<Range>;
  } else if constexpr (requires { Range::SizeAtCompileTime; }) {
    return Range::SizeAtCompileTime;
  } else {
    return -1;
  }
}

}  // namespace detail

/// Turns code on Reals into a function of tensors, which every transform accepts.
///
///     const auto f = on_reals([](std::span<const Real> x) { return energy(x.data()); });
///     const Tensor force = -grad(f)(positions);
///
/// `f` takes a `std::span<const Real>`. It returns one Real, or a range of them such as a
/// std::vector, a std::array or an Eigen vector. The function that is returned takes a tensor of
/// shape `[n]`, or a scalar as a vector of one entry. It gives a scalar for one Real, and a tensor
/// of shape `[m]` for a range of m. The result has the argument's dtype and device, or `f64` for
/// integers.
///
/// `results` is that length m, and is seldom needed. A solver or a traced loop must know m before
/// it has any values. If the type of the range does not tell m and `f` has branches, m is taken to
/// be n unless you give it here.
///
/// Transforms and compiled functions may call `f` again later. So whatever `f` captures by
/// reference must live as long as they do.
///
/// The returned function raises:
/// - a ShapeError if its argument has more than one axis, or `f` returns another length than
/// expected;
/// - a DTypeError if its argument is complex;
/// - a NumericError for a derivative that does not exist because eigenvalues or singular values are
///   tied in one of Eigen's decompositions;
/// - an UnsupportedError for a derivative above the fourth through such a decomposition.
///
/// An exception that `f` throws passes through.
template <class F>
  requires std::invocable<const F&, std::span<const Real>>
[[nodiscard]] std::function<Tensor(const Tensor&)> on_reals(
    F f, std::optional<std::size_t> results = {}) {
  using Y = std::remove_cvref_t<std::invoke_result_t<const F&, std::span<const Real>>>;
  constexpr bool kIsRange = requires(const Y& y) { std::begin(y); };
  static_assert(kIsRange || std::is_same_v<Y, Real>,
                "cotan: the function of on_reals must return a Real or a range of them");
  detail::ScalarFunction made{{}, {}, !std::is_empty_v<F> && !std::is_pointer_v<F>};
  if constexpr (kIsRange)
    made.results = results ? static_cast<std::int64_t>(*results) : detail::size_in_type<Y>();
  made.call = [f = std::move(f)](std::span<const Real> x, std::vector<Real>& y) {
    if constexpr (kIsRange) {
      for (const auto& entry : f(x)) y.push_back(entry);
    } else {
      y.push_back(f(x));
    }
  };
  return detail::on_tensors(std::move(made));
}

}  // namespace cotan

#pragma GCC visibility pop

#include "cotan/detail/real_traits.hpp"
// Eigen's traits build on those.
#include "cotan/detail/real_eigen.hpp"
