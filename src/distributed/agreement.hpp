// Before data moves, the ranks make sure that they are in the same call. MPI itself would hang, or
// mix up the messages. It costs one reduction of two integers.
#pragma once

#include <string>

#include "cotan/mpi.hpp"

namespace cotan::detail {

/// A CommunicationError with MPI's message, unless the code is MPI_SUCCESS. Only a communicator
/// with MPI_ERRORS_RETURN gives other codes.
void require_success(int code);

/// Returns if every rank gives the same text. Otherwise it throws on every rank.
void agree_on(const std::string& call, MPI_Comm comm);

}  // namespace cotan::detail
