#include "heisenberg/ipeps.hpp"
#include "ising/trg.hpp"
#include "quantum_control/pulses.hpp"
#include "support/expect.hpp"

namespace cotan::testing {
namespace {

TEST(Ising, MeetsOnsagersFreeEnergyAndEnergy) {
  const auto [log_z, slope] = value_and_grad(ising::log_partition)(0.5, 16);
  EXPECT_NEAR(log_z.item(), 1.025793, 1e-6);
  EXPECT_NEAR(-slope.item(), -1.745565, 1e-4);
}

TEST(Ising, TheDerivativeIsThatOfTheTruncatedNetwork) {
  const auto f = [](In beta) { return ising::log_partition(beta, 8); };
  EXPECT_CLOSE(grad(f)(0.5), (f(0.5 + 1e-5) - f(0.5 - 1e-5)) / 2e-5, 1e-7);
}

TEST(Heisenberg, TheNeelStateHasItsClassicalEnergy) {
  EXPECT_CLOSE(heisenberg::energy(reshape(tensor({1, 0}), {2, 1, 1, 1, 1}), {}), tensor(-0.5));
}

TEST(Heisenberg, ReachesThePublishedEnergy) {
  const auto fit = optim::minimize([](In state) { return heisenberg::energy(state, {}); },
                                   heisenberg::first_guess(2), {.value_tolerance = 1e-9});
  EXPECT_TRUE(fit.converged) << fit.message;
  EXPECT_NEAR(fit.value, -0.6602, 5e-5);
  EXPECT_NEAR(heisenberg::energy(fit.x, {.rank = 24, .steps = 40}).item(), fit.value, 1e-6);
}

TEST(QuantumControl, BoundedPulsesMakeACnot) {
  const control::Hardware hardware;
  const auto pulses = control::design(control::cnot(), hardware);
  EXPECT_TRUE(pulses.converged) << pulses.message;
  EXPECT_LT(pulses.value, 1e-6);
  EXPECT_LE(max(abs(pulses.x)).item(), hardware.strongest_field);

  // The same pulses through Schrödinger's equation, with the Hamiltonian written out.
  Tensor gate = eye(4);
  for (int slice = 0; slice < hardware.slices; ++slice) {
    const std::vector<double> u = pulses.x(slice).to_vector();
    const std::complex<double> a{u[0], u[1]}, b{u[2], u[3]};
    const Tensor below = tensor({{0, 0, 0, 0}, {b, 0, 0, 0}, {a, 0, 0, 0}, {0, a, b, 0}});
    const Tensor h = diag({1, -1, -1, 1}) + below + adjoint(below);
    gate = solvers::odeint([&](In y, In /*t*/) { return -kI * matmul(h, y); }, gate,
                           tensor({0.0, hardware.duration / hardware.slices}))
               .x(1);
  }
  EXPECT_CLOSE(gate / gate(0, 0), control::cnot(), 1e-5);
}

TEST(QuantumControl, TooShortATimeCannotEntangleEnough) {
  // The coupling alone entangles, and needs π/4 for a CNOT.
  const auto pulses = control::design(control::cnot(), {.duration = 0.5, .slices = 5});
  EXPECT_GT(pulses.value, std::pow(std::sin(M_PI / 4 - 0.5), 2));
}

}  // namespace
}  // namespace cotan::testing
