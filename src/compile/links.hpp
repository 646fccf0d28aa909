// The axes along which each kind of instruction can be cut.
#pragma once

#include "ir/axis_links.hpp"
#include "ir/program.hpp"

namespace cotan::detail {

/// Whether it is a matrix product or a contraction.
bool is_product(const Instruction& instruction);
/// None, for an instruction that cannot be cut.
std::vector<AxisLink> links_of(const Program& program, const Instruction& instruction);
/// The attributes for a part of that extent.
Attrs narrowed(const Instruction& instruction, const AxisLink& link, int64_t extent);

}  // namespace cotan::detail
