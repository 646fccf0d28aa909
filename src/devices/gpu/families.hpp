// The array kernels that are written by hand. The others are generated (array_kernels.hpp).
#pragma once

#include "devices/gpu/kernel.hpp"

namespace cotan::detail::gpu {

extern const Family kStoreBytes, kIota, kRecordFailure, kTranspose, kScan, kFindExtreme, kSortTiles,
    kMergeRuns, kGather, kScatter, kScatterTotals, kJoin, kCopyEach;

}  // namespace cotan::detail::gpu
