// The singular value decomposition. With p = u^H da v, the Hermitian part of p over the gaps turns
// u and v together, and its skew part over the sums turns them against each other. What da has
// outside the span of u or v moves that side alone. (Townsend, "Differentiating the singular value
// decomposition", 2016; for the phase, Wan and Zhang, "Automatic differentiation for complex
// valued SVD", 2019.)

#include <cmath>

#include "ops/linalg/degeneracy.hpp"
#include "ops/linalg/jacobi.hpp"

namespace cotan {
namespace detail {
namespace {

constexpr std::string_view kTie =
    "svd: the result uses singular vectors of tied or zero singular values, which have no "
    "derivative; polar, low_rank and funmh are exact at ties, or opt into broadening if the result "
    "depends only on their span";
constexpr std::string_view kHigherOrder =
    "svd: at tied or zero singular values, only first derivatives are known, also with broadening; "
    "polar, low_rank and sqrtmh are exact at ties in every order";

struct Sides {
  explicit Sides(const Site& site)
      : s(site.y[0]),
        u(site.y[1]),
        v(adjoint(site.y[2])),
        tall(rows_of(u) > columns_of(u)),
        wide(rows_of(v) > columns_of(v)),
        complex(is_complex(u.dtype())),
        gaps(s, std::max(rows_of(u), rows_of(v)), site.attrs.real) {}

  // The vector of a zero value is tied with the null space of its side, and has a free phase.
  Tensor loose(bool has_null_space) const {
    return has_null_space || complex ? gaps.tied() | gaps.negligible() : gaps.tied();
  }
  Tensor lost_in_u() const { return as_row(gaps.unless_broadened(loose(tall))); }
  Tensor lost_in_v() const { return as_row(gaps.unless_broadened(loose(wide))); }
  Tensor degenerate() const { return any(loose(tall || wide), -1); }
  Tensor over_sums() const { return gaps.inverse_of(as_row(s) + as_column(s)); }
  // The part of x outside the basis, over the singular values; `inside` is basis^H x.
  Tensor outside(In x, In basis, In inside) const {
    return (x - banded_matmul(basis, inside)) * gaps.inverse_of(as_row(s));
  }

  Tensor s, u, v;
  bool tall, wide, complex;
  Gaps gaps;
};

// Results: s, u, vh. real: the broadening. mode: 1 for s alone, which only plain tensors ask for.
class SingularValues final : public KernelOp {
 public:
  using KernelOp::KernelOp;
  Specs infer(Inputs x, const Attrs& attrs) const override {
    In a = x[0];
    const int64_t k = diagonal_length(a);
    const Spec s = per_matrix(a, {k}, real_dtype(a.dtype()));
    return attrs.mode != 0
               ? Specs{s}
               : Specs{s, per_matrix(a, {rows_of(a), k}), per_matrix(a, {k, columns_of(a)})};
  }
  void lower(const Backend& device, Inputs x, Inputs y, const Attrs& attrs) const override {
    attrs.mode != 0 ? device.svd(x[0], {}, y[0], {}) : device.svd(x[0], y[1], y[0], y[2]);
  }
  TensorList jvp(const Site& site, Inputs dx) const override {
    if (dx[0].size() == 0) return {};
    const Sides f(site);
    const Tensor da_v = matmul(dx[0], f.v), p = matmul(adjoint(f.u), da_v);
    const Tensor together = hermitian_part(p) * f.gaps.inverse(),
                 against = skew_part(p) * f.over_sums();
    Tensor du = matmul(f.u, together + against), dv = matmul(f.v, together - against);
    if (f.tall) du = du + f.outside(da_v, f.u, p);
    if (f.wide) dv = dv + f.outside(matmul(adjoint(dx[0]), f.u), f.v, adjoint(p));
    if (f.complex) {
      const Tensor drift = phase_drift(f.u, du);
      du = du - f.u * drift;
      dv = dv - f.v * drift;
    }
    TensorList tangents{real(diagonal(p)), undefined_at(du, f.lost_in_u()),
                        adjoint(undefined_at(dv, f.lost_in_v()))};
    const Tensor degenerate = f.degenerate();
    for (Tensor& tangent : tangents)
      tangent = first_order_only(tangent, f.s, degenerate, kHigherOrder);
    return tangents;
  }
  TensorList vjp(const Site& site, Inputs dy) const override {
    if (site.y[0].size() == 0) return {};
    const Sides f(site);
    const Tensor ga = dy[1].defined() || dy[2].defined()
                          ? with_vectors(site, f, dy)
                          : banded_matmul(f.u * as_row(dy[0]), site.y[2]);
    return just(first_order_only(ga, f.s, f.degenerate(), kHigherOrder));
  }
  Saves saves(std::span<const Spec* const> /*active*/) const override { return {.results = true}; }
  Singularities singularities(Inputs x, Inputs y, const Attrs& attrs) const override {
    return ties_among(y[0], std::max(rows_of(x[0]), columns_of(x[0])), attrs.real, true);
  }

  OpGrid grid(const OpSignature& op) const override { return jacobi_grid(op); }
  void emit(Emitter& e) const override {
    emit_if_finite(e, [](Emitter& own) { emit_svd(own); });
  }

 private:
  static Tensor with_vectors(const Site& site, const Sides& f, Inputs dy) {
    const Tensor gu = unused_vectors(site, dy, 1, f.lost_in_u(), kTie);
    const Tensor gv =
        dy[2].defined()
            ? adjoint(unused_vectors(site, dy, 2, matrix_transpose(f.lost_in_v()), kTie))
            : Tensor();
    const Spec square = per_matrix(f.u, {columns_of(f.u), columns_of(f.u)});
    const Tensor in_u = gu.defined() ? banded_matmul(adjoint(f.u), gu) : zeros_for(square);
    const Tensor in_v = gv.defined() ? banded_matmul(adjoint(f.v), gv) : zeros_for(square);
    Tensor both = in_u + in_v;
    if (f.complex)
      both = phase_unused(both, imag(diagonal(both)),
                          {gu, gv, dy[0].defined() ? dy[0] * f.s : Tensor()}, "svd");
    Tensor middle = skew_part(both) * f.gaps.inverse() + skew_part(in_u - in_v) * f.over_sums();
    if (dy[0].defined()) middle = middle + diag_embed(dy[0]);

    Tensor left = banded_matmul(f.u, middle);
    if (f.tall && gu.defined()) left = left + f.outside(gu, f.u, in_u);
    const Tensor ga = matmul(left, adjoint(f.v));
    return f.wide && gv.defined() ? ga + banded_matmul(f.u, adjoint(f.outside(gv, f.v, in_v))) : ga;
  }
};
constinit const SingularValues svd_op({.name = "svd",
                                       .family = Primitive::svd,
                                       .dtypes = kInexact,
                                       .serves = "svdvals svd_truncated matrix_norm",
                                       .defies_differences = true,
                                       .coupling = Coupling::dense,
                                       .singular_operand = 0});

// The fewest values to keep, in every matrix, so that the rest weigh at most tolerance² of all.
Tensor rank_within(In s, double tolerance) {
  const Tensor values = stop_gradient(s), largest = slice_along(values, -1, 0, 1);
  const Tensor tails = flip(cumsum(flip(square(values / as_divisor(largest)), -1), -1), -1);
  return max(sum(~(sqrt(tails) <= tolerance * sqrt(slice_along(tails, -1, 0, 1))), -1));
}

}  // namespace

constinit const OpList kSvdOps = {&svd_op};

}  // namespace detail

namespace linalg {

using namespace detail;

Svd svd(In a, SpectralOptions options) {
  const TensorList parts =
      dispatch(svd_op, {matrices("svd", a)}, {.real = valid_broadening("svd", options.broadening)});
  if (!options.full) return {parts[1], parts[0], parts[2]};
  return {completed_basis(parts[1]), parts[0],
          matrix_transpose(completed_basis(matrix_transpose(parts[2])))};
}

// A rule would need the vectors.
Tensor svdvals(In a) {
  return run(svd_op, {matrices("svdvals", a)}, {.mode = is_plain(a) ? 1 : 0});
}

TruncatedSvd svd_truncated(In a, const TruncationOptions& options) {
  const int64_t most = options.rank.value_or(INT64_MAX);
  if (!options.rank && !options.tolerance)
    fail<ShapeError>("svd_truncated needs a rank, a tolerance or both");
  if (most < 0) fail<ShapeError>("svd_truncated: the rank is ", most, "; it must not be negative");
  if (!(options.tolerance.value_or(0) >= 0))
    fail<NumericError>("svd_truncated: the tolerance is ", *options.tolerance,
                       "; it must not be negative");

  const Svd whole = svd(matrices("svd_truncated", a), {.broadening = options.broadening});
  Tensor s = whole.s(ellipsis, Slice(0, most));
  if (options.tolerance && s.size() > 0)
    s = dynamic_truncate(s, rank_within(whole.s, *options.tolerance), -1);
  const int64_t kept = dims(s).back();
  return {first_columns(whole.u, kept), s, first_rows(whole.vh, kept),
          sum(square(whole.s(ellipsis, Slice(kept))), -1)};
}

}  // namespace linalg
}  // namespace cotan
