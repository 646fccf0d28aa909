// gradcheck, which tests a function's derivatives against finite differences in 50-digit
// arithmetic. Link cotan::gradcheck. docs/gradcheck.md explains how to read a failure.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>

#include "cotan/derivatives.hpp"

#pragma GCC visibility push(default)

namespace cotan {

/// The options of gradcheck.
struct GradcheckOptions {
  int order = 2;           ///< The highest order of derivative to check, which is 1 or 2.
  std::uint64_t seed = 0;  ///< The seed of the random directions.
};

/// The result of gradcheck. It converts to true if the check passed.
struct GradcheckReport {
  explicit operator bool() const { return passed; }  ///< Returns `passed`.

  bool passed = false;
  /// The largest relative error against finite differences, or in any other comparison that failed.
  /// It is infinite if a derivative gave NaN or raised an error.
  double worst_relative_error = 0;
  /// The outcome in words. After a failure, it names the first op whose rule is wrong, and has a
  /// table of the inputs and modes that failed.
  std::string message;
  /// The number of entries of the derivative that could not be checked, because f's rounding errors
  /// hide them. They are only known to be small. `passed` says nothing about them, and the message
  /// names the largest.
  std::int64_t unchecked_entries = 0;
};
/// Prints the report's message.
std::ostream& operator<<(std::ostream& out, const GradcheckReport& report);

namespace detail {
GradcheckReport gradcheck_leaves(FlatFunction f, const TensorList& at, GradcheckOptions options);
}

/// Checks the derivatives of f at the point `at`. f may take and return any trees, and tensors of
/// booleans or integers reach it unchanged.
///
///     const auto f = [](const Tensor& a) { return linalg::expm(a); };
///     const GradcheckReport report = gradcheck(f, tensor({{1, 2}, {3, 4}}));
///     if (!report) std::cerr << report << '\n';
///
/// It runs f in the 50-digit dtypes. It compares forward mode, reverse mode and their four
/// second-order combinations with finite differences. An entry of a derivative fails if it is off
/// by more than its estimated error plus 1e-15 of its size. The first derivatives are also computed
/// in the inputs' own dtype and on their device, and compared with the 50-digit ones. If f passes
/// through a lower precision, the steps and the tolerance are widened, and the message says so.
///
/// A wrong derivative raises no error, but fails the report. An error that f itself raises at the
/// point reaches the caller. Raises DTypeError if no input or no result is floating point, and
/// NumericError unless `order` is 1 or 2.
template <class F, detail::TreeOrNumber X = Tensors>
[[nodiscard]] GradcheckReport gradcheck(const F& f, const X& at, GradcheckOptions options = {}) {
  const detail::AsTree<X>& tree = at;
  return detail::gradcheck_leaves(detail::Flattened(f, tree), detail::flatten(tree), options);
}

}  // namespace cotan

#pragma GCC visibility pop
