#include <cotan/mpi.hpp>

int main(int argc, char** argv) {
  return cotan::mpi::run(argc, argv, [] { return cotan::mpi::sum(2.0).item() == 2 ? 0 : 1; });
}
