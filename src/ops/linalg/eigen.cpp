// Eigenvalues and eigenvectors. In the eigenbasis, the diagonal of da moves the values, and the
// rest, over the gaps, mixes the vectors (Giles, "An extended collection of matrix derivative
// results for forward and reverse mode algorithmic differentiation", 2008).

#include <cmath>

#include "ops/conversion.hpp"
#include "ops/linalg/degeneracy.hpp"
#include "ops/linalg/jacobi.hpp"

namespace cotan {
namespace detail {
namespace {

// real: the broadening. mode: 1 for the values alone, which only plain tensors ask for.
class HermitianEigen final : public KernelOp {
 public:
  using KernelOp::KernelOp;
  Specs infer(Inputs x, const Attrs& attrs) const override {
    const Spec values = per_matrix(x[0], {columns_of(x[0])}, real_dtype(x[0].dtype()));
    return attrs.mode != 0 ? Specs{values} : Specs{values, spec(x[0])};
  }
  void lower(const Backend& device, Inputs x, Inputs y, const Attrs& attrs) const override {
    device.eigh(x[0], y[0], attrs.mode != 0 ? Tensor() : y[1]);
  }
  TensorList jvp(const Site& site, Inputs dx) const override {
    In w = site.y[0], v = site.y[1];
    if (v.size() == 0) return {};
    const Gaps gaps(w, columns_of(v), site.attrs.real);
    const Tensor inside = matmul3(adjoint(v), hermitian_part(dx[0]), v),
                 any_tie = any(gaps.tied(), -1);
    Tensor dv = matmul(v, inside * gaps.inverse());
    if (is_complex(v.dtype())) dv = dv - v * phase_drift(v, dv);
    dv = undefined_at(dv, as_row(gaps.unless_broadened(gaps.tied())));
    return {first_order_only(real(diagonal(inside)), w, any_tie, kHigherOrder),
            first_order_only(dv, w, any_tie, kHigherOrder)};
  }
  TensorList vjp(const Site& site, Inputs dy) const override {
    In w = site.y[0], v = site.y[1];
    if (v.size() == 0) return {};
    const Gaps gaps(w, columns_of(v), site.attrs.real);
    Tensor left = dy[0].defined() ? v * as_row(dy[0]) : Tensor();
    if (dy[1].defined()) {
      Tensor inside = banded_matmul(
          adjoint(v),
          unused_vectors(site, dy, 1, as_row(gaps.unless_broadened(gaps.tied())), kTie));
      if (is_complex(v.dtype()))
        inside = phase_unused(inside, imag(diagonal(inside)),
                              {dy[1], dy[0].defined() ? dy[0] * w : Tensor()}, name);
      accumulate(left, banded_matmul(v, skew_part(inside) * gaps.inverse()));
    }
    return just(first_order_only(hermitian_matmul(left, adjoint(v)), w, any(gaps.tied(), -1),
                                 kHigherOrder));
  }
  Saves saves(std::span<const Spec* const> /*active*/) const override { return {.results = true}; }
  Singularities singularities(Inputs x, Inputs y, const Attrs& attrs) const override {
    return ties_among(y[0], columns_of(x[0]), attrs.real, false);
  }

  OpGrid grid(const OpSignature& op) const override { return jacobi_grid(op); }
  void emit(Emitter& e) const override {
    emit_if_finite(e, [](Emitter& own) { emit_eigh(own); });
  }

 private:
  static constexpr std::string_view kTie =
      "eigh: the result uses eigenvectors of tied eigenvalues, which have no derivative; funmh, "
      "sqrtmh, polar and low_rank are exact there, or opt into broadening if the result depends "
      "only on their span";
  static constexpr std::string_view kHigherOrder =
      "eigh: at tied eigenvalues, only first derivatives are known, also with funmh or broadening; "
      "sqrtmh, polar, low_rank and expm are exact in every order";
};
constinit const HermitianEigen eigh_op({.name = "eigh",
                                        .family = Primitive::eigh,
                                        .dtypes = kInexact,
                                        .serves = "eigvalsh",
                                        .defies_differences = true,
                                        .coupling = Coupling::dense,
                                        .singular_operand = 0});

// What both rules of eig need. A value is defective if rounding can move it as far as the next:
// like those of a Jordan block, it then has no derivative.
struct Basis {
  explicit Basis(const Site& site)
      : w(site.y[0]),
        v(site.y[1]),
        dual(invert_factored(v, factor_lu(v))),
        gaps(w, columns_of(v), site.attrs.real) {
    const int64_t n = columns_of(v);
    const Tensor values = stop_gradient(w), condition = sum(abs(stop_gradient(dual)), -1);
    const Tensor nearest = min(
        where(diagonal_mask(n, v.device()), INFINITY, abs(as_row(values) - as_column(values))), -1);
    const Tensor reach = condition * as_column(max(abs(stop_gradient(site.x[0])), {-2, -1})) *
                         rounding_level(v.dtype(), n);
    defective =
        isfinite(values) & ~((reach < nearest) | (condition < std::pow(epsilon(v.dtype()), -0.25)));
    lost_vectors = as_row(defective | gaps.unless_broadened(gaps.tied()));
    degenerate = any(defective | gaps.tied(), -1);
  }
  Tensor w, v, dual;
  Gaps gaps;
  Tensor defective, lost_vectors, degenerate;
};

// The attributes are those of eigh.
class GeneralEigen final : public KernelOp {
 public:
  using KernelOp::KernelOp;
  OpGrid grid(const OpSignature& /*op*/) const override {
    return OpGrid::library("it is a general eigendecomposition");
  }
  Specs infer(Inputs x, const Attrs& attrs) const override {
    const int64_t n = columns_of(x[0]);
    const Spec values = per_matrix(x[0], {n}, complex_dtype(x[0].dtype()));
    return attrs.mode != 0 ? Specs{values} : Specs{values, per_matrix(x[0], {n, n}, values.dtype)};
  }
  void lower(const Backend& device, Inputs x, Inputs y, const Attrs& attrs) const override {
    device.eig(x[0], y[0], attrs.mode != 0 ? Tensor() : y[1]);
  }
  TensorList jvp(const Site& site, Inputs dx) const override {
    if (dx[0].size() == 0) return {};
    const Basis b(site);
    const Tensor inside = matmul3(b.dual, dx[0], b.v);
    Tensor dv = matmul(b.v, inside * b.gaps.inverse());
    dv = dv - b.v * (as_row(sum(real(conj(b.v) * dv), -2)) + phase_drift(b.v, dv));
    return {first_order_only(undefined_at(diagonal(inside), b.defective), b.w, b.degenerate,
                             kHigherOrder),
            first_order_only(undefined_at(dv, b.lost_vectors), b.w, b.degenerate, kHigherOrder)};
  }
  TensorList vjp(const Site& site, Inputs dy) const override {
    if (site.x[0].size() == 0) return {};
    const Basis b(site);
    Tensor middle =
        dy[0].defined() ? diag_embed(unused_vectors(site, dy, 0, b.defective, kTie)) : Tensor();
    if (dy[1].defined()) {
      const Tensor g = unused_vectors(site, dy, 1, b.lost_vectors, kTie),
                   along = sum(conj(b.v) * g, -2);
      const Tensor across =
          phase_unused(g, imag(along), {g, dy[0].defined() ? dy[0] * b.w : Tensor()}, name) -
          b.v * as_row(real(along));
      accumulate(middle, matmul(adjoint(b.v), across) * conj(b.gaps.inverse()));
    }
    return just(first_order_only(
        nearest_in(site.x[0].dtype(), matmul3(adjoint(b.dual), middle, adjoint(b.v))), b.w,
        b.degenerate, kHigherOrder));
  }
  // Only the rules find out which values are defective.
  Singularities singularities(Inputs /*x*/, Inputs /*y*/, const Attrs& /*attrs*/) const override {
    return {.inside = true};
  }

 private:
  static constexpr std::string_view kTie =
      "eig: the result uses defective eigenvalues, or eigenvectors of tied ones, which have no "
      "derivative; expm, matrix_power and funmh are exact there, or opt into broadening";
  static constexpr std::string_view kHigherOrder =
      "eig: at tied eigenvalues, only first derivatives are known, also with broadening; expm and "
      "matrix_power are exact in every order";
};
constinit const GeneralEigen eig_op({.name = "eig",
                                     .family = Primitive::eig,
                                     .dtypes = kInexact,
                                     .serves = "eigvals",
                                     .defies_differences = true,
                                     .coupling = Coupling::dense,
                                     .singular_operand = 0});

linalg::Eigensystem eigensystem(const Op& op, In a, const linalg::SpectralOptions& options) {
  const TensorList parts = dispatch(op, {square_matrices(op.name, a)},
                                    {.real = valid_broadening(op.name, options.broadening)});
  return {parts[0], parts[1]};
}

// A rule would need the vectors.
Tensor eigenvalues(const Op& op, In a) {
  return run(op, {square_matrices(op.serves, a)}, {.mode = is_plain(a) ? 1 : 0});
}

}  // namespace

constinit const OpList kEigenOps = {&eigh_op, &eig_op};

}  // namespace detail

namespace linalg {

Eigensystem eigh(const Tensor& a, SpectralOptions options) {
  return detail::eigensystem(detail::eigh_op, a, options);
}
// With b = l l^H, the vectors l^H v are those of l⁻¹ a l^-H.
Eigensystem eigh(const Tensor& a, const Tensor& b, SpectralOptions options) {
  using namespace detail;
  const TensorList given{square_matrices("eigh", a), square_matrices("eigh", b)};
  if (rows_of(a) != rows_of(b))
    fail<ShapeError>("eigh: a and b need as many rows, but their shapes are ", dims(a), " and ",
                     dims(b));
  broadcast_shapes("eigh", batch_of(a), batch_of(b));
  const TensorList x = converted("eigh", given, common_dtype(given));
  const Tensor l = factor_cholesky(
      x[1], "eigh: b is not positive definite (its leading minor of order {} is not positive)");
  const Tensor upper = adjoint(l);
  const auto [values, vectors] =
      eigh(divide_right(divide_left(l, Triangle::lower, x[0]), upper, Triangle::upper), options);
  return {values, divide_left(upper, Triangle::upper, vectors)};
}
Eigensystem eig(const Tensor& a, SpectralOptions options) {
  return detail::eigensystem(detail::eig_op, a, options);
}
Tensor eigvalsh(const Tensor& a) { return detail::eigenvalues(detail::eigh_op, a); }
Tensor eigvals(const Tensor& a) { return detail::eigenvalues(detail::eig_op, a); }

}  // namespace linalg
}  // namespace cotan
