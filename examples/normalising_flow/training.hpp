// Training by Adam on minibatches, which the ranks of a communicator share.
#pragma once

#include <filesystem>

#include "cotan/mpi.hpp"
#include "cotan/optim_steps.hpp"
#include "normalising_flow/flow.hpp"

namespace flow {

inline constexpr int kSteps = 2000;

/// All that the next step depends on. It is the same on every rank.
struct State {
  Flow flow;
  ct::optim::AdamState adam;
  ct::Tensor key;
};
COTAN_TREE(State, flow, adam, key)

State first_state();
/// Goes on until that many steps have been taken in all.
State train(State state, int until, MPI_Comm comm);

/// Only rank 0 touches the file, so the ranks need not share a disk.
void save(const std::filesystem::path& checkpoint, const State& state, MPI_Comm comm);
/// The first state, if there is no such file.
State resume(const std::filesystem::path& checkpoint, MPI_Comm comm);

}  // namespace flow
