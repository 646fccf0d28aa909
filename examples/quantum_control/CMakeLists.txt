cotan_example(quantum_control pulses.cpp)
