// gradcheck as a GoogleTest assertion.
#pragma once

#include <gtest/gtest.h>

#include "cotan/gradcheck.hpp"

namespace cotan {

/// EXPECT_TRUE(passes_gradcheck(f, x)) prints the whole report when it fails.
template <class F, detail::TreeOrNumber X = Tensors>
::testing::AssertionResult passes_gradcheck(const F& f, const X& at,
                                            GradcheckOptions options = {}) {
  const GradcheckReport report = gradcheck(f, at, options);
  return ::testing::AssertionResult(report.passed) << report.message;
}

}  // namespace cotan
