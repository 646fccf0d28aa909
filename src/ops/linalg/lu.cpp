// LU factorisation. The factors of a are computed once, as constants. The ops that use them take a
// as well, and their rules give the derivative by a.

#include "ops/linalg/degeneracy.hpp"

namespace cotan {
namespace detail {
namespace {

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

FullPivotLu lu(In a, FullPivoting /*tag*/) {
  const Tensor x = matrices("lu", a);
  const TensorList order = dispatch(full_pivots_op, {x});
  const Lu inner = lu(gather_along(rows_in_order(x, order[0]), as_row(order[1]), -1));
  return {rows_in_order(inner.p, argsort(order[0], -1)), inner.l, inner.u,
          matrix_transpose(permutation_matrix(order[1], x.dtype()))};
}

}  // namespace linalg
}  // namespace cotan
