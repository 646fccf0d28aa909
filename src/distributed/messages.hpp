// Moving plain tensors between ranks: one message for each dtype, through the host's memory.
#pragma once

#include "core/node.hpp"
#include "cotan/mpi.hpp"

namespace cotan::detail {

/// Results of those specs, from the operands of every rank. Not for Collective::all_gather.
TensorList exchange(Collective kind, Inputs x, const Specs& results, int root, MPI_Comm comm);

}  // namespace cotan::detail
