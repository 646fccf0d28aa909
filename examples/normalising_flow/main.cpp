// Learns a density from samples. Run it alone or under mpirun, stop it at any time, and run it
// again: it goes on from its checkpoint.

#include <iostream>

#include "cotan/cotan.hpp"
#include "normalising_flow/training.hpp"

namespace ct = cotan;

int main(int argc, char** argv) {
  return ct::mpi::run(argc, argv, [&] {
    const bool speaks = ct::mpi::rank() == 0;
    if (argc != 2 || argv[1][0] == '-') {
      if (speaks) std::cerr << "usage: [mpirun -n RANKS] normalising_flow CHECKPOINT.npz\n";
      return 2;
    }
    const ct::Tensor held_out = flow::draw(ct::random::key(1), 20'000);
    flow::State state = flow::resume(argv[1], MPI_COMM_WORLD);
    while (true) {
      const int steps = state.adam.steps.item<int>();
      if (speaks) {
        std::cout << "step " << steps << ": loss " << -mean(log_density(state.flow, held_out))
                  << '\n'
                  << std::flush;
      }
      if (steps >= flow::kSteps) break;
      state = train(state, steps + 200, MPI_COMM_WORLD);
      save(argv[1], state, MPI_COMM_WORLD);
    }
    if (speaks) std::cout << "the entropy of the data is " << flow::entropy() << '\n';
    return 0;
  });
}
