// Saad, Iterative Methods for Sparse Linear Systems, algorithms 9.1 (CG) and 9.5 (GMRES).
//
// Neither steps along a direction that the matrix sends to zero within rounding. Such a step would
// "solve" a system that has no solution, with an x so large that rounding hides the residual.

#include "solvers/krylov.hpp"

#include <cmath>

#include "cotan/contraction.hpp"
#include "cotan/linalg.hpp"

namespace cotan::detail {
namespace {

using linalg::norm;

/// A direction is null if its image is below this many epsilons of the largest.
constexpr double kNull = 30;

struct KrylovSystem {
  const VectorMap &a, &preconditioner;
  double epsilon;
};

/// One run of a method from zero, for a right side of norm 1.
struct Cycle {
  Tensor x, iterations;
  Tensor estimate;  ///< of the residual's norm, by the method's own recurrence
};

Tensor preconditioned(const KrylovSystem& system, In x) {
  return system.preconditioner ? system.preconditioner(x) : x;
}

struct Conjugating {
  Tensor x, residual, direction, squared, weighted;
  Tensor extent;    ///< the direction's squared norm, in the preconditioner's inner product
  Tensor stiffest;  ///< the largest Rayleigh quotient of any direction
  Tensor iterations;
};
COTAN_TREE(Conjugating, x, residual, direction, squared, weighted, extent, stiffest, iterations)

Cycle cg_cycle(const KrylovSystem& system, In b, In goal, In budget) {
  const Tensor first = preconditioned(system, b), squared_goal = square(goal);
  const auto advance = [&](const Conjugating& s) {
    const Tensor image = system.a(s.direction), curvature = real(inner(s.direction, image));
    const Tensor quotient = abs(curvature / s.extent);
    const Tensor sound = quotient > kNull * system.epsilon * s.stiffest;
    const Tensor length = where(sound, s.weighted / curvature, 0);
    const Tensor residual = s.residual - length * image, z = preconditioned(system, residual);
    const Tensor squared = real(inner(residual, residual));
    const Tensor weighted = system.preconditioner ? real(inner(residual, z)) : squared;
    const Tensor kept = weighted / s.weighted;
    return Conjugating{
        s.x + length * s.direction,    residual,        z + kept * s.direction,
        where(sound, squared, NAN),    weighted,        weighted + kept * kept * s.extent,
        maximum(s.stiffest, quotient), s.iterations + 1};
  };
  const Tensor weighted = real(inner(b, first));
  const Conjugating end = while_loop(
      [&](const Conjugating& s) { return (s.squared > squared_goal) & (s.iterations < budget); },
      advance,
      Conjugating{zeros_like(b), b, first, real_like(1, b), weighted, weighted, real_like(0, b),
                  count_like(0, b)});
  return {end.x, end.iterations, sqrt(end.squared)};
}

/// `rotation` is the product of the Givens rotations that take Arnoldi's Hessenberg matrix to a
/// triangle, whose columns are the rows of `columns`.
struct Arnoldi {
  Tensor basis, rotation, columns, estimate, count;
};
COTAN_TREE(Arnoldi, basis, rotation, columns, estimate, count)

Cycle gmres_cycle(const KrylovSystem& system, In b, In goal, In budget, int64_t restart) {
  const int64_t m = std::min(restart, b.size());
  const Tensor positions = positions_along(0, 1, m + 1, b.device()), most = minimum(budget, m);
  const auto extend = [&](const Arnoldi& s) {
    In k = s.count;
    const auto [parts, rest] =
        orthogonalised(s.basis, system.a(preconditioned(system, row_at(s.basis, k))));
    const Tensor column = matmul(s.rotation, parts), below = norm(rest), top = row_at(column, k);
    Tensor pivot = hypot(abs(top), below);
    pivot = where(pivot > 0, pivot, NAN);
    const Tensor cosine = top / pivot, sine = below / pivot;
    const Tensor upper = row_at(s.rotation, k), lower = row_at(s.rotation, k + 1);
    return Arnoldi{with_row(s.basis, k + 1, relative(rest, below)),
                   with_row(with_row(s.rotation, k, conj(cosine) * upper + sine * lower), k + 1,
                            cosine * lower - sine * upper),
                   with_row(s.columns, k, where(positions == k, pivot, column)(Slice(0, m))),
                   s.estimate * sine, k + 1};
  };
  const Arnoldi end =
      while_loop([&](const Arnoldi& s) { return (s.estimate > goal) & (s.count < most); }, extend,
                 Arnoldi{pad_along(expand_dims(b, 0), 0, 0, m), eye(m + 1, b.dtype(), b.device()),
                         eye(m, b.dtype(), b.device()), real_like(1, b), count_like(0, b)});

  // Row k of the inverse is the k-th direction, at the length that gives it an image of norm 1.
  const Tensor steps = positions(Slice(0, m)), rows = expand_dims(steps, 1);
  const Tensor identity = eye(m, b.dtype(), b.device());
  const Tensor known = (rows < end.count) & (steps <= rows) & isfinite(end.columns);
  const Tensor directions =
      linalg::solve_triangular(where(known, end.columns, identity), identity, {.lower = true});
  const Tensor least_image = kNull * system.epsilon * max(where(known, abs(end.columns), 0));
  const Tensor sound = diagonal(known) & (max(abs(directions), 1) * least_image < 1);
  const Tensor used = min(where(sound, m, steps));
  const Tensor weights = matmul(where(steps < used, end.rotation(Slice(0, m), 0), 0),
                                where(rows < used, directions, 0));
  const Tensor x = matmul(weights, where(rows < used, end.basis(Slice(0, m)), 0));
  return {preconditioned(system, x), end.count, where(used == end.count, end.estimate, NAN)};
}

struct Restarting {
  Reduced best;
  Tensor residual, stopped;
};
COTAN_TREE(Restarting, best, residual, stopped)

}  // namespace

// Each cycle starts from the true residual, so only that decides.
Reduced reduce_residual(const VectorMap& a, const VectorMap& preconditioner, In b,
                        const Effort& effort, const LinearSettings& settings) {
  const KrylovSystem system{a, preconditioner, settings.epsilon};
  const Tensor size = norm(b), unit = relative(b, size);
  const auto restart = [&](const Restarting& s) {
    In before = s.best.ratio;
    const Tensor budget = effort.budget - s.best.iterations;
    const Tensor goal = minimum(effort.goal / before, 0.5), direction = s.residual / before;
    const Cycle cycle = settings.method == LinearMethod::cg
                            ? cg_cycle(system, direction, goal, budget)
                            : gmres_cycle(system, direction, goal, budget, settings.restart);
    const Tensor x = s.best.x + before * cycle.x, residual = unit - a(x), ratio = norm(residual);
    const Tensor fell = ratio < before;
    // Only rounding, or a function that is not linear, parts the recurrence from the truth.
    const Tensor at_rounding = ratio > maximum(2 * cycle.estimate, 0.5) * before;
    const Tensor too_slow = log(ratio / before) * budget > log(goal) * cycle.iterations;
    return Restarting{
        Reduced{where(fell, x, s.best.x), where(fell, ratio, before),
                s.best.iterations + cycle.iterations, (ratio <= effort.goal) | at_rounding},
        residual, ~fell | (too_slow & ~effort.patient)};
  };
  Reduced end = while_loop(
                    [&](const Restarting& s) {
                      return ~s.best.finished & ~s.stopped & (s.best.iterations < effort.budget);
                    },
                    restart,
                    Restarting{Reduced{zeros_like(b), norm(unit), count_like(0, b), size == 0},
                               unit, ~isfinite(size)})
                    .best;
  end.x = end.x * size;
  return end;
}

// Classical Gram-Schmidt is two matrix products, and done twice it is as good as any other form.
Orthogonalised orthogonalised(In basis, In vector) {
  Orthogonalised split{{}, vector};
  for (int pass = 0; pass < 2; ++pass) {
    const Tensor parts = conj(matmul(basis, conj(split.rest)));
    split = {plus(split.parts, parts), split.rest - matmul(parts, basis)};
  }
  return split;
}

Tensor row_at(In matrix, In position) {
  return squeeze(gather_along(matrix, reshape(position, Shape::filled(rank(matrix), 1)), 0), 0);
}

Tensor with_row(In matrix, In position, In row) {
  return where(positions_along(0, 2, matrix.shape(0), matrix.device()) == position, row, matrix);
}

}  // namespace cotan::detail
