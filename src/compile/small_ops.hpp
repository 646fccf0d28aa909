// Each kind of op on small tensors, written out element by element.
#pragma once

#include "compile/indexing.hpp"
#include "compile/lanes.hpp"

namespace cotan::detail {

/// The offsets of a strided tensor's elements, in row-major order.
Dims offsets_of(const Shape& shape, const Dims& strides, int64_t first = 0);

/// The result's elements from the operands', all in row-major order. Where a factorisation or a
/// solve meets a bad pivot, NaN or inf, the routine fails, and leaves the outcome to the library.
Elements written_out(LaneBuilder& lanes, const Program& program, const Instruction& instruction,
                     const std::vector<Elements>& operands);

}  // namespace cotan::detail
