// Every rank runs every test.

#include <gtest/gtest.h>

#include "cotan/mpi.hpp"

int main(int argc, char** argv) {
  return cotan::mpi::run(argc, argv, [&] {
    testing::InitGoogleTest(&argc, argv);
    return RUN_ALL_TESTS();
  });
}
