// The legacy solver as an op, and the check of its derivatives.
#pragma once

#include <functional>

#include "cotan/tensor.hpp"

namespace springs {

namespace ct = cotan;

/// What legacy::displacements gives, with derivatives of any order in both modes.
ct::Tensor displacements(const ct::Tensor& stiffness, const ct::Tensor& load);

/// Holds the derivatives of a solver against finite differences, on random chains. After a failure
/// RapidCheck prints the shortest chain that fails.
using Solver = std::function<ct::Tensor(const ct::Tensor& stiffness, const ct::Tensor& load)>;
bool has_right_derivatives(const Solver& solver);

}  // namespace springs
