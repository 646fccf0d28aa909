// The methods of minimize. Each advances the monitor until it ends, and says why.
#pragma once

#include "optim/monitor.hpp"

namespace cotan::detail {

optim::Status run_lbfgs(Objective& objective, Monitor& monitor, int memory);
optim::Status run_trust_newton(Objective& objective, Monitor& monitor);

}  // namespace cotan::detail
