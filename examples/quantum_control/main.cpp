// Shapes pulses of bounded strength that make two coupled qubits perform a CNOT gate.

#include <iomanip>
#include <iostream>

#include "cotan/cotan.hpp"
#include "quantum_control/pulses.hpp"

int main() {
  const control::Hardware hardware;
  const auto pulses = control::design(control::cnot(), hardware);
  std::cout << std::setprecision(3) << "fields x1, y1, x2, y2 in each slice, within ±"
            << hardware.strongest_field << ":\n"
            << pulses.x << "\nmoduli of the gate:\n"
            << round(1e4 * abs(control::propagator(pulses.x, hardware.duration))) / 1e4
            << "\ninfidelity " << pulses.value << " after " << pulses.iterations << " iterations; "
            << pulses.message << '\n';
  return pulses.converged ? 0 : 1;
}
