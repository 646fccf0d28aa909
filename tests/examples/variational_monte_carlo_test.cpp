#include "support/expect.hpp"
#include "variational_monte_carlo/fermions.hpp"

namespace vmc {
namespace {

TEST(VariationalMonteCarlo, TheGroundStateHasOneLocalEnergy) {
  for (const auto& [particles, energy] : {std::pair{1, 1.0}, {3, 5.0}, {6, 14.0}, {10, 30.0}}) {
    const Wavefunction exact{ct::eye(10)(ct::Slice(), ct::Slice(0, particles)), ct::zeros({2})};
    EXPECT_CLOSE(local_energy(exact, 2 * ct::testing::noise(0, {particles, 2})), energy, 1e-9);
  }
}

TEST(VariationalMonteCarlo, SixFermionsReachTheirExactEnergy) {
  const std::vector<Estimate> history = optimise(6, 200);
  EXPECT_GT(history.front().energy, 14.5);
  EXPECT_NEAR(history.back().energy, 14, 1e-3);
  EXPECT_LT(history.back().spread, 1e-2);
}

}  // namespace
}  // namespace vmc
