// Lanczos's method with full orthogonalisation and thick restarts (Wu and Simon, SIAM J. Matrix
// Anal. Appl. 22, 2000).

#include <cmath>

#include "cotan/contraction.hpp"
#include "cotan/indexing.hpp"
#include "cotan/linalg.hpp"
#include "transforms/solvers/derivative_rule.hpp"
#include "transforms/solvers/implicit.hpp"
#include "transforms/solvers/options.hpp"

namespace cotan::detail {
namespace {

using linalg::norm;
using solvers::Extreme;

constexpr const char* kCaller = "dominant_eigenpair";

Tensor unit(In v) { return relative(v, norm(v)); }

struct Subspace {
  Tensor basis;    ///< m + 1 rows
  Tensor columns;  ///< row j holds the parts of a(basis[j]) along the basis, up to basis[j]
  Tensor filled, iterations;
  Tensor coupling;  ///< the part of the last image that lies outside the first m rows
};
COTAN_TREE(Subspace, basis, columns, filled, iterations, coupling)

struct Restarted {
  Subspace space;  ///< begins with the best Ritz vector
  Tensor values;   ///< Ritz values, best first
  Tensor error;
};
COTAN_TREE(Restarted, space, values, error)

class Lanczos {
 public:
  Lanczos(const Problem& problem, const solvers::EigenpairOptions& options)
      : problem_(problem),
        options_(options),
        m_(std::min<int64_t>(options.restart, problem.start.size())) {}

  Restarted run(double tolerance) const {
    // A little noise gives the start a part along every eigenvector, whatever its symmetry.
    const Tensor given = stop_gradient(problem_.start), zero = count_like(0, given);
    const double epsilon = problem_.coordinates.epsilon();
    const Tensor start =
        unit(unit(given) + std::cbrt(std::max(tolerance, epsilon)) * unit(noise_like(given, zero)));
    const Subspace first{pad_along(expand_dims(start, 0), 0, 0, m_),
                         zeros({m_, m_}, start.dtype(), start.device()), zero, zero,
                         real_like(0, start)};
    return while_loop(
        [&](const Restarted& s) {
          return (s.error > std::max(tolerance, epsilon)) &
                 (s.space.iterations < options_.max_iterations);
        },
        [&](const Restarted& s) {
          return restarted(while_loop([&](const Subspace& space) { return space.filled < m_; },
                                      [&](const Subspace& space) { return extended(space); },
                                      s.space));
        },
        Restarted{first, zeros({m_}, real_dtype(start.dtype()), start.device()),
                  real_like(INFINITY, start)});
  }

 private:
  Subspace extended(const Subspace& s) const {
    const Tensor image = problem_.f.frozen(row_at(s.basis, s.filled));
    const Orthogonalised split = orthogonalised(s.basis, image);
    const Tensor size = norm(split.rest), iterations = s.iterations + 1;
    // An invariant subspace leaves only rounding, so any new direction will do.
    const Tensor exhausted = size <= 8 * problem_.coordinates.epsilon() * norm(image);
    const Tensor next = cond(
        exhausted,
        [&](In rest) { return unit(orthogonalised(s.basis, noise_like(rest, iterations)).rest); },
        [&](In rest) { return rest / size; }, split.rest);
    return {with_row(s.basis, s.filled + 1, next),
            with_row(s.columns, s.filled, split.parts(Slice(0, m_))), s.filled + 1, iterations,
            where(exhausted, 0, size)};
  }

  /// Keeps the better half of the Ritz vectors, and the direction in which their residuals lie.
  Restarted restarted(const Subspace& s) const {
    const Tensor upper = matrix_transpose(s.columns);
    const linalg::Eigensystem ritz = linalg::eigh(upper + adjoint(triu(upper, 1)));
    const Tensor order = argsort(options_.which == Extreme::lowest    ? ritz.values
                                 : options_.which == Extreme::highest ? -ritz.values
                                                                      : -abs(ritz.values),
                                 0);
    const int64_t kept = (m_ + 1) / 2;
    const Tensor values = take(ritz.values, order, 0);
    const Tensor weights = take(matrix_transpose(ritz.vectors), order(Slice(0, kept)), 0);
    const Tensor basis =
        concatenate({matmul(weights, s.basis(Slice(0, m_))), s.basis(Slice(m_, m_ + 1))});
    const Tensor diagonal = pad_along(values(Slice(0, kept)), 0, 0, m_ - kept);
    const Subspace space{pad_along(basis, 0, 0, m_ - kept),
                         diag_embed(diagonal).astype(basis.dtype()), count_like(kept, basis),
                         s.iterations, s.coupling};
    return {space, values, relative(s.coupling * abs(weights(0, -1)), max(abs(values)))};
  }

  const Problem& problem_;
  const solvers::EigenpairOptions& options_;
  int64_t m_;
};

// The Rayleigh quotient is stationary at an eigenvector, which is the held operand, so the value's
// first derivative needs no linear solve (Hellmann and Feynman).
class StationaryRule final : public DerivativeRule {
 public:
  using DerivativeRule::DerivativeRule;
  Tensor source(const Operands& x, const Flags& /*active*/) const override {
    return Closure::call(programs[0], x.held, x.parameters);
  }
};

}  // namespace

solvers::Eigenpair<TensorList> eigenpair_leaves(FlatFunction a, const TensorList& start,
                                                const solvers::EigenpairOptions& options) {
  require_at_least(kCaller, "max_iterations", options.max_iterations, 1);
  require_at_least(kCaller, "restart", options.restart, 2);
  const Problem problem = Problem::of(kCaller, a, start, {.stays_complex = true});
  const double tolerance = problem.tolerance(options.tolerance);
  const double epsilon = problem.coordinates.epsilon();
  const Restarted end = Lanczos(problem, options).run(tolerance);

  // The recurrence takes a to be Hermitian; the true residual does not.
  const Tensor ritz_vector = unit(end.space.basis(0)), image = problem.f.frozen(ritz_vector);
  const Tensor value = real(inner(ritz_vector, image));
  const Tensor error = relative(norm(image - value * ritz_vector), max(abs(end.values)));
  const Tensor converged = error <= 2 * tolerance + 200 * epsilon;
  const Tensor found = unless_failed(
      options.on_failure, ritz_vector, converged,
      text(kCaller, ": the residual did not fall to ", tolerance, " in up to ",
           options.max_iterations,
           " iterations; the function must be linear, Hermitian and finite, and may need a larger "
           "restart"));

  // This is zero at the eigenvector v with <found, v> = 1. Its Jacobian there is a - λ, with the
  // zero along v moved among the other eigenvalues, so it is definite and CG solves it.
  const Tensor spread = mean(end.values) - value, shift = where(spread == 0, 1, spread);
  const auto imbalance = [&](In v) {
    const Tensor av = problem.f(v);
    return av + (shift * (inner(found, v) - 1) - inner(v, av) / inner(v, v)) * v;
  };
  const LinearSettings linear{LinearMethod::cg, tolerance, epsilon, options.max_iterations, 1};
  const Tensor vector = as_root_of(Closure(kCaller, imbalance, found), found, converged,
                                   {kCaller, linear, options.on_failure});

  const Closure quotient(
      kCaller, [&](In v) { return real(inner(v, problem.f(v)) / inner(v, v)); }, found);
  const Tensor phase = sign(row_at(vector, argmax(abs(found), 0)));
  return {with_derivative(
              make_ref<StationaryRule>(kCaller, options.on_failure, std::vector{quotient.program}),
              {value, converged, just(vector), quotient.captures}),
          problem.coordinates.unpack(vector * conj(phase) / norm(vector)), converged,
          end.space.iterations, error};
}

}  // namespace cotan::detail
