// The kernel code of Fourier transforms, for code that has no library to call.
//
// It is Stockham's form of the FFT (Van Loan, "Computational frameworks for the fast Fourier
// transform", 1992), with one pass for each prime factor of a length. A pass is the same four
// loops for any factor, so the code is short; a factor p costs p products for each entry.
#pragma once

#include "devices/backend.hpp"
#include "ir/emitter.hpp"

namespace cotan::detail {

/// The attributes are those of the op in fft.cpp.
OpGrid fourier_grid(const OpSignature& op);
void emit_fourier(Emitter& e, FftForm form);

}  // namespace cotan::detail
