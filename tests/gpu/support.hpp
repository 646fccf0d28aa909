// What the GPU tests share. They run on the device that main.cpp chooses, and hold it to the CPU.
#pragma once

#include "gpu/device.hpp"
#include "support/expect.hpp"

namespace cotan::testing {

inline constexpr DType kMachineDTypes[] = {DType::boolean, DType::i32, DType::i64, DType::f32,
                                           DType::f64,     DType::c64, DType::c128};

/// `got` is on the test device, and has the dtype and values of `want`, which is on the CPU.
::testing::AssertionResult matches(In got, In want, double tolerance = 0);

}  // namespace cotan::testing

#define EXPECT_MATCHES(...) EXPECT_TRUE(::cotan::testing::matches(__VA_ARGS__))
