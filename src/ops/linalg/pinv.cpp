// The pseudo-inverse. Its rules hold at constant rank (Golub and Pereyra, "The differentiation of
// pseudo-inverses and nonlinear least squares problems whose variables separate", 1973).

#include "ops/linalg/support.hpp"

namespace cotan {
namespace detail {
namespace {

Tensor above(In s, double rtol) { return ~(s <= slice_along(s, -1, 0, 1) * rtol); }

// real: the relative size up to which a singular value counts as zero.
class PseudoInverse final : public Op {
 public:
  using Op::Op;
  Specs infer(Inputs x, const Attrs& /*attrs*/) const override {
    return {per_matrix(x[0], {columns_of(x[0]), rows_of(x[0])})};
  }
  TensorList evaluate(Inputs x, const Attrs& attrs) const override {
    if (x[0].size() == 0) return just(matrix_transpose(x[0]));
    const auto [u, s, vh] = linalg::svd(x[0]);
    return just(
        matmul(adjoint(vh) * as_row(where(above(s, attrs.real), 1.0 / s, 0.0)), adjoint(u)));
  }
  TensorList jvp(const Site& site, Inputs dx) const override {
    In a = site.x[0], p = site.y[0];
    if (rows_of(a) >= columns_of(a)) return just(forward(a, p, dx[0]));
    return just(adjoint(forward(adjoint(a), adjoint(p), adjoint(dx[0]))));
  }
  TensorList vjp(const Site& site, Inputs dy) const override {
    In a = site.x[0], p = site.y[0];
    if (rows_of(a) >= columns_of(a)) return just(reverse(a, p, dy[0]));
    return just(adjoint(reverse(adjoint(a), adjoint(p), adjoint(dy[0]))));
  }

 private:
  // For a that is not wide, and bracketed so that no product is larger than a:
  // dp = -p da p + p p^H da^H (1 - a p) + (1 - p a) da^H p^H p.
  static Tensor forward(In a, In p, In da) {
    const Tensor p_da = matmul(p, da);
    const Tensor off_domain = adjoint(p_da - matmul(p_da, matmul(p, a)));
    const auto [unit, size] = normalized(p);
    return matmul(off_domain - p_da, p) +
           matmul(matmul(p, adjoint(unit)), adjoint(da - matmul(a, p_da)) * size);
  }
  static Tensor reverse(In a, In p, In g) {
    const Tensor g_p = matmul(g, adjoint(p));
    const auto [unit, size] = normalized(p);
    const Tensor weighted = matmul(adjoint(g) * size, matmul(p, adjoint(unit)));
    return matmul(adjoint(p), adjoint(g_p - matmul(adjoint(matmul(p, a)), g_p)) - g_p) + weighted -
           matmul(a, matmul(p, weighted / size)) * size;
  }
  // p over a constant near its largest entry, since p p^H can overflow where the derivative does
  // not.
  static std::pair<Tensor, Tensor> normalized(In p) {
    const Tensor total = sum(abs(stop_gradient(p)), {-2, -1}, {.keepdims = true});
    const Tensor size = as_divisor(total);
    return {p / size, size};
  }
};
constinit const PseudoInverse pinv_op(
    {.name = "pinv", .family = Primitive::svd, .dtypes = kInexact, .serves = "lstsq"});

Tensor pseudo_inverse(const char* caller, In a, const linalg::RankOptions& options) {
  const double rounding =
      epsilon(a.dtype()) * static_cast<double>(std::max(rows_of(a), columns_of(a)));
  const double rtol = options.rtol.value_or(rounding);
  if (!(rtol >= 0)) fail<NumericError>(caller, ": rtol is ", rtol, "; it must not be negative");
  if (rtol <= rounding || is_plain(a)) return run(pinv_op, {a}, {.real = rtol});
  // The rules take the dropped values to be zero, so larger ones are removed first.
  return run(pinv_op, {truncated_spectrum(a, [&](In s) { return above(s, rtol); })},
             {.real = std::max(rounding, rtol / 2)});
}

}  // namespace

constinit const OpList kPinvOps = {&pinv_op};

}  // namespace detail

namespace linalg {

using namespace detail;

Tensor pinv(In a, RankOptions options) {
  return pseudo_inverse("pinv", matrices("pinv", a), options);
}

Tensor lstsq(In a, In b, RankOptions options) {
  return solve_system("lstsq", matrices("lstsq", a), b, [&](In matrix, In sides) {
    // One step of refinement wins back the small residual that an explicit inverse loses.
    const Tensor p = pseudo_inverse("lstsq", matrix, options), x = matmul(p, sides);
    return x + matmul(p, sides - matmul(matrix, x));
  });
}

}  // namespace linalg
}  // namespace cotan
