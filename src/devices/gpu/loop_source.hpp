// A pass over loops as kernel text. Only numbers and fixed words reach it.
#pragma once

#include "devices/gpu/loop_layout.hpp"

namespace cotan::detail::gpu {

Source loop_source(const LoopKernel& pass, const LoopForm& form);
/// Equal keys mean equal sources. It is far cheaper to make.
std::string loop_key(const LoopKernel& pass, const LoopForm& form);

}  // namespace cotan::detail::gpu
