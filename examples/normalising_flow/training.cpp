#include "normalising_flow/training.hpp"

#include "cotan/cotan.hpp"

namespace flow {
namespace {

constexpr int kBatch = 256;

ct::optim::Adam adam() { return {.learning_rate = ct::optim::cosine_decay(0.02, kSteps)}; }

ct::Tensor loss(const Flow& flow, const ct::Tensor& points) {
  return -sum(log_density(flow, points)) / kBatch;
}

State step(const State& state, MPI_Comm comm) {
  const ct::Tensor keys = ct::random::split(state.key);
  // Every rank draws the whole batch and takes its share, so their number changes only rounding.
  const ct::Tensor share =
      draw(keys(1), kBatch)(ct::Slice(ct::mpi::rank(comm), {}, ct::mpi::size(comm)));
  const Flow gradient = ct::mpi::value_and_grad(loss, comm)(state.flow, share).grad;
  const auto [flow, moments] =
      adam().step(state.flow, ct::optim::clip_by_norm(gradient, 1), state.adam);
  return {flow, moments, keys(0)};
}

}  // namespace

State first_state() {
  const ct::Tensor keys = ct::random::split(ct::random::key(0));
  const Flow flow = random_flow(keys(0));
  return {flow, adam().init(flow), keys(1)};
}

State train(State state, int until, MPI_Comm comm) {
  while (state.adam.steps.item<int>() < until) state = step(state, comm);
  return state;
}

void save(const std::filesystem::path& checkpoint, const State& state, MPI_Comm comm) {
  if (ct::mpi::rank(comm) == 0) ct::save_npz(checkpoint, state);
}

State resume(const std::filesystem::path& checkpoint, MPI_Comm comm) {
  State state = first_state();
  if (ct::mpi::rank(comm) == 0 && exists(checkpoint)) state = ct::load_npz(checkpoint, state);
  return ct::mpi::broadcast(state, 0, comm);
}

}  // namespace flow
