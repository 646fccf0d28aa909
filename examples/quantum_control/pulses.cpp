#include "quantum_control/pulses.hpp"

#include "cotan/cotan.hpp"

namespace control {

using namespace std::complex_literals;

ct::Tensor cnot() { return ct::tensor({{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 0, 1}, {0, 0, 1, 0}}); }

ct::Tensor propagator(const ct::Tensor& pulses, double duration) {
  const ct::Tensor x = ct::tensor({{0, 1}, {1, 0}}), y = 1i * ct::tensor({{0, -1}, {1, 0}});
  const ct::Tensor z = ct::tensor({{1, 0}, {0, -1}}), one = ct::eye(2);
  const ct::Tensor fields = ct::stack({kron(x, one), kron(y, one), kron(one, x), kron(one, y)});
  const ct::Tensor hamiltonians = kron(z, z) + ct::einsum("sf,fij->sij", {pulses, fields});

  // One call exponentiates every slice. Its derivative is exact, however long the slices are.
  const std::int64_t slices = pulses.shape(0);
  const ct::Tensor steps = ct::linalg::expm(-1i * duration * hamiltonians / slices);
  ct::Tensor gate = ct::eye(4);
  for (std::int64_t slice = 0; slice < slices; ++slice) gate = matmul(steps(slice), gate);
  return gate;
}

ct::Tensor infidelity(const ct::Tensor& gate, const ct::Tensor& target) {
  return 1 - square(abs(sum(conj(target) * gate)) / target.shape(0));
}

ct::optim::Result<ct::Tensor> design(const ct::Tensor& target, const Hardware& hardware) {
  const auto error = [&](const ct::Tensor& pulses) {
    return infidelity(propagator(pulses, hardware.duration), target);
  };
  const double limit = hardware.strongest_field;
  const ct::Tensor start = limit / 2 * ct::random::normal(ct::random::key(0), {hardware.slices, 4});
  return ct::optim::minimize(error, start, {.lower = -limit, .upper = limit});
}

}  // namespace control
