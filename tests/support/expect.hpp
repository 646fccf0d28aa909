// Short ways to say what an input must give.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <string>

#include "cotan/cotan.hpp"
#include "devices/jit/kernel_checks.hpp"

namespace cotan::testing {

// In a unity build this namespace would hide GoogleTest's from the files that follow.
using namespace ::testing;

using In = const Tensor&;
using Function = std::function<Tensor(In)>;
inline constexpr std::complex<double> kI{0, 1};
inline constexpr double kInf = INFINITY, kNan = NAN;

/// Entry by entry, to within `tolerance` of the largest finite wanted entry. NaN matches NaN.
inline ::testing::AssertionResult near(In got, In want, double tolerance = 1e-12) {
  if (got.shape() == want.shape()) {
    if (want.size() == 0) return ::testing::AssertionSuccess();
    const Tensor a = got * 1.0, b = want * 1.0, scale = max(where(isfinite(b), abs(b), 0.0));
    if (all((a == b) | (isnan(a) & isnan(b)) |
            (abs(a - b) <= tolerance * where(scale > 0.0, scale, 1.0))))
      return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << "got " << got.shape() << "\n"
                                       << to_string(got) << "\nwant " << want.shape() << "\n"
                                       << to_string(want);
}

/// By reverse mode, by forward mode, and compiled to kernels, which are verified and interpreted.
inline ::testing::AssertionResult gradient_is(const Function& f, In x, In want,
                                              double tolerance = 1e-12) {
  if (auto result = near(grad(f)(x), want, tolerance); !result)
    return result << "\nin reverse mode";
  if (auto result = near(jacfwd(f)(x), want, tolerance); !result)
    return result << "\nin forward mode";
  const detail::jit::KernelChecks checks;
  return near(compile(grad(f))(x), want, tolerance) << "\ncompiled";
}

/// In all four combinations of modes.
inline ::testing::AssertionResult hessian_is(const Function& f, In x, In want,
                                             double tolerance = 1e-12) {
  const Function forward = jacfwd(f), reverse = jacrev(f);
  int combination = 0;
  for (const Function& both : {Function(jacfwd(forward)), Function(jacfwd(reverse)),
                               Function(jacrev(forward)), Function(jacrev(reverse))}) {
    if (auto result = near(both(x), want, tolerance); !result)
      return result << "\nin combination " << combination;
    ++combination;
  }
  return ::testing::AssertionSuccess();
}

template <class Expected>
::testing::AssertionResult refused(const std::function<void()>& body,
                                   std::initializer_list<const char*> words = {}) {
  try {
    body();
  } catch (const Expected& error) {
    for (const char* word : words) {
      if (std::string(error.what()).find(word) == std::string::npos)
        return ::testing::AssertionFailure() << "'" << word << "' is not in: " << error.what();
    }
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << "no error";
}

/// Repeatable numbers in (-1, 1).
inline Tensor noise(std::uint64_t seed, const Shape& shape, DType dtype = DType::f64) {
  const bool complex = is_complex(dtype);
  return (2.0 * random::uniform(random::key(seed), shape, complex ? DType::c128 : DType::f64) -
          (complex ? Tensor(1.0 + kI) : Tensor(1.0)))
      .astype(dtype);
}
/// As astype, but a real dtype gets the real part.
inline Tensor part_in(DType dtype, In x) { return (is_complex(dtype) ? x : real(x)).astype(dtype); }
inline Tensor ints(const std::vector<std::int64_t>& values) { return from_vector(values); }
inline Tensor diag(std::initializer_list<double> values) { return diag_embed(tensor(values)); }
inline Tensor counting(const Shape& shape) {
  return reshape(arange(static_cast<double>(zeros(shape).size())), shape);
}

}  // namespace cotan::testing

#define EXPECT_CLOSE(...) EXPECT_TRUE(::cotan::testing::near(__VA_ARGS__))
#define EXPECT_GRADIENT(...) EXPECT_TRUE(::cotan::testing::gradient_is(__VA_ARGS__))
#define EXPECT_HESSIAN(...) EXPECT_TRUE(::cotan::testing::hessian_is(__VA_ARGS__))
#define EXPECT_REFUSED(Kind, expression, ...) \
  EXPECT_TRUE(                                \
      ::cotan::testing::refused<Kind>([&] { static_cast<void>(expression); }, {__VA_ARGS__}))
