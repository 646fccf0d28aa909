// Bringing a traced program to a form that one kernel can hold.
#pragma once

#include "ir/program.hpp"

namespace cotan::detail {

/// The program with its composite ops expanded, and without the ops on empty tensors, in its
/// sub-programs too. UnsupportedError, which names the op, if one has no kernel code. A Standalone
/// lives.
Program prepared_for_export(const Program& traced);

}  // namespace cotan::detail
