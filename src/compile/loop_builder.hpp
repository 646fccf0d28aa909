// A segment over large tensors as a loop kernel.
#pragma once

#include "compile/schedule.hpp"

namespace cotan::detail {

/// The kernel's inputs are the segment's, and then the tensors that this appends to `constants`.
LoopKernel build_loop(const Placement& placement, const Segment& segment, TensorList& constants);

/// Whether that output may take that input's memory, if it is dense: each element is read only at
/// the point that writes it.
bool can_overwrite(const LoopKernel& kernel, int input, int output);

}  // namespace cotan::detail
