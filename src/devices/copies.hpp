// Many small copies together, which a GPU makes in one launch.
#pragma once

#include "devices/backend.hpp"

namespace cotan::detail {

/// Backend::copy of each tensor to its place. No place may overlap any of the tensors.
void copy_each(Inputs tensors, Inputs places);

}  // namespace cotan::detail
