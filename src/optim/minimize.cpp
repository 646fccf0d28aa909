#include "optim/methods.hpp"
#include "transforms/solvers/options.hpp"

namespace cotan::detail {

optim::Result<TensorList> minimize_leaves(ScalarFunction f, const TensorList& start,
                                          const optim::MinimizeOptions& options) {
  require_valid_limits("minimize", options);
  require_at_least("minimize", "memory", options.memory, 1);
  Objective objective(f, start, options);
  const bool newton = options.method == optim::Method::trust_newton;
  if (newton && objective.box())
    fail<UnsupportedError>("minimize: trust_newton takes no bounds; use Method::lbfgs");
  Monitor monitor(objective, options, objective.at_start());
  return monitor.finish(newton ? run_trust_newton(objective, monitor)
                               : run_lbfgs(objective, monitor, options.memory));
}

}  // namespace cotan::detail
