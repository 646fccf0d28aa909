// QR factorisation. With r1 the square part of r, the rotation q^H dq is the skew matrix that has
// the lower triangle of q^H da r1⁻¹, since the rest of that, dr r1⁻¹, is upper with a real
// diagonal.

#include "ops/linalg/degeneracy.hpp"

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
