// QR factorisation. With r1 the square part of r, the rotation q^H dq is the skew matrix that has
// the lower triangle of q^H da r1⁻¹, since the rest of that, dr r1⁻¹, is upper with a real
// diagonal.

#include "ops/linalg/degeneracy.hpp"
#include "ops/linalg/matrix_code.hpp"

namespace cotan {
namespace detail {
namespace {

struct Pivots {
  explicit Pivots(const Site& site) : r1(first_columns(site.y[1], rows_of(site.y[1]))) {
    const Tensor sizes = abs(stop_gradient(r1));
    const Tensor dependent =
        diagonal(sizes) <= max(sizes, -2) * rounding_level(r1.dtype(), rows_of(site.y[0]));
    if (!may_hold(dependent)) return;
    // Columns before the first dependent one do not depend on its pivot, so any other serves.
    r1 = r1 + diag_embed(dependent);
    broken = cumsum(dependent, -1) > 0;
  }
  Tensor undefined_in_r(In r) const { return triu(broadcast_to(as_column(broken), dims(r))); }

  Tensor r1, broken;
};

// ---- Kernel code, by Householder's reflections 1 - tau v v^H. The first entry of v is 1.

// Finds the reflection that clears column k below a real diagonal, keeps the rest of v there, and
// gives tau.
Value make_reflection(const MatrixCode& code, const LocalMatrix& a, Value k) {
  const Value top = a(k, k);
  const Value rest = code.sum(modulus(imaginary_part(top)), k + 1, a.rows,
                              [&](Value i) { return taxicab(a(i, k)); });
  const Value is_done = rest == 0;
  // In units of the column's own size, no square overflows or is lost.
  const Value size = select(is_done, rest.like(1), rest + modulus(real_part(top)));
  const auto entry = [&](Value i) { return scaled(a(i, k), 1.0 / size); };
  const Value norm = root(code.sum(squared_modulus(entry(k)), k + 1, a.rows,
                                   [&](Value i) { return squared_modulus(entry(i)); }));
  const Value beta = select(real_part(top) < 0, norm, -norm), gap = entry(k) - code.from_real(beta);
  const Value tau = select(is_done, code.number(0), scaled(gap, -1.0 / beta));
  const Value factor =
      select(is_done, code.number(0), scaled(conjugate(gap), 1.0 / squared_modulus(gap)));
  code.loop(k + 1, a.rows, [&](Value i) { a.set(i, k, entry(i) * factor); });
  a.set(k, k, select(is_done, top, code.from_real(beta * size)));
  return tau;
}

// Applies the reflection in column k of `vectors` to the columns of x from `first` on.
void reflect(const MatrixCode& code, const LocalMatrix& vectors, Value k, Value tau,
             const LocalMatrix& x, Value first) {
  code.across(first, x.columns, [&](Value j) {
    const Value step = -tau * code.sum(x(k, j), k + 1, x.rows,
                                       [&](Value i) { return conjugate(vectors(i, k)) * x(i, j); });
    x.set(k, j, x(k, j) + step);
    code.loop(k + 1, x.rows,
              [&](Value i) { x.set(i, j, multiply_add(step, vectors(i, k), x(i, j))); });
  });
}

void emit_qr(const MatrixCode& code) {
  const int64_t m = code.rows, n = code.columns, steps = std::min(m, n);
  const LocalMatrix a = code.matrix(m, n, [&](Value i, Value j) { return code.read(0, {i, j}); });
  const LocalMatrix taus(code.builder, code.dtype, steps);
  code.loop(0, steps, [&](Value k) {
    taus.set(k, make_reflection(code, a, k));
    reflect(code, a, k, conjugate(taus(k)), a, k + 1);
  });
  const LocalMatrix q = code.identity(m, steps);
  code.loop(0, steps, [&](Value step) {
    const Value k = steps - 1 - step;
    reflect(code, a, k, taus(k), q, k);
  });

  code.across(0, steps, [&](Value k) {
    const Value flips = real_part(a(k, k)) < 0;
    const auto oriented = [&](Value x) { return select(flips, 0.0 - x, x); };
    code.require_finite(code.sum(a(k, k), k + 1, n, [&](Value j) { return a(k, j); }));
    code.loop(0, m, [&](Value i) { code.write(0, {i, k}, oriented(q(i, k))); });
    code.loop(0, n, [&](Value j) {
      code.write(1, {k, j}, select(j < k, code.number(0), oriented(a(k, j))));
    });
  });
}

// ---- The op

class Orthogonalize final : public KernelOp {
 public:
  using KernelOp::KernelOp;
  Specs infer(Inputs x, const Attrs& /*attrs*/) const override {
    const int64_t k = diagonal_length(x[0]);
    return {per_matrix(x[0], {rows_of(x[0]), k}), per_matrix(x[0], {k, columns_of(x[0])})};
  }
  void lower(const Backend& device, Inputs x, Inputs y, const Attrs& /*attrs*/) const override {
    device.qr(x[0], y[0], y[1]);
  }
  TensorList jvp(const Site& site, Inputs dx) const override {
    In q = site.y[0], r = site.y[1];
    if (q.size() == 0) return {};
    const Pivots pivots(site);
    const Tensor scaled =
        divide_right(first_columns(dx[0], columns_of(q)), pivots.r1, Triangle::upper);
    const Tensor inside = matmul(adjoint(q), scaled);
    const Tensor rotation = 2.0 * skew_part(lower_half(inside));
    const Tensor dq =
        rows_of(q) == columns_of(q) ? matmul(q, rotation) : scaled + matmul(q, rotation - inside);
    const Tensor dr = triu(matmul(adjoint(q), dx[0]) - matmul(rotation, r));
    if (!pivots.broken.defined()) return {dq, dr};
    return {undefined_at(dq, as_row(pivots.broken)), undefined_at(dr, pivots.undefined_in_r(r))};
  }
  TensorList vjp(const Site& site, Inputs dy) const override {
    In q = site.y[0], r = site.y[1];
    if (q.size() == 0) return {};
    const Pivots pivots(site);
    Tensor gq = or_zeros(dy[0], spec(q)), gr = triu(or_zeros(dy[1], spec(r)));
    if (pivots.broken.defined()) {
      constexpr std::string_view kMessage =
          "qr: the result uses factors past a linearly dependent column, which have no derivative; "
          "low_rank and pinv take such matrices";
      gq = unused_at(gq, as_row(pivots.broken), kMessage);
      gr = unused_at(gr, as_column(pivots.broken), kMessage);
    }
    const Tensor inside = matmul(adjoint(q), gq);
    const Tensor rotation = 2.0 * lower_half(skew_part(inside - banded_matmul(gr, adjoint(r))));
    const Tensor scaled = rows_of(q) == columns_of(q) ? banded_matmul(q, rotation)
                                                      : gq + matmul(q, rotation - inside);
    return just(banded_matmul(q, gr) +
                pad_along(divide_right(scaled, adjoint(pivots.r1), Triangle::lower), -1, 0,
                          columns_of(r) - columns_of(q)));
  }
  Saves saves(std::span<const Spec* const> /*active*/) const override { return {.results = true}; }

  OpGrid grid(const OpSignature& op) const override { return matrix_grid(op, {24, 31}, 3); }
  void emit(Emitter& e) const override {
    emit_if_finite(e, [](Emitter& own) { emit_qr(MatrixCode(own, 2)); });
  }
};
constinit const Orthogonalize qr_op({.name = "qr", .family = Primitive::qr, .dtypes = kInexact});

}  // namespace

constinit const OpList kQrOps = {&qr_op};

// The new columns are the unit vectors of the rows that elimination of q leaves over, made
// orthogonal. Unlike a basis that LAPACK happens to give, that is a smooth function of q.
Tensor completed_basis(In q) {
  const int64_t m = rows_of(q), k = columns_of(q);
  if (m == k) return q;
  const Tensor spare_rows = slice_along(factor_lu(q).rows, -1, k, m);
  const Tensor units = as_row(spare_rows) == positions_along(0, 2, m, q.device());
  return concatenate({q, slice_along(linalg::qr(concatenate({q, units}, -1)).q, -1, k, m)}, -1);
}

}  // namespace detail

linalg::Qr linalg::qr(const Tensor& a, QrOptions options) {
  using namespace detail;
  const TensorList parts = dispatch(qr_op, {matrices("qr", a)});
  if (!options.full) return {parts[0], parts[1]};
  return {completed_basis(parts[0]), pad_along(parts[1], -2, 0, rows_of(a) - diagonal_length(a))};
}

}  // namespace cotan
