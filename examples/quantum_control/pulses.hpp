// Two qubits with a fixed coupling Z⊗Z, steered by fields along x and y on each.
#pragma once

#include "cotan/optim.hpp"

namespace control {

namespace ct = cotan;

// Pulses are a matrix [slice, field]: the strengths of X⊗1, Y⊗1, 1⊗X and 1⊗Y in equal slices of
// the duration.

ct::Tensor cnot();

/// The unitary that the pulses bring about.
ct::Tensor propagator(const ct::Tensor& pulses, double duration);

/// 0 if the two gates differ only by a phase, and at most 1.
ct::Tensor infidelity(const ct::Tensor& gate, const ct::Tensor& target);

struct Hardware {
  double duration = 2.5;
  double strongest_field = 1.5;
  int slices = 20;
};

/// Pulses that come as near to the target as the hardware allows; the value is their infidelity.
ct::optim::Result<ct::Tensor> design(const ct::Tensor& target, const Hardware& hardware);

}  // namespace control
