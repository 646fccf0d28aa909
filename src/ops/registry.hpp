// The ops of each file. registry.cpp joins them.
#pragma once

#include "ops/support.hpp"

namespace cotan::detail {

extern const OpList kConversionOps, kCheckOps, kArithmeticOps, kFunctionOps, kComplexOps, kLogicOps,
    kViewOps, kConcatenateOps, kGatherOps, kReduceOps, kScanOps, kSortOps, kMatmulOps, kFftOps,
    kRandomOps, kContractOps, kSemiringOps;

}  // namespace cotan::detail
