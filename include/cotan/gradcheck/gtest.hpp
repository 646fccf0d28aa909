// gradcheck as a GoogleTest assertion. Link cotan::gradcheck and GoogleTest.
#pragma once

#include <gtest/gtest.h>

#include "cotan/gradcheck.hpp"

namespace cotan {

/// Runs gradcheck(), and returns its outcome in GoogleTest's form. If
/// `EXPECT_TRUE(passes_gradcheck(f, x))` fails, it prints the whole report.
template <class F, detail::TreeOrNumber X = Tensors>
::testing::AssertionResult passes_gradcheck(const F& f, const X& at,
                                            GradcheckOptions options = {}) {
  const GradcheckReport report = gradcheck(f, at, options);
  return ::testing::AssertionResult(report.passed) << report.message;
}

}  // namespace cotan
