// Products that skip what a rule knows, or a device finds, to be zero or unwanted.
#pragma once

#include "ir/band.hpp"
#include "ops/linalg/support.hpp"

namespace cotan::detail {

/// With zeros elsewhere.
Tensor in_band(In x, Band band);

struct Bands {
  Band a = kWhole, b = kWhole, kept = kWhole;
};

/// The band `kept` of the product of the bands of a and b, which share a dtype and a batch shape.
/// Blocks of zeros in the operands may cost nothing, and then beat inf and NaN.
Tensor banded_matmul(In a, In b, const Bands& bands = {});
/// The lower_half of the product of a with a band of b.
Tensor lower_half_matmul(In a, In b, Band of_b = kWhole);
/// The Hermitian part of a product that is Hermitian but for rounding.
Tensor hermitian_matmul(In a, In b);

}  // namespace cotan::detail
