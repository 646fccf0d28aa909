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

/// Stands in for double. The functions of <cmath> take it, with or without `std::`.
class Real : detail::cmath::FoundByArgument {
 public:
  constexpr Real() = default;
  /// Any C++ number, whole ones too, becomes a real constant.
  template <detail::cmath::PlainNumber T>
  constexpr Real(T number) : value_(static_cast<double>(number)) {}

  /// The number, without its derivative.
  double value() const;
  /// Of a constant. Of any other Real it is a TraceError, since it would cut the derivative: call
  /// value() if that is what you mean.
  template <std::floating_point T>
  explicit operator T() const {
    return static_cast<T>(constant());
  }
  /// Drops the fraction. A value that T cannot hold, or NaN, is a NumericError.
  template <std::integral T>
  explicit operator T() const {
    return static_cast<T>(
        whole_part(static_cast<double>(std::numeric_limits<T>::min()),
                   2 * static_cast<double>((std::numeric_limits<T>::max() >> 1) + 1)));
  }
  explicit operator bool() const { return *this != 0; }
  /// Whether it comes from C++ numbers alone, and so has no derivative.
  constexpr bool is_constant() const { return place_ == 0; }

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

  /// A comparison gives a bool, and its outcome becomes part of the recorded path.
  friend bool operator<(Real a, Real b);
  friend bool operator<=(Real a, Real b);
  friend bool operator==(Real a, Real b);
  friend bool operator>(Real a, Real b) { return b < a; }
  friend bool operator>=(Real a, Real b) { return b <= a; }

  /// The values of std::max and std::min, but with no branch. A tie shares the derivative evenly.
  friend Real max(const Real& a, const Real& b) { return detail::cmath::larger(a, b); }
  friend Real min(const Real& a, const Real& b) { return detail::cmath::smaller(a, b); }

  /// As for a double. What is read is a constant.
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

/// Makes a function of tensors, which every transform accepts, from code on Reals.
///
/// f takes a `std::span<const Real>`, which has the entries of a vector. It returns a Real, which
/// becomes a scalar, or a range of them, such as a std::vector, a std::array or an Eigen vector,
/// which becomes a vector. `results` is the length of that range. It matters only if the type
/// does not tell it, f has branches, and it is first called where the argument has no values, as in
/// a solver or a traced loop. There the default is the length of the argument.
///
///     const auto f = on_reals([](std::span<const Real> x) { return energy(x.data()); });
///     const Tensor force = -grad(f)(positions);
///
/// f may be called again for as long as a transform or compiled function that has used it is at
/// work, so what it captures by reference must live that long.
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
