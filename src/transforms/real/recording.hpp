// What a function on Reals did in one call: a list of scalar operations, with their values.
//
// A comparison is a node too, a *guard*, whose value is its outcome. The outcomes make the *path*.
// At any other point where the guards come out the same, the function would do the same again.
//
// The transforms see such a function as one op, since a tensor op for each scalar one would cost
// a hundred times as much. Its derivatives are the same op with a list of steps, forward or
// reverse. There are three ways to compute one:
//
// - Sweep the recording on doubles. For a higher order, the earlier steps are sweeps on Reals,
//   which give a longer recording.
// - Run machine code that was made from such a recording. Only a path that recurs gets any.
// - Replay the recording in tensor ops, and let the levels differentiate those. That serves
//   multiprecision, export and sparsity patterns. It also serves whenever the other two give NaN or
//   inf, so the rules for singular points exist only once.
//
// Reading order: this file, recording.cpp, sweeps, formulas.hpp, tensor_replay, machine_code,
// scalar_call, on_reals.cpp. Eigen's decompositions are in spectra.cpp.
#pragma once

#include <cstdint>
#include <vector>

#include "cotan/real.hpp"

namespace cotan::detail {

struct RealAccess {
  static double value(Real x) { return x.value_; }
  static std::uint64_t place(Real x) { return x.place_; }
  static Real make(double value, std::uint64_t place) {
    Real x(value);
    x.place_ = place;
    return x;
  }
};

}  // namespace cotan::detail

namespace cotan::detail::scalar {

/// The functions of one operand that <cmath>, tensors and kernels all have under one name.
// clang-format off
#define COTAN_COMMON_FUNCTIONS(X) \
  X(abs) X(sqrt) X(exp) X(expm1) X(log) X(log1p) X(sin) X(cos) X(tan) X(asin) X(acos) X(atan) \
  X(sinh) X(cosh) X(tanh) X(asinh) X(acosh) X(atanh) X(erf) X(erfc) X(floor) X(ceil)

enum class Fn : std::uint8_t {
  // No operand.
  input, constant,
  // Two operands. The guards come first.
  less, less_equal, equal,
  add, subtract, multiply, divide, pow, atan2, hypot, fmod,
  max, min,    ///< NaN on either side gives the first operand, as in std::max
  fmax, fmin,  ///< NaN on one side gives the other
  polygamma,   ///< (order, x)
  limited,     ///< (x, order): x, whose derivatives are right only up to that order
  // One operand.
  negate, cbrt, log2, log10, lgamma, tgamma, rint,
  sign,      ///< the slope of abs: 0 at 0, where its own slope is NaN
  polarity,  ///< -1 or 1, by the sign bit
  held,      ///< the operand, with no derivative
#define COTAN_ENUMERATOR(name) name,
  COTAN_COMMON_FUNCTIONS(COTAN_ENUMERATOR)
#undef COTAN_ENUMERATOR
};
// clang-format on

constexpr bool is_leaf(Fn fn) { return fn <= Fn::constant; }
constexpr bool is_guard(Fn fn) { return fn >= Fn::less && fn <= Fn::equal; }
/// Whether it is constant between its jumps.
constexpr bool is_flat(Fn fn) {
  return fn <= Fn::equal || fn == Fn::floor || fn == Fn::ceil || fn == Fn::rint ||
         fn == Fn::polarity || fn == Fn::held;
}
constexpr bool is_binary(Fn fn) { return fn >= Fn::less && fn < Fn::negate; }

using Index = std::uint32_t;

/// Its operands are earlier nodes. With one operand, `b` is `a`.
struct Operation {
  static constexpr int kIndexBits = 28;

  Fn fn() const { return static_cast<Fn>(code & 0xFF); }
  Index a() const { return static_cast<Index>(code >> 8) & ((Index{1} << kIndexBits) - 1); }
  Index b() const { return static_cast<Index>(code >> (8 + kIndexBits)); }
  static Operation of(Fn fn, std::uint64_t a, std::uint64_t b, double value) {
    return {static_cast<std::uint64_t>(fn) | a << 8 | b << (8 + kIndexBits), value};
  }

  std::uint64_t code;
  double value;
};

struct Recorded {
  std::vector<Operation> nodes;
  std::vector<Index> inputs, outputs;
  /// A hash of the guards' outcomes.
  std::uint64_t path = 0;
  /// The lowest order of any `limited` node.
  int lowest_limit = kNoLimit;

  static constexpr int kNoLimit = std::numeric_limits<int>::max();
  /// The lowest order of the `limited` nodes whose derivatives reach an output.
  int highest_order() const;

  bool has_guards() const { return std::ranges::any_of(nodes, is_guard, &Operation::fn); }
  /// Whether the first inputs have these bits.
  bool is_at(std::span<const double> x) const;
  /// Computes all values anew from these inputs, but for those of the guards.
  void replay(std::span<const double> x);
  /// Drops the nodes that no output or guard depends on.
  void prune();
  /// A hash of all that it computes, constants included.
  std::uint64_t fingerprint() const;
};

double value_of(Fn fn, double a, double b);
/// Records the operation, unless all its operands are constants.
Real apply(Fn fn, Real a, Real b);
inline Real apply(Fn fn, Real x) { return apply(fn, x, x); }
inline double apply(Fn fn, double a, double b) { return value_of(fn, a, b); }
inline double apply(Fn fn, double x) { return value_of(fn, x, x); }

// These two need a recorder at work.

/// A constant that has a node. All its uses share that node, and nothing that is computed from it
/// is rounded to a double before a replay in multiprecision.
Real stored(double value);
/// x, but a derivative beyond this order of any result that depends on it is an error.
Real limited(Real x, int order);

/// Thrown at the first guard of a recording that has no values. It is no std::exception, so that
/// the function's own handlers let it pass.
struct NeedsValues {};

/// While one lives, this thread's operations on Reals are appended to `recorded`.
class Recorder {
 public:
  explicit Recorder(Recorded& target, bool knows_values = true);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  Real input(double value);
  void output(Real y);
  Real at(Index node) const;

  Recorded& recorded;
  /// The upper bits of the places of its Reals.
  const std::uint64_t tag;
  const bool has_values;
  bool has_met_guard = false;
  /// When a Real was last found to be at most the least normal double: how many nodes there were
  /// then, and whether it was a constant. needs_reflection knows Eigen's QR by that test.
  std::size_t found_zero_at = 0;
  bool zero_was_constant = false;

 private:
  Recorder* outer_;
};

}  // namespace cotan::detail::scalar
