#include "legacy_eigen/springs.hpp"

#include "cotan/cotan.hpp"
#include "cotan/eigen.hpp"
#include "cotan/gradcheck/generators.hpp"
#include "legacy_eigen/legacy_solver.hpp"

namespace springs {
namespace {

ct::Tensors solve(const ct::Tensors& x) {
  return {ct::from_eigen(legacy::displacements(ct::to_eigen<Eigen::VectorXd>(x[0]),
                                               ct::to_eigen<Eigen::VectorXd>(x[1])))};
}

/// Of each spring; the walls stay where they are.
ct::Tensor stretch(const ct::Tensor& moves) { return pad(moves, {0}, {1}) - pad(moves, {1}, {0}); }

// The adjoint method: K u = load and K is symmetric, so the cotangent of the load is one more
// solve. The rule is in tensor ops and the op itself, so forward mode and higher orders follow from
// it.
ct::Tensors adjoint_rule(const ct::Tensors& x, const ct::Tensors& y, const ct::Tensors& dy) {
  const ct::Tensor by_load = displacements(x[0], dy[0]);
  return {-stretch(by_load) * stretch(y[0]), by_load};
}

}  // namespace

ct::Tensor displacements(const ct::Tensor& stiffness, const ct::Tensor& load) {
  static const auto op =
      ct::define_op("displacements",
                    {.primal = solve, .vjp = adjoint_rule, .result_like = [](const ct::Tensors& x) {
                       return ct::Tensors{ct::zeros(x[1].shape())};
                     }});
  return op({stiffness, load})[0];
}

bool has_right_derivatives(const Solver& solver) {
  return rc::check("every derivative matches finite differences", [&] {
    const int nodes = *rc::gen::inRange(1, 9);
    const ct::Tensor stiffness = exp(*ct::generators::tensors({nodes + 1}));
    const ct::Tensor load = *ct::generators::tensors({nodes});
    const ct::GradcheckReport report =
        ct::gradcheck([&](const ct::Tensors& x) { return solver(x[0], x[1]); }, {stiffness, load});
    if (!report) RC_FAIL(report.message);
  });
}

}  // namespace springs
