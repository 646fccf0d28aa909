// LU factorisation. The factors of a are computed once, as constants. The ops that use them take a
// as well, and their rules give the derivative by a.

#include "ir/standalone.hpp"
#include "ops/linalg/degeneracy.hpp"
#include "ops/linalg/matrix_code.hpp"

namespace cotan {
namespace detail {
namespace {

// The kernel code of Gaussian elimination. It rounds as the library's does, with true divisions and
// no fma, so that both find the same pivots to be exactly zero.
class Elimination {
 public:
  explicit Elimination(const MatrixCode& code)
      : a(code.matrix(code.rows, code.columns,
                      [&](Value i, Value j) { return code.read(0, {i, j}); })),
        steps(std::min(a.rows, a.columns)),
        code_(code) {}

  LocalMatrix first_order(int64_t count) const {
    const LocalMatrix order(code_.builder, DType::i64, count);
    code_.loop(0, count, [&](Value i) { order.set(i, i); });
    return order;
  }
  void write_order(int result, const LocalMatrix& order) const {
    code_.loop(0, order.rows, [&](Value i) { code_.write(result, {i}, order(i)); });
  }

  /// The row and column of the first largest entry from (k, k) on, in that column or in all.
  std::pair<Value, Value> pivot(Value k, bool is_full) const {
    const LocalScalar largest(taxicab(a(k, k))), row(k), column(k);
    const auto consider = [&](Value i, Value j) {
      const Value size = taxicab(a(i, j)), wins = size > *largest;
      largest.set(select(wins, size, *largest));
      row.set(select(wins, i, *row));
      column.set(select(wins, j, *column));
    };
    if (is_full) {
      code_.across(k, a.rows,
                   [&](Value i) { code_.loop(k, a.columns, [&](Value j) { consider(i, j); }); });
    } else {
      code_.loop(k + 1, a.rows, [&](Value i) { consider(i, k); });
    }
    return {*row, *column};
  }

  /// Of rows k and `other`, or of those columns. Each candidate is tried in turn, so that no offset
  /// depends on a value.
  void exchange(Value k, Value other, const LocalMatrix& order, bool of_columns = false) const {
    const auto swap = [](const LocalMatrix& x, Position i, Position j, Position p, Position q) {
      const Value first = x(i, j), second = x(p, q);
      x.set(i, j, second);
      x.set(p, q, first);
    };
    code_.across(k + 1, order.rows, [&](Value i) {
      code_.builder.when(other == i, [&] {
        swap(order, k, 0, i, 0);
        code_.loop(0, of_columns ? a.rows : a.columns,
                   [&](Value j) { of_columns ? swap(a, j, k, j, i) : swap(a, k, j, i, j); });
      });
    });
  }

  void eliminate_below(Value k) const {
    const Value divisor = select(a(k, k) == 0, code_.number(1), a(k, k));
    code_.across(k + 1, a.rows, [&](Value i) {
      const Value factor = a(i, k) / divisor;
      a.set(i, k, factor);
      code_.loop(k + 1, a.columns, [&](Value j) { a.set(i, j, a(i, j) - factor * a(k, j)); });
    });
  }

  /// Whatever is not finite has spread to the diagonal, unless it lies beside or below its end.
  void require_finite() const {
    if (is_standalone()) return;
    const Value last = code_.builder.integer(steps - 1);
    Value total = code_.sum(code_.number(-0.0), 0, steps, [&](Value k) { return a(k, k); });
    total = code_.sum(total, steps, a.rows, [&](Value i) { return a(i, last); });
    code_.require_finite(code_.sum(total, steps, a.columns, [&](Value j) { return a(last, j); }));
  }

  const LocalMatrix a;
  const int64_t steps;

 private:
  const MatrixCode& code_;
};

class Factor final : public KernelOp {
 public:
  using KernelOp::KernelOp;
  Specs infer(Inputs x, const Attrs& /*attrs*/) const override {
    return {spec(x[0]), per_matrix(x[0], {rows_of(x[0])}, DType::i64), per_matrix(x[0], {})};
  }
  void lower(const Backend& device, Inputs x, Inputs y, const Attrs& /*attrs*/) const override {
    device.lu(x[0], y[0], y[1], y[2]);
    if (!checks_values) return;
    device.require_none(
        any(diagonal(y[0]) == 0.0, -1), {},
        {Failure::Kind::numeric,
         "solve or inv: the matrix is singular; lstsq and pinv take such matrices", true});
  }

  OpGrid grid(const OpSignature& op) const override {
    return matrix_grid(op, kEliminationReach, 1);
  }
  void emit(Emitter& e) const override {
    emit_if_finite(e, [this](Emitter& own) { emit_finite(own); });
  }
  void emit_finite(Emitter& e) const {
    const MatrixCode code(e);
    const Elimination lu(code);
    const LocalMatrix rows = lu.first_order(code.rows);
    const LocalScalar parity(code.real_number(1));
    code.loop(0, lu.steps, [&](Value k) {
      const Value best = lu.pivot(k, false).first;
      parity.set(select(best == k, *parity, -*parity));
      lu.exchange(k, best, rows);
      if (checks_values) code.builder.fail_if(lu.a(k, k) == 0);
      lu.eliminate_below(k);
    });
    lu.require_finite();
    code.each_entry(code.rows, code.columns,
                    [&](Value i, Value j) { code.write(0, {i, j}, lu.a(i, j)); });
    lu.write_order(1, rows);
    code.write(2, {}, code.from_real(*parity));
  }
};
constinit const Factor factor_op(
    {.name = "lu_factor", .family = Primitive::lu, .dtypes = kInexact, .differentiable = false});
constinit const Factor regular_factor_op({.name = "regular_lu_factor",
                                          .family = Primitive::lu,
                                          .dtypes = kInexact,
                                          .differentiable = false,
                                          .checks_values = true});

class FullPivots final : public KernelOp {
 public:
  using KernelOp::KernelOp;
  Specs infer(Inputs x, const Attrs& /*attrs*/) const override {
    return {per_matrix(x[0], {rows_of(x[0])}, DType::i64),
            per_matrix(x[0], {columns_of(x[0])}, DType::i64)};
  }
  void lower(const Backend& device, Inputs x, Inputs y, const Attrs& /*attrs*/) const override {
    device.full_pivots(x[0], y[0], y[1]);
  }

  OpGrid grid(const OpSignature& op) const override {
    return matrix_grid(op, kEliminationReach, 2);
  }
  void emit(Emitter& e) const override {
    emit_if_finite(e, [](Emitter& own) { emit_finite(own); });
  }
  static void emit_finite(Emitter& e) {
    const MatrixCode code(e, 4);
    const Elimination lu(code);
    const LocalMatrix rows = lu.first_order(code.rows), columns = lu.first_order(code.columns);
    code.loop(0, lu.steps, [&](Value k) {
      const auto [row, column] = lu.pivot(k, true);
      lu.exchange(k, row, rows);
      lu.exchange(k, column, columns, true);
      lu.eliminate_below(k);
    });
    lu.require_finite();
    lu.write_order(0, rows);
    lu.write_order(1, columns);
  }
};
constinit const FullPivots full_pivots_op(
    {.name = "full_pivots", .family = Primitive::lu, .dtypes = kInexact, .differentiable = false});

Tensor rows_in_order(In a, In rows) { return gather_along(a, as_column(rows), -2); }

// The factors as the rules use them: l = [l1; l2], and u1 is the square part of u.
struct Blocks {
  explicit Blocks(const Site& site)
      : l(site.y[0]),
        u(site.y[1]),
        m(rows_of(l)),
        k(columns_of(l)),
        l1(first_rows(l, k)),
        l2(slice_along(l, -2, k, m)),
        u1(first_columns(u, k)) {
    const Tensor zero = diagonal(u) == 0.0;
    if (!may_hold(zero)) return;
    // Elimination breaks off at the first zero pivot, unless no row is left below it. Entries
    // before it do not depend on it, so any other pivot serves for them.
    u1 = u1 + diag_embed(zero);
    broken = cumsum(zero & (positions_along(0, 1, k, l.device()) < m - 1), -1) > 0;
  }
  Tensor undefined_in_l() const { return tril(broadcast_to(as_row(broken), dims(l)), -1); }
  Tensor undefined_in_u() const { return triu(broadcast_to(as_column(broken), dims(u))); }

  Tensor l, u;
  int64_t m, k;
  Tensor l1, l2, u1, broken;
};

// Operands: a, and its packed factors and row order. The rules split l⁻¹ da u⁻¹ = l⁻¹ dl + du u⁻¹
// into its strictly lower and its upper triangle.
class Unpack final : public Op {
 public:
  using Op::Op;
  OpTraits traits(const Attrs& /*attrs*/) const override { return {OpTraits::Kind::composite}; }
  Specs infer(Inputs x, const Attrs& /*attrs*/) const override {
    const int64_t k = diagonal_length(x[0]);
    return {per_matrix(x[0], {rows_of(x[0]), k}), per_matrix(x[0], {k, columns_of(x[0])})};
  }
  TensorList evaluate(Inputs x, const Attrs& /*attrs*/) const override {
    const int64_t m = rows_of(x[0]), k = diagonal_length(x[0]);
    const Tensor unit = by_diagonal(m, k, x[0].device(),
                                    [&](In offset) { return (offset == 0).astype(x[0].dtype()); });
    const Tensor below = by_diagonal(m, k, x[0].device(), [](In offset) { return offset < 0; });
    return {where(below, first_columns(x[1], k), unit), triu(first_rows(x[1], k))};
  }
  TensorList jvp(const Site& site, Inputs dx) const override {
    const Blocks f(site);
    const Tensor da = rows_in_order(dx[0], site.x[2]);
    const Tensor reduced = divide_left(f.l1, Triangle::unit_lower, first_rows(da, f.k));
    const Tensor shear = tril(divide_right(first_columns(reduced, f.k), f.u1, Triangle::upper), -1);
    const Tensor du = triu(reduced - banded_matmul(shear, f.u));
    Tensor dl = banded_matmul(f.l1, shear);
    if (f.m > f.k)
      dl = concatenate({dl, divide_right(slice_along(da, -2, f.k, f.m) - matmul(f.l2, du), f.u1,
                                         Triangle::upper)},
                       -2);
    if (!f.broken.defined()) return {dl, du};
    return {undefined_at(dl, f.undefined_in_l()), undefined_at(du, f.undefined_in_u())};
  }
  TensorList vjp(const Site& site, Inputs dy) const override {
    const Blocks f(site);
    Tensor gl = dy[0], gu = triu(or_zeros(dy[1], spec(f.u)));
    if (f.broken.defined()) {
      constexpr std::string_view kMessage =
          "lu: the result uses factors past a zero pivot, which have no derivative; det and "
          "low_rank have one at singular matrices";
      gl = unused_at(gl, as_row(f.broken), kMessage, kStrictlyLower);
      gu = unused_at(gu, as_column(f.broken), kMessage);
    }
    const Tensor u1_adjoint = adjoint(f.u1);
    Tensor below;
    if (f.m > f.k) {
      gl = or_zeros(gl, spec(f.l));
      below = divide_right(slice_along(gl, -2, f.k, f.m), u1_adjoint, Triangle::lower);
      gu = gu - triu(matmul(adjoint(f.l2), below));
    }
    Tensor shear = banded_matmul(gu, adjoint(f.u), {.kept = kStrictlyLower});
    if (gl.defined()) {
      shear = shear - banded_matmul(adjoint(f.l1), first_rows(gl, f.k),
                                    {.b = kStrictlyLower, .kept = kStrictlyLower});
    }
    const Tensor reduced = gu - pad_along(divide_right(shear, u1_adjoint, Triangle::lower), -1, 0,
                                          columns_of(f.u) - f.k);
    const Tensor top = divide_left(adjoint(f.l1), Triangle::unit_upper, reduced);
    return just(rows_in_order(below.defined() ? concatenate({top, below}, -2) : top,
                              argsort(site.x[2], -1)));
  }
  Saves saves(std::span<const Spec* const> /*active*/) const override {
    return {.operands = 0b100, .results = true};
  }
};
constinit const Unpack lu_op(
    {.name = "lu", .family = Primitive::lu, .dtypes = kInexact, .defies_differences = true});

LuFactors factors_by(const Op& op, In a) {
  const TensorList parts = dispatch(op, Borrowed(a));
  return {parts[0], parts[1], parts[2]};
}

// Column i has its 1 in row order[i].
Tensor permutation_matrix(In order, DType dtype) {
  return (as_row(order) == positions_along(0, 2, dims(order).back(), order.device())).astype(dtype);
}

}  // namespace

constinit const OpList kLuOps = {&factor_op, &regular_factor_op, &full_pivots_op, &lu_op};

LuFactors factor_lu(In a) { return factors_by(factor_op, a); }
LuFactors factor_regular_lu(In a) { return factors_by(regular_factor_op, a); }

}  // namespace detail

namespace linalg {

using namespace detail;

Lu lu(In a) {
  const Tensor x = matrices("lu", a);
  const LuFactors factors = factor_lu(x);
  const TensorList parts = dispatch(lu_op, {x, factors.packed, factors.rows});
  return {permutation_matrix(factors.rows, x.dtype()), parts[0], parts[1]};
}

PackedLu lu_factor(In a) {
  const Tensor x = square_matrices("lu_factor", a);
  const LuFactors factors = factor_lu(x);
  if (is_plain(x)) return {factors.packed, factors.rows};
  const TensorList parts = dispatch(lu_op, {x, factors.packed, factors.rows});
  return {tril(parts[0], -1) + parts[1], factors.rows};
}

Tensor lu_solve(const PackedLu& factors, In b, LuSolveOptions options) {
  const Tensor given = square_matrices("lu_solve", factors.lu);
  if (dims(factors.rows) != without_last(dims(given), 1)) {
    fail<ShapeError>("lu_solve: the factors ", dims(given), " and the order of their rows ",
                     dims(factors.rows), " do not fit; both come from lu_factor");
  }
  return solve_system("lu_solve", given, b, [&](In stored, In sides) {
    const Tensor packed = checked(
        options.conjugate ? conj(stored) : stored, diagonal(stored) == 0.0, Failure::Kind::numeric,
        "lu_solve: the matrix is singular; lstsq and pinv take such matrices");
    const auto permuted = [](In x, In order) {
      const Shape batch = broadcast_shapes("lu_solve", batch_of(x), without_last(dims(order), 1));
      return take_along_axis(with_batch(x, 2, batch), as_column(with_batch(order, 1, batch)), -2);
    };
    if (!options.transpose) {
      return divide_left(packed, Triangle::upper,
                         divide_left(packed, Triangle::unit_lower, permuted(sides, factors.rows)));
    }
    const Tensor turned = matrix_transpose(packed);
    return permuted(
        divide_left(turned, Triangle::unit_upper, divide_left(turned, Triangle::lower, sides)),
        argsort(factors.rows, -1));
  });
}

FullPivotLu lu(In a, FullPivoting /*tag*/) {
  const Tensor x = matrices("lu", a);
  const TensorList order = dispatch(full_pivots_op, {x});
  const Lu inner = lu(gather_along(rows_in_order(x, order[0]), as_row(order[1]), -1));
  return {rows_in_order(inner.p, argsort(order[0], -1)), inner.l, inner.u,
          matrix_transpose(permutation_matrix(order[1], x.dtype()))};
}

}  // namespace linalg
}  // namespace cotan
